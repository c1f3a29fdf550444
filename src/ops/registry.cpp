// Finding ops by name, and matching boxed arguments to their schemas.
#include <algorithm>

#include "ops/boundary.h"
#include "ops/boxing.h"

namespace wick {
namespace {

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;
template <>
constexpr bool kIsOptional<OptionalIntArrayRef> = true;

}  // namespace

const char* IValue::tagKind() const {
  if (is<Scalar>()) {
    const Scalar& number = toScalar();
    return number.isBoolean() ? "bool" : number.isComplex() ? "complex" : number.isFloatingPoint() ? "float" : "int";
  }
  constexpr const char* kNames[] = {"None",    "Tensor",       "Scalar",   "str",       "ScalarType",
                                    "Layout",  "MemoryFormat", "Device",   "Generator", "int[]",
                                    "float[]", "Tensor[]",     "Tensor?[]"};
  static_assert(std::size(kNames) == std::variant_size_v<Variant>);
  return kNames[value_.index()];
}

BoxedArguments::BoxedArguments(const Op& op, ArrayRef<IValue> positional, ArrayRef<Keyword> keywords)
    : op_(op), slots_(op.arguments.size(), nullptr) {
  WICK_CHECK_WITH(TypeError, positional.size() <= slots_.size(), "takes at most ", slots_.size(), " arguments, got ",
                  positional.size());
  for (size_t i = 0; i < positional.size(); ++i) slots_[i] = &positional[i];
  for (const Keyword& keyword : keywords) {
    const auto* found = std::find_if(op.arguments.begin(), op.arguments.end(),
                                     [&](const OpArgument& each) { return each.name == keyword.name; });
    WICK_CHECK_WITH(TypeError, found != op.arguments.end(), "has no argument '", keyword.name, "'");
    const IValue* earlier = std::exchange(slots_[found - op.arguments.begin()], &keyword.value);
    WICK_CHECK_WITH(TypeError, earlier == nullptr, "got the argument '", keyword.name, "' twice");
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    WICK_CHECK_WITH(TypeError, slots_[i] != nullptr || op.arguments[i].has_default, "needs the argument '",
                    op.arguments[i].name, "'");
  }
}

void BoxedArguments::refuse(size_t position) const {
  const OpArgument& argument = op_.arguments[position];
  WICK_THROW(TypeError, "the argument '", argument.name, "' must be ", argument.type, ", got ",
             slots_[position]->tagKind());
}

template <class T>
const T& BoxedArguments::held(size_t position) const {
  if (!slots_[position]->is<T>()) refuse(position);
  return slots_[position]->as<T>();
}

template <class T>
BoxedArguments::Unboxed<T> BoxedArguments::get(size_t position) const {
  using Plain = std::remove_cvref_t<T>;
  const IValue* value = slots_[position];
  if constexpr (kIsOptional<Plain>) {
    if (value == nullptr || value->isNone()) return std::nullopt;
    return get<typename Plain::value_type>(position);
  } else if constexpr (std::is_same_v<Plain, Tensor>) {
    return const_cast<Tensor&>(held<Tensor>(position));  // Writing goes through the handle, which stays as it is.
  } else if constexpr (std::is_same_v<Plain, OptionalTensor>) {
    return value->isNone() ? OptionalTensor() : held<Tensor>(position);
  } else if constexpr (std::is_arithmetic_v<Plain>) {
    const auto& number = held<Scalar>(position);
    if (!canCast(number.type(), dtype_of<Plain>)) refuse(position);
    return number.cast<Plain>();
  } else if constexpr (std::is_same_v<Plain, std::string_view>) {
    return held<std::string>(position);
  } else if constexpr (requires { typename Plain::const_iterator; }) {
    using Item = typename Plain::value_type;
    if constexpr (std::is_same_v<Item, int64_t>) {
      if (value->is<Scalar>())
        return converted_.emplace_front(std::vector{get<int64_t>(position)}).template as<std::vector<Item>>();
    } else if constexpr (kIsOptional<Item>) {
      if (value->is<std::vector<Tensor>>()) {
        const std::vector<Tensor>& tensors = value->toTensorVector();
        return converted_.emplace_front(std::vector<Item>(tensors.begin(), tensors.end()))
            .template as<std::vector<Item>>();
      }
    }
    return held<std::vector<Item>>(position);
  } else {
    return held<Plain>(position);
  }
}

#define WICK_UNBOX(T) template BoxedArguments::Unboxed<T> BoxedArguments::get<T>(size_t) const;
#define WICK_UNBOX_WITH_OPTIONAL(T) WICK_UNBOX(T) WICK_UNBOX(std::optional<T>)
WICK_UNBOX(Tensor&)
WICK_UNBOX(const Tensor&)
WICK_UNBOX(OptionalTensor)
WICK_UNBOX(TensorList)
WICK_UNBOX(OptionalTensorList)
WICK_UNBOX(const Scalar&)
WICK_UNBOX(const std::optional<Scalar>&)
WICK_UNBOX(const std::optional<Generator>&)
WICK_UNBOX(IntArrayRef)
WICK_UNBOX(OptionalIntArrayRef)
WICK_UNBOX(std::optional<ArrayRef<double>>)
WICK_UNBOX_WITH_OPTIONAL(int64_t)
WICK_UNBOX_WITH_OPTIONAL(double)
WICK_UNBOX_WITH_OPTIONAL(bool)
WICK_UNBOX_WITH_OPTIONAL(std::string_view)
WICK_UNBOX_WITH_OPTIONAL(ScalarType)
WICK_UNBOX_WITH_OPTIONAL(MemoryFormat)
WICK_UNBOX_WITH_OPTIONAL(Layout)
WICK_UNBOX_WITH_OPTIONAL(Device)

TensorOptions BoxedArguments::options(size_t position, TensorOptions otherwise) const {
  return otherwise.merge_in(TensorOptions()
                                .dtype(get<std::optional<ScalarType>>(position))
                                .layout(get<std::optional<Layout>>(position + 1))
                                .device(get<std::optional<Device>>(position + 2))
                                .pinned_memory(get<std::optional<bool>>(position + 3)));
}

std::vector<IValue> Op::call(ArrayRef<IValue> positional, ArrayRef<Keyword> keywords) const try {
  return boxed(BoxedArguments(*this, positional, keywords));
} catch (...) {
  ops::rethrow_as(name);
}

const Op* find_op(std::string_view name) {
  if (name.starts_with("aten::")) name.remove_prefix(6);
  const ArrayRef<Op> ops = all_ops();
  const Op* found = std::partition_point(ops.begin(), ops.end(), [&](const Op& op) { return op.name < name; });
  return found != ops.end() && found->name == name ? found : nullptr;
}

}  // namespace wick

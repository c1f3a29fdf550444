// Calling ops by name, with arguments whose types are known only at run time.
#pragma once

#include <wick/core/tensor.h>

#include <string>
#include <variant>
#include <vector>

namespace wick {

// An argument or a result of an op. The default is None.
class WICK_API IValue {
 public:
  using Variant =
      std::variant<std::monostate, Tensor, Scalar, std::string, ScalarType, Layout, MemoryFormat, Device, Generator,
                   std::vector<int64_t>, std::vector<double>, std::vector<Tensor>, std::vector<std::optional<Tensor>>>;

  IValue() = default;
  IValue(std::nullopt_t) {}
  template <class T>
  requires std::is_constructible_v<Variant, T> IValue(T value) : value_(std::move(value)) {}
  IValue(IntArrayRef list) : value_(list.vec()) {}
  IValue(const char* text) : value_(std::string(text)) {}

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }
  // Throws a TypeError if it holds something else.
  template <class T>
  const T& as() const {
    WICK_CHECK_WITH(TypeError, is<T>(), "expected another type than ", tagKind());
    return *std::get_if<T>(&value_);
  }

  bool isNone() const { return is<std::monostate>(); }
  bool isTensor() const { return is<Tensor>(); }
  const Tensor& toTensor() const { return as<Tensor>(); }
  const Scalar& toScalar() const { return as<Scalar>(); }
  const std::vector<Tensor>& toTensorVector() const { return as<std::vector<Tensor>>(); }
  // The name of what it holds, as schemas write it.
  const char* tagKind() const;

 private:
  Variant value_;
};

struct OpArgument {
  const char* name;
  const char* type;  // As in the schema, without alias marks or lengths: "Tensor", "int[]?".
  bool has_default;
  bool keyword_only;
  bool is_written;
};

struct Keyword {
  std::string_view name;
  IValue value;
};

class BoxedArguments;

struct WICK_API Op {
  const char* name;  // With its overload: "add.Tensor".
  const char* schema;
  ArrayRef<OpArgument> arguments;
  bool is_pointwise;
  std::vector<IValue> (*boxed)(const BoxedArguments&);

  // Arguments are in the schema's order, keyword-only ones included. Those with defaults may be left out.
  std::vector<IValue> call(ArrayRef<IValue> positional, ArrayRef<Keyword> keywords = {}) const;
};

// Sorted by name.
WICK_API ArrayRef<Op> all_ops();

// Takes "add.Tensor" or "aten::add.Tensor". Null if there is no such op.
WICK_API const Op* find_op(std::string_view name);

}  // namespace wick

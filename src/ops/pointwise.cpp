// The front half of every pointwise op.
#include "ops/pointwise.h"

#include "cpu/pointwise.h"
#include "cpu/tiling.h"
#include "cuda/pointwise.h"
#include "ops/boundary.h"
#include "ops/formula_watcher.h"
#include "ops/support.h"
#include "ops/wrapped_number.h"

namespace wick::ops {
namespace {

// One element of any dtype.
struct alignas(16) Immediate {
  std::byte bytes[16];
};

constexpr ScalarType kNone = ScalarType::Undefined;

[[gnu::tls_model("initial-exec")]] constinit thread_local FormulaWatcher* watcher = nullptr;

ScalarType outranked_by(ScalarType lower, ScalarType higher) {
  if (higher == kNone || lower == kNone) return higher == kNone ? lower : higher;
  if (kind_of(lower) <= kind_of(higher)) return higher;
  return isComplexType(lower) && isFloatingType(higher) ? toComplexType(higher) : lower;
}

// Most small calls are of one sort, which goes straight to the loop: contiguous CPU tensors of one dtype, each with the
// sizes of the first or with its last few sizes, as a bias has.
bool try_shortcut(FormulaId id, ArrayRef<Operand> operands, Into into, Tensor& result) {
  constexpr int64_t kMaxRows = 16;
  if (!operands[0].is_tensor()) return false;
  const TensorImpl& lead = *operands[0].tensor().unsafeGetTensorImpl();
  const FormulaInfo& formula = info(id);
  const ScalarType dtype = lead.dtype(), result_dtype = formula.gives(dtype);
  const int64_t numel = lead.numel();
  const bool floating = dtype == kFloat || dtype == kDouble;
  if (numel >= 2 * cpu::kGrainElements || !formula.computes_in(dtype) || formula.has(kHasCondition) ||
      (!floating && formula.has(kDivides))) {
    return false;
  }
  const unsigned unwanted = TensorImpl::kPlacementTraits | (recording.enabled ? TensorImpl::kGradientTraits : 0);
  const auto is_plain = [&](const TensorImpl& other, ScalarType wanted) {
    return (other.all_traits() & unwanted) == 0 && other.is_contiguous() && other.dtype() == wanted &&
           (&other == &lead || (other.dim() <= lead.dim() &&
                                other.sizes() == IntArrayRef(lead.sizes().end() - other.dim(), lead.sizes().end())));
  };
  const TensorImpl* target = into.target != nullptr ? into.target->unsafeGetTensorImpl() : nullptr;
  if (target != nullptr && (target->dim() != lead.dim() || !is_plain(*target, result_dtype))) return false;

  cpu::Source sources[kMaxOperands];
  union {
    float narrow;
    double wide;
  } values[kMaxOperands];
  int64_t row_length = numel;
  unsigned whole = 0;  // Bit k is set if operand k has all the rows.
  for (size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].is_tensor()) {
      const auto value = operands[k].scalar().cast<double>();
      if (!floating || operands[k].scalar().isComplex() || !is_normal_in_float(value)) return false;
      if (dtype == kFloat) {
        values[k].narrow = static_cast<float>(value);
      } else {
        values[k].wide = value;
      }
      sources[k] = {&values[k], true};
      continue;
    }
    const TensorImpl& input = *operands[k].tensor().unsafeGetTensorImpl();
    if (!is_plain(input, dtype)) return false;
    sources[k] = {input.address(), input.numel() == 1};
    if (input.numel() == numel) {
      whole |= 1U << k;
    } else if (input.numel() != 1) {
      if (row_length != numel || numel > kMaxRows * input.numel()) return false;
      row_length = input.numel();
    }
    if (target != nullptr && &input != target && input.address() < target->address() + numel * target->itemsize() &&
        target->address() < input.address() + input.numel() * input.itemsize()) {
      return false;
    }
  }
  if (target == nullptr) {
    result = new_host_tensor(lead.sizes(), result_dtype);
    target = result.unsafeGetTensorImpl();
  }
  if (numel == 0) return true;
  const cpu::PointwiseLoop loop = cpu::pointwise_loop(id, dtype);
  for (int64_t done = 0;;) {
    loop(target->address() + done * target->itemsize(), sources, row_length);
    if ((done += row_length) == numel) return true;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (((whole >> k) & 1) != 0)
        sources[k].data = static_cast<const std::byte*>(sources[k].data) + row_length * lead.itemsize();
    }
  }
}

// The dtype that the inputs are promoted to. The formula's result has the same, unless it gives bools or reals.
ScalarType common_dtype(const FormulaInfo& formula, ArrayRef<Operand> operands) {
  const size_t first = formula.has(kHasCondition) ? 1 : 0;
  if (first != 0) {
    WICK_CHECK_WITH(TypeError, operands[0].dtype() == kBool || operands[0].dtype() == kByte,
                    "the condition must be Bool, got ", operands[0].dtype());
  }
  if (formula.has(kTakesTruth)) return kBool;
  ScalarType common = promoted_dtype({operands.data() + first, formula.inputs - first});
  if (formula.has(kPromotesToFloat) && isIntegralType(common, true)) common = get_default_dtype();
  WICK_CHECK_WITH(TypeError, formula.accepts(common), "is not defined for the dtype ", common);
  for (size_t k = formula.inputs; k < operands.size(); ++k) {
    const ScalarType given = operands[k].dtype();
    WICK_CHECK_WITH(TypeError, isIntegralType(given, true) || canCast(given, common), "a tensor of dtype ", common,
                    " cannot take the argument ", operands[k].value());
  }
  return common;
}

// A scalar keeps its value: where the common dtype cannot hold it, the formula is computed in a wider one.
ScalarType compute_dtype(const FormulaInfo& formula, ArrayRef<Operand> operands, ScalarType common) {
  if (formula.has(kInDouble)) return promoteTypes(common, kDouble);
  const ScalarType compute = toOpMathType(common);
  if (compute != kFloat && !isIntegralType(compute, false)) return compute;
  bool has_value = false, has_long_integers = false;
  for (const Operand& operand : operands) {
    has_long_integers |= operand.is_tensor() && (operand.dtype() == kInt || operand.dtype() == kLong);
    if (!operand.is_value()) continue;
    has_value = true;
    if (compute == kFloat && !is_normal_in_float(operand.value().cast<double>())) return kDouble;
    if (compute != kFloat && !operand.value().fits(compute)) return kLong;
  }
  return compute == kFloat && formula.has(kGivesBool) && has_value && has_long_integers ? kDouble : compute;
}

void check_divisor(const Operand& divisor) {
  const bool has_zero = divisor.is_value() ? divisor.value().equal(0) : !divisor.tensor().all().item<bool>();
  WICK_CHECK(!has_zero, "ZeroDivisionError: integer division by zero");
}

// Checks the target, then resizes it if that is allowed and needed.
void prepare_target(Into into, ArrayRef<Operand> operands, ArrayRef<Array> inputs, IntArrayRef sizes, ScalarType dtype,
                    Device device) {
  const Tensor& target = *into.target;
  WICK_CHECK(target.device() == device, "the result is on ", device, ", so it cannot be written to a tensor on ",
             target.device());
  check_castable(dtype, target);
  if (target.sizes() == sizes) return check_no_self_overlap(target);
  bool is_input = false;
  for (const Operand& operand : operands) is_input |= operand.is_tensor() && operand.tensor().is_same(target);
  WICK_CHECK(into.may_resize && !is_input, "a result of sizes ", sizes,
             " cannot be written in place to a tensor of sizes ", target.sizes());
  resize_to(target, sizes, strides_in_order(sizes, memory_order(sizes, inputs)));
}

bool is_recorded(ArrayRef<Operand> operands, Into into) {
  unsigned traits = into.target != nullptr ? traits_of(*into.target) : 0;
  for (const Operand& operand : operands) traits |= operand.is_tensor() ? traits_of(operand.tensor()) : 0;
  return ops::is_recorded(traits);
}

[[gnu::noinline]] Tensor general_case(FormulaId id, ArrayRef<Operand> operands, Into into) {
  if (is_recorded(operands, into)) return record_pointwise(id, id, operands, into);
  const FormulaInfo& formula = info(id);
  const ScalarType common = common_dtype(formula, operands);
  PointwiseCall call{id, compute_dtype(formula, operands, common)};

  Array arrays[kMaxOperands];
  Immediate immediates[kMaxOperands];
  const ArrayRef<Array> inputs(arrays + 1, operands.size());
  DimVector sizes;
  Device device = kCPU;
  bool all_values = true, all_contiguous = true;
  for (int k = 1; k <= static_cast<int>(operands.size()); ++k) {
    const Operand& operand = operands[k - 1];
    if (operand.is_value()) {
      Scalar value = operand.value();
      if (formula.has(kGivesBool) && isReducedFloatingType(common) && k <= formula.inputs && value.fits(common)) {
        // A half that was made from 0.1 equals 0.1, as a float does.
        value.store(&immediates[k], common);
        value = Scalar::load(&immediates[k], common);
      }
      arrays[k] = {immediates[k].bytes, call.dtype_of_operand(k), {}, {}};
      value.store(arrays[k].data, arrays[k].dtype);
      call.immediates |= 1U << k;
    } else {
      arrays[k] = array_of(operand.tensor());
      std::exchange(all_values, false) ? sizes.append(arrays[k].sizes.begin(), arrays[k].sizes.end())
                                       : broadcast_into(sizes, arrays[k].sizes);
      device = operand.tensor().device();
      all_contiguous &= operand.tensor().is_contiguous();
    }
  }
  if (watcher != nullptr) [[unlikely]]
    watcher->see(call, operands, inputs);
  if (formula.has(kDivides) && isIntegralType(common, true) && checked_numel(sizes) > 0) check_divisor(operands[1]);

  Tensor result;
  std::optional<std::array<Tensor, kMaxOperands>> copies;
  const ScalarType dtype = formula.gives(common);
  if (into.target == nullptr) {
    result = all_contiguous ? new_tensor(sizes, dtype, device)
                            : new_tensor(sizes, strides_in_order(sizes, memory_order(sizes, inputs)), dtype, device);
    if (result.numel() == 0) return result;
    arrays[0] = array_of(result);
  } else {
    if (all_values) device = into.target->device();
    prepare_target(into, operands, inputs, sizes, dtype, device);
    if (into.target->numel() == 0) return result;
    arrays[0] = array_of(*into.target);
    for (size_t k = 1; k <= operands.size(); ++k) {
      if (operands[k - 1].is_value()) continue;
      arrays[k] = array_of(operands[k - 1].tensor());  // Resizing may have moved it.
      if (!may_overlap(arrays[0], arrays[k]) || same_elements(arrays[0], arrays[k])) continue;
      if (!copies) copies.emplace();
      arrays[k] = array_of((*copies)[k] = operands[k - 1].tensor().clone());
    }
  }
  LoopPlan plan(sizes, {arrays, operands.size() + 1});
  WICK_RUN(device, pointwise, call, plan);
  return result;
}

}  // namespace

FormulaWatcher::FormulaWatcher() { watcher = this; }
FormulaWatcher::~FormulaWatcher() { watcher = nullptr; }

ScalarType promoted_dtype(ArrayRef<Operand> operands) {
  ScalarType dimensioned = kNone, dimensionless = kNone, scalars = kNone;
  for (const Operand& operand : operands) {
    ScalarType dtype = operand.dtype();
    const bool is_number = !operand.is_tensor() || is_wrapped_number(operand.tensor());
    if (is_number && !isIntegralType(dtype, true)) {
      dtype = isComplexType(dtype) ? toComplexType(get_default_dtype()) : get_default_dtype();
    }
    ScalarType& group = is_number ? scalars : operand.tensor().dim() > 0 ? dimensioned : dimensionless;
    group = group == kNone ? dtype : promoteTypes(group, dtype);
  }
  return outranked_by(outranked_by(scalars, dimensionless), dimensioned);
}

Tensor pointwise(FormulaId formula, ArrayRef<Operand> operands, Into into) {
  Tensor result;
  if (!try_shortcut(formula, operands, into, result)) result = general_case(formula, operands, into);
  return result;
}

Tensor pointwise(FormulaId formula, FormulaId gradient, ArrayRef<Operand> operands, Into into) {
  return is_recorded(operands, into) ? record_pointwise(formula, gradient, operands, into)
                                     : pointwise(formula, operands, into);
}

ScalarType result_type(const Tensor& tensor, const Tensor& other) { return promoted_dtype({tensor, other}); }
ScalarType result_type(const Tensor& tensor, const Scalar& other) { return promoted_dtype({tensor, other}); }
ScalarType result_type(const Scalar& scalar, const Tensor& tensor) { return promoted_dtype({scalar, tensor}); }
ScalarType result_type(const Scalar& scalar1, const Scalar& scalar2) { return promoted_dtype({scalar1, scalar2}); }

}  // namespace wick::ops

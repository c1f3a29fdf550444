// Ops that make a tensor from sizes and values.
#include <wick/ops/creation.h>

#include <cmath>

#include "cpu/copy.h"
#include "cuda/copy.h"
#include "ops/mkldnn.h"
#include "ops/pointwise.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// A new tensor needs none of fill_'s checks, and its version stays 0.
Tensor filled(Tensor tensor, const Scalar& value) {
  if (tensor.is_mkldnn()) return tensor.fill_(value);
  if (tensor.numel() > 0) WICK_RUN(tensor.device(), fill, array_of(tensor), value);
  return tensor;
}

Tensor filled_if_it_fits(Tensor tensor, const Scalar& value) {
  const ScalarType dtype = tensor.scalar_type();
  return filled(std::move(tensor), checked_fill_value(value, dtype));
}

// The dtype that a tensor takes from a value when the options leave it open.
TensorOptions suited_to(const Scalar& value, const TensorOptions& options) {
  return options.has_dtype() ? options : options.dtype(promoted_dtype({value}));
}

Tensor counting(int64_t count, ScalarType dtype, Device device, int64_t start = 0, int64_t step = 1) {
  Tensor result = new_tensor(count, dtype, device);
  if (count > 0) WICK_RUN(result.device(), iota, array_of(result), start, step);
  return result;
}

bool wants_integers(const TensorOptions& options) {
  return options.has_dtype() && isIntegralType(options.dtype(), false);
}

Tensor exact_linspace(const Scalar& start, const Scalar& end, int64_t steps, const TensorOptions& options) {
  const Device device = options.device();
  if (wants_integers(options)) return exact_linspace(start.toLong(), end.toLong(), steps, device);
  WICK_CHECK(steps >= 0, "the number of steps cannot be negative, got ", steps);
  if (start.isComplex() || end.isComplex()) {
    const auto first = start.toComplexDouble(), last = end.toComplexDouble();
    return wick::complex(exact_linspace(first.real(), last.real(), steps, device),
                         exact_linspace(first.imag(), last.imag(), steps, device));
  }
  if (steps == 1) return wick::full({1}, start, TensorOptions(kDouble).device(device));
  // Divided first, so that the difference cannot overflow.
  const auto gaps = static_cast<double>(steps - 1);
  const double span = end.toDouble() - start.toDouble(),
               step = std::isfinite(span) ? span / gaps : end.toDouble() / gaps - start.toDouble() / gaps;
  Tensor points = counting(steps, kDouble, device);
  pointwise(FormulaId::Linspace, {points, start, end, Scalar(step), Scalar(gaps)}, Into::in_place(points));
  return points;
}

// Sequences are computed in 64 bits, then rounded once.
Tensor rounded_to(const Tensor& exact, const TensorOptions& options) {
  check_options(options);
  const ScalarType usual = exact.is_complex()          ? toComplexType(get_default_dtype())
                           : exact.is_floating_point() ? get_default_dtype()
                                                       : kLong;
  WICK_CHECK_WITH(TypeError, !exact.is_complex() || isComplexType(options.dtype_opt().value_or(usual)),
                  "complex ends need a complex dtype");
  return exact.to(TensorOptions(usual).merge_in(options));
}

}  // namespace

Tensor empty(IntArrayRef size, TensorOptions options, std::optional<MemoryFormat> memory_format) {
  check_options(options);
  if (options.layout() == kMkldnn) return empty_mkldnn(size, options);
  const MemoryFormat format = memory_format.value_or(options.memory_format_opt().value_or(MemoryFormat::Contiguous));
  if (options.pinned_memory())
    return new_tensor(size, strides_for(size, format), options.dtype(), options.device(), true);
  return new_tensor(size, options.dtype(), options.device(), format);
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options) {
  check_options(options);
  WICK_CHECK(options.layout() == kStrided, "the layout ", options.layout(), " has no strides");
  return new_tensor(size, stride, options.dtype(), options.device(), options.pinned_memory());
}

Tensor empty_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> memory_format) {
  options = self.options().merge_in(options);
  if (self.is_mkldnn() || options.layout() == kMkldnn) return wick::empty(self.sizes(), options);
  const MemoryFormat format = memory_format.value_or(options.memory_format_opt().value_or(MemoryFormat::Preserve));
  return ops::empty_strided(self.sizes(), strides_like(self, format), options);
}

Tensor zeros(IntArrayRef size, TensorOptions options) { return filled(ops::empty(size, options, {}), 0); }
Tensor ones(IntArrayRef size, TensorOptions options) { return filled(ops::empty(size, options, {}), 1); }
Tensor full(IntArrayRef size, const Scalar& fill_value, TensorOptions options) {
  return filled_if_it_fits(ops::empty(size, suited_to(fill_value, options), {}), fill_value);
}
Tensor scalar_tensor(const Scalar& s, TensorOptions options) {
  return filled_if_it_fits(ops::empty({}, options, {}), s);
}

Tensor zeros_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> memory_format) {
  return filled(ops::empty_like(self, options, memory_format), 0);
}
Tensor ones_like(const Tensor& self, TensorOptions options, std::optional<MemoryFormat> memory_format) {
  return filled(ops::empty_like(self, options, memory_format), 1);
}
Tensor full_like(const Tensor& self, const Scalar& fill_value, TensorOptions options,
                 std::optional<MemoryFormat> memory_format) {
  return filled_if_it_fits(ops::empty_like(self, options, memory_format), fill_value);
}

Tensor new_empty(const Tensor& self, IntArrayRef size, TensorOptions options) {
  return wick::empty(size, self.options().merge_in(options));
}
Tensor new_zeros(const Tensor& self, IntArrayRef size, TensorOptions options) {
  return wick::zeros(size, self.options().merge_in(options));
}
Tensor new_ones(const Tensor& self, IntArrayRef size, TensorOptions options) {
  return wick::ones(size, self.options().merge_in(options));
}
Tensor new_full(const Tensor& self, IntArrayRef size, const Scalar& fill_value, TensorOptions options) {
  return wick::full(size, fill_value, self.options().merge_in(options));
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, TensorOptions options) {
  const double first = start.toDouble(), last = end.toDouble(), gap = step.toDouble();
  WICK_CHECK(std::isfinite(first) && std::isfinite(last) && (gap > 0 ? last >= first : gap < 0 && last <= first),
             "cannot count from ", start, " to ", end, " in steps of ", step);
  WICK_CHECK_WITH(TypeError, options.dtype_opt() != kBool, "is not defined for the dtype Bool");
  if (start.isIntegral(true) && end.isIntegral(true) && step.isIntegral(true)) {
    __extension__ using Wide = __int128;
    const Wide span = Wide{end.toLong()} - start.toLong(),
               count = (span + step.toLong() + (gap > 0 ? -1 : 1)) / step.toLong();
    WICK_CHECK(count >= 0 && count <= INT64_MAX, "cannot count from ", start, " to ", end, " in steps of ", step);
    return rounded_to(counting(static_cast<int64_t>(count), kLong, options.device(), start.toLong(), step.toLong()),
                      options);
  }
  const int64_t count = Scalar(std::ceil((last - first) / gap)).toLong();
  // As in PyTorch, a sequence of integers has a whole start and step, unless that would make it stand still.
  if (wants_integers(options) && std::abs(gap) >= 1)
    return rounded_to(counting(count, kLong, options.device(), start.toLong(), step.toLong()), options);
  return rounded_to(counting(count, kDouble, options.device()).mul_(gap).add_(first), options);
}

Tensor arange(const Scalar& start, const Scalar& end, TensorOptions options) {
  return ops::arange(start, end, 1, options);
}
Tensor arange(const Scalar& end, TensorOptions options) { return ops::arange(0, end, 1, options); }

Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, TensorOptions options) {
  return rounded_to(exact_linspace(start, end, steps, options), options);
}

Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps, double base, TensorOptions options) {
  return rounded_to(wick::pow(base, exact_linspace(start, end, steps, options)), options);
}

Tensor eye(int64_t n, int64_t m, TensorOptions options) {
  if (options.layout() == kMkldnn) return ops::eye(n, m, options.layout(kStrided)).to_mkldnn();
  Tensor result = wick::zeros({n, m}, options);
  filled(result.diagonal(), 1);
  return result;
}

Tensor eye(int64_t n, TensorOptions options) { return ops::eye(n, n, options); }

Tensor complex(const Tensor& real, const Tensor& imag) {
  WICK_CHECK_WITH(TypeError, real.dtype() == imag.dtype(), "the dtypes differ: ", real.scalar_type(), " and ",
                  imag.scalar_type());
  return wick::view_as_complex(wick::stack(wick::broadcast_tensors({real, imag}), -1));
}

}  // namespace wick::ops

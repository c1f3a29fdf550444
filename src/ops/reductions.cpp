// The reductions, and the scans that keep their partial results.
#include <cmath>
#include <cstring>
#include <limits>

#include "cpu/reduce.h"
#include "cpu/slices.h"
#include "cuda/reduce.h"
#include "cuda/slices.h"
#include "ops/reduction.h"

namespace wick::ops {

void run_reducer(const Tensor& self, DimSet dims, ReductionCall call, OptionalTensor first, OptionalTensor second) {
  if (first) call.results[0] = {first->unsafeGetTensorImpl()->data(), first->scalar_type()};
  if (second) call.results[1] = {second->unsafeGetTensorImpl()->data(), second->scalar_type()};
  ReductionPlan plan(array_of(self), dims, gives_position(call.reducer));
  WICK_RUN(self.device(), reduce, plan, call);
}

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity(), kNan = std::numeric_limits<double>::quiet_NaN();

// Which dimensions of a tensor are reduced, and what that leaves.
struct Reduced {
  Reduced(const Tensor& self, DimSet chosen, bool keepdim) {
    for (int64_t d = 0; d < self.dim(); ++d) {
      const int64_t size = self.sizes()[d];
      if (contains(chosen, d)) {
        dims |= DimSet{1} << d;
        length *= size;
        if (keepdim) sizes.push_back(1);
      } else {
        sizes.push_back(size);
      }
    }
  }

  DimSet dims = 0;
  DimVector sizes;     // Of the result.
  int64_t length = 1;  // Elements for each result.
};
constexpr DimSet kEveryDim = ~DimSet{0};

// No list, or an empty one, means every dimension.
Reduced along(const Tensor& self, OptionalIntArrayRef list, bool keepdim) {
  return {self, !list || list->empty() ? kEveryDim : dim_set(*list, self.dim()), keepdim};
}
Reduced along_one(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return {self, dim ? DimSet{1} << wrap_dim(*dim, self.dim()) : kEveryDim, keepdim};
}
Reduced whole(const Tensor& self) { return {self, kEveryDim, false}; }

void check_not_empty(const Tensor& self, const Reduced& reduced) {
  WICK_CHECK_INDEX(reduced.length > 0, "has no value over a dimension of size 0, got sizes ", self.sizes());
}
void check_ordered(const Tensor& self, const Reduced& reduced) {
  WICK_CHECK_WITH(TypeError, !self.is_complex(), "is not defined for the dtype ", self.scalar_type());
  check_not_empty(self, reduced);
}
void check_inexact(ScalarType dtype) {
  WICK_CHECK_WITH(TypeError, kind_of(dtype) >= DtypeKind::floating, "needs a floating or complex dtype, got ", dtype);
}

Tensor reduce(const Tensor& self, const Reduced& reduced, const ReductionCall& call, ScalarType dtype,
              double if_empty) {
  Tensor result = new_tensor(reduced.sizes, dtype, self.device());
  if (self.numel() > 0) {
    run_reducer(self, reduced.dims, call, result);
  } else {
    result.fill_(if_empty);
  }
  return result;
}

// Unless another is asked for, integers and bools are totalled as Long.
ScalarType total_dtype(const Tensor& self, std::optional<ScalarType> asked) {
  WICK_CHECK_WITH(TypeError, !asked || elementSize(*asked) != 0, "the dtype is undefined");
  return asked.value_or(isIntegralType(self.scalar_type(), true) ? kLong : self.scalar_type());
}
ScalarType accumulator_for(ScalarType dtype) { return isIntegralType(dtype, true) ? kLong : toOpMathType(dtype); }

// Whether the elements must be converted to `dtype` beforehand. A kernel only widens them, and only if they are real.
bool needs_conversion(const Tensor& self, ScalarType dtype) {
  return dtype != self.scalar_type() && (isComplexType(dtype) || promoteTypes(self.scalar_type(), dtype) != dtype);
}

Tensor add_up(const Tensor& self, const Reduced& reduced, ReducerId reducer, ScalarType dtype, double divisor = 1) {
  if (needs_conversion(self, dtype)) return add_up(self.to(dtype), reduced, reducer, dtype, divisor);
  if (isComplexType(dtype)) {
    Reduced parts = reduced;
    parts.sizes.push_back(2);
    const Tensor terms = reducer == ReducerId::NanSum ? self.masked_fill(self.isnan(), 0) : self;
    return wick::view_as_complex(add_up(wick::view_as_real(terms), parts, reducer, toRealValueType(dtype), divisor));
  }
  const ScalarType compute = accumulator_for(dtype);
  if (compute == kLong)
    return reduce(self, reduced, {ReducerId::Sum, self.scalar_type() == kBool ? kBool : kLong}, dtype, 0);
  return reduce(self, reduced, {reducer, compute, divisor}, dtype, divisor == 0 ? kNan : 0);
}

Tensor average(const Tensor& self, const Reduced& reduced, std::optional<ScalarType> dtype) {
  check_inexact(dtype.value_or(self.scalar_type()));
  return add_up(self, reduced, ReducerId::Sum, dtype.value_or(self.scalar_type()), static_cast<double>(reduced.length));
}

Tensor extreme(const Tensor& self, const Reduced& reduced, ReducerId reducer) {
  check_ordered(self, reduced);
  return reduce(self, reduced, {reducer, toOpMathType(self.scalar_type())}, self.scalar_type(), 0);
}

// Returns the positions.
Tensor locate_extreme(const Tensor& self, const Reduced& reduced, ReducerId reducer, OptionalTensor values = {}) {
  check_ordered(self, reduced);
  Tensor positions = new_tensor(reduced.sizes, kLong, self.device());
  if (self.numel() > 0) run_reducer(self, reduced.dims, {reducer, toOpMathType(self.scalar_type())}, values, positions);
  return positions;
}

std::tuple<Tensor, Tensor> placed_extreme(const Tensor& self, const Reduced& reduced, ReducerId reducer) {
  const Tensor values = new_tensor(reduced.sizes, self.scalar_type(), self.device());
  return {values, locate_extreme(self, reduced, reducer, values)};
}

// Min for all, Max for any. As in PyTorch, bytes give bytes.
Tensor truth(const Tensor& self, const Reduced& reduced, ReducerId reducer) {
  return reduce(self, reduced, {reducer, kBool}, self.scalar_type() == kByte ? kByte : kBool,
                reducer == ReducerId::Min ? 1 : 0);
}
// Unlike the other reductions, these take an empty list to mean no dimension.
Tensor truth(const Tensor& self, OptionalIntArrayRef list, bool keepdim, ReducerId reducer) {
  return truth(self, {self, list ? dim_set(*list, self.dim()) : kEveryDim, keepdim}, reducer);
}

enum Wanted : unsigned { kVariance = 0, kDeviation = 1, kMean = 2 };

std::tuple<Tensor, Tensor> moments(const Tensor& self, const Reduced& reduced, double correction, unsigned wanted) {
  check_inexact(self.scalar_type());
  const bool takes_root = (wanted & kDeviation) != 0, with_mean = (wanted & kMean) != 0;
  if (self.is_complex()) {
    const auto [real, real_mean] = moments(wick::real(self), reduced, correction, wanted);
    const auto [imaginary, imaginary_mean] = moments(wick::imag(self), reduced, correction, wanted);
    return {takes_root ? real.hypot(imaginary) : real + imaginary,
            with_mean ? wick::complex(real_mean, imaginary_mean) : Tensor()};
  }
  Tensor spread = new_tensor(reduced.sizes, self.scalar_type(), self.device());
  Tensor mean = with_mean ? new_tensor(reduced.sizes, self.scalar_type(), self.device()) : Tensor();
  if (self.numel() > 0) {
    const double divisor = std::fmax(0, static_cast<double>(reduced.length) - correction);
    run_reducer(self, reduced.dims, {ReducerId::Moments, toOpMathType(self.scalar_type()), divisor, takes_root}, spread,
                mean);
  } else {
    spread.fill_(kNan);
    if (with_mean) mean.fill_(kNan);
  }
  return {std::move(spread), std::move(mean)};
}

double correction_of(const std::optional<Scalar>& correction) { return correction ? correction->toDouble() : 1; }

Tensor vector_norm(const Tensor& self, const Reduced& reduced, const Scalar& ord, std::optional<ScalarType> asked) {
  const ScalarType dtype = asked.value_or(self.scalar_type());
  check_inexact(self.scalar_type());
  WICK_CHECK_WITH(
      TypeError, kind_of(dtype) == kind_of(self.scalar_type()) && promoteTypes(self.scalar_type(), dtype) == dtype,
      "the dtype ", dtype, " must be of the same kind as the input's ", self.scalar_type(), ", and no narrower");
  WICK_CHECK(!ord.isComplex() && !std::isnan(ord.cast<double>()), "the order must be a real number, got ", ord);
  if (self.is_complex()) return vector_norm(self.to(dtype).abs(), reduced, ord, std::nullopt);

  const auto order = ord.cast<double>();
  if (order < 0 || order == kInfinity) check_not_empty(self, reduced);
  if (order == 0) return reduce(self, reduced, {ReducerId::Sum, kBool}, dtype, 0);
  if (order == -kInfinity) return reduce(self.abs(), reduced, {ReducerId::Min, toOpMathType(dtype)}, dtype, 0);
  const ReducerId reducer = order == 2           ? ReducerId::PlainNorm
                            : order == 1         ? ReducerId::AbsSum
                            : order == kInfinity ? ReducerId::AbsMax
                                                 : ReducerId::ScaledNorm;
  return reduce(self, reduced, {reducer, toOpMathType(dtype), order}, dtype, 0);
}

// Unlike linalg_vector_norm, norm converts its input to whatever floating dtype is asked for.
Tensor converted_norm(const Tensor& self, const Reduced& reduced, const std::optional<Scalar>& p, ScalarType dtype) {
  check_inexact(dtype);
  if (self.is_complex()) dtype = toComplexType(dtype);
  const bool widens = self.is_floating_point() && !needs_conversion(self, dtype);
  return vector_norm(widens ? self : self.to(dtype), reduced, p.value_or(2), dtype);
}

// Each round multiplies by the partial products that end `gap` elements earlier.
Tensor complex_running_product(const Tensor& self, int64_t dim) {
  Tensor result = self.clone(MemoryFormat::Contiguous);
  const int64_t length = self.dim() == 0 ? 1 : self.size(dim);
  for (int64_t gap = 1; gap < length; gap *= 2) result.slice(dim, gap).mul_(result.slice(dim, 0, length - gap));
  return result;
}

Tensor scan(const Tensor& self, int64_t dim, ScalarType dtype, Scan kind) {
  dim = wrap_dim(dim, self.dim());
  if (needs_conversion(self, dtype)) return scan(self.to(dtype), dim, dtype, kind);
  if (self.dim() == 0) return self.to(dtype, false, true);
  if (isComplexType(dtype)) {
    if (kind == Scan::product) return complex_running_product(self, dim);
    return wick::view_as_complex(scan(wick::view_as_real(self), dim, toRealValueType(dtype), kind));
  }
  const Tensor input = self.to(accumulator_for(dtype)).contiguous();
  const Tensor result = new_tensor(self.sizes(), input.scalar_type(), self.device());
  if (self.numel() > 0) WICK_RUN(self.device(), scan, slices_along(result, input, dim), kind);
  return result.to(dtype);
}

Tensor multiply_up(const Tensor& self, const Reduced& reduced, ScalarType dtype) {
  if (needs_conversion(self, dtype)) return multiply_up(self.to(dtype), reduced, dtype);
  if (!isComplexType(dtype) || self.numel() == 0)
    return reduce(self, reduced, {ReducerId::Product, accumulator_for(dtype)}, dtype, 1);
  // The reduced dimensions are one or all.
  const bool is_whole = reduced.length == self.numel();
  const int64_t dim = is_whole ? 0 : __builtin_ctzll(reduced.dims);
  return complex_running_product(is_whole ? self.flatten() : self, dim)
      .select(dim, -1)
      .clone(MemoryFormat::Contiguous)
      .view(reduced.sizes);
}

}  // namespace

// Totals.

Tensor sum(const Tensor& self, std::optional<ScalarType> dtype) {
  return add_up(self, whole(self), ReducerId::Sum, total_dtype(self, dtype));
}
Tensor sum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype) {
  return add_up(self, along(self, dim, keepdim), ReducerId::Sum, total_dtype(self, dtype));
}
Tensor nansum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype) {
  const ScalarType total = total_dtype(self, dtype);
  const bool loses_nan = self.is_floating_point() && isIntegralType(total, true);
  return add_up(loses_nan ? self.masked_fill(self.isnan(), 0) : self, along(self, dim, keepdim), ReducerId::NanSum,
                total);
}

Tensor mean(const Tensor& self, std::optional<ScalarType> dtype) { return average(self, whole(self), dtype); }
Tensor mean(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype) {
  return average(self, along(self, dim, keepdim), dtype);
}

Tensor prod(const Tensor& self, std::optional<ScalarType> dtype) {
  return multiply_up(self, whole(self), total_dtype(self, dtype));
}
Tensor prod(const Tensor& self, int64_t dim, bool keepdim, std::optional<ScalarType> dtype) {
  return multiply_up(self, along_one(self, dim, keepdim), total_dtype(self, dtype));
}

Tensor trace(const Tensor& self) {
  WICK_CHECK(self.dim() == 2, "needs a matrix, got sizes ", self.sizes());
  return self.diagonal().sum();
}

Tensor cumsum(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return scan(self, dim, total_dtype(self, dtype), Scan::sum);
}
Tensor cumprod(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return scan(self, dim, total_dtype(self, dtype), Scan::product);
}

// Extremes.

Tensor max(const Tensor& self) { return extreme(self, whole(self), ReducerId::Max); }
Tensor min(const Tensor& self) { return extreme(self, whole(self), ReducerId::Min); }
Tensor amax(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return extreme(self, along(self, dim, keepdim), ReducerId::Max);
}
Tensor amin(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return extreme(self, along(self, dim, keepdim), ReducerId::Min);
}
std::tuple<Tensor, Tensor> aminmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  const Reduced reduced = along_one(self, dim, keepdim);
  return {extreme(self, reduced, ReducerId::Min), extreme(self, reduced, ReducerId::Max)};
}

std::tuple<Tensor, Tensor> max(const Tensor& self, int64_t dim, bool keepdim) {
  return placed_extreme(self, along_one(self, dim, keepdim), ReducerId::ArgMax);
}
std::tuple<Tensor, Tensor> min(const Tensor& self, int64_t dim, bool keepdim) {
  return placed_extreme(self, along_one(self, dim, keepdim), ReducerId::ArgMin);
}
Tensor argmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return locate_extreme(self, along_one(self, dim, keepdim), ReducerId::ArgMax);
}
Tensor argmin(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return locate_extreme(self, along_one(self, dim, keepdim), ReducerId::ArgMin);
}

// Truth.

Tensor all(const Tensor& self) { return truth(self, whole(self), ReducerId::Min); }
Tensor any(const Tensor& self) { return truth(self, whole(self), ReducerId::Max); }
Tensor all(const Tensor& self, int64_t dim, bool keepdim) { return truth(self, dim, keepdim, ReducerId::Min); }
Tensor any(const Tensor& self, int64_t dim, bool keepdim) { return truth(self, dim, keepdim, ReducerId::Max); }
Tensor all(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return truth(self, dim, keepdim, ReducerId::Min);
}
Tensor any(const Tensor& self, OptionalIntArrayRef dim, bool keepdim) {
  return truth(self, dim, keepdim, ReducerId::Max);
}

Tensor count_nonzero(const Tensor& self, IntArrayRef dim) {
  return reduce(self, along(self, dim, false), {ReducerId::Sum, kBool}, kLong, 0);
}
Tensor count_nonzero(const Tensor& self, std::optional<int64_t> dim) {
  return ops::count_nonzero(self, dim ? IntArrayRef(*dim) : IntArrayRef());
}

bool equal(const Tensor& self, const Tensor& other) {
  if (self.sizes() != other.sizes()) return false;
  // Tensors that differ mostly do so early, so a small corner is compared first, and its own corner before that.
  constexpr int64_t kSmall = 4096, kShare = 64;
  if (self.is_cpu() && other.is_cpu() && self.numel() > kSmall) {
    const auto first = [](const Tensor& x) {
      return Scalar::load(x.const_data_ptr(), x.scalar_type()).toComplexDouble();
    };
    if (self.dtype() == other.dtype() && first(self) != first(other)) return false;
    DimVector sizes(self.sizes());
    for (int64_t d = 0, left = kShare; d < self.dim(); ++d) {
      const int64_t share = std::min(left, sizes[d]);
      sizes[d] /= share;
      left /= share;
    }
    if (!ops::equal(self.as_strided(sizes, self.strides()), other.as_strided(sizes, other.strides()))) return false;
  }
  const Tensor same = self.eq(other);
  return same.is_cpu()
             ? same.numel() == 0 || std::memchr(same.const_data_ptr(), 0, static_cast<size_t>(same.numel())) == nullptr
             : same.all().is_nonzero();
}

bool allclose(const Tensor& self, const Tensor& other, double rtol, double atol, bool equal_nan) {
  return self.isclose(other, rtol, atol, equal_nan).all().is_nonzero();
}

// Moments. Each op has the same three overloads.

#define WICK_MOMENT_OP(Result, name, wanted, pick)                                                                  \
  Result name(const Tensor& self, bool unbiased) {                                                                  \
    return pick(moments(self, whole(self), unbiased ? 1 : 0, wanted));                                              \
  }                                                                                                                 \
  Result name(const Tensor& self, OptionalIntArrayRef dim, bool unbiased, bool keepdim) {                           \
    return pick(moments(self, along(self, dim, keepdim), unbiased ? 1 : 0, wanted));                                \
  }                                                                                                                 \
  Result name(const Tensor& self, OptionalIntArrayRef dim, const std::optional<Scalar>& correction, bool keepdim) { \
    return pick(moments(self, along(self, dim, keepdim), correction_of(correction), wanted));                       \
  }
using TensorPair = std::tuple<Tensor, Tensor>;
WICK_MOMENT_OP(Tensor, var, kVariance, std::get<0>)
WICK_MOMENT_OP(Tensor, std, kDeviation, std::get<0>)
WICK_MOMENT_OP(TensorPair, var_mean, kVariance | kMean, TensorPair)
WICK_MOMENT_OP(TensorPair, std_mean, kDeviation | kMean, TensorPair)
#undef WICK_MOMENT_OP

// Norms.

Tensor linalg_vector_norm(const Tensor& self, const Scalar& ord, OptionalIntArrayRef dim, bool keepdim,
                          std::optional<ScalarType> dtype) {
  return vector_norm(self, along(self, dim, keepdim), ord, dtype);
}
Tensor norm(const Tensor& self, const Scalar& p) { return vector_norm(self, whole(self), p, std::nullopt); }
Tensor norm(const Tensor& self, const std::optional<Scalar>& p, IntArrayRef dim, bool keepdim) {
  return vector_norm(self, along(self, dim, keepdim), p.value_or(2), std::nullopt);
}
Tensor norm(const Tensor& self, const std::optional<Scalar>& p, ScalarType dtype) {
  return converted_norm(self, whole(self), p, dtype);
}
Tensor norm(const Tensor& self, const std::optional<Scalar>& p, IntArrayRef dim, bool keepdim, ScalarType dtype) {
  return converted_norm(self, along(self, dim, keepdim), p, dtype);
}

Tensor logsumexp(const Tensor& self, IntArrayRef dim, bool keepdim) {
  const Reduced reduced = along(self, dim, keepdim);
  if (self.is_complex() && self.numel() > 0) {
    const Tensor level = wick::real(self).amax(dim, true).nan_to_num(0, 0, 0);
    return ((self - level).exp().sum(dim, true).log() + level).reshape(reduced.sizes);
  }
  const ScalarType dtype =
      isIntegralType(self.scalar_type(), true) ? get_default_dtype_as_scalartype() : self.scalar_type();
  return reduce(self, reduced, {ReducerId::LogSumExp, toOpMathType(dtype)}, dtype, -kInfinity);
}

}  // namespace wick::ops

namespace wick {

Tensor Tensor::var(int dim) const { return var(IntArrayRef{dim}, true); }
Tensor Tensor::std(int dim) const { return std(IntArrayRef{dim}, true); }

}  // namespace wick

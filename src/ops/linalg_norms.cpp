// Norms of matrices, condition numbers, and limiting the norms of slices.
#include <cmath>
#include <limits>

#include "cpu/weight_norm.h"
#include "ops/backward.h"
#include "ops/kernel_gradients.h"
#include "ops/linalg.h"
#include "ops/pointwise_like.h"

namespace wick::ops {

using namespace linalg;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Calls norm(matrices) with the two dimensions last, and gives its result the sizes and the dtype asked for.
template <class Norm>
Tensor over_matrices(const Tensor& self, IntArrayRef dim, bool keepdim, std::optional<ScalarType> asked, Norm norm) {
  check_matrices(self);
  check_inexact(self);
  WICK_CHECK(dim.size() == 2, "a matrix norm needs two dimensions, got ", dim);
  const ScalarType dtype = asked.value_or(self.scalar_type());
  WICK_CHECK(kind_of(dtype) == kind_of(self.scalar_type()) && promoteTypes(self.scalar_type(), dtype) == dtype,
             "the dtype ", dtype, " must be of the same kind as the input's ", self.scalar_type(), ", and no narrower");
  const Tensor norms = norm(self.movedim(dim, {-2, -1}).to(toOpMathType(dtype))).to(toRealValueType(dtype));
  DimVector kept(self.sizes());
  for (const int64_t d : dim) kept[wrap_dim(d, self.dim())] = 1;
  return keepdim ? norms.reshape(kept) : norms;
}

// The largest of no magnitudes is zero.
Tensor extreme_magnitude(const Tensor& magnitudes, bool largest) {
  if (!largest) return magnitudes.amin(-1);
  return magnitudes.size(-1) == 0 ? magnitudes.sum(-1) : magnitudes.amax(-1);
}

double matrix_order(const Scalar& ord) {
  const double size = ord.isComplex() ? 0 : std::abs(ord.cast<double>());
  WICK_CHECK(size == 1 || size == 2 || size == kInfinity, "there is no matrix norm of order ", ord);
  return ord.cast<double>();
}

template <class Order>
Tensor condition_by_inverse(const Tensor& a, const Order& ord) {
  const auto [inverse, status] = wick::linalg_inv_ex(a, false);
  const auto norm = [&](const Tensor& x) { return ops::linalg_matrix_norm(x, ord, {-2, -1}, false, std::nullopt); };
  if (a.numel() == 0) return status.to(toRealValueType(a.scalar_type()));
  const Tensor singular = status != 0;
  return (norm(a) * norm(inverse.masked_fill(singular.unsqueeze(-1).unsqueeze(-1), 0)))
      .masked_fill_(singular, kInfinity);
}

IntArrayRef matrix_dims(const Tensor& self, OptionalIntArrayRef dim) {
  static constexpr int64_t kBoth[] = {0, 1};
  WICK_CHECK(dim || self.dim() == 2, "without dim, this order needs a matrix, got sizes ", self.sizes());
  return dim.value_or(kBoth);
}

Tensor norms_of_slices(const Tensor& x, const Scalar& p, int64_t dim) {
  DimVector others;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (d != dim) others.push_back(d);
  }
  return others.empty() ? wide(x).abs() : wick::linalg_vector_norm(x, p, others, true, toOpMathType(x.scalar_type()));
}

// The rows of v with the norms g; or, given the gradient of those, that of v. Undefined if the kernel does not suit.
Tensor weight_norm_by_kernel(const Tensor& v, const Tensor& g, OptionalTensor grad = {}, OptionalTensor grad_g = {}) {
  if (!suit_kernel({v, g, grad}) || !v.is_floating_point() || g.is_complex() || v.dim() < 2 || g.numel() != v.size(0))
    return {};
  const ScalarType dtype = v.scalar_type();
  const Tensor x = dense_as(v, dtype), dy = dense_as(grad, dtype), magnitudes = dense_as(g, toOpMathType(dtype));
  const Tensor result = new_tensor(v.sizes(), dtype, kCPU);
  const bool in_range = cpu::weight_norm(
      {array_of(result).data, array_of(x).data, dtype, v.size(0), v.numel() / v.size(0), 1},
      {array_of(magnitudes).data, grad ? array_of(dy).data : nullptr, grad_g ? array_of(*grad_g).data : nullptr});
  return in_range ? result : Tensor();
}

}  // namespace

Tensor linalg_matrix_norm(const Tensor& self, const Scalar& ord, IntArrayRef dim, bool keepdim,
                          std::optional<ScalarType> dtype) {
  const double order = matrix_order(ord);
  return over_matrices(self, dim, keepdim, dtype, [&](const Tensor& a) {
    if (std::abs(order) == 2) return extreme_magnitude(wick::linalg_svdvals(a), order > 0);
    return extreme_magnitude(wick::linalg_vector_norm(a, 1, {std::abs(order) == 1 ? -2 : -1}), order > 0);
  });
}

Tensor linalg_matrix_norm(const Tensor& self, std::string_view ord, IntArrayRef dim, bool keepdim,
                          std::optional<ScalarType> dtype) {
  WICK_CHECK(ord == "fro" || ord == "nuc", "there is no matrix norm of order '", ord, "'");
  return over_matrices(self, dim, keepdim, dtype, [&](const Tensor& a) {
    return ord == "fro" ? wick::linalg_vector_norm(a, 2, {-2, -1}) : wick::linalg_svdvals(a).sum(-1);
  });
}

Tensor linalg_norm(const Tensor& self, const std::optional<Scalar>& ord, OptionalIntArrayRef dim, bool keepdim,
                   std::optional<ScalarType> dtype) {
  WICK_CHECK(!dim || dim->size() == 1 || dim->size() == 2, "needs one or two dimensions, got ", *dim);
  const bool of_vectors = !ord || (dim ? dim->size() == 1 : self.dim() == 1);
  if (of_vectors) return wick::linalg_vector_norm(self, ord.value_or(2), dim, keepdim, dtype);
  return ops::linalg_matrix_norm(self, *ord, matrix_dims(self, dim), keepdim, dtype);
}

Tensor linalg_norm(const Tensor& self, std::string_view ord, OptionalIntArrayRef dim, bool keepdim,
                   std::optional<ScalarType> dtype) {
  return ops::linalg_matrix_norm(self, ord, matrix_dims(self, dim), keepdim, dtype);
}

Tensor linalg_cond(const Tensor& self, const std::optional<Scalar>& p) {
  const double order = matrix_order(p.value_or(2));
  if (std::abs(order) != 2) return condition_by_inverse(self, *p);
  const Tensor values = wick::linalg_svdvals(self, std::nullopt);
  if (values.size(-1) == 0) return values.sum(-1);
  const Tensor largest = values.select(-1, 0), smallest = values.select(-1, -1);
  return order > 0 ? largest / smallest : smallest / largest;
}

Tensor linalg_cond(const Tensor& self, std::string_view p) { return condition_by_inverse(self, p); }

Tensor renorm(const Tensor& self, const Scalar& p, int64_t dim, const Scalar& maxnorm) {
  check_inexact(self);
  WICK_CHECK(self.dim() > 1, "needs at least 2 dimensions, got sizes ", self.sizes());
  WICK_CHECK(!p.isComplex() && p.cast<double>() > 0, "the order must be positive, got ", p);
  WICK_CHECK(!maxnorm.isComplex() && maxnorm.cast<double>() >= 0, "maxnorm cannot be ", maxnorm);
  dim = wrap_dim(dim, self.dim());
  if (self.numel() == 0) return self.clone();
  constexpr double kMargin = 1e-7;  // PyTorch's.
  // The two shares of a gradient partly cancel, so they are added before they are rounded.
  const Tensor x = any_recorded({self}) ? wide(self) : self, norms = norms_of_slices(x, p, dim);
  return pointwise_like(self, FormulaId::Mul, {x, wick::where(norms > maxnorm, maxnorm / (norms + kMargin), 1)});
}

// As in PyTorch, a dimension of -1 stands for none: the whole tensor has one norm.
Tensor _weight_norm(const Tensor& v, const Tensor& g, int64_t dim) {
  check_inexact(v);
  if (Tensor result = dim == 0 ? weight_norm_by_kernel(v, g) : Tensor(); result.defined()) return result;
  const Tensor x = wide(v);
  const Tensor norms = dim == -1 ? wick::linalg_vector_norm(x) : norms_of_slices(x, 2, wrap_dim(dim, v.dim()));
  WICK_CHECK(g.numel() == norms.numel(), "needs ", norms.numel(), " magnitudes, got sizes ", g.sizes());
  return (x * (g.reshape(norms.sizes()) / norms)).to(v.scalar_type());
}

std::pair<Tensor, Tensor> weight_norm_gradients(const Tensor& grad, const Tensor& v, const Tensor& g) {
  const Tensor grad_g = new_tensor(g.sizes(), toOpMathType(v.scalar_type()), kCPU);
  return {weight_norm_by_kernel(v, g, grad, grad_g), grad_g};
}

}  // namespace wick::ops

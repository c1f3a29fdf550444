// Finite differences and the trapezoid rule.
#include "ops/backward.h"
#include "ops/pointwise.h"
#include "ops/widening.h"

namespace wick::ops {
namespace {

// A vector laid along one dimension of `like`.
Tensor along(const Tensor& vector, const Tensor& like, int64_t dim) {
  WICK_CHECK(vector.dim() == 1 && vector.numel() == like.size(dim),
             "needs a coordinate for each point along dimension ", dim, " of sizes ", like.sizes(), ", got sizes ",
             vector.sizes());
  DimVector sizes(like.sizes().size(), 1);
  sizes[wrap_dim(dim, like.dim())] = vector.numel();
  return vector.view(sizes);
}

// Floats are otherwise widened as they are read, but the shares of a gradient have to be added in float.
Tensor widened_if_recorded(const Tensor& values) {
  return values.is_floating_point() && suit_kernel({values}) ? values : widened(values);
}

// The derivative of the parabola through each point and its neighbours. `gaps` broadcasts to the differences.
Tensor derivative(const Tensor& self, const Tensor& gaps, int64_t dim, int64_t edge_order, ScalarType dtype) {
  WICK_CHECK(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2, got ", edge_order);
  WICK_CHECK(self.size(dim) > edge_order, "dimension ", dim, " of sizes ", self.sizes(),
             " is too short for edge_order ", edge_order);
  const auto first = [&](const Tensor& tensor) { return tensor.slice(dim, 0, 1); };
  const auto last = [&](const Tensor& tensor) { return tensor.slice(dim, -1); };
  // Between even gaps the middle point drops out, and only the three points at each end need the whole formula.
  if (constexpr int64_t kEnd = 3; gaps.dim() == 0 && self.size(dim) > 2 * kEnd) {
    const Tensor x = widened_if_recorded(self), edges = wick::cat({x.slice(dim, 0, kEnd), x.slice(dim, -kEnd)}, dim);
    const Term inner = (wide_term(x.slice(dim, 2)) - wide_term(x.slice(dim, 0, -2))) / (2 * gaps);
    const Tensor ends = derivative(edges, gaps, dim, edge_order, dtype);
    return wick::cat({first(ends), inner.to(dtype), last(ends)}, dim);
  }
  const Tensor slopes = widened(self).diff(1, dim) / gaps, steps = gaps.expand_as(slopes);
  const Tensor bends = slopes.diff(1, dim) / (steps.slice(dim, 1) + steps.slice(dim, 0, -1));
  const Tensor inner = slopes.slice(dim, 0, -1).addcmul(bends, steps.slice(dim, 0, -1));
  if (edge_order == 1) return wick::cat({first(slopes), inner, last(slopes)}, dim).to(dtype);
  return wick::cat({first(slopes) - first(bends) * first(steps), inner, last(slopes) + last(bends) * last(steps)}, dim)
      .to(dtype);
}

DimVector dims_or_all(const Tensor& self, std::optional<int64_t> dim) {
  DimVector dims;
  for (int64_t d = 0; d < (dim ? 1 : self.dim()); ++d) dims.push_back(dim.value_or(d));
  return dims;
}

// The formula of each element along `dim` and the one before it.
Term of_neighbours(FormulaId formula, const Tensor& values, int64_t dim) {
  const Tensor x = widened_if_recorded(values);
  const Term later = wide_term(x.slice(dim, 1)), earlier = wide_term(x.slice(dim, 0, -1));
  return terms::run(formula, {&later, &earlier});
}

// Twice the area of each, since halving their sum costs less.
Term doubled_areas(const Tensor& y, const Term& widths, int64_t dim) {
  WICK_CHECK_WITH(TypeError, y.dtype() != kBool, "is not defined for the dtype Bool");
  return of_neighbours(FormulaId::Add, y, dim) * widths;
}

Term widths_between(const Tensor& x, const Tensor& y, int64_t dim) {
  return of_neighbours(FormulaId::Sub, x.dim() == 1 ? along(x, y, dim) : x, wrap_dim(dim, y.dim()) - y.dim());
}

}  // namespace

Tensor diff(const Tensor& self, int64_t n, int64_t dim, OptionalTensor prepend, OptionalTensor append) {
  WICK_CHECK(n >= 0, "the order cannot be negative, got ", n);
  if (n == 0) return self.clone();
  const Tensor nothing = self.new_empty({0});
  Tensor result =
      prepend || append ? wick::cat({prepend ? *prepend : nothing, self, append ? *append : nothing}, dim) : self;
  if (result.numel() == 0) return result.slice(dim, n).clone();
  for (n = std::min(n, result.size(dim)); n > 0; --n) {
    const Tensor later = result.slice(dim, 1), earlier = result.slice(dim, 0, -1);
    result = result.dtype() == kBool ? later != earlier : later - earlier;
  }
  return result;
}

std::vector<Tensor> gradient(const Tensor& self, TensorList spacing, IntArrayRef dim, int64_t edge_order) {
  WICK_CHECK(spacing.size() == dim.size(), "needs a spacing for each of the dimensions ", dim, ", got ",
             spacing.size());
  dim_set(dim, self.dim());
  std::vector<Tensor> result;
  for (size_t i = 0; i < dim.size(); ++i) {
    const Tensor gaps =
        spacing[i].dim() == 0 ? spacing[i] : widths_between(along(spacing[i], self, dim[i]), self, dim[i]).tensor();
    result.push_back(derivative(self, gaps, dim[i], edge_order, inexact(promoted_dtype({self, spacing[i]}))));
  }
  return result;
}

std::vector<Tensor> gradient(const Tensor& self, TensorList spacing, std::optional<int64_t> dim, int64_t edge_order) {
  return ops::gradient(self, spacing, dims_or_all(self, dim), edge_order);
}

std::vector<Tensor> gradient(const Tensor& self, ArrayRef<Scalar> spacing, IntArrayRef dim, int64_t edge_order) {
  std::vector<Tensor> gaps;
  for (const Scalar& gap : spacing)
    gaps.push_back(self.new_full({}, gap, toOpMathType(inexact(promoted_dtype({self, gap})))));
  return ops::gradient(self, gaps, dim, edge_order);
}

std::vector<Tensor> gradient(const Tensor& self, ArrayRef<Scalar> spacing, std::optional<int64_t> dim,
                             int64_t edge_order) {
  return ops::gradient(self, spacing, dims_or_all(self, dim), edge_order);
}

std::vector<Tensor> gradient(const Tensor& self, const Scalar& spacing, IntArrayRef dim, int64_t edge_order) {
  return ops::gradient(self, std::vector(dim.size(), spacing), dim, edge_order);
}

std::vector<Tensor> gradient(const Tensor& self, const std::optional<Scalar>& spacing, std::optional<int64_t> dim,
                             int64_t edge_order) {
  return ops::gradient(self, spacing.value_or(1), IntArrayRef(dims_or_all(self, dim)), edge_order);
}

std::vector<Tensor> gradient(const Tensor& self, IntArrayRef dim, int64_t edge_order) {
  return ops::gradient(self, Scalar(1), dim, edge_order);
}

Tensor trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  return doubled_areas(y, widths_between(x, y, dim), dim)
      .tensor()
      .sum(wrap_dim(dim, y.dim()) - y.dim())
      .mul_(0.5)
      .to(inexact(promoted_dtype({y, x})));
}
Tensor trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const ScalarType dtype = inexact(y.scalar_type());
  if (y.dim() == 0 || y.size(dim) < 2 || y.dtype() == kBool)
    return doubled_areas(y, dx, dim).tensor().sum(dim).mul_(0.5).to(dtype);
  // Each inner point is in two trapezoids.
  const Tensor ends = widened(y.select(dim, 0)) + y.select(dim, -1);
  return (y.slice(dim, 1, -1).sum(dim, false, toOpMathType(dtype)).add(ends, 0.5) * dx).to(dtype);
}
Tensor trapz(const Tensor& y, double dx, int64_t dim) { return ops::trapezoid(y, Scalar(dx), dim); }

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  return (doubled_areas(y, widths_between(x, y, dim), dim) * 0.5)
      .tensor()
      .cumsum(wrap_dim(dim, y.dim()) - y.dim())
      .to(inexact(promoted_dtype({y, x})));
}
Tensor cumulative_trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  return (doubled_areas(y, dx, dim) * 0.5).tensor().cumsum(dim).to(inexact(y.scalar_type()));
}

}  // namespace wick::ops

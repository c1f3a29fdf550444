// Distances between tensors, and between sets of points.
#include "base/arithmetic.h"
#include "cpu/distance.h"
#include "ops/linalg.h"
#include "ops/widening.h"

namespace wick::ops {

using namespace linalg;

namespace {

// The values of cdist's compute_mode.
enum ComputeMode : int64_t { kAutomatic, kByProduct, kByDifferences };

void check_points(const Tensor& points, double p) {
  check_matrices(points);
  WICK_CHECK(points.is_floating_point(), "needs a floating dtype, got ", points.scalar_type());
  WICK_CHECK(p >= 0, "the order cannot be ", p);
}

// The points are contiguous and have one batch.
Tensor by_differences(const Tensor& x, const Tensor& y, double p, IntArrayRef sizes, bool above_diagonal) {
  if (checked_numel(sizes) == 0 || x.size(-1) == 0) return x.new_zeros(sizes);
  Tensor result = x.new_empty(sizes);
  cpu::distances({result.data_ptr(), x.data_ptr(), y.data_ptr(), x.scalar_type(), multiply_integers(batch_of(x)),
                  x.size(-2), y.size(-2), x.size(-1), p, above_diagonal});
  return result;
}

// |x - y|^2 = |x|^2 - 2xy + |y|^2, which loses half the digits for close points.
Tensor by_product(const Tensor& x, const Tensor& y) {
  const Tensor squares =
      x.matmul(y.mT()).mul_(-2).add_(x.square().sum(-1, true)).add_(y.square().sum(-1).unsqueeze(-2));
  return squares.clamp_min_(0).sqrt_();
}

}  // namespace

Tensor cdist(const Tensor& x1, const Tensor& x2, double p, std::optional<int64_t> compute_mode) {
  check_points(x1, p);
  check_points(x2, p);
  check_same_dtype(x1, x2);
  WICK_CHECK(x1.size(-1) == x2.size(-1), "the points of sizes ", x1.sizes(), " and ", x2.sizes(), " differ in length");
  const int64_t mode = compute_mode.value_or(kAutomatic);
  WICK_CHECK(mode >= kAutomatic && mode <= kByDifferences, "compute_mode must be 0, 1 or 2, got ", mode);
  if (!x1.is_cpu()) {
    WICK_CHECK_WITH(NotImplementedError, p == 2 && mode != kByDifferences, "has a form for ", x1.device().type(),
                    " only for p = 2, by a matrix product; move the points to the CPU");
    return by_product(wide(x1), wide(x2)).to(x1.scalar_type());
  }
  const DimVector batch = common_batch(x1, x2);
  const auto dense = [&](const Tensor& x) {
    return wide(x).expand(joined(batch, {x.size(-2), x.size(-1)})).contiguous();
  };
  return by_differences(dense(x1), dense(x2), p, joined(batch, {x1.size(-2), x2.size(-2)}), false).to(x1.scalar_type());
}

Tensor pdist(const Tensor& self, double p) {
  WICK_CHECK(self.dim() == 2, "needs a matrix, got sizes ", self.sizes());
  check_points(self, p);
  const Tensor x = wide(self).contiguous();
  return by_differences(x, x, p, checked_mul(x.size(0), x.size(0) - 1) / 2, true).to(self.scalar_type());
}

Tensor dist(const Tensor& self, const Tensor& other, const Scalar& p) {
  const ScalarType dtype = wick::result_type(self, other), exact = toOpMathType(dtype);
  return wick::linalg_vector_norm((Term(self, exact) - Term(other, exact)).tensor(), p).to(toRealValueType(dtype));
}

}  // namespace wick::ops

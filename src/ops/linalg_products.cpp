// Products and powers that are composed of simpler ones.
#include <cmath>
#include <limits>
#include <vector>

#include "base/arithmetic.h"
#include "cpu/cross.h"
#include "ops/linalg.h"

namespace wick::ops {

using namespace linalg;

namespace {

// Taylor's series for a matrix of norm at most 2, as a polynomial in a^4 whose coefficients are cubics in a. The first
// term left out is below the rounding error.
Tensor exponential_series(const Tensor& a) {
  constexpr int kBlock = 4, kMostTerms = 24;
  const int terms = toRealValueType(a.scalar_type()) == kDouble ? kMostTerms : 16;
  double coefficients[kMostTerms] = {1};
  for (int k = 1; k < terms; ++k) coefficients[k] = coefficients[k - 1] / k;
  const Tensor square = a.matmul(a), cube = square.matmul(a), fourth = square.matmul(square);
  Tensor sum;
  for (int k = terms - kBlock; k >= 0; k -= kBlock) {
    sum = sum.defined() ? sum.matmul(fourth).add_(cube, coefficients[k + 3]) : cube * coefficients[k + 3];
    sum.add_(square, coefficients[k + 2]).add_(a, coefficients[k + 1]);
    diagonals_of(sum).add_(coefficients[k]);
  }
  return sum;
}

// Multiplies a chain of matrices in the order that takes the fewest operations.
class Chain {
 public:
  explicit Chain(TensorList matrices) : matrices_(matrices), best_(matrices.size() * matrices.size()) {
    for (size_t last = 1; last < matrices.size(); ++last) {
      for (size_t first = last; first-- > 0;) choose_split(first, last);
    }
  }

  Tensor product(size_t first, size_t last) {
    if (first == last) return matrices_[first];
    const size_t split = best(first, last).split;
    return product(first, split).mm(product(split + 1, last));
  }

 private:
  struct Choice {
    double cost = 0;
    size_t split = 0;  // The last matrix of the left part.
  };

  Choice& best(size_t first, size_t last) { return best_[first * matrices_.size() + last]; }

  void choose_split(size_t first, size_t last) {
    const double area = static_cast<double>(matrices_[first].size(0)) * static_cast<double>(matrices_[last].size(1));
    for (size_t split = first; split < last; ++split) {
      const double cost =
          best(first, split).cost + best(split + 1, last).cost + area * static_cast<double>(matrices_[split].size(1));
      if (split == first || cost < best(first, last).cost) best(first, last) = {cost, split};
    }
  }

  TensorList matrices_;
  std::vector<Choice> best_;
};

Tensor cross_by_kernel(const Tensor& a, const Tensor& b, int64_t dim) {
  DimVector sizes(a.sizes());
  broadcast_into(sizes, b.sizes());
  Tensor result = new_tensor(sizes, a.scalar_type(), kCPU);
  if (result.numel() == 0) return result;
  sizes[dim] = 1;  // The plan then stays on the first components.
  const int64_t steps[] = {result.stride(dim), a.stride(dim), b.stride(dim)};
  cpu::cross(LoopPlan(sizes, {array_of(result), array_of(a), array_of(b)}), steps);
  return result;
}

}  // namespace

// Scaling and squaring, each matrix by its own norm.
Tensor linalg_matrix_exp(const Tensor& self) {
  check_square(self);
  check_inexact(self);
  if (self.numel() == 0 || self.size(-1) == 1) return self.exp();
  const Tensor a = wide(self), norms = wick::linalg_vector_norm(a.detach(), 1, {-2}, true).amax(-1, true);
  const Tensor hopeless = ~norms.isfinite();
  const Tensor squarings = norms.log2().sub_(1).ceil_().clamp_min_(0).masked_fill_(hopeless, 0);
  Tensor result = exponential_series(a * (-squarings).exp2_());
  for (int64_t done = 0, most = squarings.max().item<int64_t>(); done < most; ++done) {
    result = wick::where(squarings > done, result.matmul(result), result);
  }
  return result.masked_fill_(hopeless, std::numeric_limits<double>::quiet_NaN()).to(self.scalar_type());
}

Tensor linalg_matrix_power(const Tensor& self, int64_t n) {
  check_square(self);
  if (n == 0) return self.clone(MemoryFormat::Contiguous).copy_(wick::eye(self.size(-1), self.options()));
  if (n == 1) return self.clone(MemoryFormat::Contiguous);
  Tensor power = n < 0 ? wick::linalg_inv(self) : wide(self), result;
  for (uint64_t bits = n < 0 ? 0 - static_cast<uint64_t>(n) : static_cast<uint64_t>(n); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = result.defined() ? result.matmul(power) : power;
    if (bits > 1) power = power.matmul(power);
  }
  return result.to(self.scalar_type());
}

Tensor linalg_multi_dot(TensorList tensors) {
  WICK_CHECK(tensors.size() >= 2, "needs at least 2 tensors, got ", tensors.size());
  std::vector<Tensor> matrices = tensors.vec();
  DimVector sizes;
  if (tensors.front().dim() == 1) matrices.front() = tensors.front().unsqueeze(0);
  if (tensors.back().dim() == 1) matrices.back() = tensors.back().unsqueeze(1);
  for (size_t i = 0; i < tensors.size(); ++i) {
    check_same_dtype(tensors[0], tensors[i]);
    WICK_CHECK(matrices[i].dim() == 2, "tensor ", i, " must be a matrix, but has sizes ", tensors[i].sizes());
    WICK_CHECK(i == 0 || matrices[i - 1].size(1) == matrices[i].size(0), "cannot multiply sizes ",
               tensors[i - 1].sizes(), " and ", tensors[i].sizes());
    if (tensors.size() > 2) matrices[i] = wide(matrices[i]);
  }
  if (tensors.front().dim() == 2) sizes.push_back(tensors.front().size(0));
  if (tensors.back().dim() == 2) sizes.push_back(tensors.back().size(1));
  return Chain(matrices).product(0, matrices.size() - 1).view(sizes).to(tensors[0].scalar_type());
}

Tensor linalg_matmul(const Tensor& self, const Tensor& other) { return self.matmul(other); }

Tensor linalg_vecdot(const Tensor& x, const Tensor& y, int64_t dim) {
  check_inexact(x);
  check_same_dtype(x, y);
  return (wide(x).conj() * wide(y)).sum(dim).to(x.scalar_type());
}

Tensor linalg_cross(const Tensor& self, const Tensor& other, int64_t dim) {
  check_same_dtype(self, other);
  WICK_CHECK(self.dim() == other.dim() && self.dim() > 0 && self.size(dim) == 3 && other.size(dim) == 3,
             "needs tensors of as many dimensions, with size 3 in dimension ", dim, ", got sizes ", self.sizes(),
             " and ", other.sizes());
  if (const ScalarType compute = toOpMathType(self.scalar_type());
      self.is_cpu() && (compute == kFloat || compute == kDouble || compute == kLong))
    return cross_by_kernel(wide(self), wide(other), wrap_dim(dim, self.dim())).to(self.scalar_type());
  const std::vector<Tensor> a = wide(self).unbind(dim), b = wide(other).unbind(dim);
  const auto determinant = [&](size_t i, size_t j) -> Tensor { return (a[i] * b[j]).sub_(a[j] * b[i]); };
  return wick::stack({determinant(1, 2), determinant(2, 0), determinant(0, 1)}, dim).to(self.scalar_type());
}

Tensor cross(const Tensor& self, const Tensor& other, std::optional<int64_t> dim) {
  for (int64_t d = 0; !dim && d < self.dim(); ++d) {
    if (self.size(d) == 3) dim = d;
  }
  WICK_CHECK(dim, "sizes ", self.sizes(), " have no dimension of size 3");
  return wick::linalg_cross(self, other, *dim);
}

// A batch has a matrix for each group. A lone matrix is cut at the offsets, and what lies past the last gives zeros.
Tensor _grouped_mm(const Tensor& self, const Tensor& mat2, OptionalTensor offs, OptionalTensor bias,
                   std::optional<ScalarType> out_dtype) {
  const bool cuts_left = self.dim() == 2, cuts_right = mat2.dim() == 2;
  WICK_CHECK((cuts_left || self.dim() == 3) && (cuts_right || mat2.dim() == 3) && self.size(-1) == mat2.size(-2),
             "cannot multiply sizes ", self.sizes(), " and ", mat2.sizes());
  WICK_CHECK(!bias && out_dtype.value_or(self.scalar_type()) == self.scalar_type(), "takes no bias or other dtype");
  WICK_CHECK(offs.has_value() == (cuts_left || cuts_right), "needs offsets if and only if an operand is a matrix");
  if (!offs) return self.bmm(mat2);
  const int64_t groups = !cuts_left ? self.size(0) : !cuts_right ? mat2.size(0) : offs->numel();
  WICK_CHECK(offs->scalar_type() == kInt && offs->sizes() == IntArrayRef(groups) && groups > 0, "needs ", groups,
             " int32 offsets, got ", offs->toString(), " of sizes ", offs->sizes());
  const Tensor ends = offs->cpu().contiguous();
  const int64_t whole = !cuts_right ? self.size(0) : !cuts_left ? mat2.size(1) : self.size(1);
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (int64_t g = 0; g < groups; ++g) {
    const int64_t end = ends.const_data_ptr<int32_t>()[g];
    WICK_CHECK(end >= start && end <= whole, "the offsets must rise to at most ", whole, ", got ", end, " after ",
               start);
    parts.push_back((cuts_left ? self.slice(cuts_right ? 1 : 0, start, end) : self[g])
                        .mm(cuts_right ? mat2.slice(cuts_left ? 0 : 1, start, end) : mat2[g]));
    start = end;
  }
  if (cuts_left && cuts_right) return wick::stack(parts);
  parts.push_back(self.new_zeros({cuts_left ? whole - start : self.size(1), cuts_left ? mat2.size(2) : whole - start}));
  return wick::cat(parts, cuts_left ? 0 : 1);
}

Tensor kron(const Tensor& self, const Tensor& other) {
  const int64_t dims = std::max(self.dim(), other.dim());
  DimVector outer, inner, sizes;
  for (int64_t d = -dims; d < 0; ++d) {
    const int64_t blocks = -d <= self.dim() ? self.size(d) : 1, block = -d <= other.dim() ? other.size(d) : 1;
    outer = joined(outer, {blocks, 1});
    inner = joined(inner, {1, block});
    sizes.push_back(checked_mul(blocks, block));
  }
  return (self.reshape(outer) * other.reshape(inner)).reshape(sizes);
}

Tensor addr(const Tensor& self, const Tensor& vec1, const Tensor& vec2, const Scalar& beta, const Scalar& alpha) {
  const ScalarType dtype = promoteTypes(self.scalar_type(), promoteTypes(vec1.scalar_type(), vec2.scalar_type()));
  for (const Scalar* factor : {&beta, &alpha}) {
    WICK_CHECK(kind_of(factor->type()) <= std::max(kind_of(dtype), DtypeKind::integer),
               "cannot scale a product of dtype ", dtype, " by ", *factor);
  }
  const ScalarType exact = toOpMathType(dtype);
  WICK_CHECK(vec1.dim() == 1 && vec2.dim() == 1, "needs two vectors, got sizes ", vec1.sizes(), " and ", vec2.sizes());
  const DimVector sizes{vec1.size(0), vec2.size(0)};
  WICK_CHECK(broadcasts_to(self.sizes(), sizes), "cannot add a tensor of sizes ", self.sizes(),
             " to a product of sizes ", sizes);
  if (dtype != kBool && beta.equal(1))
    return self.to(dtype).addcmul(vec1.to(dtype).unsqueeze(1), vec2.to(dtype), alpha);
  const Tensor product = vec1.to(exact).outer(vec2.to(exact));
  if (dtype == kBool) return (product & !alpha.equal(0)) | (self & !beta.equal(0));
  if (!alpha.equal(1)) product.mul_(alpha);
  if (!beta.equal(0)) product.add_(self.to(exact), beta);
  return product.to(dtype);
}

Tensor linalg_vander(const Tensor& x, std::optional<int64_t> N) {
  const Tensor bases = (x.dim() == 0 ? x.unsqueeze(0) : x).unsqueeze(-1);
  DimVector sizes(bases.sizes());
  sizes.back() = N.value_or(bases.size(-2));
  WICK_CHECK(sizes.back() >= 0, "cannot make ", sizes.back(), " columns");
  const Tensor factors = bases.expand(sizes).clone(MemoryFormat::Contiguous);
  factors.slice(-1, 0, 1).fill_(1);
  return factors.cumprod(-1);
}

Tensor linalg_diagonal(const Tensor& A, int64_t offset, int64_t dim1, int64_t dim2) {
  return A.diagonal(offset, dim1, dim2);
}

}  // namespace wick::ops

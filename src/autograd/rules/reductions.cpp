// The gradients of reductions, scans and order statistics, and of distances, which are norms.
#include <cmath>

#include "autograd/rules/indexing.h"
#include "core/geometry.h"
#include "ops/kernel_gradients.h"

namespace wick::autodiff {
namespace {

// The dimensions that an op reduced. No list, or an empty one, means all.
class Reduced {
 public:
  Reduced(const Tensor& self, OptionalIntArrayRef list) : kept_(self.sizes()) {
    const DimSet chosen = !list || list->empty() ? ~DimSet{0} : dim_set(*list, self.dim());
    for (int64_t d = 0; d < self.dim(); ++d) {
      if (!contains(chosen, d)) continue;
      dims.push_back(d);
      length *= std::exchange(kept_[d], 1);
    }
  }

  // A result or its gradient, as keepdim would have given it.
  Tensor kept(const Tensor& result) const { return result.reshape(kept_); }

  DimVector dims;
  int64_t length = 1;

 private:
  DimVector kept_;
};

OptionalIntArrayRef as_list(const std::optional<int64_t>& dim) {
  return dim ? OptionalIntArrayRef(IntArrayRef(*dim)) : std::nullopt;
}

// A quotient by this is zero where the divisor was, and so are its derivatives.
Tensor never_zero(const Tensor& divisor) { return divisor.masked_fill(divisor == 0, INFINITY); }

// The elements that are equal to the chosen value share its gradient evenly.
Tensor among_ties(const Tensor& x, const Tensor& chosen, const Tensor& grad, IntArrayRef dims) {
  const Tensor ties = (x == chosen) | (x.isnan() & chosen.isnan());
  return where(ties, grad / ties.sum(dims, true), 0);
}

// `norm` and `grad` broadcast to x. The subgradient at zero is zero.
Tensor norm_gradient(const Tensor& x, const Tensor& norm, const Tensor& grad, double p, IntArrayRef dims) {
  if (p == 0 || x.numel() == 0) return zeros_like(x);
  if (p == 1) return x.sgn() * grad;
  if (p == 2) return x / never_zero(norm) * grad;
  const Tensor sizes = x.abs();
  if (std::isinf(p))
    return x.sgn() * among_ties(sizes, p > 0 ? sizes.amax(dims, true) : sizes.amin(dims, true), grad, dims);
  const Tensor is_flat = (sizes == 0) | (norm == 0);
  return (x.sgn() * (sizes / never_zero(norm)).masked_fill(is_flat, 1).pow(p - 1) * grad).masked_fill(is_flat, 0);
}

// Moved along the last dimension, towards its end if `steps` is positive.
Tensor shifted(const Tensor& rows, int64_t steps, const Scalar& filler) {
  return constant_pad_nd(rows, {steps, -steps}, filler);
}

// Solves s[i] = terms[i] + factors[i] * s[i + 1] along the last dimension, doubling the reach in each round.
Tensor summed_backwards(Tensor terms, Tensor factors) {
  for (int64_t reach = 1; reach < terms.size(-1); reach *= 2) {
    terms = terms.addcmul(factors, shifted(terms, -reach, 0));
    factors = factors * shifted(factors, -reach, 0);
  }
  return terms;
}

Tensor cumsum_backwards(const Tensor& terms, int64_t dim) { return terms.flip(dim).cumsum(dim).flip(dim); }

// Whether dividing these products by one of their factors gives the product of the others.
bool can_divide(const Tensor& products) { return (products.isfinite() & (products != 0)).all().item<bool>(); }

// Whether the products can be zero only by underflow, and would be subnormal at most without any one factor.
bool zeros_are_negligible(const Tensor& products, const Tensor& factors) {
  const size_t size = elementSize(toRealValueType(factors.scalar_type()));
  const double epsilon = size == 8 ? 0x1p-52 : size == 4 ? 0x1p-23 : 0x1p-7;
  return !GradMode::is_enabled() && products.isfinite().all().item<bool>() &&
         factors.abs().min().item<double>() >= epsilon;
}

Backward total(const Tensor& self, OptionalIntArrayRef dim, bool is_mean) {
  return [reduced = Reduced(self, dim), is_mean](const Tensor& grad, Gradients& to) {
    // Converted first, so that the gradient stays a view of few elements.
    const Tensor share = (is_mean ? grad / reduced.length : grad).to(to.options(0).dtype());
    return (share.dim() == 0 ? share : reduced.kept(share)).expand(to.sizes(0));
  };
}

Backward product(Recorder& op, const Tensor& self, const Tensor& result, std::optional<int64_t> dim) {
  return [x = op.save(self), y = op.save(result), reduced = Reduced(self, as_list(dim)), dim](const Tensor& grad) {
    const Tensor factors = x->to(grad.scalar_type()), g = reduced.kept(grad);
    if (reduced.length <= 1) return g.expand_as(factors);
    if (can_divide(*y) || zeros_are_negligible(*y, factors)) return g * (reduced.kept(*y) / factors).conj();
    const Tensor rows = dim ? factors.transpose(*dim, -1) : factors.flatten();
    const auto earlier = [](const Tensor& row) { return shifted(row, 1, 1).cumprod(-1); };
    const Tensor others = earlier(rows) * earlier(rows.flip(-1)).flip(-1);
    return g * (dim ? others.transpose(*dim, -1) : others.view_as(factors)).conj();
  };
}

// For ops that return one of all their input's values, and not where it was.
Backward chosen_value(Recorder& op, const Tensor& self, const Tensor& result) {
  return [x = op.save(self), y = op.save(result)](const Tensor& grad) { return among_ties(*x, *y, grad, {}); };
}

// The same along dimensions, where PyTorch lets a NaN spoil the gradient of its whole slice.
Backward extremes(Recorder& op, const Tensor& self, OptionalIntArrayRef dim, const Tensor& first,
                  OptionalTensor second = {}) {
  return [x = op.save(self), values = std::array{op.save(first), op.save(second)}, reduced = Reduced(self, dim)](
             TensorList grads, Gradients&) {
    Tensor sum;
    for (size_t i = 0; i < grads.size(); ++i) {
      if (!grads[i].defined()) continue;
      const Tensor ties = *x == reduced.kept(*values[i]);
      const Tensor share = ties * (reduced.kept(grads[i]) / ties.sum(reduced.dims, true));
      sum = sum.defined() ? sum + share : share;
    }
    return sum;
  };
}

// For ops that return values with their indices.
Backward placed_values(Recorder& op, const Tensor& self, int64_t dim, const std::tuple<Tensor, Tensor>& result,
                       bool are_distinct = true) {
  const Tensor& places = std::get<1>(result);
  return [indices = op.save(places), dim, are_distinct, lost_dim = places.dim() < self.dim()](const Tensor& grad,
                                                                                              Gradients& to) {
    const auto kept = [&](const Tensor& tensor) { return lost_dim ? tensor.unsqueeze(dim) : tensor; };
    send_elements(kept(grad), dim, kept(*indices), are_distinct, to);
  };
}

// The first result is the variance or else this deviation, and a second one is the mean.
Backward moments(Recorder& op, const Tensor& self, OptionalIntArrayRef dim, const std::optional<Scalar>& correction,
                 OptionalTensor deviation = {}) {
  return [x = op.save(self), root = op.save(deviation), reduced = Reduced(self, dim),
          lost = correction.value_or(1).toDouble()](TensorList grads, Gradients& to) {
    Tensor share;
    if (grads[0].defined()) {
      const double freedom = std::max(static_cast<double>(reduced.length) - lost, 0.0);
      const Tensor slope = root ? grads[0] / never_zero(*root) / freedom : grads[0] * (2 / freedom);
      share = (*x - x->mean(reduced.dims, true)).mul_(reduced.kept(slope));
    }
    if (grads.size() > 1 && grads[1].defined()) {
      const Tensor of_mean = reduced.kept(grads[1] / reduced.length);
      share = share.defined() ? share + of_mean : of_mean.expand(to.sizes(0));
    }
    return share;
  };
}

Scalar correction_for(bool unbiased) { return unbiased ? 1 : 0; }

Backward vector_norm(Recorder& op, const Tensor& self, const Tensor& result, const std::optional<Scalar>& p,
                     OptionalIntArrayRef dim) {
  return [x = op.save(self), y = op.save(result), reduced = Reduced(self, dim),
          order = p.value_or(2).toDouble()](const Tensor& grad) {
    return norm_gradient(*x, reduced.kept(*y), reduced.kept(grad), order, reduced.dims);
  };
}

// The gradient of `points`, from that of their distances [..., points, others].
Tensor distance_gradient(const Tensor& points, const Tensor& others, const Tensor& distances, const Tensor& grad,
                         double p) {
  if (grad.numel() == 0 || points.numel() == 0) return {};
  const ScalarType wide = toOpMathType(points.scalar_type());
  const Tensor x = points.to(wide), y = others.to(wide), norms = distances.to(wide), g = grad.to(wide);
  if (p == 2) {
    // Moved to the origin, so that little cancels.
    const Tensor centre = y.detach().mean(-2, true), pulls = g / never_zero(norms);
    return (x - centre) * pulls.sum(-1, true) - pulls.matmul(y - centre);
  }
  // A few points at a time, as each has a difference from every other.
  constexpr int64_t kDifferences = 1 << 20;
  const int64_t count = x.size(-2), step = std::max<int64_t>(kDifferences / (g.numel() / count * x.size(-1)), 1);
  std::vector<Tensor> parts;
  for (int64_t first = 0; first < count; first += step) {
    const auto some = [&](const Tensor& rows) { return rows.slice(-2, first, first + step); };
    const Tensor differences = some(x).unsqueeze(-2) - y.unsqueeze(-3);
    parts.push_back(norm_gradient(differences, some(norms).unsqueeze(-1), some(g).unsqueeze(-1), p, -1).sum(-2));
  }
  return cat(parts, -2);
}

}  // namespace

// Totals.

WICK_RULE(sum) { return total(self, std::nullopt, false); }
WICK_RULE(sum_dim_IntList) { return total(self, dim, false); }
WICK_RULE(mean) { return total(self, std::nullopt, true); }
WICK_RULE(mean_dim) { return total(self, dim, true); }
WICK_RULE(prod) { return product(op, self, result, std::nullopt); }
WICK_RULE(prod_dim_int) { return product(op, self, result, dim); }

WICK_RULE(nansum) {
  return [x = op.save(self), reduced = Reduced(self, dim)](const Tensor& grad) {
    return where(x->isnan(), 0, reduced.kept(grad));
  };
}

WICK_RULE(logsumexp) {
  return [x = op.save(self), y = op.save(result), reduced = Reduced(self, dim)](const Tensor& grad) {
    return reduced.kept(grad) * (*x - reduced.kept(*y)).exp_().conj();
  };
}

// Scans.

WICK_RULE(cumsum) {
  return [dim](const Tensor& grad) { return cumsum_backwards(grad, dim); };
}

WICK_RULE(cumprod) {
  return [x = op.save(self), y = op.save(result), dim](const Tensor& grad) {
    if (grad.numel() <= 1) return grad;
    if (Tensor found = ops::cumprod_gradient(grad, *x, *y, dim); found.defined()) return found;
    const Tensor factors = x->conj(), products = y->conj();
    if (can_divide(products)) return cumsum_backwards(grad * products, dim) / factors;
    const Tensor later = summed_backwards(grad.transpose(dim, -1), shifted(factors.transpose(dim, -1), -1, 0));
    return (shifted(products.transpose(dim, -1), 1, 1) * later).transpose(dim, -1);
  };
}

// Each exponent is the difference of a term or a total from a later total, so none overflows.
WICK_RULE(logcumsumexp) {
  return [x = op.save(self), y = op.save(result), dim](const Tensor& grad) {
    if (grad.numel() <= 1) return grad;
    const auto rows = [&](const Tensor& tensor) {
      return tensor.to(toOpMathType(grad.scalar_type())).transpose(dim, -1);
    };
    const Tensor totals = rows(y->conj()), divisors = totals.masked_fill(totals == -INFINITY, 0);
    const Tensor carried = (totals - shifted(divisors, -1, 0)).slice(-1, 0, -1).exp();
    const Tensor later = summed_backwards(rows(grad), constant_pad_nd(carried, {0, 1}));
    return ((rows(x->conj()) - divisors).exp() * later).transpose(dim, -1);
  };
}

// Extremes and order.

WICK_RULE(max) { return chosen_value(op, self, result); }
WICK_RULE(min) { return chosen_value(op, self, result); }
WICK_RULE(median) { return chosen_value(op, self, result); }
WICK_RULE(nanmedian) { return chosen_value(op, self, result); }
WICK_RULE(amax) { return extremes(op, self, dim, result); }
WICK_RULE(amin) { return extremes(op, self, dim, result); }
WICK_RULE(aminmax) { return extremes(op, self, as_list(dim), std::get<0>(result), std::get<1>(result)); }
WICK_RULE(max_dim) { return placed_values(op, self, dim, result); }
WICK_RULE(min_dim) { return placed_values(op, self, dim, result); }
WICK_RULE(cummax) { return placed_values(op, self, dim, result, false); }
WICK_RULE(cummin) { return placed_values(op, self, dim, result, false); }
WICK_RULE(sort) { return placed_values(op, self, dim, result); }
WICK_RULE(sort_stable) { return placed_values(op, self, dim, result); }
WICK_RULE(topk) { return placed_values(op, self, dim, result); }
WICK_RULE(kthvalue) { return placed_values(op, self, dim, result); }
WICK_RULE(mode) { return placed_values(op, self, dim, result); }
WICK_RULE(nanmedian_dim) { return placed_values(op, self, dim, result); }
WICK_RULE(median_dim) { return placed_values(op, self, dim, result); }

// Moments.

WICK_RULE(var) { return moments(op, self, std::nullopt, correction_for(unbiased)); }
WICK_RULE(var_dim) { return moments(op, self, dim, correction_for(unbiased)); }
WICK_RULE(var_correction) { return moments(op, self, dim, correction); }
WICK_RULE(var_mean) { return moments(op, self, std::nullopt, correction_for(unbiased)); }
WICK_RULE(var_mean_dim) { return moments(op, self, dim, correction_for(unbiased)); }
WICK_RULE(var_mean_correction) { return moments(op, self, dim, correction); }
WICK_RULE(std) { return moments(op, self, std::nullopt, correction_for(unbiased), result); }
WICK_RULE(std_dim) { return moments(op, self, dim, correction_for(unbiased), result); }
WICK_RULE(std_correction) { return moments(op, self, dim, correction, result); }
WICK_RULE(std_mean) { return moments(op, self, std::nullopt, correction_for(unbiased), std::get<0>(result)); }
WICK_RULE(std_mean_dim) { return moments(op, self, dim, correction_for(unbiased), std::get<0>(result)); }
WICK_RULE(std_mean_correction) { return moments(op, self, dim, correction, std::get<0>(result)); }

// Norms and distances.

WICK_RULE(linalg_vector_norm) { return vector_norm(op, self, result, ord, dim); }
WICK_RULE(norm_Scalar) { return vector_norm(op, self, result, p, std::nullopt); }
WICK_RULE(norm_ScalarOpt_dtype) { return vector_norm(op, self, result, p, std::nullopt); }
WICK_RULE(norm_ScalarOpt_dim) { return vector_norm(op, self, result, p, dim); }
WICK_RULE(norm_ScalarOpt_dim_dtype) { return vector_norm(op, self, result, p, dim); }

WICK_RULE(cdist) {
  return [x = op.save(x1), y = op.save(x2), distances = op.save(result), p](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) to[0] = distance_gradient(*x, *y, *distances, grad, p);
    if (to.needs(1)) to[1] = distance_gradient(*y, *x, distances->mT(), grad.mT(), p);
  };
}

WICK_RULE(pdist) {
  return [x = op.save(self), distances = op.save(result), count = self.size(0), p](const Tensor& grad) {
    const Tensor above = ones({count, count}, kBool).triu(1), blank = grad.new_zeros({count, count});
    const auto square = [&](const Tensor& pairs) {
      const Tensor half = blank.masked_scatter(above, pairs);
      return half + half.mT();
    };
    return distance_gradient(*x, *x, square(*distances), square(grad), p);
  };
}

}  // namespace wick::autodiff

// Quantiles, modes and sets, composed of sorting and indexing.
#include <cmath>

#include "cpu/counting.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// The tensor's slices along a dimension as sorted rows, for picking one element from each.
class SortedSlices {
 public:
  SortedSlices(const Tensor& self, int64_t dim, bool keepdim)
      : dim_(wrap_dim(dim, self.dim())), keeps_(keepdim && self.dim() > 0) {
    std::tie(values, order) = wick::atleast_1d(self).movedim(dim_, -1).sort();
    WICK_CHECK_INDEX(values.size(-1) > 0, "dimension ", dim, " of sizes ", self.sizes(),
                     " has no elements to choose from");
  }

  std::tuple<Tensor, Tensor> pick(const Tensor& ranks) const {
    const auto from = [&](const Tensor& sorted) {
      const Tensor picked = sorted.gather(-1, ranks).squeeze(-1);
      return keeps_ ? picked.unsqueeze(dim_) : picked;
    };
    return {from(values), from(order)};
  }

  Tensor values, order;

 private:
  int64_t dim_;
  bool keeps_;
};

Tensor quantiles(const Tensor& self, const Tensor& q, std::optional<int64_t> dim, bool keepdim,
                 std::string_view interpolation, bool skips_nan) {
  WICK_CHECK_WITH(TypeError, self.dtype() == kFloat || self.dtype() == kDouble, "needs Float or Double, got ",
                  self.scalar_type());
  WICK_CHECK(self.numel() > 0 && q.dim() <= 1, "needs some elements and at most a vector of quantiles, got sizes ",
             self.sizes(), " and ", q.sizes());
  WICK_CHECK(((q >= 0) & (q <= 1)).all().item<bool>(), "quantiles must be between 0 and 1");
  // Values are picked from the unsorted rows, so that a gradient reaches them without passing back through the sort.
  const Tensor rows = dim ? wick::atleast_1d(self).movedim(*dim, -1) : self.flatten();
  Tensor sorted, order;
  std::tie(sorted, order) = rows.detach().sort();
  const int64_t last = sorted.size(-1) - 1;
  const Tensor nans = sorted.isnan().sum(-1, true);
  // PyTorch finds the ranks in the input's dtype, which decides the ties of 'nearest'. Float holds only short ones.
  const Tensor shares = q.to(last < (1 << 24) ? self.scalar_type() : kDouble).flatten();
  const Tensor ranks = skips_nan ? shares * (last - nans).clamp_min_(0) : wick::where(nans > 0, last, shares * last);
  const auto at = [&](const Tensor& rank) { return rows.gather(-1, order.gather(-1, rank.to(kLong))); };
  Tensor result;
  if (interpolation == "linear" || interpolation == "midpoint") {
    const Tensor below = at(ranks), above = at(ranks.ceil()),
                 weight = interpolation == "linear" ? ranks.frac().type_as(self) : self.new_full({}, 0.5);
    result = wick::where((below == above) & below.isinf(), below, below.lerp(above, weight));
  } else {
    WICK_CHECK(interpolation == "lower" || interpolation == "higher" || interpolation == "nearest",
               "interpolation must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', got '", interpolation, "'");
    result = at(interpolation == "lower" ? ranks : interpolation == "higher" ? ranks.ceil() : ranks.round());
  }
  DimVector sizes(q.sizes());
  for (int64_t d = 0; d < self.dim(); ++d) {
    const bool reduced = !dim || d == wrap_dim(*dim, self.dim());
    if (!reduced || keepdim) sizes.push_back(reduced ? 1 : self.sizes()[d]);
  }
  return result.movedim(-1, 0).contiguous().view(sizes);
}

Tensor as_rows(const Tensor& slices) {
  return slices.reshape({slices.size(0), multiply_integers(slices.sizes().slice(1))});
}

// Whether each slice along dimension 0 starts a run of equal ones.
Tensor run_starts(const Tensor& slices) {
  const Tensor rows = as_rows(slices), is_first = rows.new_ones({rows.size(0)}, kBool);
  const Tensor differs = rows.slice(0, 1) != rows.slice(0, 0, -1);
  is_first.slice(0, 1).copy_(rows.size(1) == 1 ? differs.squeeze(1) : differs.any(1));
  return is_first;
}

// The first of each run, and if asked for, the run that each slice is in and the runs' lengths.
std::tuple<Tensor, Tensor, Tensor> runs_of(const Tensor& slices, bool with_inverse = true, bool with_counts = true) {
  const Tensor is_first = run_starts(slices), nothing = slices.new_empty({0}, kLong);
  const Tensor firsts = with_counts || slices.dim() > 1 ? is_first.nonzero().squeeze(1) : nothing;
  return {slices.dim() == 1 ? slices.masked_select(is_first) : slices.index_select(0, firsts),
          with_inverse ? is_first.cumsum(0).sub_(1) : nothing,
          with_counts ? wick::cat({firsts, firsts.new_full({1}, slices.size(0))}).diff() : nothing};
}

// The order of a dictionary. Stable sorts from the last column to the first give it, and the first few mostly decide.
// Also returns whether no two rows are equal.
std::pair<Tensor, bool> order_of_rows(const Tensor& rows) {
  for (int64_t used = std::min<int64_t>(2, rows.size(1));; used = std::min(4 * used, rows.size(1))) {
    Tensor order = wick::arange(rows.size(0), rows.device());
    for (int64_t column = used; column-- > 0;)
      order = order.index_select(0, rows.select(1, column).index_select(0, order).argsort());
    const bool are_distinct = run_starts(rows.narrow(1, 0, used).index_select(0, order)).all().item<bool>();
    if (are_distinct || used == rows.size(1)) return {order, are_distinct};
  }
}

}  // namespace

Tensor msort(const Tensor& self) { return std::get<0>(self.sort(0)); }

Tensor nanmean(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype) {
  const ScalarType wanted = dtype.value_or(self.scalar_type());
  WICK_CHECK_WITH(TypeError, !isIntegralType(wanted, true), "is not defined for the dtype ", wanted);
  const Tensor is_nan = self.isnan();
  return (self.masked_fill(is_nan, 0).sum(dim, keepdim, toOpMathType(wanted)) / is_nan.logical_not().sum(dim, keepdim))
      .to(wanted);
}

std::tuple<Tensor, Tensor> nanmedian(const Tensor& self, int64_t dim, bool keepdim) {
  const SortedSlices slices(self, dim, keepdim);
  return slices.pick(slices.values.isnan().logical_not_().sum(-1, true).sub_(1).clamp_min_(0).floor_divide_(2));
}

Tensor nanmedian(const Tensor& self) {
  Tensor middle = self.median();
  if (!middle.is_floating_point() || !std::isnan(middle.item<double>())) return middle;
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  return self.masked_select(self == self).median();
}

Tensor quantile(const Tensor& self, const Tensor& q, std::optional<int64_t> dim, bool keepdim,
                std::string_view interpolation) {
  return quantiles(self, q, dim, keepdim, interpolation, false);
}
Tensor quantile(const Tensor& self, double q, std::optional<int64_t> dim, bool keepdim,
                std::string_view interpolation) {
  return quantiles(self, self.new_full({}, q, kDouble), dim, keepdim, interpolation, false);
}
Tensor nanquantile(const Tensor& self, const Tensor& q, std::optional<int64_t> dim, bool keepdim,
                   std::string_view interpolation) {
  return quantiles(self, q, dim, keepdim, interpolation, true);
}
Tensor nanquantile(const Tensor& self, double q, std::optional<int64_t> dim, bool keepdim,
                   std::string_view interpolation) {
  return quantiles(self, self.new_full({}, q, kDouble), dim, keepdim, interpolation, true);
}

// The smallest of the most frequent values, at its last occurrence.
std::tuple<Tensor, Tensor> mode(const Tensor& self, int64_t dim, bool keepdim) {
  const SortedSlices slices(self, dim, keepdim);
  const Tensor& rows = slices.values;
  const int64_t length = rows.size(-1);
  const Tensor differs = (rows.slice(-1, 1) != rows.slice(-1, 0, -1)).contiguous();
  if (self.is_cpu()) {
    const Tensor ends = new_tensor(rows.slice(-1, 0, 1).sizes(), kLong, kCPU);
    cpu::end_longest_runs(differs.const_data_ptr<bool>(), ends.numel(), length - 1, ends.data_ptr<int64_t>());
    return slices.pick(ends);
  }
  const Tensor places = wick::arange(length, self.device()), starts = wick::zeros_like(rows, kLong);
  starts.slice(-1, 1).copy_(wick::where(differs, places.slice(0, 1), 0));
  return slices.pick((places - std::get<0>(starts.cummax(-1))).argmax(-1, true));
}

std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Tensor& self, bool return_inverse, bool return_counts,
                                                      std::optional<int64_t> dim) {
  if (dim && (*dim != 0 || self.dim() > 1)) {
    const auto [values, inverse, counts] = runs_of(wick::atleast_1d(self).movedim(*dim, 0));
    return {values.movedim(0, *dim), inverse, counts};
  }
  const auto [values, inverse, counts] = runs_of(self.flatten(), return_inverse, return_counts);
  return {values, return_inverse ? inverse.view(self.sizes()) : inverse, counts};
}

std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor& self, int64_t dim, bool, bool, bool) {
  const Tensor slices = wick::atleast_1d(self).movedim(dim, 0).contiguous();
  const auto [order, are_distinct] = order_of_rows(as_rows(slices));
  const Tensor sorted = slices.index_select(0, order);
  const auto [values, inverse, counts] =
      are_distinct ? std::tuple(sorted, wick::arange(order.numel(), order.device()), wick::ones_like(order))
                   : runs_of(sorted);
  return {values.movedim(0, dim), wick::empty_like(order).index_copy_(0, order, inverse), counts};
}

Tensor isin(const Tensor& elements, const Tensor& test_elements, bool, bool invert) {
  if (test_elements.numel() == 0) return wick::full_like(elements, invert, kBool);
  const ScalarType dtype = promoteTypes(elements.scalar_type(), test_elements.scalar_type());
  const Tensor known = test_elements.to(dtype).flatten().msort(), sought = elements.to(dtype).flatten();
  const Tensor nearest = known.index_select(0, wick::searchsorted(known, sought).clamp_max_(known.numel() - 1));
  return (invert ? nearest != sought : nearest == sought).view(elements.sizes());
}

Tensor isin(const Tensor& elements, const Scalar& test_element, bool, bool invert) {
  return invert ? elements != test_element : elements == test_element;
}

Tensor isin(const Scalar& element, const Tensor& test_elements, bool, bool invert) {
  return invert ? (test_elements != element).all() : (test_elements == element).any();
}

}  // namespace wick::ops

// Counting elements into bins.
#include <cmath>

#include "base/arithmetic.h"
#include "cpu/counting.h"
#include "ops/backward.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

using Range = std::pair<double, double>;

// The given range, or else that of the values. One of no width is widened by a margin.
Range outer_edges(const Tensor& values, std::optional<Range> given, double margin) {
  Range range = given.value_or(Range(0, 1));
  if (!given && values.numel() > 0) {
    const auto [least, most] = values.detach().aminmax();
    range = {least.item<double>(), most.item<double>()};
  }
  const auto [low, high] = range;
  WICK_CHECK(std::isfinite(low) && std::isfinite(high) && low <= high, "cannot make bins from ", low, " to ", high);
  return low == high ? Range(low - margin, high + margin) : range;
}

// Adds the weights, or ones, at the bins. The number `count` itself stands for outside.
Tensor tally(const Tensor& bins, int64_t count, OptionalTensor weights) {
  return bins.bincount(weights, checked_add(count, 1)).slice(0, 0, count);
}

// The same in one pass on the CPU, from the points themselves.
Tensor tally_points(const Tensor& points, ArrayRef<cpu::Bins> bins, int64_t count, OptionalTensor weights) {
  const Tensor amounts = dense_as(weights, kDouble),
               sums = wick::zeros({checked_add(count, 1)}, weights ? kDouble : kLong);
  cpu::tally(array_of(sums), array_of(points), bins, weights ? amounts.const_data_ptr<double>() : nullptr);
  return sums.resize_({count});
}

Tensor tally_by_kernel(const Tensor& points, TensorList edges, int64_t count, OptionalTensor weights) {
  std::vector<Tensor> exact;
  std::vector<cpu::Bins> bins;
  for (const Tensor& each : edges) {
    const double* data = exact.emplace_back(dense_as(each.detach(), kDouble)).const_data_ptr<double>();
    bins.push_back({each.numel() - 1, data[0], data[each.numel() - 1], data});
  }
  return tally_points(points.detach(), bins, count, weights);
}

Tensor tally_by_searching(const Tensor& points, TensorList edges, int64_t count, OptionalTensor weights) {
  Tensor cells = points.new_zeros({points.size(0)}, kLong), inside = wick::ones_like(cells, kBool);
  for (size_t d = 0; d < edges.size(); ++d) {
    const Tensor x = points.select(1, static_cast<int64_t>(d));
    const int64_t bins = edges[d].numel() - 1;
    inside &= (x >= edges[d][0]) & (x <= edges[d][-1]);
    cells.mul_(bins).add_(wick::searchsorted(edges[d], x, false, true).clamp_max_(bins).sub_(1));
  }
  return tally(wick::where(inside, cells, count), count, weights);
}

std::vector<Tensor> even_edges(const Tensor& self, IntArrayRef bins, std::optional<ArrayRef<double>> range) {
  WICK_CHECK(self.dim() >= 2 && self.size(-1) == std::ssize(bins),
             "needs a number of bins for each coordinate of sizes ", self.sizes(), ", got ", bins);
  WICK_CHECK(!range || range->size() == 2 * bins.size(), "needs two ends for each coordinate, got ", *range);
  std::vector<Tensor> edges;
  for (int64_t i = 0; i < std::ssize(bins); ++i) {
    WICK_CHECK(bins[i] > 0, "needs positive numbers of bins, got ", bins);
    const auto [low, high] = outer_edges(
        self.select(-1, i), range ? std::optional(Range((*range)[2 * i], (*range)[2 * i + 1])) : std::nullopt, 0.5);
    // The ends are rounded first, so that the edges between them are evenly spaced in this dtype.
    edges.push_back(
        wick::linspace(self.new_full({}, low), self.new_full({}, high), checked_add(bins[i], 1), self.options()));
  }
  return edges;
}

Tensor as_points(const Tensor& self) { return self.reshape({self.numel(), 1}); }

std::tuple<Tensor, Tensor> of_one_coordinate(const std::tuple<Tensor, std::vector<Tensor>>& histogram) {
  return {std::get<0>(histogram), std::get<1>(histogram)[0]};
}

}  // namespace

Tensor bincount(const Tensor& self, OptionalTensor weights, int64_t minlength) {
  WICK_CHECK(self.dim() == 1 && isIntegralType(self.scalar_type(), false), "needs a vector of integers, got ",
             self.scalar_type(), self.sizes());
  WICK_CHECK(minlength >= 0, "minlength cannot be negative, got ", minlength);
  WICK_CHECK(!weights || weights->sizes() == self.sizes(), "needs a weight for each of the ", self.numel(),
             " elements, got sizes ", weights->sizes());
  if (self.numel() == 0) return self.new_zeros({minlength}, kLong);
  const int64_t count = std::max(minlength, checked_add(self.max().item<int64_t>(), 1));
  Tensor sums;
  if (count > 0 && suit_kernel({self, weights})) {
    sums = tally_points(self, {}, count, weights);
  } else {
    cpu::check_countable(self.min().item<int64_t>());
    const Tensor amounts = weights ? weights->to(kDouble) : self.new_ones({1}, kLong).expand_as(self);
    sums = amounts.new_zeros({count}).index_add_(0, self.to(kLong), amounts);
  }
  return weights && weights->dtype() == kFloat ? sums.to(kFloat) : sums;
}

Tensor histc(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  WICK_CHECK(bins > 0, "needs a positive number of bins, got ", bins);
  const Range given(min.toDouble(), max.toDouble());
  const auto [low, high] =
      outer_edges(self, given.first != given.second || self.numel() == 0 ? std::optional(given) : std::nullopt, 1);
  if (self.is_cpu()) {
    const cpu::Bins even{bins, low, high, nullptr};
    return tally_points(as_points(self.detach()), even, bins, {}).to(self.scalar_type());
  }
  const Tensor x = self.flatten().to(kDouble), places = (x - low).mul_(bins).div_(high - low).clamp_max_(bins - 1);
  return tally(wick::where((x >= low) & (x <= high), places, bins).to(kLong), bins, {}).to(self.scalar_type());
}

std::tuple<Tensor, std::vector<Tensor>> histogramdd(const Tensor& self, TensorList bins,
                                                    std::optional<ArrayRef<double>>, OptionalTensor weight,
                                                    bool density) {
  WICK_CHECK_WITH(TypeError, self.is_floating_point(), "is not defined for the dtype ", self.scalar_type());
  WICK_CHECK(self.dim() >= 2 && self.size(-1) == std::ssize(bins) && !bins.empty(),
             "needs edges for each coordinate of sizes ", self.sizes(), ", got ", bins.size(), " sets");
  const Tensor points = self.flatten(0, -2);
  DimVector sizes;
  std::vector<Tensor> copies;
  for (const Tensor& edges : bins) {
    WICK_CHECK(edges.dim() == 1 && edges.numel() > 1 && edges.dtype() == self.dtype(),
               "edges must be a vector of at least two ", self.scalar_type(), ", got ", edges.scalar_type(),
               edges.sizes());
    sizes.push_back(edges.numel() - 1);
    copies.push_back(edges.clone());
  }
  WICK_CHECK(!weight || weight->numel() == points.size(0), "needs a weight for each of the ", points.size(0),
             " points, got sizes ", weight->sizes());
  const Tensor weights = weight ? weight->flatten().to(kDouble) : Tensor();
  const auto count = points.is_cpu() && !any_recorded({weights}) ? tally_by_kernel : tally_by_searching;
  const Tensor sums = count(points, bins, checked_numel(sizes), weights).view(sizes);
  if (!density) return {sums.to(self.scalar_type()), copies};
  Tensor volumes = sums.sum().to(kDouble);
  for (const Tensor& edges : bins) volumes = volumes.unsqueeze(-1) * edges.to(kDouble).diff();
  return {(sums / volumes).to(self.scalar_type()), copies};
}

std::tuple<Tensor, std::vector<Tensor>> histogramdd(const Tensor& self, IntArrayRef bins,
                                                    std::optional<ArrayRef<double>> range, OptionalTensor weight,
                                                    bool density) {
  return wick::histogramdd(self, even_edges(self, bins, range), {}, weight, density);
}

std::tuple<Tensor, std::vector<Tensor>> histogramdd(const Tensor& self, int64_t bins,
                                                    std::optional<ArrayRef<double>> range, OptionalTensor weight,
                                                    bool density) {
  WICK_CHECK(self.size(-1) <= kMaxDim, "takes at most ", kMaxDim, " coordinates, got sizes ", self.sizes());
  return wick::histogramdd(self, DimVector(static_cast<size_t>(self.size(-1)), bins), range, weight, density);
}

std::tuple<Tensor, Tensor> histogram(const Tensor& self, const Tensor& bins, OptionalTensor weight, bool density) {
  return of_one_coordinate(wick::histogramdd(as_points(self), TensorList(bins), {}, weight, density));
}

std::tuple<Tensor, Tensor> histogram(const Tensor& self, int64_t bins, std::optional<ArrayRef<double>> range,
                                     OptionalTensor weight, bool density) {
  return of_one_coordinate(wick::histogramdd(as_points(self), bins, range, weight, density));
}

}  // namespace wick::ops

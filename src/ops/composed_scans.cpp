// Scans and scattered reductions under any associative op, composed of pointwise ops in linear work.
#include <functional>

#include "ops/support.h"

namespace wick::ops {
namespace {

// Values, with an index or a key for each if the op needs one.
struct State {
  Tensor values, tags;

  State slice(int64_t dim, int64_t start, std::optional<int64_t> end, int64_t step) const {
    return {values.slice(dim, start, end, step), tags.defined() ? tags.slice(dim, start, end, step) : tags};
  }
  void assign(const State& source) const {
    values.copy_(source.values);
    if (tags.defined()) tags.copy_(source.tags);
  }
};

using Combine = std::function<State(const State& earlier, const State& later)>;

// Scans the sums of neighbouring pairs, which gives every second result, and then fills in the others.
State scan(const State& input, int64_t dim, const Combine& combine) {
  wrap_dim(dim, input.values.dim());
  State result{input.values.clone(MemoryFormat::Contiguous),
               input.tags.defined() ? input.tags.clone(MemoryFormat::Contiguous) : input.tags};
  const int64_t length = input.values.dim() == 0 ? 1 : input.values.size(dim);
  if (length < 2) return result;
  const State odd = scan(combine(input.slice(dim, 0, -1, 2), input.slice(dim, 1, {}, 2)), dim, combine);
  result.slice(dim, 1, {}, 2).assign(odd);
  result.slice(dim, 2, {}, 2).assign(combine(odd.slice(dim, 0, (length - 1) / 2, 1), input.slice(dim, 2, {}, 2)));
  return result;
}

// Each element's index along a dimension, broadcast over the others.
Tensor positions(const Tensor& like, int64_t dim) {
  DimVector sizes(like.sizes().size(), 1);
  dim = wrap_dim(dim, like.dim());
  if (like.dim() > 0) sizes[dim] = like.sizes()[dim];
  return wick::arange(multiply_integers(sizes), like.device()).view(sizes).expand_as(like);
}

std::tuple<Tensor, Tensor> running_best(const Tensor& self, int64_t dim,
                                        Tensor (*at_least_as_good)(const Tensor&, const Tensor&)) {
  const State best = scan({self, positions(self, dim)}, dim, [&](const State& earlier, const State& later) {
    const Tensor replaces = at_least_as_good(later.values, earlier.values) | later.values.isnan();
    return State{wick::where(replaces, later.values, earlier.values), wick::where(replaces, later.tags, earlier.tags)};
  });
  return {best.values, best.tags};
}

// Reduces values[i] into element offsets[i] of the flattened `self`.
Tensor reduce_at(const Tensor& self, const Tensor& offsets, const Tensor& values, std::string_view reduce,
                 bool include_self) {
  WICK_CHECK_WITH(TypeError, self.dtype() == values.dtype(), "the dtypes differ: ", self.scalar_type(), " and ",
                  values.scalar_type());
  const ScalarType wide = toOpMathType(self.scalar_type());
  const Tensor result = self.to(wide, false, true, MemoryFormat::Contiguous), flat = result.view({self.numel()});
  if (reduce == "sum" || reduce == "mean") {
    if (!include_self) flat.index_fill_(0, offsets, 0);
    flat.index_add_(0, offsets, values.to(wide));
    if (reduce == "mean") {
      const Tensor counts = offsets.bincount({}, self.numel()).add_(include_self ? 1 : 0).clamp_min_(1);
      flat.copy_(isIntegralType(wide, true) ? flat.floor_divide(counts) : flat / counts);
    }
    return result.to(self.scalar_type());
  }
  WICK_CHECK(reduce == "prod" || reduce == "amax" || reduce == "amin",
             "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', got '", reduce, "'");
  const auto apply = [&](const Tensor& a, const Tensor& b) {
    return reduce == "prod" ? a * b : reduce == "amax" ? a.maximum(b) : a.minimum(b);
  };
  // Sorted by target, the values form runs, and a scan leaves the total of each at its end.
  const auto [keys, order] = offsets.sort();
  const State runs =
      scan({values.to(wide).index_select(0, order), keys}, 0, [&](const State& earlier, const State& later) {
        return State{wick::where(earlier.tags == later.tags, apply(earlier.values, later.values), later.values),
                     later.tags};
      });
  const Tensor is_last = keys != wick::cat({keys, keys.new_full({1}, -1)}).slice(0, 1);
  const Tensor targets = keys.masked_select(is_last), totals = runs.values.masked_select(is_last);
  flat.index_copy_(0, targets, include_self ? apply(flat.index_select(0, targets), totals) : totals);
  return result.to(self.scalar_type());
}

// Each element's offset in the flattened tensor. Indexing this checks the indices and turns them into offsets.
Tensor offsets_of(const Tensor& self) { return wick::arange(self.numel(), self.device()).view(self.sizes()); }

std::string_view older_reduction(std::string_view name) {
  WICK_CHECK(name == "add" || name == "multiply", "reduce must be 'add' or 'multiply', got '", name, "'");
  return name == "add" ? "sum" : "prod";
}

}  // namespace

std::tuple<Tensor, Tensor> cummax(const Tensor& self, int64_t dim) { return running_best(self, dim, wick::ge); }
std::tuple<Tensor, Tensor> cummin(const Tensor& self, int64_t dim) { return running_best(self, dim, wick::le); }

Tensor logcumsumexp(const Tensor& self, int64_t dim) {
  WICK_CHECK_WITH(TypeError, !isIntegralType(self.scalar_type(), true), "is not defined for the dtype ",
                  self.scalar_type());
  const auto add = [](const State& earlier, const State& later) {
    return State{earlier.values.logaddexp(later.values), {}};
  };
  return scan({self.to(toOpMathType(self.scalar_type())), {}}, dim, add).values.to(self.scalar_type());
}

Tensor scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      bool include_self) {
  const Tensor offsets = offsets_of(self).gather(dim, index), places = wick::atleast_1d(index);
  if (index.numel() == 0) return self.clone();
  Tensor values = wick::atleast_1d(src);
  WICK_CHECK(values.dim() == places.dim(), "the index ", index.sizes(), " and the source ", src.sizes(),
             " differ in rank");
  for (int64_t d = 0; d < values.dim(); ++d) values = values.narrow(d, 0, places.size(d));
  return reduce_at(self, offsets.flatten(), values.flatten(), reduce, include_self);
}

Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce) {
  return self.scatter_reduce(dim, index, src, older_reduction(reduce));
}

Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) {
  return self.scatter_reduce(dim, index, self.new_full({}, value).expand_as(index), older_reduction(reduce));
}

Tensor index_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                    bool include_self) {
  const Tensor offsets = wick::atleast_1d(offsets_of(self)).index_select(dim, index);
  WICK_CHECK(offsets.sizes() == wick::atleast_1d(source).sizes(), "the source must have sizes ", offsets.sizes(),
             ", got ", source.sizes());
  return reduce_at(self, offsets.flatten(), source.flatten(), reduce, include_self);
}

Tensor put(const Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  WICK_CHECK_INDEX(index.numel() == source.numel(), "the index ", index.sizes(), " and the source ", source.sizes(),
                   " differ in their number of elements");
  WICK_CHECK_WITH(TypeError, index.dtype() == kLong, "the index must be Long, got ", index.scalar_type());
  const std::optional<Tensor> places = index.flatten();
  return self.flatten().index_put(OptionalTensorList(places), source.flatten(), accumulate).view(self.sizes());
}

}  // namespace wick::ops

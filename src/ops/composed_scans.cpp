// Scans and scattered reductions under any associative op. Where no kernel does one, it is composed of pointwise ops
// in linear work.
#include <wick/core/grad_mode.h>

#include <functional>

#include "cpu/running_best.h"
#include "ops/selection.h"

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

// One of the three dtypes that the kernels take, or a complex one.
ScalarType wide_dtype(const Tensor& tensor) {
  return isIntegralType(tensor.scalar_type(), true) ? kLong : toOpMathType(tensor.scalar_type());
}

std::tuple<Tensor, Tensor> running_best(const Tensor& self, int64_t dim, bool greatest) {
  if (self.is_cpu() && !self.is_complex() && self.numel() > 1) {
    const Tensor input = self.to(wide_dtype(self)).contiguous();
    const Tensor values = new_host_tensor(input.sizes(), input.scalar_type()),
                 indices = new_host_tensor(input.sizes(), kLong);
    const auto along = static_cast<size_t>(wrap_dim(dim, self.dim()));
    cpu::running_best({array_of(values).data, array_of(input).data, input.scalar_type(),
                       multiply_integers(input.sizes().slice(0, along)), input.sizes()[along],
                       multiply_integers(input.sizes().slice(along + 1))},
                      indices.data_ptr<int64_t>(), greatest);
    return {values.to(self.scalar_type()), indices};
  }
  const State best = scan({self, positions(self, dim)}, dim, [&](const State& earlier, const State& later) {
    const Tensor replaces =
        (greatest ? later.values >= earlier.values : later.values <= earlier.values) | later.values.isnan();
    return State{wick::where(replaces, later.values, earlier.values), wick::where(replaces, later.tags, earlier.tags)};
  });
  return {best.values, best.tags};
}

// Reduces values[i] into element offsets[i] of the flattened `self`, by product, maximum or minimum.
Tensor reduce_by_sorting(const Tensor& self, const Tensor& offsets, const Tensor& values, std::string_view reduce) {
  const Tensor flat = self.flatten();
  const auto apply = [&](const Tensor& a, const Tensor& b) {
    return reduce == "prod" ? a * b : reduce == "amax" ? a.maximum(b) : a.minimum(b);
  };
  // Sorted by target, the values form runs, and a scan leaves the total of each at its end.
  const auto [keys, order] = offsets.sort();
  const State runs = scan({values.index_select(0, order), keys}, 0, [&](const State& earlier, const State& later) {
    return State{wick::where(earlier.tags == later.tags, apply(earlier.values, later.values), later.values),
                 later.tags};
  });
  const Tensor is_last = keys != wick::cat({keys, keys.new_full({1}, -1)}).slice(0, 1);
  const Tensor targets = keys.masked_select(is_last), totals = runs.values.masked_select(is_last);
  return flat.index_copy(0, targets, apply(flat.index_select(0, targets), totals)).view(self.sizes());
}

// By whole slices, as index_add writes, or by single elements, as scatter_add does.
Tensor reduce_at(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                 bool include_self, bool by_slices) {
  check_values(self, source);
  const bool adds = reduce == "sum" || reduce == "mean", multiplies = reduce == "prod";
  WICK_CHECK(adds || multiplies || reduce == "amax" || reduce == "amin",
             "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', got '", reduce, "'");
  using enum IndexAction;
  // A product gets its gradient from the composed form, which is right at zeros too.
  const bool is_recorded = GradMode::is_enabled() && (self.requires_grad() || source.requires_grad());
  const auto write = [&](const Tensor& to, const Tensor& from, IndexAction action) {
    if (action == assign) {
      by_slices ? to.index_copy_(dim, index, from) : to.scatter_(dim, index, from);
    } else if (is_recorded) {
      by_slices ? to.index_add_(dim, index, from) : to.scatter_add_(dim, index, from);
    } else {
      by_slices ? write_slices({to, true}, dim, index, from, action, 1)
                : write_elements({to, true}, dim, index, from, action);
    }
  };
  const bool has_kernel = adds || (self.is_cpu() && !self.is_complex() && !is_recorded);
  // A write rounds 16-bit floats once by itself.
  const bool stays = has_kernel && reduce != "mean" && self.is_floating_point();
  const ScalarType wide = stays ? self.scalar_type() : wide_dtype(self);
  const auto everywhere = [&](const Scalar& value) { return self.new_full({}, value, wide).expand_as(source); };
  const Tensor result = self.to(wide, false, true), values = source.to(wide);
  if (!include_self) write(result, adds || multiplies ? everywhere(multiplies) : values, assign);
  if (has_kernel) {
    write(result, values, adds ? add : multiplies ? multiply : reduce == "amax" ? maximum : minimum);
  } else if (index.numel() > 0) {
    const Tensor all = wick::atleast_1d(wick::arange(self.numel(), self.device()).view(self.sizes()));
    const Tensor offsets = by_slices ? all.index_select(dim, index) : all.gather(dim, wick::atleast_1d(index));
    Tensor used = wick::atleast_1d(values);
    WICK_CHECK(used.dim() == offsets.dim() && (!by_slices || used.sizes() == offsets.sizes()), "a source of sizes ",
               source.sizes(), " does not go with an index of sizes ", index.sizes());
    for (int64_t d = 0; d < used.dim(); ++d) used = used.narrow(d, 0, offsets.size(d));
    return reduce_by_sorting(result, offsets.flatten(), used.flatten(), reduce).to(self.scalar_type());
  }
  if (reduce == "mean") {
    const Tensor counts = wick::full_like(result, include_self ? 1 : 0, kLong);
    write(counts, counts.new_ones({}).expand_as(source), add);
    wide == kLong ? result.floor_divide_(counts.clamp_min_(1)) : result.div_(counts.clamp_min_(1));
  }
  return result.to(self.scalar_type());
}

std::string_view older_reduction(std::string_view name) {
  WICK_CHECK(name == "add" || name == "multiply", "reduce must be 'add' or 'multiply', got '", name, "'");
  return name == "add" ? "sum" : "prod";
}

}  // namespace

std::tuple<Tensor, Tensor> cummax(const Tensor& self, int64_t dim) { return running_best(self, dim, true); }
std::tuple<Tensor, Tensor> cummin(const Tensor& self, int64_t dim) { return running_best(self, dim, false); }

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
  return reduce_at(self, dim, index, src, reduce, include_self, false);
}

Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce) {
  return self.scatter_reduce(dim, index, src, older_reduction(reduce));
}

Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) {
  return self.scatter_reduce(dim, index, self.new_full({}, value).expand_as(index), older_reduction(reduce));
}

Tensor index_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                    bool include_self) {
  return reduce_at(self, dim, index, source, reduce, include_self, true);
}

Tensor put(const Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  WICK_CHECK_INDEX(index.numel() == source.numel(), "the index ", index.sizes(), " and the source ", source.sizes(),
                   " differ in their number of elements");
  WICK_CHECK_WITH(TypeError, index.dtype() == kLong, "the index must be Long, got ", index.scalar_type());
  const std::optional<Tensor> places = index.flatten();
  return self.flatten().index_put(OptionalTensorList(places), source.flatten(), accumulate).view(self.sizes());
}

}  // namespace wick::ops

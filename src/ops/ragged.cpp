// Ops whose result is made of runs of different lengths, in time linear in that result.
#include <algorithm>

#include "base/arithmetic.h"
#include "cpu/counting.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// For runs first[i], first[i] + 1, ... of counts[i] numbers each: the run that each number belongs to, and the number.
std::pair<Tensor, Tensor> ranges(const Tensor& first, const Tensor& counts) {
  const Tensor owners = wick::repeat_interleave(counts);
  return {
      owners,
      wick::arange(owners.numel(), owners.device()).add_((first + counts - counts.cumsum(0)).index_select(0, owners))};
}

Tensor triangle_indices(int64_t row, int64_t col, int64_t offset, bool lower, const TensorOptions& options) {
  WICK_CHECK(row >= 0 && col >= 0, "the sizes cannot be negative, got ", row, " and ", col);
  checked_numel(std::max(row, col));
  check_options(options);
  // Only the rows that have elements are listed.
  const int64_t shift = std::clamp(offset, -row - 1, col) + (lower ? 1 : 0);
  const int64_t top = lower ? std::clamp<int64_t>(1 - shift, 0, row) : 0;
  const int64_t bottom = col == 0 ? top : lower ? row : std::clamp<int64_t>(col - shift, 0, row);
  const Tensor runs = new_tensor({2, bottom - top}, kLong, kCPU);
  int64_t *firsts = runs.data_ptr<int64_t>(), *ends = firsts + (bottom - top), count = 0;
  for (int64_t i = top; i < bottom; ++i) {
    const int64_t edge = std::clamp<int64_t>(i + shift, 0, col);
    firsts[i - top] = lower ? 0 : edge;
    ends[i - top] = count = checked_add(count, lower ? edge : col - edge);
  }
  const Tensor places = new_tensor({2, count}, kLong, kCPU);
  int64_t* rows = places.data_ptr<int64_t>();
  cpu::number_runs({ends, static_cast<size_t>(bottom - top)}, rows, firsts, rows + count);
  if (top > 0) places[0].add_(top);
  return places.to(options);
}

void check_length(int64_t length, std::optional<int64_t> promised) {
  WICK_CHECK(promised.value_or(length) == length, "output_size is ", *promised, ", but the repeats add up to ", length);
}

}  // namespace

Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> output_size) {
  WICK_CHECK(repeats.dim() == 1 && (repeats.dtype() == kLong || repeats.dtype() == kInt),
             "needs a vector of Long or Int counts, got ", repeats.scalar_type(), repeats.sizes());
  WICK_CHECK(repeats.numel() == 0 || repeats.min().item<int64_t>() >= 0, "counts cannot be negative");
  const Tensor ends = repeats.cumsum(0);
  const int64_t length = ends.numel() == 0 ? 0 : ends[-1].item<int64_t>();
  check_length(length, output_size);
  if (ends.is_cpu()) {
    const IntArrayRef list(ends.const_data_ptr<int64_t>(), static_cast<size_t>(ends.numel()));
    WICK_CHECK(std::is_sorted(list.begin(), list.end()), "the sum of the counts does not fit in 64 bits");
    const Tensor owners = new_tensor(length, kLong, kCPU);
    cpu::number_runs(list, owners.data_ptr<int64_t>());
    return owners.to(repeats.scalar_type());
  }
  // Each end of a run steps the index up by one.
  const Tensor steps = ends.new_zeros({checked_add(length, 1)}).index_add_(0, ends, ends.new_ones({1}).expand_as(ends));
  return steps.slice(0, 0, length).cumsum(0).to(repeats.scalar_type());
}

Tensor repeat_interleave(const Tensor& self, const Tensor& repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  const Tensor input = dim ? self : self.flatten();
  const int64_t size = input.size(dim.value_or(0));
  WICK_CHECK(repeats.dim() <= 1 && (repeats.numel() == 1 || repeats.numel() == size),
             "needs one count, or one for each of the ", size, " slices, got sizes ", repeats.sizes());
  return input.index_select(dim.value_or(0), wick::repeat_interleave(repeats.expand({size}), output_size));
}

Tensor repeat_interleave(const Tensor& self, int64_t repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  WICK_CHECK(repeats >= 0, "counts cannot be negative, got ", repeats);
  const Tensor input = dim ? self : self.flatten();
  const int64_t along = wrap_dim(dim.value_or(0), input.dim());
  check_length(checked_mul(input.size(along), repeats), output_size);
  DimVector sizes(input.sizes());
  sizes.insert(sizes.begin() + along + 1, repeats);
  return input.unsqueeze(along + 1).expand(sizes).clone(MemoryFormat::Contiguous).flatten(along, along + 1);
}

Tensor tril_indices(int64_t row, int64_t col, int64_t offset, TensorOptions options) {
  return triangle_indices(row, col, offset, true, options);
}
Tensor triu_indices(int64_t row, int64_t col, int64_t offset, TensorOptions options) {
  return triangle_indices(row, col, offset, false, options);
}

Tensor combinations(const Tensor& self, int64_t r, bool with_replacement) {
  WICK_CHECK(self.dim() == 1 && r >= 0, "needs a vector and a length that is not negative, got sizes ", self.sizes(),
             " and ", r);
  const auto none = [&](IntArrayRef sizes) { return self.take(self.new_empty(sizes, kLong)); };
  if (r == 0) return none({0});
  const int64_t gap = with_replacement ? 0 : 1;
  if (self.numel() < 1 + gap * (r - 1)) return none({0, r});
  // Each prefix grows by every index that leaves room for the rest.
  Tensor prefixes = wick::empty({1, 0}, self.options().dtype(kLong)), least = prefixes.new_zeros({1});
  for (int64_t left = r - 1; left >= 0; --left) {
    const auto [owners, next] = ranges(least, (self.numel() - gap * left) - least);
    prefixes = wick::cat({prefixes.index_select(0, owners), next.unsqueeze(1)}, 1);
    least = next + gap;
  }
  return self.take(prefixes);
}

}  // namespace wick::ops

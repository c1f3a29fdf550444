// Arithmetic on sizes and strides.
#include "core/geometry.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace wick {
namespace {

// The dimensions innermost first, or nothing if the format needs another rank.
std::optional<DimVector> order_of(MemoryFormat format, size_t dims) {
  if (format == MemoryFormat::ChannelsLast) return dims == 4 ? std::optional(DimVector{1, 3, 2, 0}) : std::nullopt;
  if (format == MemoryFormat::ChannelsLast3d) return dims == 5 ? std::optional(DimVector{1, 4, 3, 2, 0}) : std::nullopt;
  DimVector order;
  for (size_t d = dims; d-- > 0;) order.push_back(static_cast<int64_t>(d));
  return order;
}

bool is_dense_in_order(IntArrayRef sizes, IntArrayRef strides, IntArrayRef order) {
  int64_t expected = 1;
  for (const int64_t d : order) {
    if (sizes[d] != 1 && strides[d] != expected) return false;
    expected *= sizes[d];
  }
  return true;
}

}  // namespace

DimSet dim_set(IntArrayRef list, int64_t dims) {
  WICK_CHECK(dims <= kMaxDim, "a tensor has at most ", kMaxDim, " dimensions, got ", dims);
  DimSet set = 0;
  for (const int64_t given : list) {
    const int64_t dim = wrap_dim(given, dims);
    WICK_CHECK(!contains(set, dim), "dimension ", dim, " appears more than once in ", list);
    set |= DimSet{1} << dim;
  }
  return set;
}

void refuse_sizes(IntArrayRef sizes) {
  WICK_CHECK(sizes.size() <= kMaxDim, "a tensor has at most ", kMaxDim, " dimensions, got ", sizes.size());
  for (const int64_t size : sizes) WICK_CHECK(size >= 0, "sizes cannot be negative, got ", sizes);
  WICK_THROW(Error, "the sizes ", sizes, " overflow a 64-bit count of bytes");
}

int64_t checked_extent(IntArrayRef sizes, IntArrayRef strides) {
  WICK_CHECK(sizes.size() == strides.size(), "sizes ", sizes, " and strides ", strides, " differ in length");
  const bool empty = checked_numel(sizes) == 0;
  int64_t last = 0;
  for (size_t d = 0; d < sizes.size(); ++d) {
    WICK_CHECK(strides[d] >= 0, "strides cannot be negative, got ", strides);
    checked_mul(strides[d], 16);
    // With no elements too, since views move along the other dimensions.
    if (sizes[d] > 0) last = checked_add(last, checked_mul(sizes[d] - 1, strides[d]));
  }
  checked_mul(last, 32);
  return empty ? 0 : last + 1;
}

DimVector strides_in_order(IntArrayRef sizes, IntArrayRef order) {
  checked_numel(sizes);
  DimVector strides(sizes.size());
  int64_t stride = 1;
  for (const int64_t d : order) {
    strides[d] = stride;
    stride *= std::max<int64_t>(sizes[d], 1);
  }
  return strides;
}

DimVector contiguous_strides(IntArrayRef sizes) {
  checked_numel(sizes);
  DimVector strides(sizes.size(), 1);
  for (size_t d = sizes.size(); d-- > 1;) strides[d - 1] = strides[d] * std::max<int64_t>(sizes[d], 1);
  return strides;
}

DimVector strides_for(IntArrayRef sizes, MemoryFormat format) {
  WICK_CHECK(format != MemoryFormat::Preserve, "there is no memory format to preserve");
  const auto order = order_of(format, sizes.size());
  WICK_CHECK(order, "the ", format, " format needs ", format == MemoryFormat::ChannelsLast ? 4 : 5,
             " dimensions, got sizes ", sizes);
  return strides_in_order(sizes, *order);
}

bool has_format(IntArrayRef sizes, IntArrayRef strides, MemoryFormat format) {
  const auto order = order_of(format, sizes.size());
  return order && is_dense_in_order(sizes, strides, *order);
}

bool is_dense(IntArrayRef sizes, IntArrayRef strides) {
  DimVector order;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] == 0) return true;
    if (sizes[d] > 1) order.push_back(static_cast<int64_t>(d));
  }
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return strides[a] < strides[b]; });
  return is_dense_in_order(sizes, strides, order);
}

MemoryFormat likely_format(IntArrayRef sizes, IntArrayRef strides) {
  const MemoryFormat format = sizes.size() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  const auto order = order_of(format, sizes.size());
  if (!order || strides[1] == 0) return MemoryFormat::Contiguous;
  int64_t reached = 0;
  for (const int64_t d : *order) {
    // Sizes [N, 1, 1, 1] have the same strides in both formats.
    const bool ambiguous = d == 0 && reached == strides[1];
    if (sizes[d] == 0 || strides[d] < reached || ambiguous) return MemoryFormat::Contiguous;
    reached = strides[d] * sizes[d];
  }
  return format;
}

DimVector infer_sizes(IntArrayRef sizes, int64_t numel) {
  DimVector result(sizes);
  int64_t* open = std::find(result.begin(), result.end(), -1);
  if (open != result.end()) {
    WICK_CHECK(std::find(open + 1, result.end(), -1) == result.end(), "only one size can be -1, got ", sizes);
    *open = 1;
    const int64_t known = checked_numel(result);
    WICK_CHECK(known != 0 || numel != 0, "the -1 in ", sizes, " could be anything, as there are no elements");
    if (known != 0) *open = known == 1 ? numel : numel / known;
  }
  WICK_CHECK(checked_numel(result) == numel, "sizes ", sizes, " cannot hold ", numel, " elements");
  return result;
}

std::optional<DimVector> view_strides(IntArrayRef sizes, IntArrayRef strides, IntArrayRef new_sizes) {
  if (multiply_integers(sizes) == 0) return sizes == new_sizes ? DimVector(strides) : contiguous_strides(new_sizes);

  // From the inside out, each new dimension is cut from a run of old ones that are evenly spaced.
  DimVector result(new_sizes.size());
  size_t unread = sizes.size();
  int64_t run_left = 1, stride = strides.empty() ? 1 : strides.back();
  for (size_t d = new_sizes.size(); d-- > 0;) {
    while (run_left % new_sizes[d] != 0) {
      --unread;
      if (sizes[unread] == 1) continue;
      if (run_left == 1) stride = strides[unread];
      if (strides[unread] != stride * run_left) return std::nullopt;
      run_left *= sizes[unread];
    }
    result[d] = stride;
    stride *= new_sizes[d];
    run_left /= new_sizes[d];
  }
  return result;
}

void broadcast_into(DimVector& sizes, IntArrayRef other) {
  const size_t shared = std::min(sizes.size(), other.size());
  const auto own = [&](size_t from_end) -> int64_t& { return sizes[sizes.size() - from_end]; };
  for (size_t i = 1; i <= shared; ++i) {
    const int64_t size = other[other.size() - i];
    WICK_CHECK(own(i) == size || own(i) == 1 || size == 1, "sizes ", sizes, " and ", other, " do not broadcast");
  }
  for (size_t i = 1; i <= shared; ++i) {
    if (own(i) == 1) own(i) = other[other.size() - i];
  }
  for (size_t d = 0; d < other.size() - shared; ++d) sizes.insert(sizes.begin() + d, other[d]);
}

bool broadcasts_to(IntArrayRef sizes, IntArrayRef target) {
  return sizes.size() <= target.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), target.rbegin(),
                    [](int64_t size, int64_t goal) { return size == goal || size == 1; });
}

}  // namespace wick

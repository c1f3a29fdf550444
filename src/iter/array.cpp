// Overlap between arrays.
#include "iter/array.h"

#include <cstdlib>

namespace wick {
namespace {

struct Span {
  uintptr_t begin = 0, end = 0;
};

Span span_of(const Array& array) {
  int64_t below = 0, above = 1;
  for (int64_t d = 0; d < array.dim(); ++d) {
    if (array.sizes[d] == 0) return {};
    (array.strides[d] < 0 ? below : above) += (array.sizes[d] - 1) * array.strides[d];
  }
  const auto origin = reinterpret_cast<uintptr_t>(array.data);
  return {origin + below * array.itemsize(), origin + above * array.itemsize()};
}

}  // namespace

bool may_overlap(const Array& a, const Array& b) {
  const Span first = span_of(a), second = span_of(b);
  return first.begin < second.end && second.begin < first.end;
}

bool same_elements(const Array& a, const Array& b) {
  if (a.data != b.data || a.itemsize() != b.itemsize() || a.sizes != b.sizes) return false;
  for (int64_t d = 0; d < a.dim(); ++d) {
    if (a.sizes[d] != 1 && a.strides[d] != b.strides[d]) return false;
  }
  return true;
}

bool overlaps_itself(const Array& array) {
  if (array.numel() == 0) return false;
  for (int64_t d = 0; d < array.dim(); ++d) {
    if (array.sizes[d] == 1) continue;
    const int64_t stride = std::abs(array.strides[d]);
    if (stride == 0) return true;
    // One step along another dimension lands on an element of this one.
    for (int64_t other = 0; other < array.dim(); ++other) {
      const int64_t step = std::abs(array.strides[other]);
      if (other != d && array.sizes[other] > 1 && step >= stride && step < stride * array.sizes[d] &&
          step % stride == 0) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace wick

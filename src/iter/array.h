// How a kernel sees a tensor.
#pragma once

#include <wick/base/array_ref.h>
#include <wick/base/scalar_type.h>

#include <cstddef>

namespace wick {

// Borrows everything. Strides count elements; unlike a tensor's, they may be negative.
struct Array {
  std::byte* data;
  ScalarType dtype;
  IntArrayRef sizes;
  IntArrayRef strides;

  int64_t dim() const { return static_cast<int64_t>(sizes.size()); }
  int64_t numel() const { return multiply_integers(sizes); }
  int64_t itemsize() const { return static_cast<int64_t>(elementSize(dtype)); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// Whether the spans of memory that the two cover intersect. False if either has no elements.
bool may_overlap(const Array& a, const Array& b);

// Whether each index names the same element in both.
bool same_elements(const Array& a, const Array& b);

// Whether two indices are known to name one element, as they do after expand or an overlapping unfold.
bool overlaps_itself(const Array& array);

}  // namespace wick

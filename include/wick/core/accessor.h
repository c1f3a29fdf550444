// Element access by subscripts, with no checks, for hand-written loops and kernels.
#pragma once

#include <wick/base/array_ref.h>

namespace wick {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

// Borrows the tensor's sizes and strides, so the tensor must outlive it.
template <class T, size_t N, template <class> class PtrTraits = DefaultPtrTraits, class Index = int64_t>
class TensorAccessor {
 public:
  WICK_HOST_DEVICE TensorAccessor(T* data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  IntArrayRef sizes() const { return IntArrayRef(sizes_, N); }
  IntArrayRef strides() const { return IntArrayRef(strides_, N); }
  WICK_HOST_DEVICE Index size(Index dim) const { return sizes_[dim]; }
  WICK_HOST_DEVICE Index stride(Index dim) const { return strides_[dim]; }
  WICK_HOST_DEVICE T* data() const { return data_; }

  WICK_HOST_DEVICE decltype(auto) operator[](Index index) const {
    if constexpr (N == 1) {
      return (data_[index * strides_[0]]);
    } else {
      return TensorAccessor<T, N - 1, PtrTraits, Index>(data_ + index * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

 private:
  typename PtrTraits<T>::PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

// Holds copies of the sizes and strides, so it can be passed to a CUDA kernel.
template <class T, size_t N, template <class> class PtrTraits = DefaultPtrTraits, class Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  GenericPackedTensorAccessor(T* data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (size_t i = 0; i < N; ++i) {
      sizes_[i] = static_cast<Index>(sizes[i]);
      strides_[i] = static_cast<Index>(strides[i]);
    }
  }

  WICK_HOST_DEVICE Index size(Index dim) const { return sizes_[dim]; }
  WICK_HOST_DEVICE Index stride(Index dim) const { return strides_[dim]; }
  WICK_HOST_DEVICE T* data() const { return data_; }
  WICK_HOST_DEVICE decltype(auto) operator[](Index index) const {
    return TensorAccessor<T, N, PtrTraits, Index>(data_, sizes_, strides_)[index];
  }

 private:
  typename PtrTraits<T>::PtrType data_;
  Index sizes_[N];
  Index strides_[N];
};

template <class T, size_t N, template <class> class PtrTraits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, PtrTraits, int32_t>;
template <class T, size_t N, template <class> class PtrTraits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, PtrTraits, int64_t>;

}  // namespace wick

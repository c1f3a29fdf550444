// Pooling and resizing, with one thread for each output.
#pragma once

#include "cuda/kernels/images.h"
#include "cuda/kernels/window.cuh"

namespace wick::cuda {

// An output, and the input's plane and channel that it comes from.
template <class T, class Index>
class Site {
 public:
  Site(const ImageArguments& a, Index offset)
      : inner_(static_cast<Index>(a.inner.value)),
        height_(static_cast<Index>(a.window.height().input)),
        width_(static_cast<Index>(a.window.width().input)) {
    const Index channel = a.inner.peel(offset);
    peel_coordinates(offset, a.output_sizes, out);
    input_ = static_cast<const T*>(a.input) + offset * static_cast<Index>(a.window.input_pixels()) * inner_ + channel;
  }

  Index pixel(Index z, Index y, Index x) const { return (z * height_ + y) * width_ + x; }
  OpMath<T> read(Index pixel) const { return convert<OpMath<T>>(input_[pixel * inner_]); }

  Index out[kAxes];

 private:
  Index inner_, height_, width_;
  const T* input_;
};

template <class T, class Index>
void max_pool(const ImageArguments& a) {
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    const Site<T, Index> site(a, i);
    OpMath<T> best = lowest<OpMath<T>>();
    Index winner = -1;
    for_each_tap<false>(a.window.depth(), site.out[0], [&](Index, Index z) {
      for_each_tap<false>(a.window.height(), site.out[1], [&](Index, Index y) {
        for_each_tap<false>(a.window.width(), site.out[2], [&](Index, Index x) {
          const OpMath<T> value = site.read(site.pixel(z, y, x));
          if (value > best || value != value || winner < 0) best = value, winner = site.pixel(z, y, x);
        });
      });
    });
    static_cast<T*>(a.output)[i] = convert<T>(best);
    if (a.indices != nullptr) a.indices[i] = greater<Index>(winner, 0);
  });
}

template <class T, class Index, class Sum>
void average_pool(const ImageArguments& a) {
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    const Site<T, Index> site(a, i);
    Index begin[kAxes], end[kAxes];
    Sum sum = 0, count = 1;
#pragma unroll
    for (int d = 0; d < kAxes; ++d) {
      const Span box = a.averaging.box(a.window.axes[d], site.out[d]);
      begin[d] = static_cast<Index>(box.begin);
      end[d] = static_cast<Index>(box.end);
      count *= static_cast<Sum>(a.averaging.count(a.window, d, site.out[d]));
    }
    for (Index z = begin[0]; z < end[0]; ++z) {
      for (Index y = begin[1]; y < end[1]; ++y) {
        for (Index x = begin[2]; x < end[2]; ++x) sum += site.read(site.pixel(z, y, x));
      }
    }
    static_cast<T*>(a.output)[i] = convert<T>(sum / count);
  });
}

// An input that has no weight is not read.
template <class Index, class Math, class Read>
Math interpolate(Interpolation<Math> where, Read read) {
  const auto low = static_cast<Index>(where.low);
  return where.weight == 0 ? read(low) : fma(read(low + 1), where.weight, read(low) * (1 - where.weight));
}

template <class T, class Index>
void resize(const ImageArguments& a) {
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    const Site<T, Index> site(a, i);
    const auto rows = a.resizing.locate<OpMath<T>>(a.window, 1, site.out[1]),
               columns = a.resizing.locate<OpMath<T>>(a.window, 2, site.out[2]);
    static_cast<T*>(a.output)[i] = convert<T>(interpolate<Index>(rows, [&](Index y) {
      return interpolate<Index>(columns, [&](Index x) { return site.read(site.pixel(0, y, x)); });
    }));
  });
}

}  // namespace wick::cuda

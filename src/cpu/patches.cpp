// Gathering patches with vector loads, and adding them up again.
#include "cpu/patches.h"

#include <wick/base/parallel.h>

#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/patches.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// Steps through output pixels in order.
struct PixelCursor {
  PixelCursor(const Window& of, int64_t pixel) : window(of) {
    for (int d = kAxes; d-- > 0; pixel /= window.axes[d].output) at[d] = pixel % window.axes[d].output;
  }
  // No further than the end of the row.
  void advance(int64_t pixels) {
    for (int d = kAxes; d-- > 0; at[d] = 0, pixels = 1) {
      if ((at[d] += pixels) < window.axes[d].output) return;
    }
  }

  const Window& window;
  Coordinates at;
};

// One vector of each row of the panel. `gather` is given the staged address of the tap of output (0, 0, 0).
template <class T, class Gather>
WICK_FN void write_vectors(const StagedImages& images, const OperandBlock& block, T* to, Gather gather) {
  const Convolution& c = images.convolution;
  const int64_t taps = c.window.taps(), plane_size = images.staging.size(), row_stride = block.row_stride;
  const int64_t channel = (block.batch * c.groups + block.group) * c.group_inputs + block.first_row / taps;
  const T* plane = reinterpret_cast<const T*>(images.planes) + channel * plane_size;
  const int64_t* offsets = images.staging.tap_offsets().data();
  for (int64_t left = block.rows, tap = block.first_row % taps; left > 0; tap = 0, plane += plane_size) {
    const int64_t end = std::min(taps, tap + left);
    left -= end - tap;
    for (; tap < end; ++tap, to += row_stride) gather(plane + offsets[tap]).store(to);
  }
}

template <class T>
void write_columns_as(const StagedImages& images, const OperandBlock& block) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  static_assert(kLanes <= kStagingMargin);
  const Staging& staging = images.staging;
  const Pack<T> lane_numbers = hn::Iota(typename Pack<T>::Tag(), 0);
  PixelCursor pixel(images.convolution.window, block.first_column);
  for (int64_t column = 0; column < block.columns; column += kLanes) {
    // The pixels of a vector may lie in several rows. Each row's load replaces the lanes from its first on.
    int64_t offsets[kLanes];
    PackMask<T> masks[kLanes];
    int count = 0;
    for (int64_t lane = 0, lanes = std::min(kLanes, block.columns - column); lane < lanes;) {
      const int64_t offset = pixel.at[0] * staging.step(0) + pixel.at[1] * staging.step(1) + pixel.at[2] - lane;
      if (count == 0 || offset != offsets[count - 1]) {
        masks[count] = lane_numbers >= lane;
        offsets[count++] = offset;
      }
      const int64_t run = std::min(lanes - lane, pixel.window.width().output - pixel.at[2]);
      pixel.advance(run);
      lane += run;
    }
    T* to = static_cast<T*>(block.to) + column;
    const int64_t first = offsets[0], last = offsets[count - 1];
    const PackMask<T> from_last = masks[count - 1];
    if (count == 1) {
      write_vectors(images, block, to, [=](const T* from) HWY_ATTR { return Pack<T>::load(from + first); });
    } else if (count == 2) {
      write_vectors(images, block, to, [=](const T* from) HWY_ATTR {
        return where(from_last, Pack<T>::load(from + last), Pack<T>::load(from + first));
      });
    } else {
      write_vectors(images, block, to, [&](const T* from) HWY_ATTR {
        Pack<T> values = Pack<T>::load(from + first);
        for (int i = 1; i < count; ++i) values = where(masks[i], Pack<T>::load(from + offsets[i]), values);
        return values;
      });
    }
  }
}

void write_columns(const StagedImages& images, const OperandBlock& block) {
  images.convolution.dtype == kDouble ? write_columns_as<double>(images, block)
                                      : write_columns_as<float>(images, block);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
namespace {

// Each row of the images gathers from the rows of patches that cover it.
template <class T>
void add_up_patches_as(const Images& images) {
  constexpr int64_t kGrainElements = 4096;
  const Axis height = images.window.height(), width = images.window.width();
  const int64_t pixels = height.output * width.output;
  SmallVector<Span, 16> within;
  for (int64_t x = 0; x < width.kernel; ++x)
    within.push_back(steps_within(width.source(0, x), width.stride, width.output, width.input));
  // For each row of a plane, where its rows of patches start.
  std::vector<SmallVector<int64_t, 4>> covering(height.input);
  for (int64_t y = 0; y < height.kernel; ++y) {
    const Span outs = steps_within(height.source(0, y), height.stride, height.output, height.input);
    for (int64_t out = outs.begin; out < outs.end; ++out)
      covering[height.source(out, y)].push_back(y * width.kernel * pixels + out * width.output);
  }
  parallel_for(0, images.planes * height.input, ceil_div(kGrainElements, width.input),
               [&](int64_t first, int64_t last) {
                 T* __restrict to = reinterpret_cast<T*>(images.input) + first * width.input;
                 const T* plane =
                     reinterpret_cast<const T*>(images.output) + first / height.input * images.window.taps() * pixels;
                 for (int64_t row = first, y = first % height.input; row < last; ++row, to += width.input) {
                   if (y == 0 || row == first)
                     std::fill_n(to, std::min(height.input - y, last - row) * width.input, T{0});
                   for (const int64_t offset : covering[y]) {
                     const T* from = plane + offset;
                     for (int64_t x = 0; x < width.kernel; ++x, from += pixels) {
                       const int64_t start = width.source(0, x), step = width.stride, end = within[x].end;
                       if (step == 1) {
                         for (int64_t i = within[x].begin; i < end; ++i) to[start + i] += from[i];
                       } else {
                         for (int64_t i = within[x].begin; i < end; ++i) to[start + i * step] += from[i];
                       }
                     }
                   }
                   if (++y == height.input) y = 0, plane += images.window.taps() * pixels;
                 }
               });
}

}  // namespace

void add_up_patches(const Images& images) {
  images.dtype == kDouble ? add_up_patches_as<double>(images) : add_up_patches_as<float>(images);
}

void write_patch_columns(const StagedImages& images, const OperandBlock& block) {
  WICK_BEST(write_columns)(images, block);
}
}  // namespace wick::cpu
#endif

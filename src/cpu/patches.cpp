// Gathering patches with vector loads.
#include "cpu/patches.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/patches.cpp"
#include <hwy/foreach_target.h>

#include "cpu/float16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

// Steps through output pixels in order.
struct PixelCursor {
  PixelCursor(const Window& of, int64_t pixel) : window(of) {
    for (int d = kAxes; d-- > 0; pixel /= window.axes[d].output) at[d] = pixel % window.axes[d].output;
    image = pixel;
  }
  // No further than the end of the row.
  void advance(int64_t pixels) {
    for (int d = kAxes; d-- > 0; at[d] = 0, pixels = 1) {
      if ((at[d] += pixels) < window.axes[d].output) return;
    }
    ++image;
  }

  const Window& window;
  Coordinates at;
  int64_t image;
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

// Writes zeros if `from` is null.
template <class Stored, class T>
WICK_FN void widen_run(T* to, const Stored* from, int64_t count) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  if (count < kLanes) {
    HWY_UNROLL(1)
    for (int64_t i = 0; i < count; ++i) to[i] = from != nullptr ? static_cast<T>(from[i]) : T{0};
    return;
  }
  const auto move = [&](int64_t i) HWY_ATTR { (from != nullptr ? load_widened(from + i) : Pack<T>(0)).store(to + i); };
  for (int64_t i = 0; i < count - kLanes; i += kLanes) move(i);
  move(count - kLanes);
}

template <class Stored>
void write_rows_as(const Convolution& c, const OperandBlock& block) {
  using T = opmath_type<Stored>;
  const Window window = c.window;
  const Axis &depth = window.depth(), &height = window.height(), &width = window.width();
  const int64_t channels = c.group_inputs, pixel_step = c.input_channels(), line = width.kernel * channels;
  const bool lines_are_dense = c.groups == 1 && width.dilation == 1;
  // A line is the part of a patch that comes from one row of the image.
  const int64_t first_line = block.first_column / line, first_skip = block.first_column % line;
  const int64_t first_z = first_line / height.kernel, first_y = first_line % height.kernel;
  PixelCursor pixel(window, block.first_row);
  for (int64_t row = 0; row < block.rows; ++row, pixel.advance(1)) {
    const Stored* image = reinterpret_cast<const Stored*>(c.input) + pixel.image * window.input_pixels() * pixel_step +
                          block.group * channels;
    const int64_t left = width.source(pixel.at[2]);
    const bool is_one_run = lines_are_dense && left >= 0 && left + width.kernel <= width.input;
    // Where column 0 of the line would go, and the part of the line that is wanted.
    T* to = static_cast<T*>(block.to) + row * block.row_stride - first_skip;
    int64_t begin = first_skip, end = first_skip + block.columns;
    for (int64_t tap_z = first_z, tap_y = first_y; end > 0; to += line, begin = 0, end -= line) {
      const int64_t z = depth.source(pixel.at[0], tap_z), y = height.source(pixel.at[1], tap_y);
      const bool inside = z >= 0 && z < depth.input && y >= 0 && y < height.input;
      const Stored* from = inside ? image + window.input_pixel(z, y, 0) * pixel_step : nullptr;
      if (is_one_run || !inside) {
        widen_run(to + begin, inside ? from + left * pixel_step + begin : nullptr, std::min(end, line) - begin);
      } else {
        for (int64_t start = 0, x = left; start < std::min(end, line); start += channels, x += width.dilation) {
          const int64_t first = std::max(begin, start);
          widen_run(to + first, x >= 0 && x < width.input ? from + x * pixel_step + (first - start) : nullptr,
                    std::min(end, start + channels) - first);
        }
      }
      if (++tap_y == height.kernel) tap_y = 0, ++tap_z;
    }
  }
}

void write_columns(const StagedImages& images, const OperandBlock& block) {
  images.convolution.dtype == kDouble ? write_columns_as<double>(images, block)
                                      : write_columns_as<float>(images, block);
}

void write_rows(const Convolution& convolution, const OperandBlock& block) {
  switch (convolution.dtype) {
    case kHalf: return write_rows_as<Half>(convolution, block);
    case kBFloat16: return write_rows_as<BFloat16>(convolution, block);
    case kDouble: return write_rows_as<double>(convolution, block);
    default: return write_rows_as<float>(convolution, block);
  }
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
void write_patch_columns(const StagedImages& images, const OperandBlock& block) {
  WICK_BEST(write_columns)(images, block);
}
void write_patch_rows(const Convolution& convolution, const OperandBlock& block) {
  WICK_BEST(write_rows)(convolution, block);
}
}  // namespace wick::cpu
#endif

// Averaging and interpolation work on whole lines of [width, inner] elements, which makes every memory format alike.
#include "cpu/resample.h"

#include <wick/base/array_ref.h>
#include <wick/base/parallel.h>

#include <cmath>

#include "core/host_memory.h"
#include "cpu/cast.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resample.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wick::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kGrain = 8192;

// Lines of the images as T. Those of 16-bit floats pass through a buffer.
template <class T>
class Lines {
 public:
  explicit Lines(const Images& images)
      : input_length(images.window.width().input * images.inner),
        output_length(images.window.width().output * images.inner),
        images_(images),
        direct_(images.dtype == dtype_of<T>),
        widen_(cast_loop(dtype_of<T>, images.dtype)),
        narrow_(cast_loop(images.dtype, dtype_of<T>)),
        buffer_(direct_ ? 0 : input_length + output_length) {}

  // Valid until the next read.
  const T* read(int64_t line) const {
    const std::byte* from = images_.input + line * input_length * images_.itemsize();
    if (direct_) return reinterpret_cast<const T*>(from);
    widen_(buffer_.data(), from, input_length);
    return buffer_.data();
  }
  T* begin_write(int64_t line) const {
    return direct_ ? reinterpret_cast<T*>(output(line)) : buffer_.data() + input_length;
  }
  void end_write(int64_t line) const {
    if (!direct_) narrow_(output(line), buffer_.data() + input_length, output_length);
  }

  const int64_t input_length, output_length;

 private:
  std::byte* output(int64_t line) const { return images_.output + line * output_length * images_.itemsize(); }

  const Images& images_;
  bool direct_;
  CastLoop widen_, narrow_;
  Scratch<T> buffer_;
};

struct Box {
  Span span;
  double count;
};

template <class T>
WICK_FN void add_to(double* HWY_RESTRICT sums, const T* HWY_RESTRICT values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += values[i];
}

// Each output pixel gets the sum of its columns, over its count times `count`.
template <class T>
void average_columns(T* to, const double* columns, ArrayRef<Box> boxes, int64_t inner, double count, double* sums) {
  for (const Box& box : boxes) {
    if (inner == 1) {
      double sum = 0;
      for (int64_t x = box.span.begin; x < box.span.end; ++x) sum += columns[x];
      *to++ = static_cast<T>(sum / (count * box.count));
      continue;
    }
    std::fill_n(sums, inner, 0.0);
    for (int64_t x = box.span.begin; x < box.span.end; ++x) add_to(sums, columns + x * inner, inner);
    for (int64_t i = 0; i < inner; ++i) *to++ = static_cast<T>(sums[i] / (count * box.count));
  }
}

template <class T>
void average_boxes_as(const Images& images, const Averaging& averaging) {
  const Window& window = images.window;
  const int64_t slices = window.depth().output, rows = window.height().output, width = window.width().output;
  const Scratch<Box> boxes(slices + rows + width);
  for (int64_t next = 0, d = 0; d < kAxes; ++d) {
    for (int64_t out = 0; out < window.axes[d].output; ++out) {
      boxes[next++] = {averaging.box(window.axes[d], out),
                       static_cast<double>(averaging.count(window, static_cast<int>(d), out))};
    }
  }
  const int64_t work = std::max(window.input_pixels() / (slices * rows), width) * images.inner;
  parallel_for(0, images.planes * slices * rows, ceil_div(kGrain, work), [&](int64_t first, int64_t last) HWY_ATTR {
    const Lines<T> lines(images);
    const Scratch<double> sums(lines.input_length + images.inner);
    for (int64_t line = first; line < last; ++line) {
      const int64_t plane = line / (slices * rows);
      const Box &zs = boxes[line / rows % slices], &ys = boxes[slices + line % rows];
      std::fill_n(sums.data(), lines.input_length, 0.0);
      for (int64_t z = zs.span.begin; z < zs.span.end; ++z) {
        const int64_t top = (plane * window.depth().input + z) * window.height().input;
        for (int64_t y = ys.span.begin; y < ys.span.end; ++y)
          add_to(sums.data(), lines.read(top + y), lines.input_length);
      }
      average_columns(lines.begin_write(line), sums.data(), {&boxes[slices + rows], static_cast<size_t>(width)},
                      images.inner, zs.count * ys.count, sums.data() + lines.input_length);
      lines.end_write(line);
    }
  });
}

template <class T>
WICK_FN Pack<T> mix(Pack<T> low, Pack<T> high, Pack<T> weight) {
  return fma(high, weight, low * (1 - weight));
}

template <class T>
WICK_FN void mix_runs(T* to, const T* low, const T* high, T weight, int64_t count) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  if (weight == 0) return void(std::memcpy(to, low, static_cast<size_t>(count) * sizeof(T)));
  if (count < kLanes) return mix<T>(Pack<T>::load(low, count), Pack<T>::load(high, count), weight).store(to, count);
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t i = std::min(next, count - kLanes);
    mix<T>(Pack<T>::load(low + i), Pack<T>::load(high + i), weight).store(to + i);
  }
}

// Resizes one line along the width.
template <class T>
class LineResizer {
 public:
  LineResizer(const Images& images, const Resizing& resizing)
      : width_(images.window.width().output),
        inner_(images.inner),
        length_(width_ * inner_),
        by_pixel_(inner_ >= kLanes),
        samples_(width_),
        vectors_(by_pixel_ ? 0 : ceil_div(length_, kLanes)) {
    for (int64_t x = 0; x < width_; ++x) samples_[x] = resizing.locate<T>(images.window, kAxes - 1, x);
    if (by_pixel_) return;
    const int64_t input_length = images.window.width().input * inner_;
    for (int64_t first = 0; first < length_; first += kLanes) plan_vector(first, input_length);
  }

  // `to` has room for a whole number of vectors.
  void operator()(T* to, const T* from) const {
    if (by_pixel_) {
      for (int64_t x = 0; x < width_; ++x) {
        const T* low = from + samples_[x].low * inner_;
        mix_runs(to + x * inner_, low, low + inner_, samples_[x].weight, inner_);
      }
      return;
    }
    const Vector* vector = vectors_.data();
    for (int64_t i = 0, length = length_; i < length; i += kLanes, ++vector) {
      const Pack<T> low = vector->low.pick(from), weight = Pack<T>::load(vector->weights);
      where(weight == 0, low, mix(low, vector->high.pick(from), weight)).store(to + i);
    }
  }

 private:
  static constexpr int64_t kLanes = Pack<T>::kLanes;
  using Index = hwy::MakeSigned<T>;

  // The inputs of one vector of outputs. When enlarging, they lie within one vector, and a shuffle picks them.
  struct Picks {
    void plan(const int64_t* sources, int64_t input_length) {
      const auto [least, most] = std::minmax_element(sources, sources + kLanes);
      is_near = *most - *least < kLanes && input_length >= kLanes;
      base = is_near ? std::min(*least, input_length - kLanes) : *least;
      for (int64_t lane = 0; lane < kLanes; ++lane) offsets[lane] = static_cast<Index>(sources[lane] - base);
    }
    WICK_FN Pack<T> pick(const T* from) const {
      const typename Pack<T>::Tag tag;
      const auto indices = Pack<Index>::load(offsets).raw;
      return is_near ? hn::TableLookupLanes(hn::LoadU(tag, from + base), hn::IndicesFromVec(tag, indices))
                     : hn::GatherIndex(tag, from + base, indices);
    }

    Index offsets[kLanes];
    int64_t base;
    bool is_near;
  };
  struct Vector {
    Picks low, high;
    T weights[kLanes];
  };

  void plan_vector(int64_t first, int64_t input_length) {
    Vector& vector = vectors_[first / kLanes];
    int64_t lows[kLanes], highs[kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const int64_t i = std::min(first + lane, length_ - 1);
      const Interpolation<T> sample = samples_[i / inner_];
      lows[lane] = sample.low * inner_ + i % inner_;
      highs[lane] = lows[lane] + (sample.weight != 0 ? inner_ : 0);
      vector.weights[lane] = sample.weight;
    }
    WICK_CHECK(highs[kLanes - 1] - lows[0] < std::numeric_limits<Index>::max() - 2 * kLanes,
               "the images are too wide to shrink so far");
    vector.low.plan(lows, input_length);
    vector.high.plan(highs, input_length);
  }

  int64_t width_, inner_, length_;
  bool by_pixel_;
  Scratch<Interpolation<T>> samples_;
  Scratch<Vector> vectors_;
};

// For images of one line, so few that a LineResizer would cost more to plan than it saves. Threads share the width.
template <class T>
void resize_few_lines(const Images& images, const Resizing& resizing) {
  constexpr int64_t kBlock = 256;
  const Axis width = images.window.width();
  const CastLoop narrow = cast_loop(images.dtype, dtype_of<T>);
  const Scratch<T> widened(images.dtype == dtype_of<T> ? 0 : images.planes * width.input);
  const T* lines = reinterpret_cast<const T*>(images.input);
  if (images.dtype != dtype_of<T>) {
    cast_loop(dtype_of<T>, images.dtype)(widened.data(), images.input, images.planes * width.input);
    lines = widened.data();
  }
  parallel_for(0, ceil_div(width.output, kBlock), 4, [&](int64_t first, int64_t last) HWY_ATTR {
    const Window window = images.window;
    const Resizing positions = resizing;
    int64_t lows[kBlock], highs[kBlock];
    T weights[kBlock] = {}, low[kBlock] = {}, high[kBlock] = {}, mixed[kBlock];
    for (int64_t start = first * kBlock; start < std::min(last * kBlock, width.output); start += kBlock) {
      const int64_t count = std::min(kBlock, width.output - start);
      for (int64_t i = 0; i < count; ++i) {
        const Interpolation<T> sample = positions.locate<T>(window, kAxes - 1, start + i);
        lows[i] = sample.low, highs[i] = std::min(sample.low + 1, width.input - 1), weights[i] = sample.weight;
      }
      for (int64_t line = 0; line < images.planes; ++line) {
        const T* from = lines + line * width.input;
        for (int64_t i = 0; i < count; ++i) low[i] = from[lows[i]], high[i] = from[highs[i]];
        for (int64_t i = 0; i < count; i += Pack<T>::kLanes) {
          const Pack<T> near = Pack<T>::load(low + i), weight = Pack<T>::load(weights + i);
          where(weight == 0, near, mix(near, Pack<T>::load(high + i), weight)).store(mixed + i);
        }
        narrow(images.output + (line * width.output + start) * images.itemsize(), mixed, count);
      }
    }
  });
}

template <class T>
void resize_as(const Images& images, const Resizing& resizing) {
  const Axis& height = images.window.height();
  if (height.input == 1 && height.output == 1 && images.inner == 1 && images.planes <= 32)
    return resize_few_lines<T>(images, resizing);
  const LineResizer<T> resize_line(images, resizing);
  const int64_t length = images.window.width().output * images.inner, room = round_up(length, Pack<T>::kLanes);
  parallel_for(0, images.planes * height.output, ceil_div(kGrain, length), [&](int64_t first, int64_t last) HWY_ATTR {
    const Lines<T> lines(images);
    // The two latest input lines, already of the new width: an even one and an odd one.
    const Scratch<T> resized(2 * room);
    int64_t held[2] = {-1, -1};
    const auto line_at = [&](int64_t line) HWY_ATTR {
      T* slot = resized.data() + (line & 1) * room;
      if (std::exchange(held[line & 1], line) != line) resize_line(slot, lines.read(line));
      return slot;
    };
    int64_t top = first / height.output * height.input, y = first % height.output;
    for (int64_t line = first; line < last; ++line) {
      const Interpolation<T> sample = resizing.locate<T>(images.window, 1, y);
      const T* low = line_at(top + sample.low);
      mix_runs(lines.begin_write(line), low, sample.weight != 0 ? line_at(top + sample.low + 1) : low, sample.weight,
               length);
      lines.end_write(line);
      if (++y == height.output) y = 0, top += height.input;
    }
  });
}

void average_boxes_any(const Images& images, const Averaging& averaging) {
  images.dtype == kDouble ? average_boxes_as<double>(images, averaging) : average_boxes_as<float>(images, averaging);
}

void resize_any(const Images& images, const Resizing& resizing) {
  images.dtype == kDouble ? resize_as<double>(images, resizing) : resize_as<float>(images, resizing);
}

}  // namespace
}  // namespace wick::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::cpu {
namespace {

// Runs of kBytes, or of any length if that is 0.
template <size_t kBytes>
void pick_line(std::byte* to, const std::byte* from, IntArrayRef offsets, size_t run_bytes) {
  const size_t bytes = kBytes != 0 ? kBytes : run_bytes;
  HWY_UNROLL(4)
  for (const int64_t offset : offsets) std::memcpy(std::exchange(to, to + bytes), from + offset, bytes);
}

}  // namespace

void pick_runs(std::byte* to, const std::byte* from, const std::array<IntArrayRef, 4>& offsets_bytes,
               int64_t run_bytes) {
  constexpr int64_t kGrainBytes = 16 << 10;
  const auto pick = run_bytes == 1   ? pick_line<1>
                    : run_bytes == 2 ? pick_line<2>
                    : run_bytes == 4 ? pick_line<4>
                    : run_bytes == 8 ? pick_line<8>
                                     : pick_line<0>;
  const IntArrayRef planes = offsets_bytes[0], slices = offsets_bytes[1], rows = offsets_bytes[2],
                    runs = offsets_bytes[3];
  const int64_t depth = std::ssize(slices), height = std::ssize(rows), line_bytes = std::ssize(runs) * run_bytes;
  parallel_for(0, std::ssize(planes) * depth * height, ceil_div(kGrainBytes, line_bytes),
               [=](int64_t first, int64_t last) {
                 int64_t plane = first / height / depth, z = first / height % depth, y = first % height;
                 const std::byte* previous = nullptr;
                 for (std::byte* line = to + first * line_bytes; line < to + last * line_bytes; line += line_bytes) {
                   const std::byte* const source = from + planes[plane] + slices[z] + rows[y];
                   if (std::exchange(previous, source) == source) {
                     std::memcpy(line, line - line_bytes, static_cast<size_t>(line_bytes));
                   } else {
                     pick(line, source, runs, static_cast<size_t>(run_bytes));
                   }
                   if (++y < height) continue;
                   y = 0;
                   if (++z == depth) z = 0, ++plane;
                 }
               });
}

void average_boxes(const Images& images, const Averaging& averaging) {
  WICK_BEST(average_boxes_any)(images, averaging);
}
void resize(const Images& images, const Resizing& resizing) { WICK_BEST(resize_any)(images, resizing); }
}  // namespace wick::cpu
#endif

// The gradients of pooling. They do little arithmetic, so one copy serves every instruction set.
// They take 16-bit floats too, which they add as float.
#include <utility>
#include <vector>

#include "core/host_memory.h"
#include "cpu/backward.h"
#include "cpu/cast.h"
#include "cpu/tiling.h"

namespace wick::cpu {
namespace {

constexpr int64_t kChannelsAtOnce = 64;

// Some channels of one plane, whose pixels are `step` apart.
struct Channels {
  int64_t inputs, outputs, count, step;
  const int64_t* indices;

  // Clears `to`, and calls put(place in `to`, place among the outputs) for as long as it returns true.
  template <class T, class Put>
  bool scatter(T* to, int64_t to_step, const Put& put) const {
    const auto checked = [limit = inputs](int64_t index) {
      WICK_CHECK_INDEX(index >= 0 && index < limit, "the index ", +index, " is out of range for ", +limit, " pixels");
      return index;
    };
    if (count == to_step) std::fill_n(to, inputs * count, T{0});
    for (int64_t pixel = 0; pixel < inputs && count != to_step; ++pixel) std::fill_n(to + pixel * to_step, count, T{0});
    const int64_t* const places = indices;
    for (int64_t i = 0, end = step == 1 ? outputs : 0; i < end; ++i) {
      if (!put(to[checked(places[i])], i)) return false;
    }
    for (int64_t i = 0, end = step == 1 ? 0 : outputs * step; i < end; i += step) {
      for (int64_t c = 0; c < count; ++c) {
        if (!put(to[checked(places[i + c]) * to_step + c], i + c)) return false;
      }
    }
    return true;
  }

  template <class T>
  void add(T* to, int64_t to_step, const T* from) const {
    scatter(to, to_step, [from](T& sum, int64_t i) { return sum += from[i], true; });
  }

  // As long as no two outputs have one input, there is nothing to add, and their bits are copied.
  void add_narrow(uint16_t* to, const uint16_t* from, ScalarType dtype) const {
    if (scatter(to, step, [from](uint16_t& bits, int64_t i) { return std::exchange(bits, from[i]) == 0; })) return;
    const Scratch<float> grads(outputs * step), sums(inputs * count);
    convert(cast_loop(kFloat, dtype), grads.data(), step, from, step, outputs);
    add(sums.data(), count, grads.data());
    convert(cast_loop(dtype, kFloat), to, step, sums.data(), count, inputs);
  }

  template <class To, class From>
  void convert(CastLoop cast, To* to, int64_t to_step, const From* from, int64_t from_step, int64_t pixels) const {
    if (count == step) return cast(to, from, pixels * count);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) cast(to + pixel * to_step, from + pixel * from_step, count);
  }
};

// Along one axis: the outputs that each input went into, and the share that each output takes of its inputs.
template <class T>
struct Coverage {
  Coverage(const Window& window, int d, const Averaging& averaging) : outputs(window.axes[d].input, Span{0, 0}) {
    for (int64_t out = 0; out < window.axes[d].output; ++out) {
      const Span box = averaging.box(window.axes[d], out);
      boxes.push_back(box);
      shares.push_back(1 / static_cast<T>(averaging.count(window, d, out)));
      for (int64_t i = box.begin; i < box.end; ++i)
        outputs[i] = {outputs[i].size() > 0 ? outputs[i].begin : out, out + 1};
    }
  }

  // The first output of each input, then the second of each, and so on. One past the last output stands for none.
  std::vector<int64_t> in_rounds() const {
    int64_t rounds = 0;
    for (const Span own : outputs) rounds = std::max(rounds, own.size());
    std::vector<int64_t> all;
    for (int64_t round = 0; round < rounds; ++round) {
      for (const Span own : outputs) all.push_back(round < own.size() ? own.begin + round : std::ssize(shares));
    }
    return all;
  }

  std::vector<Span> outputs, boxes;
  std::vector<T> shares;
};

template <class T>
void add_scaled(T* __restrict to, const T* __restrict from, T scale, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += scale * from[i];
}

// For many small planes, whose rows are too short to repay starting on each. One table gives the first output
// of each input, where one past the last stands for none, and one list all further ones.
template <class T>
void spread_by_list(const Images& images, const Averaging& averaging) {
  struct Term {
    int32_t input, output;
  };
  const Window& window = images.window;
  const Coverage<T> depth(window, 0, averaging), height(window, 1, averaging), width(window, 2, averaging);
  const int64_t inputs = window.input_pixels(), outputs = window.output_pixels();
  std::vector<int32_t> firsts(inputs, static_cast<int32_t>(outputs));
  std::vector<Term> terms;
  std::vector<T> shares;
  for (int64_t out = 0; out < outputs; ++out) {
    const int64_t row = out / window.width().output, out_x = out % window.width().output;
    const int64_t out_z = row / window.height().output, out_y = row % window.height().output;
    const Span zs = depth.boxes[out_z], ys = height.boxes[out_y], xs = width.boxes[out_x];
    shares.push_back(depth.shares[out_z] * height.shares[out_y] * width.shares[out_x]);
    for (int64_t z = zs.begin; z < zs.end; ++z) {
      for (int64_t y = ys.begin; y < ys.end; ++y) {
        for (int64_t x = xs.begin; x < xs.end; ++x) {
          const Term term{static_cast<int32_t>(window.input_pixel(z, y, x)), static_cast<int32_t>(out)};
          firsts[term.input] == outputs ? void(firsts[term.input] = term.output) : terms.push_back(term);
        }
      }
    }
  }
  const CastLoop widen = cast_loop(dtype_of<T>, images.dtype), narrow = cast_loop(images.dtype, dtype_of<T>);
  parallel_for(0, images.planes, ceil_div(kGrainElements, inputs), [&](int64_t first, int64_t last) {
    const Scratch<T> grads(outputs + 1), sums(inputs);
    grads[outputs] = 0;
    for (int64_t plane = first; plane < last; ++plane) {
      T *const from = grads.data(), *const to = sums.data();
      widen(from, images.output + plane * outputs * images.itemsize(), outputs);
      for (int64_t out = 0; out < outputs; ++out) from[out] *= shares[out];
      for (int64_t i = 0; i < inputs; ++i) to[i] = from[firsts[i]];
      for (const Term term : terms) to[term.input] += from[term.output];
      narrow(images.input + plane * inputs * images.itemsize(), to, inputs);
    }
  });
}

bool suits_list(const Images& images) {
  const Window& window = images.window;
  return images.inner == 1 && images.planes >= 16 && window.width().input <= 24 && window.input_pixels() <= 8192 &&
         window.taps() <= 27 && 64 * window.output_pixels() > window.input_pixels();
}

// Each row of inputs sums the rows of outputs that it went into, and spreads that along its width.
template <class T>
void average_pool_backward_as(const Images& images, const Averaging& averaging) {
  if (suits_list(images)) return spread_by_list<T>(images, averaging);
  const Window& window = images.window;
  const Coverage<T> depth(window, 0, averaging), height(window, 1, averaging), width(window, 2, averaging);
  const int64_t inner = images.inner, length = window.width().input * inner, pooled = window.width().output * inner;
  const std::vector<int64_t> sources = inner == 1 ? width.in_rounds() : std::vector<int64_t>();
  const int64_t rows = window.height().input, slices = window.depth().input, itemsize = images.itemsize();
  const bool is_narrow = images.dtype != dtype_of<T>;
  const CastLoop widen = cast_loop(dtype_of<T>, images.dtype), narrow = cast_loop(images.dtype, dtype_of<T>);
  parallel_for(0, images.planes * slices * rows, ceil_div(kGrainElements, length), [&](int64_t first, int64_t last) {
    const Scratch<T> sums(pooled + 1), wide(is_narrow ? std::max(length, pooled) : 0);
    sums[pooled] = 0;
    int64_t y = first % rows, slice = first / rows;
    for (int64_t row = first; row < last; ++row, ++y) {
      if (y == rows) y = 0, ++slice;
      std::byte* const line = images.input + row * length * itemsize;
      const Span ys = height.outputs[y];
      const std::byte* plane = images.output + slice / slices * window.output_pixels() * inner * itemsize;
      const Span zs = depth.outputs[slice % slices];
      if (slice % slices > 0 && row - rows >= first && depth.outputs[slice % slices - 1] == zs) {
        std::copy_n(line - rows * length * itemsize, length * itemsize, line);
        continue;
      }
      std::fill_n(sums.data(), pooled, T{0});
      for (int64_t out_z = zs.begin; out_z < zs.end; ++out_z) {
        for (int64_t out_y = ys.begin; out_y < ys.end; ++out_y) {
          const std::byte* const grads = plane + window.output_pixel(out_z, out_y, 0) * inner * itemsize;
          if (is_narrow) widen(wide.data(), grads, pooled);
          add_scaled(sums.data(), is_narrow ? wide.data() : reinterpret_cast<const T*>(grads),
                     depth.shares[out_z] * height.shares[out_y], pooled);
        }
      }
      T* to = is_narrow ? wide.data() : reinterpret_cast<T*>(line);
      std::fill_n(to, length, T{0});
      if (inner > 1) {
        for (const Span xs : width.outputs) {
          for (int64_t x = xs.begin; x < xs.end; ++x) add_scaled(to, sums.data() + x * inner, width.shares[x], inner);
          to += inner;
        }
      } else {
        for (int64_t x = 0; x < pooled; ++x) sums[x] *= width.shares[x];
        for (const int64_t* round = sources.data(); round < sources.data() + sources.size(); round += length) {
          for (int64_t x = 0; x < length; ++x) to[x] += sums[round[x]];
        }
      }
      if (is_narrow) narrow(line, wide.data(), length);
      // The rows that went into the same outputs are copies, made by doubling.
      int64_t alike = 1;
      while (row + alike < last && y + alike < rows && height.outputs[y + alike] == ys) ++alike;
      for (int64_t done = 1; done < alike; done *= 2)
        std::copy_n(line, std::min(done, alike - done) * length * itemsize, line + done * length * itemsize);
      row += alike - 1, y += alike - 1;
    }
  });
}

}  // namespace

void max_pool_backward(const Images& images, const int64_t* indices) {
  const int64_t inputs = images.window.input_pixels(), outputs = images.window.output_pixels(), inner = images.inner;
  const int64_t blocks = ceil_div(inner, kChannelsAtOnce);
  const int64_t grain = ceil_div(kGrainElements, inputs * std::min(inner, kChannelsAtOnce));
  parallel_for(0, images.planes * blocks, grain, [=](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t plane = task / blocks, channel = task % blocks * kChannelsAtOnce,
                    start = plane * outputs * inner + channel;
      const Channels channels{inputs, outputs, std::min(kChannelsAtOnce, inner - channel), inner, indices + start};
      void* const to = images.input + (plane * inputs * inner + channel) * images.itemsize();
      const void* const from = images.output + start * images.itemsize();
      if (images.dtype == kFloat) {
        channels.add(static_cast<float*>(to), inner, static_cast<const float*>(from));
      } else if (images.dtype == kDouble) {
        channels.add(static_cast<double*>(to), inner, static_cast<const double*>(from));
      } else {
        channels.add_narrow(static_cast<uint16_t*>(to), static_cast<const uint16_t*>(from), images.dtype);
      }
    }
  });
}

void average_pool_backward(const Images& images, const Averaging& averaging) {
  images.dtype == kDouble ? average_pool_backward_as<double>(images, averaging)
                          : average_pool_backward_as<float>(images, averaging);
}

}  // namespace wick::cpu

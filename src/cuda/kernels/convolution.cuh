// Convolution as a tiled matrix product whose patches are gathered on the way, and by one thread for each output.
#pragma once

#include "cuda/kernels/convolution.h"
#include "cuda/kernels/window.cuh"

namespace wick::cuda {

// The strides of a dense array of [images, channels, pixels] in either format.
template <class Index>
struct ImageStrides {
  ImageStrides(bool channels_last, int64_t channels, int64_t pixels)
      : image(static_cast<Index>(channels * pixels)),
        channel(static_cast<Index>(channels_last ? 1 : pixels)),
        pixel(static_cast<Index>(channels_last ? channels : 1)) {}
  Index image, channel, pixel;
};

template <class T, class Index>
OpMath<T> bias_of(const ConvolutionArguments& a, Index channel) {
  return a.bias != nullptr ? convert<OpMath<T>>(static_cast<const T*>(a.bias)[channel]) : 0;
}

template <class Index>
Index channel_of_output(const ConvolutionArguments& a, Index offset) {
  if (!a.channels_last) offset = a.output_pixels.divide(offset);
  return a.output_channels.peel(offset);
}

constexpr int kPerThread = 4, kThreadsPerSide = kTileSide / kPerThread;

// Fetches one thread's share of each step through the depth: one term of four output channels, and one term of four
// pixels. Neighbouring threads take what is neighbouring in memory.
template <class T, class Index>
class TileFetcher {
 public:
  TileFetcher(const ConvolutionArguments& a, Index group, Index first_row, Index first_column)
      : a_(a), strides_(a.channels_last, a.groups * a.group_inputs.value, a.input_pixels) {
    const int low = threadIdx.x % kThreadsPerSide, high = threadIdx.x / kThreadsPerSide;
    weight_term = low;
    weight_row = high;
    patch_term = a.channels_last ? low : high;
    patch_column = a.channels_last ? high : low;
    const auto rows = static_cast<Index>(a.group_outputs.value),
               columns = static_cast<Index>(a.batch * a.output_pixels.value);
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      // Rows and columns past the end repeat the last, and are not stored.
      const Index row = lesser<Index>(first_row + weight_row + i * kThreadsPerSide, rows - 1);
      weights_[i] = (group * rows + row) * static_cast<Index>(a.group_inputs.value * a.taps.value);
      Index image = lesser<Index>(first_column + patch_column + i * kThreadsPerSide, columns - 1);
      peel_coordinates(image, a.output_sizes, corners_[i]);
#pragma unroll
      for (int d = 0; d < kAxes; ++d) corners_[i][d] = static_cast<Index>(a.window.axes[d].source(corners_[i][d]));
      images_[i] = image * strides_.image + group * static_cast<Index>(a.group_inputs.value) * strides_.channel;
    }
  }

  // Terms from `end` on are zero.
  void fetch(Index first, Index end) {
    const bool has_weight = first + weight_term < end, has_patch = first + patch_term < end;
    Index rest = first + patch_term, channel = 0, taps[kAxes];
    if (a_.channels_last) channel = a_.group_inputs.peel(rest);
    peel_coordinates(rest, a_.kernel_sizes, taps);
    if (!a_.channels_last) channel = rest;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      weights[i] = has_weight ? static_cast<const T*>(a_.weight)[weights_[i] + first + weight_term] : T(0.0F);
      bool inside = has_patch;
      Wrapping<Index> pixel = 0;
#pragma unroll
      for (int d = 0; d < kAxes; ++d) {
        const Axis& axis = a_.window.axes[d];
        const Index position = corners_[i][d] + taps[d] * static_cast<Index>(axis.dilation);
        inside &= is_below(position, axis.input);
        pixel = pixel * static_cast<Wrapping<Index>>(axis.input) + position;
      }
      patches[i] =
          inside ? static_cast<const T*>(
                       a_.input)[images_[i] + channel * strides_.channel + static_cast<Index>(pixel) * strides_.pixel]
                 : T(0.0F);
    }
  }

  int weight_term, weight_row, patch_term, patch_column;
  T weights[kPerThread], patches[kPerThread];

 private:
  const ConvolutionArguments& a_;
  ImageStrides<Index> strides_;
  Index weights_[kPerThread], images_[kPerThread], corners_[kPerThread][kAxes];
};

template <class T, class Index>
void convolve_tiles(const ConvolutionArguments& a) {
  using Math = OpMath<T>;
  using Four = Vector<Math, kPerThread>;
  // Two steps of each, so that one barrier a step is enough. The spare column spreads the terms over the banks.
  __shared__ Four weights[2][kTileDepth][kThreadsPerSide + 1], patches[2][kTileDepth][kThreadsPerSide + 1];

  const auto rows = static_cast<Index>(a.group_outputs.value),
             columns = static_cast<Index>(a.batch * a.output_pixels.value);
  const unsigned down = (rows + kTileSide - 1) / kTileSide, across = (columns + kTileSide - 1) / kTileSide;
  const Index first_row = static_cast<Index>(blockIdx.x % down) * kTileSide, group = blockIdx.x / down / across;
  const Index first_column = static_cast<Index>(blockIdx.x / down % across) * kTileSide;
  const auto begin = static_cast<Index>(blockIdx.y * a.slice_depth);
  const auto end = static_cast<Index>(lesser<int64_t>(begin + a.slice_depth, a.group_inputs.value * a.taps.value));
  // Neighbouring threads hold outputs that are neighbours in memory.
  const int low = threadIdx.x % kThreadsPerSide, high = threadIdx.x / kThreadsPerSide;
  const int own_rows = a.channels_last ? low : high, own_columns = a.channels_last ? high : low;

  TileFetcher<T, Index> fetcher(a, group, first_row, first_column);
  fetcher.fetch(begin, end);
  Math sums[kPerThread][kPerThread] = {};
  int side = 0;
  for (Index term = begin; term < end; term += kTileDepth, side ^= 1) {
    // Slot j of a Four stands for row or column j * kThreadsPerSide further on.
    Four fetched_weights, fetched_patches;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      fetched_weights[i] = convert<Math>(fetcher.weights[i]);
      fetched_patches[i] = convert<Math>(fetcher.patches[i]);
    }
    weights[side][fetcher.weight_term][fetcher.weight_row] = fetched_weights;
    patches[side][fetcher.patch_term][fetcher.patch_column] = fetched_patches;
    __syncthreads();
    if (term + kTileDepth < end) fetcher.fetch(term + kTileDepth, end);
#pragma unroll
    for (int k = 0; k < kTileDepth; ++k) {
      const Four w = weights[side][k][own_rows], p = patches[side][k][own_columns];
#pragma unroll
      for (int i = 0; i < kPerThread * kPerThread; ++i) {
        Math& sum = sums[i / kPerThread][i % kPerThread];
        sum = fma(w[i / kPerThread], p[i % kPerThread], sum);
      }
    }
  }

  const ImageStrides<Index> strides(a.channels_last, a.output_channels.value, a.output_pixels.value);
#pragma unroll
  for (int j = 0; j < kPerThread; ++j) {
    Index image = first_column + own_columns + j * kThreadsPerSide;
    if (image >= columns) break;
    const Index pixel = a.output_pixels.peel(image);
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const Index row = first_row + own_rows + i * kThreadsPerSide, channel = group * rows + row;
      if (row >= rows) break;
      const Index offset = image * strides.image + channel * strides.channel + pixel * strides.pixel;
      if (a.slices > 1) {
        static_cast<Math*>(a.sums)[blockIdx.y * a.count + offset] = sums[i][j];
      } else {
        static_cast<T*>(a.output)[offset] = convert<T>(sums[i][j] + bias_of<T>(a, channel));
      }
    }
  }
}

template <class T, class Index>
void add_slices(const ConvolutionArguments& a) {
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    const OpMath<T>* sums = static_cast<const OpMath<T>*>(a.sums) + i;
    OpMath<T> sum = bias_of<T>(a, channel_of_output(a, i));
#pragma unroll 8
    for (int slice = 0; slice < static_cast<int>(a.slices); ++slice) sum += sums[slice * a.count];
    static_cast<T*>(a.output)[i] = convert<T>(sum);
  });
}

template <class T, class Index>
void add_bias(const ConvolutionArguments& a) {
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    T& element = static_cast<T*>(a.output)[i];
    element = convert<T>(convert<OpMath<T>>(element) + bias_of<T>(a, channel_of_output(a, i)));
  });
}

template <class T, class Index, bool kTransposed>
void convolve_directly(const ConvolutionArguments& a) {
  using Math = OpMath<T>;
  const Window& window = a.window;
  const auto inputs = static_cast<Index>(a.group_inputs.value);
  const ImageStrides<Index> strides(a.channels_last, a.groups * inputs, a.input_pixels);
  const ImageStrides<Index> filter(a.channels_last, kTransposed ? a.group_outputs.value : inputs, a.taps.value);
  const auto size = [](const Axis& axis) { return static_cast<Index>(kTransposed ? axis.output : axis.input); };
  for_each_index(static_cast<Index>(a.count), [&](Index i) {
    Index image = i, channel = 0, out[kAxes];
    if (a.channels_last) channel = a.output_channels.peel(image);
    peel_coordinates(image, a.output_sizes, out);
    if (!a.channels_last) channel = a.output_channels.peel(image);
    Index group = channel;
    const Index member = a.group_outputs.peel(group);
    const T* input = static_cast<const T*>(a.input) + image * strides.image + group * inputs * strides.channel;
    const T* weight = static_cast<const T*>(a.weight) +
                      (kTransposed ? group * inputs * filter.image + member * filter.channel : channel * filter.image);

    Math sum = bias_of<T>(a, channel);
    for (Index c = 0; c < inputs;
         ++c, input += strides.channel, weight += kTransposed ? filter.image : filter.channel) {
      for_each_tap<kTransposed>(window.depth(), out[0], [&](Index tap_z, Index z) {
        for_each_tap<kTransposed>(window.height(), out[1], [&](Index tap_y, Index y) {
          const Index row = (z * size(window.height()) + y) * size(window.width());
          const Index taps =
              (tap_z * static_cast<Index>(window.height().kernel) + tap_y) * static_cast<Index>(window.width().kernel);
          for_each_tap<kTransposed>(window.width(), out[2], [&](Index tap_x, Index x) {
            sum = fma(convert<Math>(input[(row + x) * strides.pixel]),
                      convert<Math>(weight[(taps + tap_x) * filter.pixel]), sum);
          });
        });
      });
    }
    static_cast<T*>(a.output)[i] = convert<T>(sum);
  });
}

}  // namespace wick::cuda

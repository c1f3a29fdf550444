// Attention by tiles in shared memory, with a running maximum and sum for each query's softmax.
#pragma once

#include "cuda/kernels/matrix.cuh"

namespace wick::cuda {

template <class T>
T origin_for(T peak) {
  return peak == lowest<T>() ? 0 : peak;
}

template <class T>
T normalized(T sum, T total) {
  return total == 0 ? 0 : sum / total;
}

// What a mask's element adds to a score.
template <class T, class Mask>
T bias_of(const Mask* element) {
  if constexpr (is_same<Mask, bool>) {
    return load<bool>(element) ? 0 : lowest<T>();
  } else {
    return convert<T>(*element);
  }
}

// Fills kRows x kWidth elements of shared memory, with zeros past the given rows and columns.
// If kAligned, rows are contiguous, and they start and end on a multiple of four elements.
template <int kRows, int kWidth, bool kAligned, class T, class Stored>
void load_tile(T* tile, const Stored* from, const MatrixGrid& grid, int64_t rows, int64_t columns) {
  constexpr int kAcross = kWidth / 4, kDown = kAttentionThreadColumns * kAttentionThreadRows / kAcross;
  const int column = thread_in_block() % kAcross * 4, first_row = thread_in_block() / kAcross;
  const int height = rows < kRows ? static_cast<int>(rows) : kRows;
  from += first_row * grid.row_stride + column * grid.column_stride;
#pragma unroll 8
  for (int step = 0; step < kRows / kDown; ++step, from += kDown * grid.row_stride) {
    const int row = first_row + step * kDown;
    Vector<Stored, 4> four = {};
    if constexpr (kAligned) {
      if (row < height && column < columns) four = *reinterpret_cast<const Vector<Stored, 4>*>(from);
    } else {
      for (int i = 0; i < 4; ++i) {
        if (row < height && column + i < columns) four[i] = from[i * grid.column_stride];
      }
    }
    Vector<T, 4> widened;
    for (int i = 0; i < 4; ++i) widened[i] = convert<T>(four[i]);
    *reinterpret_cast<Vector<T, 4>*>(tile + row * (kWidth + kAttentionPadding) + column) = widened;
  }
}

// Each thread has kOwn queries. It scores every 16th key of a tile, and sums four of every 64 columns of the values.
template <class Stored, class Mask, int kOwn, int kWidth, bool kAligned>
void attend(const AttentionArguments& at) {
  using T = OpMath<Stored>;
  using Four = Vector<T, 4>;
  constexpr int kLanes = kAttentionThreadColumns, kKeys = kAttentionKeyTile, kQueries = kOwn * kAttentionThreadRows;
  constexpr int kOwnKeys = kKeys / kLanes, kOwnFours = kWidth / (4 * kLanes);
  constexpr int kStride = kWidth + kAttentionPadding, kWeightStride = kKeys + kAttentionPadding;
  T* const query_tile = dynamic_shared<T>();
  T* const tile = query_tile + kQueries * kStride;  // The keys, then their values.
  const int lane = threadIdx.x, own = threadIdx.y * kOwn;
  T* const weights = tile + kKeys * kStride + own * kWeightStride;
  const auto four_at = [](const T* from) { return *reinterpret_cast<const Four*>(from); };

  // Late queries go first, as under a causal mask they take longest.
  const int64_t matrix = blockIdx.x % at.matrices,
                first_query = (at.query_tiles - 1 - blockIdx.x / at.matrices) * kQueries;
  const int64_t batch = matrix / at.heads, head = matrix % at.heads, key_head = head / at.heads_per_key;
  const int64_t first_key = blockIdx.y * at.slice_keys, first_column = int64_t{blockIdx.z} * kWidth;
  const int64_t end_key = min(first_key + at.slice_keys, at.causal ? min(at.keys, first_query + kQueries) : at.keys);
  // A warp with no query of its own only helps to load.
  const bool has_queries = first_query + threadIdx.y / 2 * 2 * kOwn < at.queries;

  T peaks[kOwn], totals[kOwn] = {};
  Four sums[kOwn][kOwnFours] = {};
  for (T& peak : peaks) peak = lowest<T>();

  for (int64_t key = first_key; key < end_key; key += kKeys) {
    T scores[kOwn][kOwnKeys] = {};
    for (int64_t depth = 0; depth < at.depth; depth += kWidth) {
      __syncthreads();
      if (key == first_key || at.depth > kWidth) {
        load_tile<kQueries, kWidth, kAligned>(query_tile, element_of<Stored>(at.query, batch, head, first_query, depth),
                                              at.query, at.queries - first_query, at.depth - depth);
      }
      load_tile<kKeys, kWidth, kAligned>(tile, element_of<Stored>(at.key, batch, key_head, key, depth), at.key,
                                         end_key - key, at.depth - depth);
      __syncthreads();
      const int count = has_queries ? static_cast<int>(min(at.depth - depth, int64_t{kWidth})) : 0;
#pragma unroll 2
      for (int d = 0; d < count; d += 4) {
        Four keys[kOwnKeys];
#pragma unroll
        for (int j = 0; j < kOwnKeys; ++j) keys[j] = four_at(tile + (lane + j * kLanes) * kStride + d);
#pragma unroll
        for (int i = 0; i < kOwn; ++i) {
          const Four query = four_at(query_tile + (own + i) * kStride + d);
#pragma unroll
          for (int n = 0; n < 4 * kOwnKeys; ++n)
            scores[i][n % kOwnKeys] =
                fma(query[n / kOwnKeys], keys[n % kOwnKeys][n / kOwnKeys], scores[i][n % kOwnKeys]);
        }
      }
    }
    __syncthreads();
    load_tile<kKeys, kWidth, kAligned>(tile, element_of<Stored>(at.value, batch, key_head, key, first_column), at.value,
                                       end_key - key, at.value_depth - first_column);

#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      if (!has_queries) break;
      const int64_t query = first_query + own + i;
      const int64_t visible = query >= at.queries ? 0 : (at.causal ? min(end_key, query + 1) : end_key) - key;
      T peak = peaks[i];
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        const int k = lane + j * kLanes;
        T bias = k < visible ? 0 : lowest<T>();
        if constexpr (!is_same<Mask, void>) {
          if (k < visible) bias = bias_of<T>(element_of<Mask>(at.mask, batch, head, query, key + k));
        }
        // A hidden key stays hidden even if its score is NaN or infinite.
        scores[i][j] = bias == lowest<T>() ? bias : fma(scores[i][j], static_cast<T>(at.scale), bias);
        peak = fmax(peak, scores[i][j]);
      }
      peak = warp_reduce(
          peak, [](T a, T b) { return fmax(a, b); }, kLanes);
      const T origin = origin_for(peak), fade = exp(peaks[i] - origin);
      peaks[i] = peak;
      totals[i] *= fade;
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j)
        totals[i] += weights[i * kWeightStride + lane + j * kLanes] = exp(scores[i][j] - origin);
#pragma unroll
      for (int n = 0; n < 4 * kOwnFours; ++n) sums[i][n / 4][n % 4] *= fade;
    }
    __syncthreads();

    const int count = has_queries ? static_cast<int>(min(end_key - key, int64_t{kKeys})) : 0;
    for (int k = 0; k < count; k += 4) {
      Four values[4][kOwnFours];
#pragma unroll
      for (int n = 0; n < 4 * kOwnFours; ++n)
        values[n % 4][n / 4] = four_at(tile + (k + n % 4) * kStride + 4 * (lane + n / 4 * kLanes));
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
        const Four weight = four_at(weights + i * kWeightStride + k);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
#pragma unroll
          for (int n = 0; n < 4 * kOwnFours; ++n)
            sums[i][n / 4][n % 4] = fma(weight[j], values[j][n / 4][n % 4], sums[i][n / 4][n % 4]);
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    const int64_t query = first_query + own + i;
    const T total = warp_reduce(
        totals[i], [](T a, T b) { return a + b; }, kLanes);
    if (query >= at.queries) continue;
    T* const partial =
        static_cast<T*>(at.partials) + ((matrix * at.queries + query) * at.slices + blockIdx.y) * (at.value_depth + 2);
#pragma unroll
    for (int n = 0; n < 4 * kOwnFours; ++n) {
      const int64_t column = first_column + 4 * (lane + n / 4 * kLanes) + n % 4;
      if (column >= at.value_depth) continue;
      if (at.slices > 1) {
        partial[column] = sums[i][n / 4][n % 4];
      } else {
        *element_of<Stored>(at.result, batch, head, query, column) =
            convert<Stored>(normalized(sums[i][n / 4][n % 4], total));
      }
    }
    if (at.slices > 1 && lane == 0 && first_column == 0) {
      partial[at.value_depth] = peaks[i];
      partial[at.value_depth + 1] = total;
    }
  }
}

template <class Stored>
void merge_slices(const AttentionArguments& at) {
  using T = OpMath<Stored>;
  const int64_t columns = at.value_depth, stride = columns + 2;
  for_each_index(at.matrices * at.queries * columns, [&](int64_t i) {
    const int64_t line = i / columns, column = i % columns, matrix = line / at.queries;
    const T* partials = static_cast<const T*>(at.partials) + line * at.slices * stride;
    T peak = lowest<T>(), sum = 0, total = 0;
#pragma unroll 8
    for (int slice = 0; slice < at.slices; ++slice) peak = fmax(peak, partials[slice * stride + columns]);
#pragma unroll 8
    for (int slice = 0; slice < at.slices; ++slice) {
      const T* partial = partials + slice * stride;
      const T share = exp(partial[columns] - origin_for(peak));
      sum = fma(partial[column], share, sum);
      total = fma(partial[columns + 1], share, total);
    }
    *element_of<Stored>(at.result, matrix / at.heads, matrix % at.heads, line % at.queries, column) =
        convert<Stored>(normalized(sum, total));
  });
}

// A mask as cuDNN takes it.
template <class Stored, class Mask>
void write_biases(const BiasArguments& at) {
  for_each_index(at.count, [&](int64_t i) {
    const int64_t line = i / at.padded_keys, key = i % at.padded_keys, matrix = line / at.queries;
    const Mask* element = element_of<Mask>(at.mask, matrix / at.heads, matrix % at.heads, line % at.queries, key);
    static_cast<Stored*>(at.to)[i] = convert<Stored>(key < at.keys ? bias_of<float>(element) : 0.0F);
  });
}

}  // namespace wick::cuda

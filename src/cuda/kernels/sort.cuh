// Stable sorting of unsigned keys: a bitonic sort for what fits in shared memory, a radix sort for longer rows, and a
// selection for the first few of a row.
#pragma once

#include "cuda/kernels/prefix.cuh"
#include "cuda/kernels/sort.h"
#include "iter/sort_key.h"

namespace wick::cuda {

template <class T>
using KeyOf = Choose<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T>
using BitsOf = Choose<sizeof(T) == 1, uint8_t, Choose<sizeof(T) == 2, uint16_t, KeyOf<T>>>;

// Positions make all entries distinct, so any sort of them is stable.
template <class Key>
struct alignas(2 * sizeof(Key)) Entry {
  uint32_t position;
  Key key;

  static Entry padding() { return {~0U, ~Key{0}}; }
  bool operator<(Entry other) const {
    if constexpr (sizeof(Key) == 4) {
      return (uint64_t{key} << 32 | position) < (uint64_t{other.key} << 32 | other.position);
    } else {
      return key < other.key || (key == other.key && position < other.position);
    }
  }
};

template <class Key>
Entry<Key> entry_of(const KeyRows& rows, int64_t row, int64_t i) {
  return {rows.positions[row * rows.length + i], static_cast<const Key*>(rows.keys)[row * rows.length + i]};
}

// Entries `first`, `first + step` and so on of a row; past its end, padding. No branch parts the loads, so they
// overlap.
template <class T, int kCount>
void read_entries(Entry<KeyOf<T>> (&entries)[kCount], const SortArguments& sort, int64_t row, int64_t first, int step) {
  using Key = KeyOf<T>;
  const auto read_all = [&](auto read) {
    const auto last = static_cast<uint32_t>(sort.in.length - 1);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const uint32_t i = static_cast<uint32_t>(first) + k * step;
      const Entry<Key> entry = read(i < last ? i : last);
      entries[k] = i <= last ? entry : Entry<Key>::padding();
    }
  };
  if (sort.in.keys != nullptr) return read_all([&](uint32_t i) { return entry_of<Key>(sort.in, row, i); });
  const BitsOf<T>* source = static_cast<const BitsOf<T>*>(sort.source) + row * sort.source_length;
  const Key flip = sort.descending ? ~Key{0} : 0;
  read_all([&](uint32_t i) { return Entry<Key>{i, sort_key<T, Key>(source[i]) ^ flip}; });
}

template <class Key>
void write_entry(const KeyRows& rows, int64_t row, int64_t i, Entry<Key> entry) {
  static_cast<Key*>(rows.keys)[row * rows.length + i] = entry.key;
  rows.positions[row * rows.length + i] = entry.position;
}

// The first index below `length` that fails a test, which all after it then fail too; or `length`.
template <class Test>
int64_t partition_point(int64_t length, Test test) {
  int64_t base = 0;
  for (; length > 1; length -= length / 2) base += test(base + length / 2) ? length / 2 : 0;
  return test(base) ? base + 1 : base;
}

// Writes result i of a row, whose entry of each rank `sorted` gives.
template <class T, class Sorted>
void write_result(const SortArguments& sort, int64_t row, int64_t i, Sorted sorted) {
  const auto is_number = [&](int64_t rank) { return sorted(rank).key != kNanKey<KeyOf<T>>; };
  const bool has_nan = sort.nan_wins && !is_number(sort.in.length - 1);
  const int64_t position = sorted(has_nan ? partition_point(sort.in.length, is_number) : sort.first + i).position;
  sort.positions[row * sort.count + i] = position;
  if (sort.values == nullptr) return;
  static_cast<BitsOf<T>*>(sort.values)[row * sort.count + i] =
      static_cast<const BitsOf<T>*>(sort.source)[row * sort.source_length + position];
}

// Sorts each tile of the block's entries. Every merge starts by comparing mirror images, so all runs ascend.
template <class Key>
void bitonic_sort(Entry<Key>* entries, int length, int tile) {
  for (int run = 1; run < tile; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      // Over short gaps, a warp's pairs lie within entries that only it touches.
      if (run == 1 || gap > kWarpSize || (gap == kWarpSize && run > gap)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
      for (int pair = threadIdx.x; pair < length / 2; pair += blockDim.x) {
        const int lower = 2 * pair - (pair & (gap - 1)), upper = gap == run ? lower ^ (2 * gap - 1) : lower + gap;
        const Entry<Key> a = entries[lower], b = entries[upper];
        if (b < a) {
          entries[lower] = b;
          entries[upper] = a;
        }
      }
    }
  }
  __syncthreads();
}

// A block sorts one or more whole rows.
template <class T>
void sort_short_rows(const SortArguments& sort) {
  auto* entries = dynamic_shared<Entry<KeyOf<T>>>();
  const int tile = 1 << sort.tile_bits;
  const int64_t first_row = int64_t{blockIdx.x} * (sort.block_length >> sort.tile_bits);
  for (int i = threadIdx.x; i < sort.block_length; i += blockDim.x) {
    const int64_t row = first_row + (i >> sort.tile_bits);
    Entry<KeyOf<T>> entry[1];
    read_entries<T>(entry, sort, row < sort.rows ? row : first_row, i & (tile - 1), 0);
    entries[i] = entry[0];
  }
  bitonic_sort(entries, sort.block_length, tile);
  for (int i = threadIdx.x; i < sort.block_length; i += blockDim.x) {
    const int64_t row = first_row + (i >> sort.tile_bits);
    const int place = i & (tile - 1);
    if (row < sort.rows && place < sort.count)
      write_result<T>(sort, row, place, [&](int64_t rank) { return entries[i - place + rank]; });
  }
}

// A block keeps the first `count` entries of a tile. A row of several tiles comes out shorter, for another round.
// Each thread finds its least entry, and the count-th of those is a limit which few entries pass.
template <class T>
void select_in_tiles(const SortArguments& sort) {
  using Item = Entry<KeyOf<T>>;
  __shared__ int found;
  auto* entries = dynamic_shared<Item>();
  const int64_t row = blockIdx.x / sort.tiles, tile = blockIdx.x % sort.tiles;
  Item own[kSelectSteps], least = Item::padding();
  read_entries<T>(own, sort, row, tile * kSelectTile + threadIdx.x, kSelectThreads);
#pragma unroll
  for (const Item entry : own) least = entry < least ? entry : least;
  entries[threadIdx.x] = least;
  if (threadIdx.x == 0) found = 0;
  bitonic_sort(entries, kSelectThreads, kSelectThreads);
  const Item limit = entries[sort.count - 1];
  __syncthreads();

#pragma unroll
  for (const Item entry : own) {
    if (!(limit < entry) && entry.position != Item::padding().position) entries[atomicAdd(&found, 1)] = entry;
  }
  __syncthreads();
  int length = 1;
  while (length < found || length < sort.count) length *= 2;
  for (int i = found + threadIdx.x; i < length; i += kSelectThreads) entries[i] = Item::padding();
  bitonic_sort(entries, length, length);

  if (threadIdx.x >= sort.count) return;
  if (sort.out.keys != nullptr)
    return write_entry(sort.out, row, tile * sort.count + threadIdx.x, entries[threadIdx.x]);
  write_result<T>(sort, row, threadIdx.x, [&](int64_t rank) { return entries[rank]; });
}

// A pass of the radix sort is three kernels, and each of the outer two gives a block to each tile.

struct RadixTile {
  explicit RadixTile(const SortArguments& sort) : row(blockIdx.x / sort.tiles), number(blockIdx.x % sort.tiles) {}

  // A warp takes consecutive keys, 32 at a step.
  template <class T>
  void read(Entry<KeyOf<T>> (&entries)[kRadixSteps], const SortArguments& sort) const {
    const int64_t first = number * kRadixTile + threadIdx.x / kWarpSize * kRadixSteps * kWarpSize + lane_in_warp();
    read_entries<T>(entries, sort, row, first, kWarpSize);
  }
  // Thread d looks after digit d.
  uint32_t& count(const SortArguments& sort) const {
    return sort.counts[(row * kDigits + threadIdx.x) * sort.tiles + number];
  }

  int64_t row, number;
};
static_assert(kRadixThreads == kDigits);

template <class Key>
int digit_of(const SortArguments& sort, Entry<Key> entry) {
  return static_cast<int>((entry.key >> sort.shift) % kDigits);
}

// The lanes that have this lane's digit.
inline uint32_t lanes_with(int digit) {
  uint32_t lanes = kWholeWarp;
#pragma unroll
  for (int bit = 1; bit < kDigits; bit *= 2) {
    const uint32_t set = __ballot_sync(kWholeWarp, (digit & bit) != 0);
    lanes &= (digit & bit) != 0 ? set : ~set;
  }
  return lanes;
}

// Padding counts too: it ends up after all the keys of its row, and is never written.
template <class T>
void count_digits(const SortArguments& sort) {
  __shared__ uint32_t counts[kDigits];
  const RadixTile tile(sort);
  Entry<KeyOf<T>> entries[kRadixSteps];
  tile.read<T>(entries, sort);
  counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (const auto entry : entries) atomicAdd(&counts[digit_of(sort, entry)], 1U);
  __syncthreads();
  tile.count(sort) = counts[threadIdx.x];
}

// A block for each row and digit.
inline void accumulate_digits(const SortArguments& sort) {
  const uint32_t total = accumulate_counts(sort.counts + blockIdx.x * sort.tiles, sort.tiles);
  if (threadIdx.x == 0) sort.totals[blockIdx.x] = total;
}

// The tile is first sorted by digit in shared memory, so that neighbouring threads write neighbouring keys.
template <class T>
void deal_digits(const SortArguments& sort) {
  constexpr int kWarps = kRadixThreads / kWarpSize;
  __shared__ uint32_t warp_counts[kWarps][kDigits], shifts[kDigits];
  __shared__ Entry<KeyOf<T>> staged[kRadixTile];
  const RadixTile tile(sort);
  uint32_t* own_counts = warp_counts[threadIdx.x / kWarpSize];
  Entry<KeyOf<T>> entries[kRadixSteps];
  uint32_t ranks[kRadixSteps];  // Among the warp's keys of the same digit.
  tile.read<T>(entries, sort);
  for (int digit = lane_in_warp(); digit < kDigits; digit += kWarpSize) own_counts[digit] = 0;
#pragma unroll
  for (int step = 0; step < kRadixSteps; ++step) {
    const int digit = digit_of(sort, entries[step]);
    const uint32_t lanes = lanes_with(digit);
    __syncwarp();
    ranks[step] = own_counts[digit] + __popc(lanes & lanes_before());
    __syncwarp();
    if ((lanes & lanes_before()) == 0) own_counts[digit] += __popc(lanes);
  }
  __syncthreads();

  uint32_t in_tile = 0;
  for (const auto& counts : warp_counts) in_tile += counts[threadIdx.x];
  uint32_t start = block_prefix(in_tile).before;
  shifts[threadIdx.x] = block_prefix(sort.totals[tile.row * kDigits + threadIdx.x]).before + tile.count(sort) - start;
  for (auto& counts : warp_counts) {
    const uint32_t count = counts[threadIdx.x];
    counts[threadIdx.x] = start;
    start += count;
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kRadixSteps; ++step)
    staged[own_counts[digit_of(sort, entries[step])] + ranks[step]] = entries[step];
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < kRadixTile; i += kRadixThreads) {
    const uint32_t place = shifts[digit_of(sort, staged[i])] + i;
    if (place < sort.out.length) write_entry(sort.out, tile.row, place, staged[i]);
  }
}

template <class T>
void write_results(const SortArguments& sort) {
  for_each_index(sort.rows * sort.count, [&](int64_t i) {
    const int64_t row = i / sort.count;
    write_result<T>(sort, row, i - row * sort.count,
                    [&](int64_t rank) { return entry_of<KeyOf<T>>(sort.in, row, rank); });
  });
}

template <class T>
void search_rows(const SearchArguments& search) {
  using Number = OpMath<T>;
  for_each_index(search.numel, [&](int64_t i) {
    const T* sorted = static_cast<const T*>(search.sorted) + i / search.queries_per_row * search.length;
    const Number query = load<T, Number>(static_cast<const T*>(search.queries) + i);
    search.places[i] = partition_point(search.length, [&](int64_t place) {
      const Number element = load<T, Number>(sorted + place);
      return query != query || element < query || (search.right && element == query);
    });
  });
}

}  // namespace wick::cuda

// Choosing a route for a matrix product, and cutting it up for the threads and the caches.
//
// The route and the order of summation follow from the shapes and strides alone. The number of threads decides only
// who computes which elements.
#include "cpu/gemm.h"

#include <unistd.h>
#include <wick/base/parallel.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "base/per_thread.h"
#include "base/sanitizer.h"
#include "core/host_memory.h"
#include "cpu/copy.h"
#include "cpu/dispatch.h"
#include "cpu/gemm_kernels.h"
#include "cpu/tile.h"

namespace wick::cpu {
namespace {

constexpr int64_t kMaxTinyElements = 144;
constexpr int64_t kMaxTinySide = 15;        // Of a product that is deeper than the tiny kernel.
constexpr int64_t kTinyRunElements = 2048;  // Of the results that stay in the cache while the kernel passes over them.
constexpr int64_t kMaxTinyRun = 64;
constexpr int64_t kMaxTinyIntegerTerms = 400;
constexpr int64_t kThinDepth = 4096;          // Of the part of a that is staged at once.
constexpr int64_t kThinSumsBytes = 16 << 10;  // The sums of a few rows stay in the first-level cache.
constexpr int64_t kStagedRows = 24;           // Of a; a whole number of tiles of any shape.
constexpr int64_t kMaxPanelDepth = 1024;
constexpr int64_t kMostRowsThatFetch = 256;

// Costs are in cycles, roughly. Less than this is not worth another thread.
constexpr double kLeastCostPerThread = 4000;

constexpr int64_t kMostStagedBytes = 32 << 20;  // Of an operand that is copied whole.
constexpr int64_t kMaxPanelBytes = 512 << 10;
constexpr int64_t kStagedABytes = kMaxThinRows * kThinDepth * 8;
constexpr int64_t kMostSlicedBytes = 256 << 10;  // Of a result that is summed in slices.
// Each block of rows packs b anew, which costs more than a staged result leaving the cache.
constexpr int64_t kStagedResultBytes = 2 << 20;
static_assert(kStagedRows * kMaxPanelDepth * 8 <= kStagedABytes && kThinSumsBytes <= kStagedResultBytes);

// Each thread keeps its buffers, which keeps them in its own core's cache. Pages that it never uses cost nothing.
struct Workspace {
  using Gap = std::byte[4096];  // In which the sanitizer catches an overrun.

  std::byte panels[kMaxPanelBytes];
  Gap after_panels;
  std::byte a[kStagedABytes];
  Gap after_a;
  std::byte result[kStagedResultBytes];

  static Workspace& of_this_thread() {
    Workspace& workspace = per_thread([] { return Scratch<Workspace>(1); })[0];
    poison(workspace.after_panels, sizeof(Gap));
    poison(workspace.after_a, sizeof(Gap));
    return workspace;
  }
};

ScalarType compute_dtype(ScalarType dtype) {
  return isIntegralType(dtype, false) && dtype != kLong ? kInt : toOpMathType(dtype);
}

struct Range {
  int64_t first, count;
};

// A length cut into nearly equal parts, at multiples of a unit.
struct Cut {
  int64_t length, unit, parts;

  Range operator[](int64_t part) const {
    if (parts == 1) return {0, length};
    const int64_t units = ceil_div(length, unit), first = part * units / parts * unit;
    return {first, std::min(length, (part + 1) * units / parts * unit) - first};
  }
  int64_t longest() const { return std::min(length, ceil_div(ceil_div(length, unit), parts) * unit); }
  // Cuts each part further, until none is longer than `limit`, which is at least a unit.
  Cut within(int64_t limit) const {
    if (parts == 1 && length <= limit - unit) return *this;
    const int64_t units = ceil_div(length, unit);
    return {length, unit, std::min(units, round_up(ceil_div(units, limit / unit), parts))};
  }
};

// One call's product, and what all of its routes share.
class Multiplication {
 public:
  Multiplication(const Product& product, const OperandSources& sources, int64_t threads,
                 const GemmKernels* kernels = nullptr)
      : p_(product),
        sources_(sources),
        threads_(threads),
        compute_(compute_dtype(product.result.dtype)),
        itemsize_(static_cast<int64_t>(elementSize(compute_))),
        kernels_(kernels != nullptr ? *kernels : gemm_kernels(compute_)) {
    // The stride of a single row or column means nothing, so call it contiguous.
    if (p_.rows == 1) p_.a.row_stride = p_.result.row_stride = 1;
    if (p_.columns == 1) p_.b.column_stride = p_.result.column_stride = 1;
    if (p_.depth == 1) p_.a.column_stride = p_.b.row_stride = 1;
  }

  void run() {
    if (sources_.a.write != nullptr || sources_.b.write != nullptr) return by_panels();
    if (p_.columns < p_.rows) p_ = p_.transposed();
    if (const int64_t slices = depth_slices(); slices > 1) return by_slices(slices);
    run_unsliced();
  }

 private:
  using ThinKernel = void (*)(const ThinProduct&);

  void run_unsliced() {
    if (thin_kernel() != nullptr) return by_streaming();
    if (const Product other = p_.transposed(); cost_by_panels(other) < cost_by_panels(p_)) p_ = other;
    if (is_worth_staging_whole()) return by_panels_of_staged_a();
    by_panels();
  }

  // Otherwise each block of columns stages all of a again.
  bool is_worth_staging_whole() const {
    return !is_usable(p_.a) && matrices() == 1 && p_.columns >= 512 && p_.depth >= 256 &&
           p_.rows * p_.depth * itemsize_ <= kMostStagedBytes;
  }

  void by_panels_of_staged_a() {
    const int64_t stride = round_up(p_.depth, 16) | 16;
    const Scratch<std::byte> memory(p_.rows * stride * itemsize_);
    const Matrices staged = buffer(memory.data(), stride), a = std::exchange(p_.a, staged);
    const int64_t bands = ceil_div(p_.rows, 64);
    parallel_for(0, bands, threads_ == 1 ? bands : 1, [&](int64_t first, int64_t last) {
      copy_matrix(staged.at(64 * first, 0), a.at(64 * first, 0), std::min(64 * last, p_.rows) - 64 * first, p_.depth);
    });
    by_panels();
  }

  // With few rows, packing b would cost more than the arithmetic.
  ThinKernel thin_kernel() const {
    if (p_.rows * p_.columns == 1) return kernels_.add_dots;
    const int64_t lanes = kernels_.lanes;
    // Each dot product ends in a sum across lanes, which only a long one repays.
    const int64_t most_dots = p_.depth < 32 * lanes ? 4 : std::min(kMaxThinRows, kernels_.panel_columns * 3 / 4);
    if (p_.b.row_stride == 1 && p_.depth >= 2 * lanes && p_.rows <= most_dots) return kernels_.add_dots;
    return p_.b.column_stride == 1 && p_.columns >= 2 * lanes && p_.rows <= kMaxThinRows ? kernels_.add_scaled_rows
                                                                                         : nullptr;
  }

  // Some products are better summed in slices of the depth, which threads can share, than cut by rows and columns.
  int64_t depth_slices() const {
    const int64_t elements = p_.rows * p_.columns;
    if (p_.depth < 768 || elements * itemsize_ > kMostSlicedBytes) return 1;
    // Whole rows of a large b stream from memory much faster than parts of rows.
    if (matrices() == 1 && p_.depth * p_.columns >= 1 << 17 && p_.b.row_stride != 1 && thin_kernel() != nullptr) {
      return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(p_.depth / 384)));
    }
    // A small result leaves little else to share, and long sums would lose accuracy.
    return elements <= 4096 ? p_.depth / 8192 : 1;
  }

  bool is_usable(const Matrices& matrices) const { return matrices.dtype == compute_ && matrices.column_stride == 1; }
  Matrices buffer(std::byte* data, int64_t row_stride) const { return {data, compute_, row_stride, 1}; }

  // The costs of one multiplication and addition, and of moving one element to or from a buffer.
  double term_cost() const { return 0.5 / static_cast<double>(kernels_.lanes); }
  double move_cost(const Matrices& matrices) const {
    return static_cast<double>(itemsize_) * (matrices.column_stride == 1 ? 0.06
                                             : matrices.row_stride == 1  ? 0.15
                                                                         : 0.4);
  }

  // For a block of the result, of one matrix.
  double cost_by_panels(const Product& p, int64_t rows, int64_t columns) const {
    const auto m = static_cast<double>(rows), k = static_cast<double>(p.depth);
    const auto n = static_cast<double>(round_up(columns, kernels_.lanes));
    const double a_cost = sources_.a.write != nullptr ? 0.5 : is_usable(p.a) ? 0.02 : move_cost(p.a);
    const double b_cost = sources_.b.write != nullptr ? 0.5 : move_cost(p.b);
    return m * n * k * term_cost() + m * k * a_cost + k * n * b_cost +
           (is_usable(p.result) ? 0 : m * n * move_cost(p.result));
  }
  double cost_by_panels(const Product& p) const { return cost_by_panels(p, p.rows, p.columns); }

  int64_t matrices() const { return p_.batches * p_.groups; }

  // Into how many parts each matrix must be cut to keep the threads equally busy, and how many threads that is.
  struct Sharing {
    int64_t threads, parts;
  };
  Sharing sharing(double cost_per_matrix) const {
    const double worth = cost_per_matrix * static_cast<double>(matrices()) / kLeastCostPerThread;
    const auto threads = static_cast<int64_t>(std::clamp(worth, 1.0, static_cast<double>(threads_)));
    return {threads, threads == 1 || matrices() >= 8 * threads ? 1 : threads / std::gcd(threads, matrices())};
  }

  using BlockFunction = void (Multiplication::*)(int64_t batch, int64_t group, Range rows, Range columns) const;

  // Calls the function for each block that the cuts make of each matrix.
  template <BlockFunction kFunction>
  void for_each_block(int64_t threads) const {
    const int64_t count = matrices() * row_cut_.parts * column_cut_.parts;
    if (count == 1) return (this->*kFunction)(0, 0, {0, p_.rows}, {0, p_.columns});
    const int64_t grain = threads == 1 || threads < threads_ ? count / threads : 1;
    parallel_for(0, count, grain, [this](int64_t first, int64_t last) {
      // Another core fetches all of a copy at once, where it would otherwise wait for line after line.
      const Multiplication own = *this;
      const int64_t down = own.row_cut_.parts, across = own.column_cut_.parts;
      for (int64_t i = first; i < last; ++i) {
        const int64_t matrix = i / (down * across), block = i % (down * across);
        (own.*kFunction)(matrix / own.p_.groups, matrix % own.p_.groups,
                         own.row_cut_[own.rows_first_ ? block / across : block % down],
                         own.column_cut_[own.rows_first_ ? block % across : block / down]);
      }
    });
  }

  // Where the sums of a block go: to the result if they can, or else to `staging`, and on from there by `deliver`.
  Output output_for(const Product& p, Range rows, Range columns, const Matrices& staging) const {
    const Matrices to = is_usable(p.result) ? p.result.at(rows.first, columns.first) : staging;
    Matrices addend = p.addend.at(rows.first, columns.first);
    if (addend.data != nullptr && !is_usable(addend) && (addend.dtype != compute_ || addend.column_stride != 0)) {
      copy_matrix(to, addend, rows.count, columns.count);
      addend = to;
    }
    return {to.data, to.row_stride, addend.data, addend.row_stride, addend.column_stride, p.alpha, p.beta};
  }
  void deliver(const Product& p, Range rows, Range columns, const Matrices& staging) const {
    if (!is_usable(p.result)) copy_matrix(p.result.at(rows.first, columns.first), staging, rows.count, columns.count);
  }

  // Scales finished sums into all rows of the result.
  void finish(const Product& p, Range columns, const Matrices& sums) const {
    const Range rows{0, p.rows};
    const Matrices staging = buffer(Workspace::of_this_thread().result, columns.count);
    kernels_.finish(sums.data, sums.row_stride, p.rows, columns.count, output_for(p, rows, columns, staging));
    deliver(p, rows, columns, staging);
  }

  void by_slices(int64_t whole_slices) const {
    const int64_t depth = p_.depth / whole_slices, rest = p_.depth % whole_slices, elements = p_.rows * p_.columns;
    const int64_t slices = whole_slices + (rest > 0 ? 1 : 0);
    const Scratch<std::byte> memory(slices * elements * itemsize_);
    const Matrices sums{memory.data(), compute_, p_.columns, 1, elements};
    for (int64_t i = 0; i < matrices(); ++i) {
      const Product p = p_.matrix(i / p_.groups, i % p_.groups);
      Product parts{p.rows, p.columns, depth, whole_slices, 1, sums, p.a, p.b};
      parts.a.batch_stride = depth * p.a.column_stride;
      parts.b.batch_stride = depth * p.b.row_stride;
      Multiplication(parts, {}, threads_).run_unsliced();
      if (rest > 0) {
        parts.depth = rest;
        Multiplication(parts.matrix(whole_slices, 0), {}, 1).run_unsliced();
      }
      for (int64_t left = slices; left > 1; left -= left / 2) {
        Output front{sums.data};
        front.accumulate();
        kernels_.finish(sums.moved((left - left / 2) * elements).data, 0, 1, left / 2 * elements, front);
      }
      finish(p, {0, p.columns}, sums);
    }
  }

  void by_streaming() {
    const double cost = static_cast<double>(p_.depth * p_.columns) * term_cost() * static_cast<double>(p_.rows + 2);
    const auto [threads, parts] = sharing(cost);
    row_cut_ = {p_.rows, 1, 1};
    column_cut_ = Cut{p_.columns, 48, parts}.within(kThinSumsBytes / itemsize_ / p_.rows);
    for_each_block<&Multiplication::stream_block>(threads);
  }

  void add_dot(const Product& p, void* sum, std::byte* staging) const {
    if (p.a.dtype == p.b.dtype && p.a.column_stride == 1 && p.b.row_stride == 1)
      return kernels_.add_dot(sum, p.a.data, p.b.data, p.a.dtype, p.depth);
    const Matrices a = buffer(staging, kThinDepth), b = a.at(1, 0);
    for (int64_t k = 0; k < p.depth; k += kThinDepth) {
      const int64_t depth = std::min(kThinDepth, p.depth - k);
      copy_matrix(a, p.a.at(0, k), 1, depth);
      copy_matrix(b, p.b.at(k, 0).transposed(), 1, depth);
      kernels_.add_dot(sum, a.data, b.data, compute_, depth);
    }
  }

  void stream_block(int64_t batch, int64_t group, Range rows, Range columns) const {
    Workspace& workspace = Workspace::of_this_thread();
    const Product p = p_.matrix(batch, group);
    const Matrices sums = buffer(workspace.panels, round_up(columns.count, 16) | 16);
    std::fill_n(sums.data, rows.count * sums.row_stride * itemsize_, std::byte{0});
    if (p.rows * p.columns == 1) {
      add_dot(p, sums.data, workspace.a);
      return finish(p, columns, sums);
    }
    for (int64_t k = 0; k < p.depth; k += kThinDepth) {
      const int64_t depth = std::min(kThinDepth, p.depth - k);
      const Matrices a = is_usable(p.a) ? p.a.at(0, k) : buffer(workspace.a, round_up(depth, 16));
      if (!is_usable(p.a)) copy_matrix(a, p.a.at(0, k), rows.count, depth);
      thin_kernel()({rows.count, columns.count, depth, a.data, a.row_stride, p.b.at(k, columns.first), sums.data,
                     sums.row_stride});
    }
    finish(p, columns, sums);
  }

  // Each block of the result packs its own part of b, so threads share nothing and never wait for each other.
  void by_panels() {
    // Half of the second-level cache.
    const int64_t panel_elements = kMaxPanelBytes / itemsize_ / (instruction_set() == InstructionSet::avx512 ? 1 : 2);
    const bool has_source = sources_.a.write != nullptr || sources_.b.write != nullptr;
    // A staged result takes room in the cache too.
    const int64_t usual_depth = itemsize_ == 4 && is_usable(p_.result) ? 384 : 256;
    const int64_t deepest = panel_elements / round_up(p_.columns, kernels_.panel_columns) & -16;
    depth_cut_ =
        Cut{p_.depth, 16, 1}.within(has_source ? usual_depth : std::clamp(deepest, usual_depth, kMaxPanelDepth));

    const auto [threads, parts] = sharing(cost_by_panels(p_));
    row_cut_ = {p_.rows, kTileRows, parts};
    column_cut_ = {p_.columns, kernels_.panel_columns, 1};
    for (int64_t across = 2; across <= parts; ++across) {
      if (parts % across != 0) continue;
      const Cut rows{p_.rows, row_cut_.unit, parts / across}, columns{p_.columns, column_cut_.unit, across};
      // Threads that share rows of the result also share the cache lines at their border, so it must clearly pay.
      const double cost =
          cost_by_panels(p_, rows.longest(), columns.longest()) + 20.0 * static_cast<double>(rows.longest());
      if (cost < cost_by_panels(p_, row_cut_.longest(), column_cut_.longest()))
        std::tie(row_cut_, column_cut_) = std::pair(rows, columns);
    }
    rows_first_ = row_cut_.parts >= column_cut_.parts;
    // With few rows, much of the time would go to waiting for a large b. Its next block then shares the cache.
    fetches_b_ = !has_source && row_cut_.longest() <= kMostRowsThatFetch && p_.depth * p_.columns > 2 * panel_elements;
    const int64_t widest = panel_elements / depth_cut_.longest() / (fetches_b_ ? 2 : 1);
    column_cut_ = column_cut_.within(std::clamp<int64_t>(widest, kernels_.panel_columns, 1024));
    const int64_t staged_stride = round_up(column_cut_.longest(), kernels_.lanes);
    row_cut_ = row_cut_.within(is_usable(p_.result) ? 4096 : kStagedResultBytes / itemsize_ / staged_stride);

    for_each_block<&Multiplication::multiply_block>(threads);
  }

  void multiply_block(int64_t batch, int64_t group, Range rows, Range columns) const {
    Workspace& workspace = Workspace::of_this_thread();
    const Product p = p_.matrix(batch, group);
    const Matrices staging = buffer(workspace.result, round_up(columns.count, kernels_.lanes));
    Output output = output_for(p, rows, columns, staging);
    const bool stages_a = sources_.a.write != nullptr || !is_usable(p.a);
    for (int64_t part = 0; part < depth_cut_.parts; ++part, output.accumulate()) {
      const Range depth = depth_cut_[part];
      const int64_t last_panel_stride = pack_b(p.b, {batch, group, depth.first, depth.count, columns.first,
                                                     columns.count, workspace.panels, kernels_.panel_columns});
      Upcoming upcoming;
      PanelProduct product{rows.count,       columns.count,
                           depth.count,      p.a.at(rows.first, depth.first).data,
                           p.a.row_stride,   1,
                           workspace.panels, last_panel_stride,
                           stages_a,         &upcoming};
      if (fetches_b_) upcoming = next_of_b(p.b, part, columns, product);
      if (!stages_a) {
        kernels_.multiply_panels(product, output);
        continue;
      }
      const Matrices a = buffer(workspace.a, round_up(depth.count, 16) | 16);
      product.a = a.data;
      product.a_row_stride = a.row_stride;
      for (int64_t row = rows.first, end = row + rows.count; row < end; row += kStagedRows) {
        product.rows = std::min(kStagedRows, end - row);
        if (sources_.a.write != nullptr) {
          sources_.a.write(sources_.a.context,
                           {batch, group, row, product.rows, depth.first, depth.count, a.data, a.row_stride});
        } else {
          copy_matrix(a, p.a.at(row, depth.first), product.rows, depth.count);
        }
        kernels_.multiply_panels(product, rows_from(output, row - rows.first));
      }
    }
    deliver(p, rows, columns, staging);
  }

  // The block of b that this thread is likeliest to pack next, to be fetched in the course of a product.
  Upcoming next_of_b(const Matrices& b, int64_t part, Range columns, const PanelProduct& during) const {
    const bool is_last = part + 1 == depth_cut_.parts, by_rows = b.column_stride == 1;
    const Range depth = depth_cut_[is_last ? 0 : part + 1];
    const int64_t column = columns.first + (is_last ? columns.count : 0);
    const int64_t width = std::min(columns.count, p_.columns - column);
    if (width == 0 || (!by_rows && b.row_stride != 1)) return {};
    const int64_t runs = by_rows ? depth.count : width;
    const int64_t lines = ceil_div((by_rows ? width : depth.count) * b.itemsize(), 64) + 1;  // It may start anywhere.
    const int64_t tiles = ceil_div(during.rows, kTileRows) * ceil_div(during.columns, kernels_.panel_columns);
    return {b.at(depth.first, column).data, runs, lines, (by_rows ? b.row_stride : b.column_stride) * b.itemsize(),
            ceil_div(runs * lines * Upcoming::kTermsPerStep, tiles * during.depth)};
  }

  Output rows_from(Output output, int64_t row) const {
    output.data = static_cast<std::byte*>(output.data) + row * output.row_stride * itemsize_;
    if (output.addend != nullptr)
      output.addend = static_cast<const std::byte*>(output.addend) + row * output.addend_row_stride * itemsize_;
    return output;
  }

  // Cuts a block of b into panels, and returns the row stride of the last.
  int64_t pack_b(const Matrices& b, const OperandBlock& block) const {
    const int64_t width = kernels_.panel_columns;
    const bool has_source = sources_.b.write != nullptr;
    int64_t done = 0, stride = width;
    if (!has_source && b.column_stride == 1 && kernels_.pack_rows != nullptr) {
      kernels_.pack_rows(block.to, b.at(block.first_row, block.first_column), block.rows, block.columns / width);
      done = block.columns / width * width;
    }
    for (; done < block.columns; done += width) {
      const int64_t column = block.first_column + done, count = std::min(width, block.columns - done);
      stride = has_source ? width : round_up(count, kernels_.lanes);
      std::byte* panel = static_cast<std::byte*>(block.to) + done * block.rows * itemsize_;
      // Spare lanes never reach the result, but subnormal leftovers in them would slow the others.
      if (count < stride) std::fill_n(panel, block.rows * stride * itemsize_, std::byte{0});
      if (has_source) {
        sources_.b.write(sources_.b.context,
                         {block.batch, block.group, block.first_row, block.rows, column, count, panel, stride});
      } else {
        copy_matrix(buffer(panel, stride), b.at(block.first_row, column), block.rows, count);
      }
    }
    return stride;
  }

  Product p_;
  OperandSources sources_;
  int64_t threads_;
  ScalarType compute_;
  int64_t itemsize_;
  const GemmKernels& kernels_;
  Cut row_cut_{}, column_cut_{}, depth_cut_{};
  bool fetches_b_ = false;
  bool rows_first_ = true;  // Whether the blocks are numbered row by row.
};

// A real product of twice the depth and columns: each element of a stands as (re, im), and each of b as the matrix
// ((re, im), (-im, re)).
template <class T>
void multiply_complex(const Product& p, int64_t threads) {
  using Complex = std::complex<T>;
  const auto element = [](const Matrices& of, int64_t row, int64_t column) -> Complex& {
    return reinterpret_cast<Complex*>(of.data)[row * of.row_stride + column * of.column_stride];
  };
  const auto as_real = [](const Matrices& of) {
    return Matrices{of.data, dtype_of<T>, 2 * of.row_stride, 1, 2 * of.batch_stride, 2 * of.group_stride};
  };
  const auto times = [](const Scalar& factor, Complex value) {
    return factor.equal(1) ? value : factor.cast<Complex>() * value;
  };

  Product real{p.rows, 2 * p.columns, 2 * p.depth, p.batches, p.groups, as_real(p.result), as_real(p.a)};
  if (p.addend.data != nullptr) {
    for (int64_t i = 0; i < p.batches * p.groups; ++i) {
      const Product one = p.matrix(i / p.groups, i % p.groups);
      for (int64_t row = 0; row < p.rows; ++row) {
        for (int64_t j = 0; j < p.columns; ++j)
          element(one.result, row, j) = times(p.beta, element(one.addend, row, j));
      }
    }
    real.addend = real.result;
  }
  const auto write_a = [&](const OperandBlock& block) {
    copy_matrix({static_cast<std::byte*>(block.to), p.a.dtype, block.row_stride / 2, 1},
                p.a.matrix(block.batch, block.group).at(block.first_row, block.first_column / 2), block.rows,
                block.columns / 2);
  };
  const auto write_b = [&](const OperandBlock& block) {
    const Matrices b = p.b.matrix(block.batch, block.group).at(block.first_row / 2, block.first_column / 2);
    const int64_t width = block.row_stride / 2;
    auto* to = static_cast<Complex*>(block.to);
    for (int64_t k = 0; k < block.rows / 2; ++k, to += 2 * width) {
      for (int64_t j = 0; j < block.columns / 2; ++j) {
        const Complex value = times(p.alpha, element(b, k, j));
        to[j] = value;
        to[width + j] = {-value.imag(), value.real()};
      }
    }
  };
  const OperandSource a = p.a.column_stride == 1 ? OperandSource() : OperandSource::from(write_a);
  Multiplication(real, {a, OperandSource::from(write_b)}, threads).run();
}

// Few rows or columns wait for memory either way, and a small result is better summed in slices.
bool suits_pairs(const Product& p) {
  return p.a.dtype == kBFloat16 && p.b.dtype == kBFloat16 && p.result.column_stride == 1 && p.depth >= 32 &&
         std::min(p.rows, p.columns) > kMaxThinRows && p.rows * p.columns > 4096 && prefers_paired_kernels();
}

// Fills a block whose element (k, j) is the elements (2k, j) and (2k + 1, j) of b. An odd depth ends in zeros.
void write_row_pairs(const Matrices& b, int64_t depth, const OperandBlock& block) {
  constexpr int64_t kItemBytes = sizeof(BFloat16), kPairBytes = 2 * kItemBytes;
  const Matrices from = b.at(2 * block.first_row, block.first_column);
  const Matrices to{static_cast<std::byte*>(block.to), kBFloat16, 2 * block.row_stride, 2};
  const int64_t whole = std::min(block.rows, depth / 2 - block.first_row);
  if (b.row_stride == 1) {
    copy_tile({to.data, kInt, block.row_stride * kPairBytes, kPairBytes},
              {from.data, kInt, kPairBytes, b.column_stride * kItemBytes}, whole, block.columns);
  } else if (b.column_stride == 1) {
    for (int64_t k = 0; k < whole; ++k) {
      const std::byte* const rows[] = {from.at(2 * k, 0).data, from.at(2 * k + 1, 0).data};
      interleave(to.at(k, 0).data, rows, 2, block.columns, kItemBytes);
    }
  } else {
    for (int64_t k = 0; k < 2 * whole; ++k) copy_matrix(to.at(k / 2, 0).moved(k % 2), from.at(k, 0), 1, block.columns);
  }
  if (whole == block.rows) return;
  std::fill_n(to.at(whole, 0).data, block.columns * kPairBytes, std::byte{0});
  copy_matrix(to.at(whole, 0), from.at(2 * whole, 0), 1, block.columns);
}

bool is_tiny(const Product& p) {
  if (!isFloatingType(p.result.dtype) || (p.result.column_stride != 1 && p.columns != 1)) return false;
  return (p.depth <= kMaxTinyDepth && p.rows * p.columns <= kMaxTinyElements) ||
         std::max({p.rows, p.columns, p.depth}) <= kMaxTinySide;
}

// A deeper product than the kernel takes is added up in two parts.
void multiply_tiny_run(const Product& p, int64_t group, int64_t first, int64_t last) {
  static_assert(kMaxTinySide <= 2 * kMaxTinyDepth);
  const auto kernel = gemm_kernels(p.result.dtype).multiply_tiny;
  if (p.depth <= kMaxTinyDepth) return kernel(p, group, first, last);
  Product part = p;
  part.depth = p.depth / 2;
  kernel(part, group, first, last);
  part.a = p.a.at(0, part.depth), part.b = p.b.at(part.depth, 0), part.depth = p.depth - part.depth;
  part.addend = p.result, part.beta = 1;
  kernel(part, group, first, last);
}

// T is unsigned, so that sums wrap.
template <class T>
void multiply_tiny_integers(const Product& p, int64_t group, int64_t first, int64_t last) {
  const auto alpha = static_cast<uint64_t>(p.alpha.cast<int64_t>()),
             beta = static_cast<uint64_t>(p.beta.cast<int64_t>());
  for (int64_t batch = first; batch < last; ++batch) {
    const auto element = [=](const Matrices& of, int64_t i, int64_t j) {
      return reinterpret_cast<T*>(of.data) + batch * of.batch_stride + group * of.group_stride + i * of.row_stride +
             j * of.column_stride;
    };
    const T *const a = element(p.a, 0, 0), *const b = element(p.b, 0, 0);
    for (int64_t i = 0; i < p.rows; ++i) {
      for (int64_t j = 0; j < p.columns; ++j) {
        const T *x = a + i * p.a.row_stride, *y = b + j * p.b.column_stride;
        uint64_t sum = 0;
        for (int64_t k = 0; k < p.depth; ++k) sum += uint64_t{x[k * p.a.column_stride]} * y[k * p.b.row_stride];
        *element(p.result, i, j) =
            static_cast<T>(alpha * sum + (p.addend.data != nullptr ? beta * *element(p.addend, i, j) : 0));
      }
    }
  }
}

bool has_16_bit_operand(const Product& p) {
  return isReducedFloatingType(p.result.dtype) || isReducedFloatingType(p.a.dtype) ||
         isReducedFloatingType(p.b.dtype) || (p.addend.data != nullptr && isReducedFloatingType(p.addend.dtype));
}

// Multiplies float copies of a run of matrices.
void multiply_tiny_widened(const Product& whole, int64_t group, int64_t first, int64_t last) {
  static_assert(kMaxTinyRun * kMaxTinyElements * kMaxTinyDepth * sizeof(float) <= kStagedABytes);
  Product p = whole.matrix(first, group);
  const int64_t run = last - first;
  const auto widen = [&](Matrices& of, std::byte* buffer, int64_t rows, int64_t columns) {
    const Matrices wide{buffer, kFloat, columns, 1, rows * columns};
    LoopPlan plan = plan_copy(wide, std::exchange(of, wide), {1, run, rows, columns});
    copy(plan);
  };
  Workspace& workspace = Workspace::of_this_thread();
  widen(p.a, workspace.a, p.rows, p.depth);
  widen(p.b, workspace.panels, p.depth, p.columns);
  if (p.addend.data != nullptr) widen(p.addend, workspace.result, p.rows, p.columns);
  const Matrices result = std::exchange(p.result, {workspace.result, kFloat, p.columns, 1, p.rows * p.columns});
  multiply_tiny_run(p, 0, 0, run);
  LoopPlan plan = plan_copy(result, p.result, {1, run, p.rows, p.columns});
  copy(plan);
}

using TinyKernel = void (*)(const Product& product, int64_t group, int64_t first, int64_t last);

// Null for a product that is not tiny.
TinyKernel tiny_kernel(const Product& p) {
  if (is_tiny(p)) return has_16_bit_operand(p) ? multiply_tiny_widened : multiply_tiny_run;
  if (!isIntegralType(p.result.dtype, false) || p.rows * p.columns > kMaxTinyIntegerTerms / (p.depth + 2))
    return nullptr;
  switch (p.result.itemsize()) {
    case 1: return multiply_tiny_integers<uint8_t>;
    case 2: return multiply_tiny_integers<uint16_t>;
    case 4: return multiply_tiny_integers<uint32_t>;
    default: return multiply_tiny_integers<uint64_t>;
  }
}

void multiply_tiny(TinyKernel kernel, const Product& p, bool serial) {
  const int64_t count = p.batches * p.groups;
  if (count == 1) return kernel(p, 0, 0, 1);
  const int64_t grain = serial ? count : 16384 / (p.rows * p.columns * p.depth + 16);
  const int64_t longest = std::min(kMaxTinyRun, kTinyRunElements / (p.rows * p.columns));
  parallel_for(0, count, grain, [&](int64_t first, int64_t last) {
    for (int64_t run = 0; first < last; first += run) {
      const int64_t batch = first % p.batches;
      run = std::min({longest, last - first, p.batches - batch});
      kernel(p, first / p.batches, batch, batch + run);
    }
  });
}

int64_t threads_for(bool serial) { return serial || in_parallel_region() ? 1 : get_num_threads(); }

void multiply(const Product& product, bool serial) {
  if (const TinyKernel kernel = tiny_kernel(product)) return multiply_tiny(kernel, product, serial);
  if (product.result.dtype == kComplexFloat) return multiply_complex<float>(product, threads_for(serial));
  if (product.result.dtype == kComplexDouble) return multiply_complex<double>(product, threads_for(serial));
  if (suits_pairs(product)) return gemm_in_pairs(product, threads_for(serial));
  Multiplication(product, {}, threads_for(serial)).run();
}

Tile tile_of(const Matrices& matrices) {
  return {matrices.data, matrices.dtype, matrices.row_stride * matrices.itemsize(),
          matrices.column_stride * matrices.itemsize()};
}

}  // namespace

void gemm(const Product& product) { multiply(product, false); }
void gemm_serial(const Product& product) { multiply(product, true); }

void gemm(const Product& product, const OperandSources& sources) {
  Multiplication(product, sources, threads_for(false)).run();
}
void gemm_serial(const Product& product, const OperandSources& sources) { Multiplication(product, sources, 1).run(); }

void gemm_in_pairs(const Product& product, int64_t threads) {
  const auto write_a = [&](const OperandBlock& block) {
    const Matrices to{static_cast<std::byte*>(block.to), kBFloat16, 2 * block.row_stride, 1};
    const int64_t first = 2 * block.first_column, count = std::min(2 * block.columns, product.depth - first);
    copy_matrix(to, product.a.matrix(block.batch, block.group).at(block.first_row, first), block.rows, count);
    if (count % 2 == 0) return;
    for (int64_t row = 0; row < block.rows; ++row) std::fill_n(to.at(row, count).data, to.itemsize(), std::byte{0});
  };
  const auto write_b = [&](const OperandBlock& block) {
    write_row_pairs(product.b.matrix(block.batch, block.group), product.depth, block);
  };
  Product paired = product;
  paired.depth = ceil_div(product.depth, 2);
  Multiplication(paired, {OperandSource::from(write_a), OperandSource::from(write_b)}, threads, paired_kernels()).run();
}

void copy_matrix(const Matrices& to, const Matrices& from, int64_t rows, int64_t columns) {
  if (to.column_stride != 1 && to.row_stride == 1)
    return copy_matrix(to.transposed(), from.transposed(), columns, rows);
  if (to.column_stride == 1 && from.column_stride == 1) return copy_tile(tile_of(to), tile_of(from), rows, columns);
  // In pieces whose cache lines are used up before they are evicted.
  const int64_t width = std::min(columns, std::max<int64_t>(32, kTileElements / rows & -16)),
                height = kTileElements / width;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      copy_tile(tile_of(to.at(row, column)), tile_of(from.at(row, column)), std::min(height, rows - row),
                std::min(width, columns - column));
    }
  }
}

int64_t gemm_panel_columns(ScalarType dtype) { return gemm_kernels(compute_dtype(dtype)).panel_columns; }

int64_t second_level_cache_bytes() {
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : 512 << 10;
}

}  // namespace wick::cpu

// The vector code under matrix products and attention. It runs on one thread, on blocks that suit the caches.
#pragma once

#include "iter/product.h"

namespace wick::cpu {

// Untyped pointers here are to the compute type: float, double, int32 or int64. Strides count elements.

// Where sums go: data = alpha * sums + beta * addend. Rows are contiguous.
struct Output {
  void* data = nullptr;
  int64_t row_stride = 0;
  const void* addend = nullptr;
  int64_t addend_row_stride = 0;
  int64_t addend_column_stride = 0;  // 0 or 1.
  Scalar alpha = 1;
  Scalar beta = 1;

  // From now on, sums are added to what is there.
  void accumulate() {
    addend = data;
    addend_row_stride = row_stride;
    addend_column_stride = 1;
    beta = 1;
  }
};

// Memory that is wanted next: runs of cache lines, which are fetched a few at a time during a product.
struct Upcoming {
  static constexpr int64_t kTermsPerStep = 8;  // Of one tile.

  const std::byte* run = nullptr;
  int64_t runs = 0, lines_per_run = 0, stride_bytes = 0;
  int64_t lines_per_step = 0;
  int64_t line = 0;
};

// A product whose b is cut into panels, which lie one after another. Each is `depth` rows of panel_columns elements,
// but the rows of a last, narrower one are `last_panel_stride` apart, and readable up to a whole number of vectors.
struct PanelProduct {
  int64_t rows, columns, depth;
  const void* a;
  int64_t a_row_stride, a_column_stride;
  const void* panels;
  int64_t last_panel_stride;
  bool a_is_cached;              // If not, its rows are contiguous, and are fetched ahead.
  Upcoming* upcoming = nullptr;  // It is used up as the product goes.
};

// A product of few rows, whose b is read once, where it lies, and may be of any dtype that is computed as a is.
struct ThinProduct {
  int64_t rows, columns, depth;
  const void* a;
  int64_t a_row_stride;
  Matrices b;
  void* sums;  // The product is added to them. Their rows are padded to whole vectors.
  int64_t sums_row_stride;
};

inline constexpr int64_t kTileRows = 6;  // The rows of a that meet a panel at once.
inline constexpr int64_t kMaxThinRows = 12;
inline constexpr int64_t kMaxTinyDepth = 8;

struct GemmKernels {
  int64_t lanes;
  int64_t panel_columns;

  void (*multiply_panels)(const PanelProduct& product, const Output& output);
  void (*finish)(const void* sums, int64_t sums_row_stride, int64_t rows, int64_t columns, const Output& output);

  // For a b with contiguous columns, and one with contiguous rows.
  void (*add_dots)(const ThinProduct& product);
  void (*add_scaled_rows)(const ThinProduct& product);
  // Of two contiguous vectors of one dtype.
  void (*add_dot)(void* sum, const void* a, const void* b, ScalarType dtype, int64_t depth);

  // The rest are null for integers.

  // Fills whole panels from contiguous rows, which may be half or bfloat16.
  void (*pack_rows)(void* panels, const Matrices& b, int64_t depth, int64_t panel_count);
  // Batches `first` to `last` of one group. The operands have the compute type, and the result's rows are contiguous.
  void (*multiply_tiny)(const Product& product, int64_t group, int64_t first, int64_t last);
};

const GemmKernels& gemm_kernels(ScalarType compute);

// Only the first two kernels. Each element of a and of the panels is two bfloat16, and the sums are float. With AVX-512
// they use its instruction for that, and are null if the processor lacks it. Elsewhere they spell it out.
const GemmKernels* paired_kernels();
bool prefers_paired_kernels();  // To widening.

// A whole product of bfloat16 factors by those kernels, for a result with contiguous rows.
void gemm_in_pairs(const Product& product, int64_t threads);

}  // namespace wick::cpu

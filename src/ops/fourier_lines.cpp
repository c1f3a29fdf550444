// Reducing a transform of any length to those that the kernel can do.
#include "ops/fourier_lines.h"

#include <wick/base/parallel.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/per_thread.h"
#include "core/arena.h"
#include "cpu/fourier.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// exp(-2 pi i k / n), for 0 <= k < n. The angle is reduced exactly, to within an eighth of a turn of an axis.
std::complex<double> unit_root(int64_t k, int64_t n) {
  const int64_t quarters = (4 * k + n / 2) / n;
  const double angle = std::numbers::pi / 2 * (static_cast<double>(4 * k - quarters * n) / static_cast<double>(n));
  const double cosine = std::cos(angle), sine = std::sin(angle);
  switch (quarters % 4) {
    case 0: return {cosine, -sine};
    case 1: return {-sine, -cosine};
    case 2: return {-cosine, sine};
    default: return {sine, cosine};
  }
}

enum class Table : uint8_t { roots, half_roots, twiddles, order, ordered_spectrum, chirp, chirp_spectrum };

struct TableKey {
  Table table;
  int64_t length;
  ScalarType dtype;
  bool forward;

  bool operator==(const TableKey&) const = default;
};

// Element i is the `order`th root of unity to the power of exponent(i), for the key's direction.
template <class Exponent>
Tensor powers_of_root(const TableKey& key, int64_t order, Exponent exponent) {
  constexpr int64_t kGrain = 1024;
  const Tensor table = new_tensor(key.length, kComplexDouble, kCPU);
  auto* const powers = table.data_ptr<std::complex<double>>();
  parallel_for(0, key.length, kGrain, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const std::complex<double> root = unit_root(exponent(i), order);
      powers[i] = key.forward ? root : std::conj(root);
    }
  });
  return table.to(key.dtype);
}

// The tables that this thread used last. Having one cache to a thread needs no lock, which a fork could leave held.
class TableCache {
 public:
  template <class Make>
  static Tensor find(const TableKey& key, Make make) {
    std::vector<Entry>& list = entries();
    const auto found = std::find_if(list.begin(), list.end(), [&](const Entry& entry) { return entry.key == key; });
    const Arena::Scope lasting(nullptr);
    if (found == list.end()) return keep({key, make()});
    std::rotate(list.begin(), found, found + 1);
    return list.front().table;
  }

 private:
  static constexpr size_t kMostTables = 32, kMostBytes = size_t{64} << 20;

  struct Entry {
    TableKey key;
    Tensor table;
  };

  // The newest comes first.
  static std::vector<Entry>& entries() {
    return per_thread([] { return std::vector<Entry>(); });
  }

  static Tensor keep(const Entry& entry) {
    if (entry.table.nbytes() > kMostBytes) return entry.table;
    std::vector<Entry>& list = entries();
    list.insert(list.begin(), entry);
    size_t kept = 0, nbytes = 0;
    while (kept < std::min(list.size(), kMostTables) && (nbytes += list[kept].table.nbytes()) <= kMostBytes) ++kept;
    list.resize(kept);
    return entry.table;
  }
};

Tensor roots_of(int64_t n, ScalarType dtype) {
  const TableKey key{Table::roots, n, dtype, true};
  return TableCache::find(key, [&] { return powers_of_root(key, n, [](int64_t k) { return k; }); });
}

// In ascending order, with repeats.
DimVector large_prime_factors(int64_t n) {
  DimVector primes;
  n >>= std::countr_zero(static_cast<uint64_t>(n));
  for (int64_t factor = 3; factor * factor <= n && n > cpu::kLargestRadix; factor += 2) {
    for (; n % factor == 0; n /= factor) {
      if (factor > cpu::kLargestRadix) primes.push_back(factor);
    }
  }
  if (n > cpu::kLargestRadix) primes.push_back(n);
  return primes;
}

// The least number from `n` up that has no prime factor above 5.
int64_t fast_length_from(int64_t n) {
  int64_t best = 2 * n;
  for (int64_t fives = 1; fives < best; fives *= 5) {
    for (int64_t odd = fives; odd < best; odd *= 3) {
      int64_t length = odd;
      while (length < n) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

Tensor new_lines(const Tensor& like, int64_t length) {
  DimVector sizes(like.sizes());
  sizes.back() = length;
  return new_tensor(sizes, toComplexType(like.scalar_type()), kCPU);
}

// The powers of the least number whose powers are all the residues but zero.
Tensor powers_of_generator(int64_t prime) {
  Tensor order = new_tensor(prime - 1, kInt, kCPU);
  int32_t* const powers = order.data_ptr<int32_t>();
  for (int64_t generator = 2, count = 0; count < prime - 1; ++generator) {
    count = 0;
    for (int64_t power = 1; count == 0 || power != 1; power = power * generator % prime) {
      powers[count++] = static_cast<int32_t>(power);
    }
  }
  return order;
}

// The tables of a cpu::LargePrime, kept alive.
struct PrimeTables {
  Tensor order, spectrum, roots;

  cpu::LargePrime find(int64_t prime, ScalarType dtype) {
    const int64_t padded = large_prime_factors(prime - 1).empty() ? prime - 1 : fast_length_from(2 * prime - 3);
    order = TableCache::find({Table::order, prime, kInt, true}, [&] { return powers_of_generator(prime); });
    const int32_t* const powers = order.data_ptr<int32_t>();
    spectrum = TableCache::find({Table::ordered_spectrum, prime, dtype, true}, [&] {
      const Tensor filter = powers_of_root({Table::ordered_spectrum, padded, kComplexDouble, true}, prime,
                                           [&](int64_t i) { return powers[i % (prime - 1)]; });
      transform_lines(filter, filter, false, 1 / static_cast<double>(padded));
      return filter.to(dtype);
    });
    roots = roots_of(padded, dtype);
    return {prime, padded, powers, spectrum.data_ptr(), roots.data_ptr()};
  }
};

void transform_in_kernel(const Tensor& result, const Tensor& input, int64_t n, bool forward, double scale) {
  const ScalarType dtype = toComplexType(input.scalar_type());
  const Tensor roots = roots_of(n, dtype);
  cpu::FourierLines lines{array_of(result), array_of(input), n, forward, scale, roots.data_ptr(), {}};
  const DimVector primes = large_prime_factors(n);
  PrimeTables tables[2];
  for (size_t k = 0; k < primes.size(); ++k) lines.large_primes[k] = tables[k].find(primes[k], dtype);
  cpu::fourier(lines);
}

// Of the squarest matrix with n elements whose columns the kernel can take.
int64_t rows_for(int64_t n) {
  int64_t rows = std::min(static_cast<int64_t>(std::sqrt(n)), cpu::kLongestFourier);
  while (n % rows != 0) --rows;
  return rows;
}

// A long line is a matrix: its columns are transformed, each element is turned, and its rows are transformed.
void transform_as_matrix(const Tensor& result, const Tensor& input, int64_t rows, bool forward, double scale) {
  const int64_t n = input.size(-1);
  const int64_t columns = n / rows;
  const TableKey key{Table::twiddles, n, input.scalar_type(), forward};
  const Tensor twiddles = TableCache::find(key, [&] {
    return powers_of_root(key, n, [&](int64_t i) { return (i / rows) * (i % rows); }).view({columns, rows});
  });
  const Tensor turned = new_lines(input, n).unflatten(-1, {columns, rows});
  transform_lines(turned, input.unflatten(-1, {rows, columns}).mT(), forward, 1);
  transform_lines(result.unflatten(-1, {columns, rows}).mT(), turned.mul_(twiddles).mT(), forward, scale);
}

// Bluestein's method: as jk = (j^2 + k^2 - (k - j)^2) / 2, a transform is a convolution, which may be padded.
void transform_as_convolution(const Tensor& result, const Tensor& input, bool forward, double scale) {
  const int64_t n = input.size(-1), padded = fast_length_from(2 * n - 1);
  const auto make_chirp = [&](ScalarType dtype) {
    return powers_of_root({Table::chirp, n, dtype, forward}, 2 * n,
                          [&](int64_t j) { return static_cast<int64_t>(static_cast<__int128_t>(j) * j % (2 * n)); });
  };
  const ScalarType dtype = input.scalar_type();
  const Tensor chirp = TableCache::find({Table::chirp, n, dtype, forward}, [&] { return make_chirp(dtype); });
  const Tensor spectrum = TableCache::find({Table::chirp_spectrum, n, dtype, forward}, [&] {
    const Tensor half = make_chirp(kComplexDouble).conj_physical_();
    const Tensor filter = wick::cat({half, half.new_zeros({padded - 2 * n + 1}), half.slice(0, 1).flip(0)});
    transform_lines(filter, filter, true, 1 / static_cast<double>(padded));
    return filter.to(dtype);
  });
  const Tensor work = new_lines(input, padded);
  Tensor head = work.narrow(-1, 0, n), target = result;
  wick::mul_out(head, input, chirp);
  work.slice(-1, n).zero_();
  transform_lines(work, work, true, 1);
  transform_lines(work, work.mul_(spectrum), false, scale);
  wick::mul_out(target, head, chirp);
}

// A real line of even length is half as many complex numbers.
void transform_as_halves(const Tensor& result, const Tensor& input, int64_t n, bool forward, double scale) {
  const int64_t half = n / 2;
  const bool is_dense = input.is_contiguous() && (input.is_complex() || input.storage_offset() % 2 == 0);
  const Tensor from = is_dense ? input : input.clone(MemoryFormat::Contiguous);
  const Tensor to = result.is_contiguous() ? result : new_tensor(result.sizes(), result.scalar_type(), kCPU);
  const Tensor work = new_lines(input, half);
  const TableKey key{Table::half_roots, half, work.scalar_type(), true};
  const Tensor roots = TableCache::find(key, [&] { return powers_of_root(key, n, [](int64_t k) { return k; }); });
  const auto paired = [&](const Tensor& real) { return wick::view_as_complex(real.view({-1, 2})).view(work.sizes()); };
  if (input.is_complex()) {
    cpu::untangle_halves({array_of(work), array_of(from), n, forward, scale, roots.data_ptr(), {}});
    transform_lines(paired(to), work, true, 1);
  } else {
    transform_lines(work, paired(from), true, 1);
    cpu::untangle_halves({array_of(to), array_of(work), n, forward, scale, roots.data_ptr(), {}});
  }
  if (!result.is_contiguous()) result.copy_(to);
}

// For real lines of odd length.
void transform_as_complex(const Tensor& result, const Tensor& input, int64_t n, bool forward, double scale) {
  const Tensor whole = new_lines(input, n);
  whole.narrow(-1, 0, input.size(-1)).copy_(input);
  if (input.is_complex()) {
    // Only the real part of the transform is kept, to which a number gives as much as its mirror image would.
    whole.narrow(-1, 1, (n - 1) / 2).mul_(2);
    whole.slice(-1, input.size(-1)).zero_();
  }
  transform_lines(whole, whole, forward, scale);
  result.copy_(result.is_complex() ? whole.narrow(-1, 0, result.size(-1)) : wick::real(whole));
}

}  // namespace

void transform_lines(const Tensor& result, const Tensor& input, bool forward, double scale) {
  const int64_t n = (input.is_complex() ? result : input).size(-1);
  const bool is_real = !input.is_complex() || !result.is_complex();
  const int64_t points = is_real && n % 2 == 0 ? n / 2 : n, lines = input.numel() / input.size(-1);
  // The kernel has a line in each lane, so a few long lines are better cut into many short ones, if they can be.
  constexpr int64_t kFewestRows = 4, kLongestUncut = 2048;
  const int64_t longest = lines >= 8 ? cpu::kLongestFourier : lines > 2 ? kLongestUncut : 512;
  const int64_t rows = points <= longest ? 1 : rows_for(points);
  if (rows < kFewestRows && points <= std::max(longest, kLongestUncut)) {
    transform_in_kernel(result, input, n, forward, scale);
  } else if (is_real) {
    (n % 2 == 0 ? transform_as_halves : transform_as_complex)(result, input, n, forward, scale);
  } else if (rows >= kFewestRows) {
    transform_as_matrix(result, input, rows, forward, scale);
  } else {
    transform_as_convolution(result, input, forward, scale);
  }
}

}  // namespace wick::ops

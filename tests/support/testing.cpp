// Seeded samples and comparisons.
#include "support/testing.h"

#include <cmath>
#include <cstring>
#include <iomanip>

namespace wick::test {
namespace {

// The address of each element, in row-major order.
std::vector<std::byte*> addresses(const Tensor& tensor) {
  std::vector<std::byte*> result(static_cast<size_t>(tensor.numel()), static_cast<std::byte*>(tensor.data_ptr()));
  if (result.empty()) return result;
  std::byte** items = result.data();
  for (int64_t d = tensor.dim(), known = 1; d-- > 0; known *= tensor.size(d)) {
    const int64_t step = tensor.stride(d) * tensor.element_size(), count = known * tensor.size(d);
    for (int64_t i = known; i < count; ++i) items[i] = items[i - known] + step;
  }
  return result;
}

bool part_is_close(double got, double want, double tolerance) {
  return got == want || (std::isnan(got) && std::isnan(want)) ||
         (std::isfinite(want) && std::abs(got - want) <= tolerance);
}

}  // namespace

uint64_t Dice::bits() {
  uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

int64_t Dice::between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }
double Dice::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

std::vector<int64_t> Dice::sizes(int64_t max_dim, int64_t max_numel) {
  std::vector<int64_t> result;
  for (int64_t left = between(0, max_dim); left > 0; --left) {
    const int64_t size = between(1, left == 1 ? max_numel : std::min(max_numel, pick<int64_t>({1, 4, 20, 150})));
    result.insert(result.begin() + between(0, std::ssize(result)), size);
    max_numel /= size;
  }
  return result;
}

Tensor Dice::tensor(IntArrayRef sizes, ScalarType dtype, double low, double high) {
  if (dtype == kByte) low = std::max(low, 0.0);
  Tensor result = empty(sizes, dtype);
  for (std::byte* address : addresses(result)) {
    const double real = dtype == kBool ? static_cast<double>(bits() & 1) : uniform(low, high);
    (isComplexType(dtype) ? Scalar(std::complex(real, uniform(low, high))) : Scalar(real)).store(address, dtype);
  }
  return result;
}

Tensor Dice::scramble(const Tensor& tensor) {
  std::vector<int64_t> order, strides(tensor.sizes().size());
  for (int64_t d = 0; d < tensor.dim(); ++d) order.insert(order.begin() + between(0, d), d);
  int64_t extent = 1;
  for (const int64_t d : order) {
    strides[d] = extent * pick<int64_t>({1, 1, 1, 1, 2}) + pick<int64_t>({0, 0, 0, 0, 1});
    extent = strides[d] * std::max<int64_t>(tensor.size(d), 1);
  }
  const int64_t offset = between(0, 3);
  Tensor result = zeros(offset + extent, tensor.options()).as_strided(tensor.sizes(), strides, offset);
  if (!tensor.is_cpu()) return result.copy_(tensor);
  const std::vector<std::byte*> to = addresses(result), from = addresses(tensor);
  for (size_t i = 0; i < to.size(); ++i) std::memcpy(to[i], from[i], tensor.itemsize());
  return result;
}

std::vector<Scalar> elements(const Tensor& tensor) {
  const Tensor host = tensor.to_dense().cpu();
  std::vector<Scalar> result;
  for (const std::byte* address : addresses(host)) result.push_back(Scalar::load(address, host.scalar_type()));
  return result;
}

std::vector<double> values(const Tensor& tensor) {
  std::vector<double> result;
  for (const Scalar& element : elements(tensor)) result.push_back(element.cast<double>());
  return result;
}

testing::AssertionResult close(const Tensor& got, const Tensor& want, double relative, double absolute) {
  if (got.sizes() != want.sizes() || got.dtype() != want.dtype()) {
    return testing::AssertionFailure() << str("got ", got.scalar_type(), got.sizes(), ", wanted ", want.scalar_type(),
                                              want.sizes());
  }
  const std::vector<Scalar> ours = elements(got), theirs = elements(want);
  const bool exact = isIntegralType(got.scalar_type(), true) && relative == 0 && absolute == 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto a = ours[i].cast<std::complex<double>>(), b = theirs[i].cast<std::complex<double>>();
    const double tolerance = absolute + relative * std::abs(b);
    if (exact ? ours[i].toLong() != theirs[i].toLong()
              : !part_is_close(a.real(), b.real(), tolerance) || !part_is_close(a.imag(), b.imag(), tolerance)) {
      return testing::AssertionFailure() << str(std::setprecision(17), "element ", i, " of ", got.scalar_type(),
                                                got.sizes(), " is ", ours[i], ", wanted ", theirs[i]);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult refuses(const std::function<void()>& action, std::initializer_list<std::string_view> phrases) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string_view phrase : phrases) {
      if (error.msg().find(phrase) == std::string::npos)
        return testing::AssertionFailure() << "'" << phrase << "' is not in: " << error.msg();
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace wick::test

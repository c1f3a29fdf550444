// Printing tensors as LibTorch prints them.
#include <wick/ops/print.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "ops/support.h"

namespace wick {
namespace {

// One way of writing all the numbers of a matrix, chosen from their range.
class NumberStyle {
 public:
  NumberStyle(const double* values, int64_t count) {
    bool whole = true;
    double smallest = INFINITY, largest = 0;
    for (const double value : ArrayRef<double>(values, static_cast<size_t>(count))) {
      if (!std::isfinite(value)) continue;
      whole = whole && value == std::floor(value);
      smallest = std::min(smallest, std::abs(value));
      largest = std::max(largest, std::abs(value));
    }
    const int low = digits_before_point(smallest), high = digits_before_point(largest);
    if (whole ? high > 9 : high - low > 4) {
      notation_ = std::ios::scientific;
      width_ = !whole && std::max(std::abs(low), std::abs(high)) > 99 ? 12 : 11;
    } else if (whole) {
      width_ = high + 1;
    } else {
      notation_ = std::ios::fixed;
      const bool scaled = high > 5 || high < 0;
      if (scaled) scale_ = std::pow(10, high - 1);
      width_ = scaled || high == 0 ? 7 : high + 6;
    }
  }

  int width() const { return width_; }

  bool is_scaled() const { return scale_ != 1; }
  void write_scale(std::ostream& out) const { out << std::defaultfloat << std::setprecision(15) << scale_ << " *\n"; }

  void write(std::ostream& out, double value) const {
    out.setf(notation_, std::ios::floatfield);
    out << std::setprecision(notation_ == std::ios::fmtflags() ? 6 : 4) << std::setw(width_) << value / scale_;
  }

 private:
  static int digits_before_point(double magnitude) {
    return magnitude == 0 || std::isinf(magnitude) ? 1 : static_cast<int>(std::floor(std::log10(magnitude))) + 1;
  }

  std::ios::fmtflags notation_{};
  int width_;
  double scale_ = 1;
};

// The fewest digits that read back as the same number.
void write_number(std::ostream& out, double value) {
  const bool plain = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  char text[64];
  const char* end =
      std::to_chars(text, std::end(text), value, plain ? std::chars_format::fixed : std::chars_format::scientific).ptr;
  out << std::string_view(text, end) << '\n';
}

void write_vector(std::ostream& out, const double* values, int64_t count) {
  const NumberStyle style(values, count);
  if (style.is_scaled()) style.write_scale(out);
  for (int64_t i = 0; i < count; ++i) {
    style.write(out, values[i]);
    out << '\n';
  }
}

// The uneven spacing and the missing line break after a heading are LibTorch's.
void write_matrix(std::ostream& out, const double* values, int64_t rows, int64_t columns, int64_t linesize,
                  std::string_view indent) {
  const NumberStyle style(values, rows * columns);
  const int64_t per_line = std::max<int64_t>((linesize - std::ssize(indent)) / (style.width() + 1), 1);
  for (int64_t first = 0; first < columns; first += per_line) {
    const int64_t end = std::min(first + per_line, columns);
    if (per_line < columns) out << (first > 0 ? "\n" : "") << "Columns " << first + 1 << " to " << end << indent;
    if (style.is_scaled()) style.write_scale(out);
    for (int64_t row = 0; row < rows; ++row) {
      out << (row > 0 || style.is_scaled() ? indent : "") << (row > 0 && style.is_scaled() ? " " : "");
      for (int64_t column = first; column < end; ++column) {
        style.write(out, values[row * columns + column]);
        out << (column + 1 < end ? ' ' : '\n');
      }
    }
  }
}

void write_values(std::ostream& out, const Tensor& tensor, int64_t linesize) {
  const Tensor wide = tensor.to_dense().cpu().to(kDouble).contiguous();
  const double* values = wide.data_ptr<double>();
  if (tensor.dim() == 0) {
    write_number(out, *values);
  } else if (tensor.dim() == 1) {
    write_vector(out, values, tensor.numel());
  } else if (tensor.dim() == 2) {
    write_matrix(out, values, tensor.size(0), tensor.size(1), linesize, "");
  } else {
    const int64_t rows = tensor.size(-2), columns = tensor.size(-1);
    const DimVector strides = contiguous_strides(tensor.sizes());
    for (int64_t start = 0; start < tensor.numel(); start += rows * columns) {
      out << (start > 0 ? "\n(" : "(");
      for (int64_t d = 0; d < tensor.dim() - 2; ++d) out << start / strides[d] % tensor.size(d) + 1 << ',';
      out << ".,.) = \n";
      write_matrix(out, values + start, rows, columns, linesize, " ");
    }
  }
}

}  // namespace

std::ostream& print(std::ostream& out, const Tensor& tensor, int64_t linesize) {
  if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
  // A stream of its own, so that the caller's settings neither matter nor change.
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.exceptions(std::ios::badbit);
  if (tensor.is_mkldnn()) text << "MKLDNN Tensor: ";
  if (tensor.numel() > 0 && tensor.is_complex()) {
    // LibTorch leaves out the imaginary part.
    for (const auto& [name, part] : {std::pair("real", real(tensor)), std::pair("imag", imag(tensor))}) {
      write_values(text << name << ":\n", part, linesize);
    }
  } else if (tensor.numel() > 0) {
    write_values(text, tensor, linesize);
  }
  text << "[ " << tensor.toString() << '{';
  for (int64_t d = 0; d < tensor.dim(); ++d) text << (d > 0 ? "," : "") << tensor.size(d);
  return out << text.view() << "} ]";
}

void print(const Tensor& tensor, int64_t linesize) { print(std::cout, tensor, linesize); }

}  // namespace wick

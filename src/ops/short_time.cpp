// The short-time Fourier transform, its inverse, and windows.
#include "ops/short_time.h"

#include <numbers>

#include "base/arithmetic.h"
#include "cpu/counting.h"
#include "ops/backward.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// How a signal is cut into frames.
struct Framing {
  int64_t length, hop, window_length;

  Framing(int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length)
      : length(n_fft), hop(hop_length.value_or(n_fft / 4)), window_length(win_length.value_or(n_fft)) {
    WICK_CHECK(length > 0 && hop > 0, "n_fft and hop_length must be positive, got ", length, " and ", hop);
    WICK_CHECK(window_length > 0 && window_length <= length, "win_length must be from 1 to n_fft, ", length, ", got ",
               window_length);
  }

  // With the zeros that a frame has on each side of its window.
  Tensor with_margins(const Tensor& x) const {
    const int64_t spare = length - window_length;
    return spare == 0 ? x : wick::constant_pad_nd(x, {spare / 2, spare - spare / 2});
  }

  Tensor weights(OptionalTensor window, ScalarType dtype) const {
    WICK_CHECK(!window || window->sizes() == IntArrayRef(window_length), "the window must have sizes [", window_length,
               "], got ", window->sizes());
    return with_margins(window ? *window : wick::ones({window_length}, toRealValueType(dtype)));
  }
};

void check_signal(const Tensor& signal) {
  WICK_CHECK((signal.is_floating_point() || signal.is_complex()) && (signal.dim() == 1 || signal.dim() == 2),
             "needs a floating or complex signal of 1 or 2 dimensions, got ", signal.scalar_type(), " of sizes ",
             signal.sizes());
}

using cpu::Sequence;

// The shape's step is how far it goes over the whole window. A periodic window stops one sample short of that.
Tensor make_window(int64_t length, bool periodic, const TensorOptions& options, Sequence shape) {
  const ScalarType dtype = options.dtype();
  WICK_CHECK(isFloatingType(dtype), "needs a floating dtype, got ", dtype);
  WICK_CHECK(length >= 0, "the length cannot be ", length);
  if (length <= 1) return wick::ones({length}, options);
  check_options(options);
  shape.is_symmetric = true;
  shape.last = static_cast<double>(periodic ? length : length - 1);
  shape.step /= shape.last;
  const Tensor window = new_tensor(length, dtype, kCPU);
  cpu::tabulate(array_of(window), shape);
  return window.to(options);
}

// a + b cos(t) + c cos(2t), over one turn.
Sequence cosines(double a, double b, double c = 0) {
  return {.step = 2 * std::numbers::pi, .curve = Sequence::Curve::cosine, .cosine_powers = {a - c, b, 2 * c}};
}

}  // namespace

Tensor overlap_add(const Tensor& frames, int64_t hop) {
  if (any_recorded({frames})) return record_overlap_add(frames, hop);
  const int64_t count = frames.size(-2), length = frames.size(-1), pieces = ceil_div(length, hop);
  DimVector sizes(frames.sizes());
  sizes[sizes.size() - 2] = count + pieces - 1;
  sizes.back() = hop;
  const Tensor sum = frames.new_zeros(sizes);
  for (int64_t i = 0; const Tensor& piece : frames.split(hop, -1))
    sum.narrow(-2, i++, count).narrow(-1, 0, piece.size(-1)).add_(piece);
  return sum.flatten(-2).narrow(-1, 0, length + hop * (count - 1));
}

Tensor stft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
            OptionalTensor window, bool normalized, std::optional<bool> onesided, std::optional<bool> return_complex,
            std::optional<bool> align_to_window) {
  check_signal(self);
  const Framing framing(n_fft, hop_length, win_length);
  const bool is_complex = self.is_complex() || (window && window->is_complex());
  WICK_CHECK(is_complex || return_complex.has_value(), "return_complex must be given for a real signal");
  WICK_CHECK(!is_complex || !onesided.value_or(false), "a complex signal or window has no one-sided spectrum");
  const Tensor signal = align_to_window.value_or(false) ? framing.with_margins(self) : self;
  WICK_CHECK(n_fft <= signal.size(-1), "n_fft is ", n_fft, ", but the signal has only ", self.size(-1), " samples");

  Tensor frames = signal.unfold(-1, n_fft, framing.hop);
  if (window || framing.window_length < n_fft) frames = frames * framing.weights(window, self.scalar_type());
  const auto transform = onesided.value_or(!is_complex) ? ops::fft_rfft : ops::fft_fft;
  const Tensor spectra = transform(frames, std::nullopt, -1, normalized ? "ortho" : "backward").mT();
  return return_complex.value_or(true) ? spectra : wick::view_as_real(spectra);
}

Tensor stft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
            OptionalTensor window, bool center, std::string_view pad_mode, bool normalized,
            std::optional<bool> onesided, std::optional<bool> return_complex, std::optional<bool> align_to_window) {
  check_signal(self);
  WICK_CHECK(!center || !align_to_window.has_value(), "align_to_window cannot be given with center");
  const int64_t margin = Framing(n_fft, hop_length, win_length).length / 2;
  return ops::stft(center ? wick::pad(self.unsqueeze(0), {margin, margin}, pad_mode).squeeze(0) : self, n_fft,
                   hop_length, win_length, window, normalized, onesided, return_complex, align_to_window);
}

Tensor istft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
             OptionalTensor window, bool center, bool normalized, std::optional<bool> onesided,
             std::optional<int64_t> length, bool return_complex) {
  WICK_CHECK(self.is_complex() && (self.dim() == 2 || self.dim() == 3) && self.size(-1) > 0,
             "needs complex spectra of 2 or 3 dimensions, got ", self.scalar_type(), " of sizes ", self.sizes());
  const Framing framing(n_fft, hop_length, win_length);
  WICK_CHECK(framing.hop <= framing.window_length, "hop_length, ", framing.hop, ", is longer than the window");
  WICK_CHECK(length.value_or(0) >= 0, "the length cannot be ", *length);
  const bool is_onesided = onesided.value_or(self.size(-2) != n_fft);
  const int64_t bins = is_onesided ? n_fft / 2 + 1 : n_fft;
  WICK_CHECK(self.size(-2) == bins, "needs ", bins, " frequencies for n_fft = ", n_fft, ", got sizes ", self.sizes());
  WICK_CHECK(!return_complex || !is_onesided, "a one-sided spectrum has no complex signal");
  WICK_CHECK(return_complex || !window || !window->is_complex(), "a complex window needs return_complex");

  const Tensor weights = framing.weights(window, self.scalar_type());
  const auto transform = return_complex ? ops::fft_ifft : ops::fft_irfft;
  const Tensor frames = transform(self.mT(), n_fft, -1, normalized ? "ortho" : "backward") * weights;
  const Tensor sum = overlap_add(frames, framing.hop);
  const int64_t start = center ? n_fft / 2 : 0, wanted = length.value_or(sum.size(-1) - 2 * start);
  const int64_t found = std::min(wanted, sum.size(-1) - start);
  const Tensor envelope =
      overlap_add(weights.square().expand({self.size(-1), n_fft}), framing.hop).narrow(0, start, found);
  constexpr double kLeastEnvelope = 1e-11;  // PyTorch's.
  WICK_CHECK(!(envelope.abs() < kLeastEnvelope).any().item<bool>(), "the windows leave some samples with no weight");
  const Tensor signal = sum.narrow(-1, start, found) / envelope;
  return found == wanted ? signal : wick::constant_pad_nd(signal, {0, wanted - found});
}

Tensor hamming_window(int64_t window_length, bool periodic, double alpha, double beta, TensorOptions options) {
  return make_window(window_length, periodic, options, cosines(alpha, -beta));
}
Tensor hamming_window(int64_t window_length, bool periodic, double alpha, TensorOptions options) {
  return ops::hamming_window(window_length, periodic, alpha, 0.46, options);
}
Tensor hamming_window(int64_t window_length, bool periodic, TensorOptions options) {
  return ops::hamming_window(window_length, periodic, 0.54, options);
}
Tensor hann_window(int64_t window_length, bool periodic, TensorOptions options) {
  return ops::hamming_window(window_length, periodic, 0.5, 0.5, options);
}
Tensor blackman_window(int64_t window_length, bool periodic, TensorOptions options) {
  return make_window(window_length, periodic, options, cosines(0.42, -0.5, 0.08));
}
Tensor bartlett_window(int64_t window_length, bool periodic, TensorOptions options) {
  return make_window(window_length, periodic, options, {.step = 2});
}

Tensor hamming_window(int64_t window_length, TensorOptions options) {
  return ops::hamming_window(window_length, true, options);
}
Tensor hann_window(int64_t window_length, TensorOptions options) {
  return ops::hann_window(window_length, true, options);
}
Tensor blackman_window(int64_t window_length, TensorOptions options) {
  return ops::blackman_window(window_length, true, options);
}
Tensor bartlett_window(int64_t window_length, TensorOptions options) {
  return ops::bartlett_window(window_length, true, options);
}

}  // namespace wick::ops

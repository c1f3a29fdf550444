// Softmax and the normalization layers.
#include <limits>

#include "cpu/slices.h"
#include "cuda/slices.h"
#include "ops/backward.h"
#include "ops/boundary.h"
#include "ops/reduction.h"

namespace wick::ops {
namespace {

void check_floating(ScalarType dtype) {
  WICK_CHECK_WITH(TypeError, isFloatingType(dtype), "needs a floating dtype, got ", dtype);
}

Tensor softmax_as(const Tensor& self, int64_t dim, ScalarType dtype, bool logarithmic) {
  check_floating(dtype);
  dim = wrap_dim(dim, self.dim());
  if (dtype != self.scalar_type() || !self.is_contiguous())
    return softmax_as(self.to(dtype).contiguous(), dim, dtype, logarithmic);
  Tensor result = new_tensor(self.sizes(), dtype, self.device());
  if (self.numel() > 0) WICK_RUN(self.device(), softmax, slices_along(result, self, dim), logarithmic);
  return result;
}

// A weight and a bias, or a mean and a variance, as a kernel reads them: contiguous, and of one dtype.
class ParameterPair {
 public:
  ParameterPair(OptionalTensor first, OptionalTensor second) : given_{first, second} {
    for (const OptionalTensor tensor : given_) {
      if (tensor) dtype_ = promoteTypes(dtype_, tensor->scalar_type());
    }
    for (int k = 0; k < 2; ++k) {
      if (given_[k] && (given_[k]->scalar_type() != dtype_ || !given_[k]->is_contiguous()))
        copies_[k] = given_[k]->to(dtype_).contiguous();
    }
  }

  ScalarType dtype() const { return dtype_; }
  const std::byte* operator[](int k) const {
    return given_[k] ? array_of(copies_[k].defined() ? copies_[k] : *given_[k]).data : nullptr;
  }

 private:
  OptionalTensor given_[2];
  Tensor copies_[2];
  ScalarType dtype_ = kBool;  // Stays so if both are absent.
};

void check_parameter(const char* name, OptionalTensor tensor, IntArrayRef sizes) {
  if (!tensor) return;
  WICK_CHECK(tensor->sizes() == sizes, "'", name, "' must have sizes ", sizes, ", got ", tensor->sizes());
  WICK_CHECK_WITH(TypeError, tensor->is_floating_point(), "'", name, "' must have a floating dtype, got ",
                  tensor->scalar_type());
}

void check_channel_parameter(const char* name, OptionalTensor tensor, int64_t channels) {
  if (tensor) check_parameter(name, tensor, tensor->numel() == channels ? tensor->sizes() : IntArrayRef(channels));
}

void check_normalized_shape(IntArrayRef sizes, IntArrayRef shape) {
  WICK_CHECK(!shape.empty(), "normalized_shape must have at least one dimension");
  WICK_CHECK(shape.size() <= sizes.size() && sizes.slice(sizes.size() - shape.size()) == shape, "the sizes ", sizes,
             " do not end in the normalized_shape ", shape);
}

Tensor normalize_rows(const Tensor& input, IntArrayRef shape, OptionalTensor weight, OptionalTensor bias, double eps,
                      bool centers, std::byte* moments = nullptr) {
  check_floating(input.scalar_type());
  const IntArrayRef sizes = input.sizes();
  check_normalized_shape(sizes, shape);
  check_parameter("weight", weight, shape);
  check_parameter("bias", bias, shape);
  if (!input.is_contiguous()) return normalize_rows(input.contiguous(), shape, weight, bias, eps, centers, moments);

  Tensor result = new_tensor(sizes, input.scalar_type(), input.device());
  if (input.numel() == 0) return result;
  const int64_t length = multiply_integers(shape);
  const Slices rows = {
      array_of(result).data, array_of(input).data, input.scalar_type(), input.numel() / length, length, 1};
  const ParameterPair affine(weight, bias);
  WICK_RUN(input.device(), normalize_rows, rows, RowNorm{affine[0], affine[1], affine.dtype(), eps, centers, moments});
  return result;
}

// An input of sizes [batch, channels, ...], made dense with its channels either second or last in memory.
class Channels {
 public:
  Channels(const Tensor& input, OptionalTensor weight, OptionalTensor bias)
      : input_(&input), weight_(weight), bias_(bias) {
    check_floating(input.scalar_type());
    WICK_CHECK(input.dim() >= 2, "needs sizes [batch, channels, ...], got ", input.sizes());
    check_channel_parameter("weight", weight, count());
    check_channel_parameter("bias", bias, count());
    if (input.is_contiguous()) return;
    format_ = input.suggest_memory_format();
    if (!input.is_contiguous(format_)) input_ = &(copy_ = input.contiguous(format_));
  }
  Channels(const Channels&) = delete;
  Channels& operator=(const Channels&) = delete;

  int64_t batch() const { return input_->sizes()[0]; }
  int64_t count() const { return input_->sizes()[1]; }
  int64_t pixels() const { return multiply_integers(input_->sizes().slice(2)); }

  // The mean and the biased variance of each group of channels, in each sample or over the batch.
  std::pair<Tensor, Tensor> measure(int64_t groups, bool per_sample) const {
    const int64_t group_size = count() / groups, channel_stride = is_last() ? 1 : pixels();
    if (is_last() && per_sample && group_size > 1 && group_size < 64 && pixels() >= 64) {
      // Such a group is too short a run to read by itself, so its channels' moments are pooled.
      const auto [means, variances] = measure(count(), true);
      const auto [spread, mean] = wick::var_mean(means.view({-1, group_size}), 1, false);
      return {mean, variances.view({-1, group_size}).mean(1).add_(spread)};
    }
    const Tensor grouped =
        view_of(*input_, {batch(), groups, group_size, pixels()},
                {count() * pixels(), group_size * channel_stride, channel_stride, is_last() ? count() : 1},
                input_->storage_offset());
    const int64_t slices = per_sample ? batch() * groups : groups, length = input_->numel() / slices;
    const ScalarType dtype = toOpMathType(input_->scalar_type());
    const Tensor mean = new_tensor(slices, dtype, input_->device()),
                 variance = new_tensor(slices, dtype, input_->device());
    run_reducer(grouped, per_sample ? 0b1100 : 0b1101, {ReducerId::Moments, dtype, static_cast<double>(length)},
                variance, mean);
    return {mean, variance};
  }

  Normalized measure_and_normalize(double eps, int64_t groups, bool per_sample) const {
    // One kernel does both where each group is one run of memory, and there are enough to share or little to do.
    constexpr int64_t kLongPlane = 32, kManyGroups = 16, kFewElements = 1 << 15;
    if (!input_->is_cpu() || is_last() || (!per_sample && batch() > 1) || pixels() < kLongPlane ||
        (batch() * groups < kManyGroups && input_->numel() > kFewElements)) {
      const auto [mean, variance] = measure(groups, per_sample);
      return {normalize(mean, variance, eps, groups, per_sample), mean, variance};
    }
    const ScalarType dtype = toOpMathType(input_->scalar_type());
    const Tensor mean = new_tensor(batch() * groups, dtype, kCPU), variance = new_tensor(batch() * groups, dtype, kCPU);
    return {normalize(mean, variance, eps, groups, true, true), mean, variance};
  }

  // If it `measures`, it fills in the moments.
  Tensor normalize(const Tensor& mean, const Tensor& variance, double eps, int64_t groups, bool per_sample,
                   bool measures = false) const {
    Tensor result = new_result();
    const int64_t outer_per_sample = is_last() ? pixels() : 1;
    const Slices slices = {
        array_of(result).data,   array_of(*input_).data, input_->scalar_type(), batch() * outer_per_sample, count(),
        is_last() ? 1 : pixels()};
    const ParameterPair moments(mean, variance), affine(weight_, bias_);
    const ChannelNorm norm = {moments[0], moments[1],       moments.dtype(),
                              affine[0],  affine[1],        affine.dtype(),
                              eps,        count() / groups, per_sample ? outer_per_sample : slices.outer};
    if (measures) {
      cpu::normalize_groups(slices, norm, array_of(mean).data, array_of(variance).data);
    } else {
      WICK_RUN(result.device(), normalize_channels, slices, norm);
    }
    return result;
  }

  Tensor new_result() const { return new_tensor(input_->sizes(), input_->scalar_type(), input_->device(), format_); }

 private:
  bool is_last() const { return format_ != MemoryFormat::Contiguous; }

  const Tensor* input_;
  Tensor copy_;
  OptionalTensor weight_, bias_;
  MemoryFormat format_ = MemoryFormat::Contiguous;
};

void move_towards(const Tensor& running, const Tensor& measured, double momentum) {
  running.copy_(running.to(promoteTypes(running.scalar_type(), measured.scalar_type()))
                    .lerp(measured.view(running.sizes()), momentum));
}

}  // namespace

Tensor softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return softmax_as(self, dim, dtype.value_or(self.scalar_type()), false);
}
Tensor log_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  return softmax_as(self, dim, dtype.value_or(self.scalar_type()), true);
}
Tensor _softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  return softmax_as(self, dim, half_to_float ? toOpMathType(self.scalar_type()) : self.scalar_type(), false);
}
Tensor _log_softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  return softmax_as(self, dim, half_to_float ? toOpMathType(self.scalar_type()) : self.scalar_type(), true);
}

Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, OptionalTensor weight, OptionalTensor bias,
                  double eps, bool /*cudnn_enable*/) {
  return normalize_rows(input, normalized_shape, weight, bias, eps, true);
}

double rms_norm_eps(const Tensor& input, std::optional<double> given) {
  return given.value_or(toRealValueType(input.scalar_type()) == kDouble ? std::numeric_limits<double>::epsilon()
                                                                        : std::numeric_limits<float>::epsilon());
}

Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, OptionalTensor weight, std::optional<double> eps) {
  if (!input.is_complex()) return normalize_rows(input, normalized_shape, weight, {}, rms_norm_eps(input, eps), false);
  check_normalized_shape(input.sizes(), normalized_shape);
  const Tensor rows = input.flatten(-std::ssize(normalized_shape));
  const Tensor result = (rows * (rows.square().mean(-1, true) + rms_norm_eps(input, eps)).rsqrt_()).view(input.sizes());
  return weight ? result * *weight : result;
}

Normalized normalize_layer(const Tensor& input, IntArrayRef shape, OptionalTensor weight, OptionalTensor bias,
                           double eps) {
  check_normalized_shape(input.sizes(), shape);
  DimVector sizes(input.sizes());
  std::fill(sizes.end() - shape.size(), sizes.end(), 1);
  const Tensor moments = new_tensor({2, checked_numel(sizes)}, toOpMathType(input.scalar_type()), kCPU);
  return {normalize_rows(input, shape, weight, bias, eps, true, array_of(moments).data), moments[0].view(sizes),
          moments[1].view(sizes)};
}

Normalized normalize_groups(const Tensor& input, int64_t groups, OptionalTensor weight, OptionalTensor bias,
                            double eps) {
  const Channels channels(input, weight, bias);
  WICK_CHECK(groups > 0 && channels.count() % groups == 0, "cannot split ", channels.count(), " channels into ", groups,
             " groups");
  if (input.numel() == 0) return {channels.new_result()};
  return channels.measure_and_normalize(eps, groups, true);
}

Normalized normalize_batch(const Tensor& input, OptionalTensor weight, OptionalTensor bias, OptionalTensor running_mean,
                           OptionalTensor running_var, bool training, double momentum, double eps) {
  if (input.dim() == 1 && input.numel() == 0) return {input.clone()};
  const Channels channels(input, weight, bias);
  check_channel_parameter("running_mean", running_mean, channels.count());
  check_channel_parameter("running_var", running_var, channels.count());
  WICK_CHECK(training || (running_mean && running_var), "needs running_mean and running_var, unless training");
  if (input.numel() == 0) return {channels.new_result()};
  if (!training) return {channels.normalize(*running_mean, *running_var, eps, channels.count(), false)};

  for (const OptionalTensor running : {running_mean, running_var}) {
    if (!running) continue;
    check_writable(*running);
    check_no_self_overlap(*running);
  }
  const auto length = static_cast<double>(channels.batch() * channels.pixels());
  WICK_CHECK(length > 1 || !running_var, "cannot update running_var from one value a channel, got sizes ",
             input.sizes());
  const auto [result, mean, variance] = channels.measure_and_normalize(eps, channels.count(), false);
  if (running_mean) move_towards(*running_mean, mean, momentum);
  if (running_var) move_towards(*running_var, variance * (length / (length - 1)), momentum);
  return {result, mean, variance};
}

Tensor group_norm(const Tensor& input, int64_t num_groups, OptionalTensor weight, OptionalTensor bias, double eps,
                  bool /*cudnn_enabled*/) {
  return normalize_groups(input, num_groups, weight, bias, eps).result;
}

Tensor batch_norm(const Tensor& input, OptionalTensor weight, OptionalTensor bias, OptionalTensor running_mean,
                  OptionalTensor running_var, bool training, double momentum, double eps, bool /*cudnn_enabled*/) {
  return normalize_batch(input, weight, bias, running_mean, running_var, training, momentum, eps).result;
}

}  // namespace wick::ops

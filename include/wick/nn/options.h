// The options of the functions in nn::functional.
#pragma once

#include <wick/base/small_vector.h>
#include <wick/core/tensor.h>

namespace wick {

namespace neural {

// A choice among named alternatives.
struct Mode {
  std::string_view name;
  constexpr bool operator==(const Mode&) const = default;
};

// One number for every dimension, or one for each.
struct Sizes : DimVector {
  Sizes() = default;
  Sizes(int64_t all) : DimVector{all} {}
  Sizes(std::initializer_list<int64_t> each) : DimVector(each) {}
  Sizes(IntArrayRef each) : DimVector(each) {}
  Sizes(const std::vector<int64_t>& each) : DimVector(each) {}
};

// Amounts, kSame or kValid.
struct Padding {
  template <std::convertible_to<Sizes> Amounts>
  Padding(const Amounts& given) : amounts(given) {}
  Padding(std::initializer_list<int64_t> given) : amounts(given) {}
  Padding(Mode given) : mode(given.name) {}

  Sizes amounts;
  std::string_view mode;
};

}  // namespace neural

inline constexpr neural::Mode kNone{"none"}, kMean{"mean"}, kSum{"sum"}, kBatchMean{"batchmean"}, kConstant{"constant"},
    kReflect{"reflect"}, kReplicate{"replicate"}, kCircular{"circular"}, kNearest{"nearest"},
    kNearestExact{"nearest-exact"}, kLinear{"linear"}, kBilinear{"bilinear"}, kBicubic{"bicubic"},
    kTrilinear{"trilinear"}, kArea{"area"}, kZeros{"zeros"}, kBorder{"border"}, kReflection{"reflection"},
    kSame{"same"}, kValid{"valid"};

// A member, its getter, and a setter that can be chained.
#define WICK_OPTION(Options, Type, name)       \
  Options& name(Type value) {                  \
    name##_ = std::move(value);                \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
  Type name##_

namespace neural::functional {

struct ReLUFuncOptions {
  WICK_OPTION(ReLUFuncOptions, bool, inplace) = false;
};

struct ReLU6FuncOptions {
  WICK_OPTION(ReLU6FuncOptions, bool, inplace) = false;
};

struct SELUFuncOptions {
  WICK_OPTION(SELUFuncOptions, bool, inplace) = false;
};

struct LeakyReLUFuncOptions {
  WICK_OPTION(LeakyReLUFuncOptions, double, negative_slope) = 0.01;
  WICK_OPTION(LeakyReLUFuncOptions, bool, inplace) = false;
};

struct ELUFuncOptions {
  WICK_OPTION(ELUFuncOptions, double, alpha) = 1;
  WICK_OPTION(ELUFuncOptions, bool, inplace) = false;
};

struct CELUFuncOptions {
  WICK_OPTION(CELUFuncOptions, double, alpha) = 1;
  WICK_OPTION(CELUFuncOptions, bool, inplace) = false;
};

struct HardtanhFuncOptions {
  WICK_OPTION(HardtanhFuncOptions, double, min_val) = -1;
  WICK_OPTION(HardtanhFuncOptions, double, max_val) = 1;
  WICK_OPTION(HardtanhFuncOptions, bool, inplace) = false;
};

struct ThresholdFuncOptions {
  ThresholdFuncOptions(double threshold, double value) : threshold_(threshold), value_(value) {}
  WICK_OPTION(ThresholdFuncOptions, double, threshold);
  WICK_OPTION(ThresholdFuncOptions, double, value);
  WICK_OPTION(ThresholdFuncOptions, bool, inplace) = false;
};

struct RReLUFuncOptions {
  WICK_OPTION(RReLUFuncOptions, double, lower) = 1.0 / 8;
  WICK_OPTION(RReLUFuncOptions, double, upper) = 1.0 / 3;
  WICK_OPTION(RReLUFuncOptions, bool, training) = false;
  WICK_OPTION(RReLUFuncOptions, bool, inplace) = false;
};

struct GELUFuncOptions {
  WICK_OPTION(GELUFuncOptions, std::string, approximate) = "none";
};

struct GLUFuncOptions {
  GLUFuncOptions(int64_t dim = -1) : dim_(dim) {}
  WICK_OPTION(GLUFuncOptions, int64_t, dim);
};

struct HardshrinkFuncOptions {
  HardshrinkFuncOptions(double lambda = 0.5) : lambda_(lambda) {}
  WICK_OPTION(HardshrinkFuncOptions, double, lambda);
};

struct SoftshrinkFuncOptions {
  SoftshrinkFuncOptions(double lambda = 0.5) : lambda_(lambda) {}
  WICK_OPTION(SoftshrinkFuncOptions, double, lambda);
};

struct SoftplusFuncOptions {
  WICK_OPTION(SoftplusFuncOptions, double, beta) = 1;
  WICK_OPTION(SoftplusFuncOptions, double, threshold) = 20;
};

struct SoftmaxFuncOptions {
  SoftmaxFuncOptions(int64_t dim) : dim_(dim) {}
  WICK_OPTION(SoftmaxFuncOptions, int64_t, dim);
  WICK_OPTION(SoftmaxFuncOptions, std::optional<ScalarType>, dtype);
};

struct SoftminFuncOptions {
  SoftminFuncOptions(int64_t dim) : dim_(dim) {}
  WICK_OPTION(SoftminFuncOptions, int64_t, dim);
  WICK_OPTION(SoftminFuncOptions, std::optional<ScalarType>, dtype);
};

struct LogSoftmaxFuncOptions {
  LogSoftmaxFuncOptions(int64_t dim) : dim_(dim) {}
  WICK_OPTION(LogSoftmaxFuncOptions, int64_t, dim);
  WICK_OPTION(LogSoftmaxFuncOptions, std::optional<ScalarType>, dtype);
};

struct DropoutFuncOptions {
  WICK_OPTION(DropoutFuncOptions, double, p) = 0.5;
  WICK_OPTION(DropoutFuncOptions, bool, training) = true;
  WICK_OPTION(DropoutFuncOptions, bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;
using Dropout3dFuncOptions = DropoutFuncOptions;

struct AlphaDropoutFuncOptions {
  WICK_OPTION(AlphaDropoutFuncOptions, double, p) = 0.5;
  WICK_OPTION(AlphaDropoutFuncOptions, bool, training) = false;
  WICK_OPTION(AlphaDropoutFuncOptions, bool, inplace) = false;
};

struct FeatureAlphaDropoutFuncOptions {
  WICK_OPTION(FeatureAlphaDropoutFuncOptions, double, p) = 0.5;
  WICK_OPTION(FeatureAlphaDropoutFuncOptions, bool, training) = false;
  WICK_OPTION(FeatureAlphaDropoutFuncOptions, bool, inplace) = false;
};

struct ConvFuncOptions {
  WICK_OPTION(ConvFuncOptions, Tensor, bias);
  WICK_OPTION(ConvFuncOptions, Sizes, stride) = 1;
  WICK_OPTION(ConvFuncOptions, Padding, padding) = 0;
  WICK_OPTION(ConvFuncOptions, Sizes, dilation) = 1;
  WICK_OPTION(ConvFuncOptions, int64_t, groups) = 1;
};

using Conv1dFuncOptions = ConvFuncOptions;
using Conv2dFuncOptions = ConvFuncOptions;
using Conv3dFuncOptions = ConvFuncOptions;

struct ConvTransposeFuncOptions {
  WICK_OPTION(ConvTransposeFuncOptions, Tensor, bias);
  WICK_OPTION(ConvTransposeFuncOptions, Sizes, stride) = 1;
  WICK_OPTION(ConvTransposeFuncOptions, Sizes, padding) = 0;
  WICK_OPTION(ConvTransposeFuncOptions, Sizes, output_padding) = 0;
  WICK_OPTION(ConvTransposeFuncOptions, int64_t, groups) = 1;
  WICK_OPTION(ConvTransposeFuncOptions, Sizes, dilation) = 1;
};

using ConvTranspose1dFuncOptions = ConvTransposeFuncOptions;
using ConvTranspose2dFuncOptions = ConvTransposeFuncOptions;
using ConvTranspose3dFuncOptions = ConvTransposeFuncOptions;

struct MaxPoolFuncOptions {
  MaxPoolFuncOptions(Sizes kernel_size) : kernel_size_(std::move(kernel_size)) {}
  MaxPoolFuncOptions(std::initializer_list<int64_t> kernel_size) : kernel_size_(kernel_size) {}
  WICK_OPTION(MaxPoolFuncOptions, Sizes, kernel_size);
  WICK_OPTION(MaxPoolFuncOptions, Sizes, stride);
  WICK_OPTION(MaxPoolFuncOptions, Sizes, padding) = 0;
  WICK_OPTION(MaxPoolFuncOptions, Sizes, dilation) = 1;
  WICK_OPTION(MaxPoolFuncOptions, bool, ceil_mode) = false;
};

using MaxPool1dFuncOptions = MaxPoolFuncOptions;
using MaxPool2dFuncOptions = MaxPoolFuncOptions;
using MaxPool3dFuncOptions = MaxPoolFuncOptions;

struct AvgPoolFuncOptions {
  AvgPoolFuncOptions(Sizes kernel_size) : kernel_size_(std::move(kernel_size)) {}
  AvgPoolFuncOptions(std::initializer_list<int64_t> kernel_size) : kernel_size_(kernel_size) {}
  WICK_OPTION(AvgPoolFuncOptions, Sizes, kernel_size);
  WICK_OPTION(AvgPoolFuncOptions, Sizes, stride);
  WICK_OPTION(AvgPoolFuncOptions, Sizes, padding) = 0;
  WICK_OPTION(AvgPoolFuncOptions, bool, ceil_mode) = false;
  WICK_OPTION(AvgPoolFuncOptions, bool, count_include_pad) = true;
  WICK_OPTION(AvgPoolFuncOptions, std::optional<int64_t>, divisor_override);
};

using AvgPool1dFuncOptions = AvgPoolFuncOptions;
using AvgPool2dFuncOptions = AvgPoolFuncOptions;
using AvgPool3dFuncOptions = AvgPoolFuncOptions;

struct AdaptivePoolFuncOptions {
  AdaptivePoolFuncOptions(Sizes output_size) : output_size_(std::move(output_size)) {}
  AdaptivePoolFuncOptions(std::initializer_list<int64_t> output_size) : output_size_(output_size) {}
  WICK_OPTION(AdaptivePoolFuncOptions, Sizes, output_size);
};

using AdaptiveAvgPool1dFuncOptions = AdaptivePoolFuncOptions;
using AdaptiveMaxPool1dFuncOptions = AdaptivePoolFuncOptions;
using AdaptiveAvgPool2dFuncOptions = AdaptivePoolFuncOptions;
using AdaptiveMaxPool2dFuncOptions = AdaptivePoolFuncOptions;
using AdaptiveAvgPool3dFuncOptions = AdaptivePoolFuncOptions;
using AdaptiveMaxPool3dFuncOptions = AdaptivePoolFuncOptions;

struct UnfoldFuncOptions {
  UnfoldFuncOptions(Sizes kernel_size) : kernel_size_(std::move(kernel_size)) {}
  UnfoldFuncOptions(std::initializer_list<int64_t> kernel_size) : kernel_size_(kernel_size) {}
  WICK_OPTION(UnfoldFuncOptions, Sizes, kernel_size);
  WICK_OPTION(UnfoldFuncOptions, Sizes, dilation) = 1;
  WICK_OPTION(UnfoldFuncOptions, Sizes, padding) = 0;
  WICK_OPTION(UnfoldFuncOptions, Sizes, stride) = 1;
};

struct FoldFuncOptions {
  FoldFuncOptions(Sizes output_size, Sizes kernel_size)
      : output_size_(std::move(output_size)), kernel_size_(std::move(kernel_size)) {}
  WICK_OPTION(FoldFuncOptions, Sizes, output_size);
  WICK_OPTION(FoldFuncOptions, Sizes, kernel_size);
  WICK_OPTION(FoldFuncOptions, Sizes, dilation) = 1;
  WICK_OPTION(FoldFuncOptions, Sizes, padding) = 0;
  WICK_OPTION(FoldFuncOptions, Sizes, stride) = 1;
};

struct PadFuncOptions {
  PadFuncOptions(Sizes pad) : pad_(std::move(pad)) {}
  PadFuncOptions(std::initializer_list<int64_t> pad) : pad_(pad) {}
  WICK_OPTION(PadFuncOptions, Sizes, pad);
  WICK_OPTION(PadFuncOptions, Mode, mode) = kConstant;
  WICK_OPTION(PadFuncOptions, double, value) = 0;
};

struct PixelShuffleFuncOptions {
  PixelShuffleFuncOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}
  WICK_OPTION(PixelShuffleFuncOptions, int64_t, upscale_factor);
};

struct PixelUnshuffleFuncOptions {
  PixelUnshuffleFuncOptions(int64_t downscale_factor) : downscale_factor_(downscale_factor) {}
  WICK_OPTION(PixelUnshuffleFuncOptions, int64_t, downscale_factor);
};

struct InterpolateFuncOptions {
  WICK_OPTION(InterpolateFuncOptions, std::optional<std::vector<int64_t>>, size);
  WICK_OPTION(InterpolateFuncOptions, std::optional<std::vector<double>>, scale_factor);
  WICK_OPTION(InterpolateFuncOptions, Mode, mode) = kNearest;
  WICK_OPTION(InterpolateFuncOptions, std::optional<bool>, align_corners);
  WICK_OPTION(InterpolateFuncOptions, std::optional<bool>, recompute_scale_factor);
  WICK_OPTION(InterpolateFuncOptions, bool, antialias) = false;
};

struct GridSampleFuncOptions {
  WICK_OPTION(GridSampleFuncOptions, Mode, mode) = kBilinear;
  WICK_OPTION(GridSampleFuncOptions, Mode, padding_mode) = kZeros;
  WICK_OPTION(GridSampleFuncOptions, std::optional<bool>, align_corners);
};

struct BatchNormFuncOptions {
  WICK_OPTION(BatchNormFuncOptions, Tensor, weight);
  WICK_OPTION(BatchNormFuncOptions, Tensor, bias);
  WICK_OPTION(BatchNormFuncOptions, double, eps) = 1e-5;
  WICK_OPTION(BatchNormFuncOptions, bool, training) = false;
  WICK_OPTION(BatchNormFuncOptions, double, momentum) = 0.1;
};

struct InstanceNormFuncOptions {
  WICK_OPTION(InstanceNormFuncOptions, Tensor, weight);
  WICK_OPTION(InstanceNormFuncOptions, Tensor, bias);
  WICK_OPTION(InstanceNormFuncOptions, double, eps) = 1e-5;
  WICK_OPTION(InstanceNormFuncOptions, Tensor, running_mean);
  WICK_OPTION(InstanceNormFuncOptions, Tensor, running_var);
  WICK_OPTION(InstanceNormFuncOptions, bool, use_input_stats) = true;
  WICK_OPTION(InstanceNormFuncOptions, double, momentum) = 0.1;
};

struct LayerNormFuncOptions {
  LayerNormFuncOptions(Sizes normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}
  LayerNormFuncOptions(std::initializer_list<int64_t> normalized_shape) : normalized_shape_(normalized_shape) {}
  WICK_OPTION(LayerNormFuncOptions, Sizes, normalized_shape);
  WICK_OPTION(LayerNormFuncOptions, Tensor, weight);
  WICK_OPTION(LayerNormFuncOptions, Tensor, bias);
  WICK_OPTION(LayerNormFuncOptions, double, eps) = 1e-5;
};

struct GroupNormFuncOptions {
  GroupNormFuncOptions(int64_t num_groups) : num_groups_(num_groups) {}
  WICK_OPTION(GroupNormFuncOptions, int64_t, num_groups);
  WICK_OPTION(GroupNormFuncOptions, Tensor, weight);
  WICK_OPTION(GroupNormFuncOptions, Tensor, bias);
  WICK_OPTION(GroupNormFuncOptions, double, eps) = 1e-5;
};

struct NormalizeFuncOptions {
  WICK_OPTION(NormalizeFuncOptions, double, p) = 2;
  WICK_OPTION(NormalizeFuncOptions, int64_t, dim) = 1;
  WICK_OPTION(NormalizeFuncOptions, double, eps) = 1e-12;
};

struct EmbeddingFuncOptions {
  WICK_OPTION(EmbeddingFuncOptions, std::optional<int64_t>, padding_idx);
  WICK_OPTION(EmbeddingFuncOptions, std::optional<double>, max_norm);
  WICK_OPTION(EmbeddingFuncOptions, double, norm_type) = 2;
  WICK_OPTION(EmbeddingFuncOptions, bool, scale_grad_by_freq) = false;
  WICK_OPTION(EmbeddingFuncOptions, bool, sparse) = false;
};

struct CosineSimilarityFuncOptions {
  WICK_OPTION(CosineSimilarityFuncOptions, int64_t, dim) = 1;
  WICK_OPTION(CosineSimilarityFuncOptions, double, eps) = 1e-8;
};

struct PairwiseDistanceFuncOptions {
  WICK_OPTION(PairwiseDistanceFuncOptions, double, p) = 2;
  WICK_OPTION(PairwiseDistanceFuncOptions, double, eps) = 1e-6;
  WICK_OPTION(PairwiseDistanceFuncOptions, bool, keepdim) = false;
};

struct L1LossFuncOptions {
  L1LossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(L1LossFuncOptions, Mode, reduction);
};

struct MSELossFuncOptions {
  MSELossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(MSELossFuncOptions, Mode, reduction);
};

struct SoftMarginLossFuncOptions {
  SoftMarginLossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(SoftMarginLossFuncOptions, Mode, reduction);
};

struct MultilabelMarginLossFuncOptions {
  MultilabelMarginLossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(MultilabelMarginLossFuncOptions, Mode, reduction);
};

struct SmoothL1LossFuncOptions {
  SmoothL1LossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(SmoothL1LossFuncOptions, Mode, reduction);
  WICK_OPTION(SmoothL1LossFuncOptions, double, beta) = 1;
};

struct HuberLossFuncOptions {
  HuberLossFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(HuberLossFuncOptions, Mode, reduction);
  WICK_OPTION(HuberLossFuncOptions, double, delta) = 1;
};

struct KLDivFuncOptions {
  KLDivFuncOptions(Mode reduction = kMean) : reduction_(reduction) {}
  WICK_OPTION(KLDivFuncOptions, Mode, reduction);
  WICK_OPTION(KLDivFuncOptions, bool, log_target) = false;
};

struct NLLLossFuncOptions {
  WICK_OPTION(NLLLossFuncOptions, Tensor, weight);
  WICK_OPTION(NLLLossFuncOptions, int64_t, ignore_index) = -100;
  WICK_OPTION(NLLLossFuncOptions, Mode, reduction) = kMean;
};

struct CrossEntropyFuncOptions {
  WICK_OPTION(CrossEntropyFuncOptions, Tensor, weight);
  WICK_OPTION(CrossEntropyFuncOptions, int64_t, ignore_index) = -100;
  WICK_OPTION(CrossEntropyFuncOptions, Mode, reduction) = kMean;
  WICK_OPTION(CrossEntropyFuncOptions, double, label_smoothing) = 0;
};

struct BinaryCrossEntropyFuncOptions {
  WICK_OPTION(BinaryCrossEntropyFuncOptions, Tensor, weight);
  WICK_OPTION(BinaryCrossEntropyFuncOptions, Mode, reduction) = kMean;
};

struct BinaryCrossEntropyWithLogitsFuncOptions {
  WICK_OPTION(BinaryCrossEntropyWithLogitsFuncOptions, Tensor, weight);
  WICK_OPTION(BinaryCrossEntropyWithLogitsFuncOptions, Tensor, pos_weight);
  WICK_OPTION(BinaryCrossEntropyWithLogitsFuncOptions, Mode, reduction) = kMean;
};

struct HingeEmbeddingLossFuncOptions {
  WICK_OPTION(HingeEmbeddingLossFuncOptions, double, margin) = 1;
  WICK_OPTION(HingeEmbeddingLossFuncOptions, Mode, reduction) = kMean;
};

struct MultiMarginLossFuncOptions {
  WICK_OPTION(MultiMarginLossFuncOptions, int64_t, p) = 1;
  WICK_OPTION(MultiMarginLossFuncOptions, double, margin) = 1;
  WICK_OPTION(MultiMarginLossFuncOptions, Tensor, weight);
  WICK_OPTION(MultiMarginLossFuncOptions, Mode, reduction) = kMean;
};

struct PoissonNLLLossFuncOptions {
  WICK_OPTION(PoissonNLLLossFuncOptions, bool, log_input) = true;
  WICK_OPTION(PoissonNLLLossFuncOptions, bool, full) = false;
  WICK_OPTION(PoissonNLLLossFuncOptions, double, eps) = 1e-8;
  WICK_OPTION(PoissonNLLLossFuncOptions, Mode, reduction) = kMean;
};

struct CosineEmbeddingLossFuncOptions {
  WICK_OPTION(CosineEmbeddingLossFuncOptions, double, margin) = 0;
  WICK_OPTION(CosineEmbeddingLossFuncOptions, Mode, reduction) = kMean;
};

struct MarginRankingLossFuncOptions {
  WICK_OPTION(MarginRankingLossFuncOptions, double, margin) = 0;
  WICK_OPTION(MarginRankingLossFuncOptions, Mode, reduction) = kMean;
};

struct TripletMarginLossFuncOptions {
  WICK_OPTION(TripletMarginLossFuncOptions, double, margin) = 1;
  WICK_OPTION(TripletMarginLossFuncOptions, double, p) = 2;
  WICK_OPTION(TripletMarginLossFuncOptions, double, eps) = 1e-6;
  WICK_OPTION(TripletMarginLossFuncOptions, bool, swap) = false;
  WICK_OPTION(TripletMarginLossFuncOptions, Mode, reduction) = kMean;
};

struct CTCLossFuncOptions {
  WICK_OPTION(CTCLossFuncOptions, int64_t, blank) = 0;
  WICK_OPTION(CTCLossFuncOptions, Mode, reduction) = kMean;
  WICK_OPTION(CTCLossFuncOptions, bool, zero_infinity) = false;
};

}  // namespace neural::functional
}  // namespace wick

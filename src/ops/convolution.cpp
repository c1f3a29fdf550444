// Convolution and its transpose, over any number of spatial dimensions.
#include "ops/convolution.h"

#include <bit>

#include "cpu/convolution.h"
#include "cpu/winograd.h"
#include "cuda/convolution.h"
#include "onednn/onednn.h"
#include "ops/backward.h"
#include "ops/images.h"
#include "ops/mkldnn.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

using Settings = ConvolutionSettings;

void check_weight_dims(const Tensor& weight, int rank) {
  WICK_CHECK(weight.dim() == rank + 2, "needs a weight of ", rank + 2, " dimensions, got sizes ", weight.sizes());
}

// Checks the channels and dtypes, and fills in all but the window and the memory.
Convolution plan_channels(const Tensor& input, const Tensor& weight, OptionalTensor bias, const Settings& settings) {
  const int64_t groups = settings.groups;
  WICK_CHECK(groups > 0, "the number of groups must be positive, got ", groups);
  WICK_CHECK(weight.size(0) % groups == 0, "a weight of sizes ", weight.sizes(), " cannot be split into ", groups,
             " groups");
  Convolution c{.transposed = settings.transposed,
                .dtype = input.scalar_type(),
                .batch = input.size(0),
                .groups = groups,
                .group_inputs = settings.transposed ? weight.size(0) / groups : weight.size(1),
                .group_outputs = settings.transposed ? weight.size(1) : weight.size(0) / groups};
  checked_mul(groups, weight.size(1));
  WICK_CHECK(input.size(1) == c.input_channels(), "a weight of sizes ", weight.sizes(), " with groups=", groups,
             " needs ", c.input_channels(), " input channels, but the input has sizes ", input.sizes());
  WICK_CHECK(!bias || bias->sizes() == IntArrayRef(c.output_channels()), "needs a bias of sizes [", c.output_channels(),
             "], got ", bias->sizes());
  WICK_CHECK_WITH(TypeError, c.dtype != kBool, "is not defined for the dtype ", c.dtype);
  WICK_CHECK_WITH(TypeError, weight.scalar_type() == c.dtype, "the input is ", c.dtype, " but the weight is ",
                  weight.scalar_type());
  WICK_CHECK_WITH(TypeError, !bias || bias->scalar_type() == c.dtype, "the input is ", c.dtype, " but the bias is ",
                  bias->scalar_type());
  return c;
}

// As in PyTorch, either operand can ask for channels-last.
MemoryFormat format_for(const Tensor& input, const Tensor& weight) {
  const MemoryFormat format = input.suggest_memory_format();
  return format != MemoryFormat::Contiguous ? format : weight.suggest_memory_format();
}

Tensor along_channels(const Tensor& bias, int rank) {
  DimVector sizes(static_cast<size_t>(rank) + 1, 1);
  sizes[0] = bias.numel();
  return bias.reshape(sizes);
}

Tensor convolve_strided(Convolution c, IntArrayRef sizes, const Tensor& input, const Tensor& weight,
                        OptionalTensor bias) {
  const MemoryFormat format = format_for(input, weight);
  Tensor output = new_tensor(sizes, c.dtype, input.device(), format);
  if (output.numel() == 0) return output;
  if (input.numel() == 0)
    return bias ? output.copy_(along_channels(*bias, static_cast<int>(sizes.size()) - 2)) : output.zero_();
  c.contiguous_weight = input.is_cpu() && weight.is_contiguous();
  const Tensor dense_input = input.contiguous(format),
               dense_weight = c.contiguous_weight ? weight : weight.contiguous(format);
  const Tensor dense_bias = bias ? bias->contiguous() : Tensor();
  c.channels_last = format != MemoryFormat::Contiguous;
  c.output = bytes_of(output);
  c.input = bytes_of(dense_input);
  c.weight = bytes_of(dense_weight);
  c.bias = bias ? bytes_of(dense_bias) : nullptr;
  WICK_RUN(output.device(), convolve, c);
  return output;
}

// oneDNN chooses the formats. What it has no fast code for goes through the strided kernels, and so does a case for
// Winograd's method, which gives channels-last, the format that oneDNN's own convolutions prefer.
Tensor convolve_mkldnn(Convolution c, IntArrayRef sizes, const Tensor& input, const Tensor& weight,
                       OptionalTensor bias) {
  const bool is_empty = input.numel() == 0 || checked_numel(sizes) == 0,
             is_winograd = !is_empty && !c.transposed && c.groups == 1 &&
                           cpu::suits_winograd(c.window, c.batch, c.group_inputs, c.group_outputs);
  const auto primitive =
      is_empty || is_winograd ? nullptr : onednn::find_convolution(c, bias.has_value(), block_of(input));
  if (primitive == nullptr) {
    const Tensor images = readable(is_winograd ? reblocked(input, input.size(1)) : input);
    return adopt_as_mkldnn(convolve_strided(c, sizes, images, weight, bias));
  }
  const Tensor source = reblocked(input, primitive->input_block), dense_weight = weight.contiguous();
  const Tensor dense_bias = bias ? bias->contiguous() : Tensor();
  Tensor output = new_mkldnn(sizes, c.dtype, primitive->output_block);
  primitive->run(bytes_of(output), bytes_of(source), bytes_of(dense_weight), bias ? bytes_of(dense_bias) : nullptr);
  clear_padding(output);
  return output;
}

Tensor convolve(const Tensor& input, const Tensor& weight, OptionalTensor bias, const Settings& settings);

Tensor convolve_complex(const Tensor& input, const Tensor& weight, OptionalTensor bias, const Settings& settings) {
  const Tensor a = wick::real(input), b = wick::imag(input), c = wick::real(weight), d = wick::imag(weight);
  Tensor result = wick::complex(convolve(a, c, {}, settings).sub_(convolve(b, d, {}, settings)),
                                convolve(a, d, {}, settings).add_(convolve(b, c, {}, settings)));
  return bias ? result.add_(along_channels(*bias, settings.rank)) : result;
}

// Signed digits, least significant first, and only as many as the values need.
std::vector<Tensor> digits_of(const Tensor& integers, int64_t bits) {
  const int64_t half = int64_t{1} << (bits - 1);
  if (integers.numel() > 0) {
    const auto [least, most] = integers.aminmax();
    if (least.item<int64_t>() >= -half && most.item<int64_t>() < half) return {integers.to(kDouble)};
  }
  std::vector<Tensor> digits;
  for (Tensor rest = integers.to(kLong);
       digits.empty() || (std::ssize(digits) * bits < 64 && rest.any().item<bool>());) {
    const Tensor digit = ((rest + half) & (2 * half - 1)) - half;
    digits.push_back(digit.to(kDouble));
    rest = (rest - digit).bitwise_right_shift_(bits);
  }
  return digits;
}

// The digits are so short that their sums of products are exact in double. The result wraps, as integer sums do.
Tensor convolve_integers(const Tensor& input, const Tensor& weight, OptionalTensor bias, const Settings& settings) {
  const auto bits = static_cast<int64_t>((53 - std::bit_width(static_cast<uint64_t>(weight.numel()))) / 2);
  const std::vector<Tensor> input_digits = digits_of(input, bits), weight_digits = digits_of(weight, bits);
  Tensor sum;
  for (int64_t i = 0; i < std::ssize(input_digits); ++i) {
    for (int64_t j = 0; j < std::ssize(weight_digits) && (i + j) * bits < 64; ++j) {
      const Tensor term = convolve(input_digits[i], weight_digits[j], {}, settings).to(kLong);
      sum = i + j == 0 ? term.contiguous() : sum.add_(term.bitwise_left_shift_((i + j) * bits));
    }
  }
  return (bias ? sum.add_(along_channels(*bias, settings.rank)) : sum).to(input.scalar_type());
}

Tensor convolve(const Tensor& input, const Tensor& weight, OptionalTensor bias, const Settings& settings) {
  check_weight_dims(weight, settings.rank);
  if (!check_image_dims(input, settings.rank)) {
    const Tensor result = convolve(readable(input).unsqueeze(0), weight, bias, settings).squeeze(0);
    return input.is_mkldnn() ? result.to_mkldnn() : result;
  }
  if (any_recorded({input, weight, bias})) {
    return wick::convolution(input, weight, bias, settings.stride, settings.padding, settings.dilation,
                             settings.transposed, settings.output_padding, settings.groups);
  }
  if (weight.is_mkldnn() || (bias && bias->is_mkldnn())) {
    return convolve(input, readable(weight), bias ? readable(*bias) : Tensor(), settings);
  }
  Convolution c = plan_channels(input, weight, bias, settings);
  const DimVector sizes = plan_window(c, input.sizes(), weight.sizes(), settings);
  if (input.is_complex()) return convolve_complex(input, weight, bias, settings);
  if (!input.is_floating_point()) return convolve_integers(input, weight, bias, settings);
  return input.is_mkldnn() ? convolve_mkldnn(c, sizes, input, weight, bias)
                           : convolve_strided(c, sizes, input, weight, bias);
}

// `settings` lacks only the padding.
Tensor convolve_named_padding(const Tensor& input, const Tensor& weight, OptionalTensor bias, std::string_view name,
                              Settings settings) {
  WICK_CHECK(name == "valid" || name == "same", "the padding must be 'valid' or 'same', got '", name, "'");
  const int rank = settings.rank;
  check_weight_dims(weight, rank);
  check_image_dims(input, rank);
  const PerAxis strides("stride", settings.stride, rank, 1), dilations("dilation", settings.dilation, rank, 1);
  DimVector padding(static_cast<size_t>(rank), 0), extra;
  bool is_uneven = false;
  for (int d = rank; d-- > 0 && name == "same";) {
    WICK_CHECK(strides[d] == 1, "the padding 'same' needs a stride of 1, got ", settings.stride);
    const int64_t total = checked_mul(std::max<int64_t>(weight.size(2 + d) - 1, 0), dilations[d]);
    padding[static_cast<size_t>(d)] = total / 2;
    extra.push_back(0);
    extra.push_back(total % 2);
    is_uneven |= total % 2 != 0;
  }
  settings.padding = padding;
  if (!is_uneven) return convolve(input, weight, bias, settings);
  const Tensor widened = wick::constant_pad_nd(input, extra);
  return convolve(input.is_mkldnn() ? adopt_as_mkldnn(widened) : widened, weight, bias, settings);
}

}  // namespace

DimVector plan_window(Convolution& c, IntArrayRef input, IntArrayRef weight, const ConvolutionSettings& settings) {
  const int rank = settings.rank;
  const PerAxis kernels("the kernel's sizes", weight.slice(2), rank, 1), strides("stride", settings.stride, rank, 1);
  const PerAxis paddings("padding", settings.padding, rank, 0), dilations("dilation", settings.dilation, rank, 1);
  DimVector sizes{c.batch, c.output_channels()};
  for (int d = 0; d < rank; ++d) {
    Axis& axis = spatial_axis(c.window, rank, d);
    axis = {.input = input[2 + d],
            .kernel = kernels[d],
            .stride = strides[d],
            .dilation = dilations[d],
            .padding = paddings[d]};
    if (settings.transposed) {
      const int64_t extra = PerAxis("output_padding", settings.output_padding, rank, 0)[d];
      WICK_CHECK(extra < std::max(axis.stride, axis.dilation), "the output_padding ", settings.output_padding,
                 " must be less than the stride ", settings.stride, " or the dilation ", settings.dilation);
      axis.output = axis.input;
      axis.input = checked_add(checked_mul(axis.output - 1, axis.stride), axis.extent() + extra - 2 * axis.padding);
      WICK_CHECK(axis.input >= 0, "the padding ", settings.padding,
                 " is more than there is to crop, for an input of sizes ", input);
      sizes.push_back(axis.input);
    } else {
      const int64_t room = axis.input + 2 * axis.padding - axis.extent();
      WICK_CHECK(room >= 0, "the kernel ", weight.slice(2), " with dilation ", settings.dilation,
                 " is larger than the input of sizes ", input, " with padding ", settings.padding);
      axis.output = room / axis.stride + 1;
      sizes.push_back(axis.output);
    }
  }
  return sizes;
}

Tensor convolution(const Tensor& input, const Tensor& weight, OptionalTensor bias, IntArrayRef stride,
                   IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                   int64_t groups) {
  WICK_CHECK(weight.dim() >= 3 && weight.dim() <= 5 && input.dim() == weight.dim(),
             "needs an input and a weight both of 3, 4 or 5 dimensions, got sizes ", input.sizes(), " and ",
             weight.sizes());
  return convolve(input, weight, bias,
                  {static_cast<int>(weight.dim()) - 2, stride, padding, dilation, groups, transposed, output_padding});
}

#define WICK_DEFINE_CONVOLUTIONS(rank)                                                                               \
  Tensor conv##rank##d(const Tensor& input, const Tensor& weight, OptionalTensor bias, IntArrayRef stride,           \
                       IntArrayRef padding, IntArrayRef dilation, int64_t groups) {                                  \
    return convolve(input, weight, bias, {rank, stride, padding, dilation, groups});                                 \
  }                                                                                                                  \
  Tensor conv##rank##d(const Tensor& input, const Tensor& weight, OptionalTensor bias, IntArrayRef stride,           \
                       std::string_view padding, IntArrayRef dilation, int64_t groups) {                             \
    return convolve_named_padding(input, weight, bias, padding, {rank, stride, {}, dilation, groups});               \
  }                                                                                                                  \
  Tensor conv_transpose##rank##d(const Tensor& input, const Tensor& weight, OptionalTensor bias, IntArrayRef stride, \
                                 IntArrayRef padding, IntArrayRef output_padding, int64_t groups,                    \
                                 IntArrayRef dilation) {                                                             \
    return convolve(input, weight, bias, {rank, stride, padding, dilation, groups, true, output_padding});           \
  }
WICK_DEFINE_CONVOLUTIONS(1)
WICK_DEFINE_CONVOLUTIONS(2)
WICK_DEFINE_CONVOLUTIONS(3)
#undef WICK_DEFINE_CONVOLUTIONS

}  // namespace wick::ops

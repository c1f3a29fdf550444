// Convolutions with constant weights: what scales and shifts their channels goes into the weights, and on the CPU those
// are packed once, with what follows fused in.
//
// A packed convolution reads any strides and gives channels-last. Other ops keep the format that they are given, so a
// network changes format only inside its first convolution.
#include <map>

#include "cpu/convolution.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/convolution.h"
#include "ops/images.h"
#include "ops/support.h"

namespace wick::graph {
namespace {

using Sizes = std::vector<int64_t>;

const Sizes* sizes_in(const Node& node, std::string_view argument) {
  const Value* value = node.input(argument);
  return value != nullptr ? value->constant<Sizes>() : nullptr;
}

// A view of a vector that broadcasts along the second of so many dimensions.
Tensor along_channels(const Tensor& vector, int64_t dims) {
  DimVector sizes(static_cast<size_t>(dims - 1), 1);
  sizes[0] = -1;
  return vector.reshape(sizes);
}

// Rounding 16-bit factors and weights a second time would lose precision.
bool can_fold(const Type& type) { return (type.dtype == kFloat || type.dtype == kDouble) && type.numel() != 0; }

// Returns the input, padded further at the end of any axis whose padding is odd, or null.
Value* pad_to_keep_sizes(Graph& graph, Node& node, Sizes& padding) {
  Value* input = node.input(0);
  const Type& weight = node.input(1)->type;
  const Sizes* dilation = sizes_in(node, "dilation");
  if (dilation == nullptr || (dilation->size() != 1 && dilation->size() != padding.size())) return nullptr;
  Type padded = input->type.with_sizes(input->type.sizes);
  Sizes extra;
  for (int64_t d = std::ssize(padding); d-- > 0;) {
    const int64_t total = checked_mul(weight.size(2 + d) - 1, (*dilation)[dilation->size() == 1 ? 0 : d]);
    if (total < 0 || (total % 2 != 0 && padded.size(2 + d) < 0)) return nullptr;
    padding[d] = total / 2;
    padded.sizes[2 + d] += total % 2;
    extra.insert(extra.end(), {0, total % 2});
  }
  return padded.same_as(input->type) ? input
                                     : graph.call(&node, "constant_pad_nd", {input, graph.constant(extra)}, padded);
}

Value* use_convolution(Graph& graph, Node& node) {
  const bool transposed = node.is({"conv_transpose1d", "conv_transpose2d.input", "conv_transpose3d.input"});
  const bool names_padding = node.is({"conv1d.padding", "conv2d.padding", "conv3d.padding"});
  if (!transposed && !names_padding && !node.is({"conv1d", "conv2d", "conv3d"})) return nullptr;
  Value* input = node.input(0);
  const int64_t dims = node.input(1)->type.dim();
  if (dims < 3 || input->type.dim() != dims) return nullptr;
  const auto argument = [&](std::string_view name) {
    const auto is_named = [&](const OpArgument& each) { return each.name == name; };
    return node.inputs[std::ranges::find_if(node.op->arguments, is_named) - node.op->arguments.begin()];
  };
  Argument padding = argument("padding");
  if (names_padding) {
    const auto* name = node.input("padding")->constant<std::string>();
    if (name == nullptr || (*name != "same" && *name != "valid")) return nullptr;
    Sizes amounts(static_cast<size_t>(dims - 2), 0);
    if (*name == "same" && (input = pad_to_keep_sizes(graph, node, amounts)) == nullptr) return nullptr;
    padding = graph.constant(amounts);
  }
  return graph.call(&node, "convolution",
                    {input, node.input(1), node.input(2), argument("stride"), padding, argument("dilation"),
                     graph.constant(transposed), transposed ? argument("output_padding") : graph.constant(Sizes{0}),
                     argument("groups")},
                    node.output()->type);
}

// As a product and a sum it can go into the weights before it, or else fuse with the pointwise ops around it.
Value* spell_out_batch_norm(Graph& graph, Node& node) {
  const bool uses_statistics =
      node.is({"_native_batch_norm_legit_no_training"}) ||
      (node.is({"batch_norm", "native_batch_norm"}) && node.input("training")->number() == 0.0);
  const Type& type = node.output()->type;
  if (!uses_statistics || !can_fold(type) || type.dim() < 2 || type.size(1) <= 0 || !node.input("eps")->number())
    return nullptr;
  const auto vector = [&](std::string_view name, std::optional<double> absent = {}) {
    const auto* given = node.input(name)->constant<Tensor>();
    if (given != nullptr && given->sizes() == IntArrayRef(type.size(1))) return given->to(kCPU, kDouble);
    return absent && node.input(name)->is_none() ? wick::full({type.size(1)}, *absent, kDouble) : Tensor();
  };
  const Tensor weight = vector("weight", 1), bias = vector("bias", 0);
  const Tensor mean = vector("running_mean"), variance = vector("running_var");
  if (!weight.defined() || !bias.defined() || !mean.defined() || !variance.defined()) return nullptr;
  const Tensor scale = weight / (variance + *node.input("eps")->number()).sqrt();
  const auto constant = [&](const Tensor& values) {
    return graph.constant(along_channels(values.to(type.device, type.dtype), type.dim()));
  };
  Value* scaled = graph.call(&node, "mul.Tensor", {node.input(0), constant(scale)}, type);
  return graph.call(&node, "add.Tensor", {scaled, constant(bias - mean * scale)}, type);
}

// A convolution whose weight and bias are constants.
struct Constant {
  static std::optional<Constant> of(const Node* node) {
    if (node == nullptr || !node->is({"convolution"})) return std::nullopt;
    const auto *weight = node->input(1)->constant<Tensor>(), *bias = node->input(2)->constant<Tensor>();
    const std::optional<double> groups = node->input("groups")->number(),
                                transposed = node->input("transposed")->number();
    if (weight == nullptr || weight->numel() == 0 || (bias == nullptr && !node->input(2)->is_none()) || !groups ||
        !transposed)
      return std::nullopt;
    // What is not a valid convolution is left to the op, which says why.
    if (weight->dim() < 3 || weight->dim() > 2 + kAxes || *groups < 1 || *groups > weight->size(0) ||
        weight->size(0) % static_cast<int64_t>(*groups) != 0)
      return std::nullopt;
    return Constant{*weight, bias != nullptr ? *bias : Tensor(), static_cast<int64_t>(*groups), *transposed != 0};
  }

  Tensor scaled_weight(const Tensor& factors) const {
    if (!transposed) return weight * along_channels(factors, weight.dim() + 1);
    const Tensor grouped =
        weight.reshape({groups, -1, weight.size(1), weight.numel() / weight.size(0) / weight.size(1)});
    return (grouped * factors.reshape({groups, 1, -1, 1})).reshape(weight.sizes());
  }

  Tensor weight, bias;
  int64_t groups;
  bool transposed;
};

Value* absorb_scale_or_shift(Graph& graph, Node& node) {
  const Pairs factors = as_product(&node);
  const Type& type = node.output()->type;
  for (const auto& [result, other] : factors.empty() ? as_sum(&node) : factors) {
    const Node* convolution = made_only_for_one(result, {"convolution"});
    const std::optional<Constant> constant = Constant::of(convolution);
    if (!constant || !can_fold(type) || !result->type.same_as(type)) continue;
    const std::optional<Tensor> vector = as_vector_along(other, type, 1);
    if (!vector || !vector->isfinite().all().item<bool>()) continue;
    std::vector<Argument> inputs = convolution->inputs;
    if (factors.empty()) {
      inputs[2] = graph.constant(constant->bias.defined() ? constant->bias + *vector : *vector);
    } else {
      inputs[1] = graph.constant(constant->scaled_weight(*vector));
      if (constant->bias.defined()) inputs[2] = graph.constant(constant->bias * *vector);
    }
    return graph.add(&node, *convolution->op, inputs, type).output();
  }
  return nullptr;
}

// Zeros that are added around the spatial dimensions: before and after the last, then the one before it, and so on.
const Sizes* zero_padding_of(const Value* value) {
  const Node* pad = value->made_by({"constant_pad_nd", "pad"});
  if (pad == nullptr || pad->input(0)->type.dtype != value->type.dtype) return nullptr;
  const auto* mode = pad->is({"pad"}) ? pad->input("mode")->constant<std::string>() : nullptr;
  const Sizes* amounts = sizes_in(*pad, "pad");
  const bool fits = (!pad->is({"pad"}) || (mode != nullptr && *mode == "constant")) &&
                    (pad->input("value")->is_none() || pad->input("value")->number() == 0.0) && amounts != nullptr &&
                    amounts->size() % 2 == 0 && std::ssize(*amounts) <= 2 * (value->type.dim() - 2) &&
                    std::ranges::all_of(*amounts, [](int64_t amount) { return amount >= 0 && amount <= INT32_MAX; });
  return fits ? amounts : nullptr;
}

// All of a convolution but its numbers and the sizes of its images.
struct Geometry {
  // Returns the sizes of the result.
  DimVector plan_window(Convolution& c, IntArrayRef input) const {
    const int rank = static_cast<int>(weight.size()) - 2;
    DimVector padded(input);
    for (size_t i = 0; i < zeros.size(); ++i) padded[padded.size() - 1 - i / 2] += zeros[i];
    DimVector sizes =
        ops::plan_window(c, padded, weight, {rank, stride, padding, dilation, c.groups, c.transposed, output_padding});
    for (size_t i = 0; i < zeros.size(); i += 2) {
      Axis& axis = c.window.axes[kAxes - 1 - i / 2];
      axis.padding += zeros[i];
      axis.input -= zeros[i] + zeros[i + 1];
    }
    return sizes;
  }

  Convolution plan;
  Sizes weight, stride, padding, dilation, output_padding;
  Sizes zeros{};  // From a padding op before it.
};

cpu::StridedImages strided(const Tensor& images) {
  cpu::Dims strides{images.stride(0), images.stride(1)};
  std::copy_backward(images.strides().begin() + 2, images.strides().end(), strides.end());
  return {ops::bytes_of(images), images.scalar_type(), strides};
}

using Packed = std::shared_ptr<const cpu::PackedConvolution>;

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Packed packed, Geometry geometry, Epilogue epilogue)
      : packed_(std::move(packed)), geometry_(std::move(geometry)), epilogue_(std::move(epilogue)) {}

  std::string name() const override { return "packed_convolution" + epilogue_.suffix(); }

  void run(ArrayRef<const IValue*> inputs, IValue* outputs) const override {
    const Tensor& input = inputs[0]->toTensor();
    Convolution c = geometry_.plan;
    WICK_CHECK(input.is_cpu() && input.scalar_type() == c.dtype && input.dim() == std::ssize(geometry_.weight) &&
                   input.size(1) == c.input_channels(),
               "convolution: needs a ", c.dtype, " tensor on the CPU with ", c.input_channels(), " channels, got a ",
               input.toString(), " of sizes ", input.sizes());
    c.batch = input.size(0);
    const DimVector sizes = geometry_.plan_window(c, input.sizes());
    Tensor result = ops::new_tensor(sizes, ops::channels_last_strides(sizes), kFloat, kCPU);
    if (result.numel() > 0) convolve(c, result, input, Epilogue::Run(epilogue_, result, inputs.slice(1)));
    outputs[0] = c.dtype == kFloat ? std::move(result) : result.to(c.dtype);
  }

 private:
  void convolve(const Convolution& c, const Tensor& result, const Tensor& input, const Epilogue::Run& finish) const {
    cpu::Ending ending{finish.residual, epilogue_.low(), epilogue_.high()};
    if (finish.has_chain()) ending.finished = cpu::TileCallback::from(finish);
    const int64_t channels = result.size(1), step = finish.residual_row_stride;
    std::optional<Scratch<float>> dense;
    if (finish.residual != nullptr && step != channels) {
      ending.residual = dense.emplace(result.numel()).data();
      for (int64_t pixel = 0; pixel < result.numel() / channels; ++pixel)
        std::copy_n(finish.residual + pixel * step, channels, dense->data() + pixel * channels);
    }
    packed_->run(c.window, c.batch, strided(result), strided(input), ending);
  }

  Packed packed_;
  Geometry geometry_;
  Epilogue epilogue_;
};

// The plan has the kernel, the strides and the padding, but stand-ins for the sizes of the images.
std::optional<Geometry> geometry_of(const Node& node, const Constant& constant) {
  const Sizes *stride = sizes_in(node, "stride"), *padding = sizes_in(node, "padding"),
              *dilation = sizes_in(node, "dilation"), *output_padding = sizes_in(node, "output_padding");
  const Tensor& weight = constant.weight;
  const Type &input = node.input(0)->type, &output = node.output()->type;
  if (stride == nullptr || padding == nullptr || dilation == nullptr || output_padding == nullptr || !weight.is_cpu() ||
      !weight.is_floating_point() || input.dtype != weight.scalar_type() || input.dim() != weight.dim())
    return std::nullopt;
  const int64_t groups = constant.groups, divided = weight.size(0) / groups;
  Geometry geometry{{.transposed = constant.transposed,
                     .dtype = input.dtype,
                     .groups = groups,
                     .group_inputs = constant.transposed ? divided : weight.size(1),
                     .group_outputs = constant.transposed ? weight.size(1) : divided},
                    weight.sizes().vec(),
                    *stride,
                    *padding,
                    *dilation,
                    *output_padding};
  if (geometry.plan.output_channels() != output.size(1) ||
      (constant.bias.defined() &&
       (constant.bias.numel() != output.size(1) || constant.bias.scalar_type() != input.dtype)))
    return std::nullopt;
  DimVector sizes(input.sizes);
  std::replace_if(
      sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; }, INT32_MAX);
  geometry.plan_window(geometry.plan, sizes);
  return cpu::suits_layer(geometry.plan) ? std::optional(std::move(geometry)) : std::nullopt;
}

Packed pack(Convolution plan, const Constant& constant) {
  const Tensor weight = constant.weight.contiguous(),
               bias = constant.bias.defined() ? constant.bias.contiguous() : Tensor();
  plan.weight = ops::bytes_of(weight);
  plan.bias = bias.defined() ? ops::bytes_of(bias) : nullptr;
  return std::make_shared<const cpu::PackedConvolution>(plan);
}

}  // namespace

bool fold_into_convolutions(Graph& graph) {
  return rewrite(graph, {use_convolution, spell_out_batch_norm, absorb_scale_or_shift});
}

void pack_convolutions(Graph& graph) {
  // A layer that is applied in several places is packed once. How a transposed one is packed depends on more than this.
  std::map<std::tuple<const Value*, const Value*, int64_t>, Packed> shared;
  for (Node* node : graph.nodes()) {
    const std::optional<Constant> constant = Constant::of(node);
    std::optional<Geometry> geometry = constant ? geometry_of(*node, *constant) : std::nullopt;
    if (!geometry) continue;
    Packed own;
    Packed& packed =
        constant->transposed
            ? own
            : shared[{node->input(1), constant->bias.defined() ? node->input(2) : nullptr, constant->groups}];
    if (packed == nullptr) packed = pack(geometry->plan, *constant);
    Value* input = node->input(0);
    if (const Sizes* zeros = zero_padding_of(input); zeros != nullptr && !constant->transposed) {
      geometry->zeros = *zeros;
      input = input->producer->input(0);
    }
    const Epilogue epilogue(*node, 1);
    epilogue.install(graph, *node, std::make_shared<ConvolutionKernel>(packed, *std::move(geometry), epilogue),
                     {input});
  }
}

}  // namespace wick::graph

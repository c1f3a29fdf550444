// Describing a convolution to oneDNN, and keeping the primitives that it makes.
#include <wick/base/parallel.h>
#include <wick/base/small_vector.h>

#include <string_view>

#include "base/recent_cache.h"
#include "core/host_memory.h"
#include "onednn/library.h"
#include "onednn/onednn.h"

namespace wick::onednn {
namespace {

constexpr size_t kCachedPrimitives = 512;
constexpr int64_t kAnyBlock = 0;

using Format = Owned<dnnl_memory_desc>;

// The shapes as oneDNN counts them. It has faster code for two spatial dimensions than for three.
class Shapes {
 public:
  explicit Shapes(const Convolution& c)
      : dtype_(c.dtype == kFloat  ? dnnl_f32
               : c.dtype == kHalf ? dnnl_f16
                                  : dnnl_bf16),
        input_{c.batch, c.input_channels()},
        output_{c.batch, c.output_channels()},
        weight_{c.group_outputs, c.group_inputs} {
    if (c.groups > 1) weight_.insert(weight_.begin(), c.groups);
    const bool is_flat = c.window.depth().is_identity() && c.window.depth().input == 1;
    for (int d = is_flat ? 1 : 0; d < kAxes; ++d) {
      const Axis& axis = c.window.axes[d];
      input_.push_back(axis.input);
      output_.push_back(axis.output);
      weight_.push_back(axis.kernel);
      strides_.push_back(axis.stride);
      gaps_.push_back(axis.dilation - 1);
      padding_.push_back(axis.padding);
    }
  }

  // Null if oneDNN has no fast code for these blocks.
  Owned<dnnl_primitive_desc> describe(bool has_bias, int64_t input_block, int64_t output_block) const {
    const Library& dnnl = library();
    dnnl_primitive_desc_t made = nullptr;
    const dnnl_status_t status = dnnl.convolution_forward_primitive_desc_create(
        &made, dnnl.engine, dnnl_forward_inference, dnnl_convolution_direct, images(input_, input_block).get(),
        tagged(weight_, dnnl_format_tag_any).get(), has_bias ? tagged(output_[1], dnnl_a).get() : nullptr,
        images(output_, output_block).get(), strides_.data(), gaps_.data(), padding_.data(), padding_.data(),
        dnnl.attributes);
    if (status != dnnl_success) return nullptr;
    Owned<dnnl_primitive_desc> descriptor(made);
    const char* name = nullptr;
    check(dnnl.primitive_desc_query(made, dnnl_query_impl_info_str, 0, static_cast<void*>(&name)), "name a primitive");
    return std::string_view(name).find("ref") == std::string_view::npos ? std::move(descriptor) : nullptr;
  }

  // The block that oneDNN chose for the input or the output, or kAnyBlock if the format is of another kind.
  int64_t chosen_block(const Primitive& primitive, int role) const {
    const DimVector& sizes = role == DNNL_ARG_SRC ? input_ : output_;
    for (const int64_t block : {sizes[1], int64_t{16}, int64_t{8}, int64_t{1}}) {
      if (library().memory_desc_equal(primitive.format_of(role), images(sizes, block).get()) != 0) return block;
    }
    return kAnyBlock;
  }

  Format contiguous_weight() const {
    dnnl_memory_desc_t format = nullptr;
    check(library().memory_desc_create_with_strides(&format, static_cast<int>(weight_.size()), weight_.data(), dtype_,
                                                    nullptr),
          "describe a weight");
    return Format(format);
  }

 private:
  Format tagged(IntArrayRef sizes, dnnl_format_tag_t tag) const {
    dnnl_memory_desc_t format = nullptr;
    check(library().memory_desc_create_with_tag(&format, static_cast<int>(sizes.size()), sizes.data(), dtype_, tag),
          "describe memory");
    return Format(format);
  }

  Format images(IntArrayRef sizes, int64_t block) const {
    const bool is_flat = sizes.size() == 4;
    if (block == sizes[1]) return tagged(sizes, is_flat ? dnnl_nhwc : dnnl_ndhwc);
    if (block == 16) return tagged(sizes, is_flat ? dnnl_nChw16c : dnnl_nCdhw16c);
    if (block == 8) return tagged(sizes, is_flat ? dnnl_nChw8c : dnnl_nCdhw8c);
    return tagged(sizes, block != 1 ? dnnl_format_tag_any : is_flat ? dnnl_nchw : dnnl_ncdhw);
  }

  dnnl_data_type_t dtype_;
  DimVector input_, output_, weight_, strides_, gaps_, padding_;
};

Primitive reorder(const_dnnl_memory_desc_t to, const_dnnl_memory_desc_t from) {
  const Library& dnnl = library();
  dnnl_primitive_desc_t made = nullptr;
  check(dnnl.reorder_primitive_desc_create(&made, from, dnnl.engine, to, dnnl.engine, dnnl.attributes),
        "reorder a weight");
  return Primitive(Owned<dnnl_primitive_desc>(made));
}

class ReorderThenConvolve final : public ConvolutionPrimitive {
 public:
  ReorderThenConvolve(const Shapes& shapes, Owned<dnnl_primitive_desc> descriptor)
      : convolve_(std::move(descriptor)),
        reorder_(reorder(convolve_.format_of(DNNL_ARG_WEIGHTS), shapes.contiguous_weight().get())) {
    input_block = shapes.chosen_block(convolve_, DNNL_ARG_SRC);
    output_block = shapes.chosen_block(convolve_, DNNL_ARG_DST);
  }

  void run(void* output, const void* input, const void* weight, const void* bias) const override {
    const Scratch<std::byte> packed(
        static_cast<int64_t>(library().memory_desc_get_size(convolve_.format_of(DNNL_ARG_WEIGHTS))));
    reorder_.run({{DNNL_ARG_FROM, weight}, {DNNL_ARG_TO, packed.data()}});
    convolve_.run(
        {{DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, packed.data()}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, output}});
  }

 private:
  Primitive convolve_, reorder_;
};

std::shared_ptr<const ConvolutionPrimitive> make_convolution(const Convolution& c, bool has_bias, int64_t block,
                                                             int threads) {
  check(library().threadpool_interop_set_max_concurrency(threads), "set its number of threads");
  const Shapes shapes(c);
  for (const int64_t wanted : {block == 1 ? kAnyBlock : block, kAnyBlock}) {
    auto descriptor = shapes.describe(has_bias, wanted, kAnyBlock);
    if (descriptor == nullptr) continue;
    auto made = std::make_shared<const ReorderThenConvolve>(shapes, std::move(descriptor));
    if (made->input_block != kAnyBlock && made->output_block != kAnyBlock) return made;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const ConvolutionPrimitive> find_convolution(const Convolution& plan, bool has_bias,
                                                             int64_t input_block) {
  if (plan.transposed) return nullptr;
  // Never destroyed, since oneDNN's own static objects may go first.
  static auto& cache =
      *new RecentCache<std::pair<Convolution::Shape, std::array<int64_t, 3>>, ConvolutionPrimitive>(kCachedPrimitives);
  const int threads = get_num_threads();
  return cache.find_or_make({plan.shape(), {has_bias, input_block, threads}},
                            [&] { return make_convolution(plan, has_bias, input_block, threads); });
}

}  // namespace wick::onednn

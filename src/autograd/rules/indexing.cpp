// The gradients of the ops that pick, overwrite and lay out elements.
#include "autograd/rules/indexing.h"

#include "core/geometry.h"
#include "ops/backward.h"
#include "ops/selection.h"

namespace wick::autodiff {
namespace {

class SavedIndices {
 public:
  SavedIndices(Recorder& op, OptionalTensorList indices) {
    for (const OptionalTensor index : indices) saved_.push_back(op.save(index));
  }

  std::vector<std::optional<Tensor>> operator*() const {
    std::vector<std::optional<Tensor>> indices;
    indices.reserve(saved_.size());
    for (const Saved& index : saved_) indices.push_back(index ? std::optional(*index) : std::nullopt);
    return indices;
  }

 private:
  std::vector<Saved> saved_;
};

Tensor writable(const Tensor& grad) { return is_disposable(grad) ? grad : grad.clone(); }

Tensor from_start(const Tensor& index, int64_t size) {
  if (index.is_cpu() && index.numel() > 0 && index.min().item<int64_t>() >= 0) return index;
  return where(index < 0, index + size, index);
}

// A scatter reads only the corner of its source that is as large as the index.
Tensor padded_to(const Tensor& corner, IntArrayRef sizes) {
  if (corner.numel() == 0) return {};
  if (corner.numel() == multiply_integers(sizes)) return corner.reshape(sizes);
  const Tensor part = atleast_1d(corner);
  DimVector amounts;
  for (int64_t d = part.dim(); d-- > 0;) {
    amounts.push_back(0);
    amounts.push_back(sizes[d] - part.size(d));
  }
  return constant_pad_nd(part, amounts);
}

// In each of these writes, the source is the last input. It goes first, as `grad` may then be written to.

Backward subscript_write(Recorder& op, OptionalTensorList indices, bool accumulate) {
  return [saved = SavedIndices(op, indices), accumulate](const Tensor& grad, Gradients& to) {
    const size_t values = to.size() - 1;
    if (to.needs(values)) to[values] = wick::index(grad, *saved);
    if (to.needs(0)) to[0] = accumulate ? grad : writable(grad).index_put_(*saved, grad.new_zeros({}), false);
  };
}

// Without an `alpha` to add them by, the slices replace what was there.
Backward slice_write(Recorder& op, int64_t dim, const Tensor& index, const std::optional<Scalar>& alpha) {
  return [places = op.save(index), dim, alpha](const Tensor& grad, Gradients& to) {
    if (to.needs(2)) {
      const Tensor share = atleast_1d(grad).index_select(dim, *places).view(to.sizes(2));
      to[2] = !alpha || alpha->equal(1) ? share : (share.conj() * *alpha).conj();
    }
    if (to.needs(0)) to[0] = alpha ? grad : writable(grad).index_fill_(dim, *places, 0);
  };
}

Backward slice_fill(Recorder& op, int64_t dim, const Tensor& index) {
  return [places = op.save(index), dim](const Tensor& grad, Gradients& to) {
    if (to.needs(2)) {
      // By a mask, since an index may repeat.
      const Tensor slices = atleast_1d(grad), filled = grad.new_zeros({slices.size(dim)}, kBool);
      to[2] = slices.index_select(dim, filled.index_fill_(0, *places, true).nonzero().view(-1)).sum();
    }
    if (to.needs(0)) to[0] = writable(grad).index_fill_(dim, *places, 0);
  };
}

Backward element_write(Recorder& op, int64_t dim, const Tensor& index, bool accumulate) {
  return [places = op.save(index), dim, accumulate](const Tensor& grad, Gradients& to) {
    if (to.needs(2)) to[2] = padded_to(grad.gather(dim, *places), to.sizes(2));
    if (to.needs(0)) to[0] = accumulate ? grad : writable(grad).scatter_(dim, *places, 0);
  };
}

// Composed of pairwise maxima, the gradient would be halved at each tie. It is to be shared evenly.
template <class Reduce>
Tensor scattered(const char* name, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                 std::string_view reduce, bool include_self, bool by_slices, const Reduce& run) {
  if (reduce != "amax" && reduce != "amin") return run();
  Recorder op(name, {self, index, src});
  Tensor result = run();
  if (!op.set_results(result)) return result;
  op.record([x = op.save(self), given = op.save(index), source = op.save(src), y = op.save(result), dim, include_self,
             by_slices](const Tensor& grad, Gradients& to) {
    Tensor places = atleast_1d(*given).to(grad.device()), values = atleast_1d(*source);
    if (values.numel() == 0 || places.numel() == 0) {
      if (to.needs(0)) to[0] = grad;
      if (to.needs(2)) to[2] = Tensor();
      return;
    }
    if (by_slices) places = places.expand_as(values.transpose(dim, -1)).transpose(dim, -1);
    for (int64_t d = 0; d < values.dim(); ++d) values = values.narrow(d, 0, places.size(d));
    const Tensor best = atleast_1d(*y);
    const auto count = [&](const Tensor& flags) {
      return zeros_like(best, kLong).scatter_add_(dim, places, flags.to(kLong));
    };
    const Tensor wins = (values == best.gather(dim, places)) | values.isnan();
    const Tensor stays = include_self ? (*x == best) | x->isnan() : count(ones_like(wins)) == 0;
    const Tensor share = grad / (count(wins) + stays);
    if (to.needs(0)) to[0] = where(stays, share, 0).view(to.sizes(0));
    if (to.needs(2)) to[2] = padded_to(where(wins, share.gather(dim, places), 0), to.sizes(2));
  });
  return result;
}

// The indices count through the last `rank` dimensions of the input.
Backward window_maxima(Recorder& op, const std::tuple<Tensor, Tensor>& result, int64_t rank) {
  return [places = op.save(std::get<1>(result)), rank](const Tensor& grad, Gradients& to) {
    if (to.needs(1)) to[1] = Tensor();
    if (!to.needs(0)) return;
    const MemoryFormat format = grad.dim() == rank + 2 ? places->suggest_memory_format() : MemoryFormat::Contiguous;
    to[0] = ops::max_pool_backward(grad, *places, to.sizes(0).slice(grad.dim() - rank), format);
  };
}

}  // namespace

void send_elements(const Tensor& grad, int64_t dim, const Tensor& index, bool are_distinct, Gradients& to) {
  if (GradMode::is_enabled() || to.pending(0) != nullptr) {
    to.total(0).scatter_add_(dim, index, grad);
    return;
  }
  // Many 16-bit sums are made in float in any case.
  const bool widens = !are_distinct && 8 * grad.numel() >= multiply_integers(to.sizes(0));
  const Tensor values = widens ? grad.to(toOpMathType(grad.scalar_type())) : grad;
  const Tensor& sums = to[0] = values.new_zeros(to.sizes(0));
  ops::write_elements({sums, true}, dim, index, values, are_distinct ? IndexAction::assign : IndexAction::add);
}

// Reading.

WICK_RULE(index_Tensor) {
  return [saved = SavedIndices(op, indices)](const Tensor& grad, Gradients& to) {
    to.total(0).index_put_(*saved, grad, true);
  };
}

WICK_RULE(index_select) {
  return
      [places = op.save(index), dim](const Tensor& grad, Gradients& to) { to.total(0).index_add_(dim, *places, grad); };
}

WICK_RULE(gather) {
  return [places = op.save(index), dim](const Tensor& grad, Gradients& to) {
    send_elements(grad, dim, *places, false, to);
  };
}

WICK_RULE(take) {
  return [places = op.save(index)](const Tensor& grad, Gradients& to) {
    return grad.new_zeros(to.sizes(0)).put(places->to(grad.device(), kLong), grad, true);
  };
}

WICK_RULE(take_along_dim) {
  return [places = op.save(indices), dim](const Tensor& grad, Gradients& to) {
    const IntArrayRef own = to.sizes(0);
    const int64_t along = wrap_dim(dim.value_or(0), grad.dim());
    DimVector sizes(grad.sizes());
    sizes[along] = dim ? own[along] : multiply_integers(own);
    const Tensor index = from_start(dim ? *places : places->flatten(), sizes[along]).expand_as(grad);
    if (dim && own == sizes) {
      send_elements(grad, along, index, false, to);
      return;
    }
    const Tensor sums = grad.new_zeros(sizes).scatter_add_(along, index, grad);
    to[0] = dim ? sums : sums.view(own);
  };
}

WICK_RULE(masked_select) {
  return [flags = op.save(mask)](const Tensor& grad, Gradients& to) {
    DimVector sizes(to.sizes(0));
    broadcast_into(sizes, flags->sizes());
    return grad.new_zeros(sizes).masked_scatter_(*flags, grad);
  };
}

WICK_RULE(adaptive_max_pool1d) { return window_maxima(op, result, 1); }
WICK_RULE(adaptive_max_pool2d) { return window_maxima(op, result, 2); }
WICK_RULE(adaptive_max_pool3d) { return window_maxima(op, result, 3); }
WICK_RULE(fractional_max_pool2d) { return window_maxima(op, result, 2); }
WICK_RULE(fractional_max_pool3d) { return window_maxima(op, result, 3); }

// Writing.

WICK_RULE(index_put) { return subscript_write(op, indices, accumulate); }
WICK_RULE(index_put_) { return subscript_write(op, indices, accumulate); }
WICK_RULE(index_add) { return slice_write(op, dim, index, alpha); }
WICK_RULE(index_add_) { return slice_write(op, dim, index, alpha); }
WICK_RULE(index_copy) { return slice_write(op, dim, index, std::nullopt); }
WICK_RULE(index_copy_) { return slice_write(op, dim, index, std::nullopt); }
WICK_RULE(index_fill_int_Scalar) { return slice_fill(op, dim, index); }
WICK_RULE(index_fill__int_Scalar) { return slice_fill(op, dim, index); }
WICK_RULE(index_fill_int_Tensor) { return slice_fill(op, dim, index); }
WICK_RULE(index_fill__int_Tensor) { return slice_fill(op, dim, index); }
WICK_RULE(scatter_src) { return element_write(op, dim, index, false); }
WICK_RULE(scatter__src) { return element_write(op, dim, index, false); }
WICK_RULE(scatter_value) { return element_write(op, dim, index, false); }
WICK_RULE(scatter__value) { return element_write(op, dim, index, false); }
WICK_RULE(scatter_add) { return element_write(op, dim, index, true); }
WICK_RULE(scatter_add_) { return element_write(op, dim, index, true); }

WICK_WHEN_RECORDED(scatter_reduce_two) {
  return scattered("ScatterReduceBackward0", self, dim, index, src, reduce, include_self, false,
                   [&] { return ops::scatter_reduce(self, dim, index, src, reduce, include_self); });
}

WICK_WHEN_RECORDED(index_reduce) {
  return scattered("IndexReduceBackward0", self, dim, index, source, reduce, include_self, true,
                   [&] { return ops::index_reduce(self, dim, index, source, reduce, include_self); });
}

// Laying out.

WICK_RULE(cat) {
  // An empty vector may be among tensors of any rank.
  DimVector lengths;
  for (const Tensor& tensor : tensors) lengths.push_back(tensor.sizes().equals(0) ? 0 : tensor.size(dim));
  return [lengths, dim](const Tensor& grad, Gradients& to) {
    int64_t start = 0;
    for (size_t i = 0; i < lengths.size(); start += lengths[i++]) {
      if (to.needs(i)) to[i] = lengths[i] == 0 ? Tensor() : grad.narrow(dim, start, lengths[i]);
    }
  };
}

WICK_RULE(stack) {
  return [dim](const Tensor& grad, Gradients& to) {
    for (size_t i = 0; i < to.size(); ++i) {
      if (to.needs(i)) to[i] = grad.select(dim, static_cast<int64_t>(i));
    }
  };
}

WICK_RULE(flip) {
  return [dims = DimVector(dims)](const Tensor& grad) { return grad.flip(dims); };
}

WICK_RULE(roll) {
  DimVector back;
  for (size_t i = 0; i < shifts.size(); ++i)
    back.push_back(-(shifts[i] % std::max<int64_t>(dims.empty() ? self.numel() : self.size(dims[i]), 1)));
  return [back, dims = DimVector(dims)](const Tensor& grad) { return grad.roll(back, dims); };
}

WICK_RULE(tril) {
  return [diagonal](const Tensor& grad) { return grad.tril(diagonal); };
}
WICK_RULE(triu) {
  return [diagonal](const Tensor& grad) { return grad.triu(diagonal); };
}

WICK_RULE(diag_embed) {
  return [offset, dim1, dim2](const Tensor& grad) { return grad.diagonal(offset, dim1, dim2); };
}

WICK_RULE(block_diag) {
  DimVector sides;
  for (const Tensor& block : tensors)
    for (const int64_t dim : {-2, -1}) sides.push_back(block.dim() < -dim ? 1 : block.size(dim));
  return [sides](const Tensor& grad, Gradients& to) {
    int64_t row = 0, column = 0;
    for (size_t i = 0; i < to.size(); row += sides[2 * i], column += sides[2 * i + 1], ++i) {
      if (to.needs(i)) to[i] = grad.narrow(0, row, sides[2 * i]).narrow(1, column, sides[2 * i + 1]).view(to.sizes(i));
    }
  };
}

WICK_RULE(pad_sequence) {
  return [batch_first, left = padding_side == "left"](const Tensor& grad, Gradients& to) {
    for (size_t i = 0; i < to.size(); ++i) {
      if (!to.needs(i)) continue;
      const Tensor padded = grad.select(batch_first ? 0 : 1, static_cast<int64_t>(i));
      const int64_t length = to.sizes(i)[0];
      to[i] = length == 0 ? Tensor() : padded.narrow(0, left ? padded.size(0) - length : 0, length);
    }
  };
}

WICK_RULE(channel_shuffle) {
  return [others = std::max<int64_t>(self.size(1) / groups, 1)](const Tensor& grad) {
    return channel_shuffle(grad, others);
  };
}

WICK_RULE(repeat) {
  return [repeats = DimVector(repeats)](const Tensor& grad, Gradients& to) {
    if (grad.numel() == 0) return Tensor();
    DimVector sizes, copies;
    for (size_t d = 0; d < repeats.size(); ++d) {
      if (repeats[d] > 1) {
        copies.push_back(std::ssize(sizes));
        sizes.push_back(repeats[d]);
      }
      if (grad.sizes()[d] > repeats[d]) sizes.push_back(grad.sizes()[d] / repeats[d]);
    }
    return (copies.empty() ? grad : grad.reshape(sizes).sum(copies)).reshape(to.sizes(0));
  };
}

}  // namespace wick::autodiff

// The gradients of views and copies.
#include <algorithm>

#include "autograd/history.h"
#include "autograd/window.h"
#include "core/geometry.h"
#include "ops/short_time.h"

namespace wick::autodiff {
namespace {

int64_t extent_of(const Window& window) { return checked_extent(window.sizes, window.strides); }

// False only if no two indices name one element.
bool may_overlap(const Window& window) {
  for (size_t d = 0; d < window.sizes.size(); ++d) {
    int64_t inner = 0;
    for (size_t e = 0; e < window.sizes.size(); ++e) {
      if (e != d && window.strides[e] <= window.strides[d]) inner += (window.sizes[e] - 1) * window.strides[e];
    }
    if (window.sizes[d] > 1 && window.strides[d] <= inner) return true;
  }
  return false;
}

Tensor as_reals(const Tensor& tensor) { return tensor.is_complex() ? view_as_real(tensor) : tensor; }

// The window on a buffer that starts where element `start` of the storage would be.
Tensor look_through(const Window& window, const Tensor& buffer, int64_t start) {
  return buffer.as_strided(window.sizes, window.strides, buffer.storage_offset() + window.offset - start);
}

void add_through(const Window& window, const Tensor& flat, int64_t start, const Tensor& values) {
  if (!may_overlap(window)) {
    look_through(window, flat, start).add_(values);
    return;
  }
  const Tensor places = look_through(window, arange(flat.numel(), flat.options().dtype(kLong)), start);
  flat.index_add_(0, places.reshape(-1), values.reshape(-1));
}

// Whether `view` can be laid over a gradient of `input` as it is over the storage.
bool can_lay_over(const Tensor& reals, const Window& input, const Window& view) {
  for (size_t d = 0; d < input.sizes.size(); ++d) {
    if (input.sizes[d] != 1 && reals.strides()[d] != input.strides[d]) return false;
  }
  return view.offset >= input.offset && view.offset + extent_of(view) <= input.offset + reals.numel();
}

bool is_dense(const Window& window) { return wick::is_dense(window.sizes, window.strides); }

Tensor in_dtype_of(const Window& window, const Tensor& reals) {
  return window.is_complex ? view_as_complex(reals.clone(MemoryFormat::Contiguous)) : reals;
}

void send_through_view(const Window& input, const Window& view, const Tensor& grad, Gradients& to) {
  if (grad.numel() == 0 || multiply_integers(input.sizes) == 0) {
    to.total(0);
    return;
  }
  if (view.offset == input.offset && is_dense(view) && is_dense(input) && extent_of(view) == extent_of(input)) {
    // Both are all of the same memory, so the gradient need only be laid out as the view is.
    Tensor values = as_reals(grad);
    if (!can_lay_over(values, view, view)) values = values.new_empty_strided(view.sizes, view.strides).copy_(values);
    to[0] = in_dtype_of(input, look_through(input, values, view.offset));
    return;
  }
  if (!may_overlap(view) && (to.pending(0) != nullptr || input.strides == contiguous_strides(input.sizes))) {
    if (const Tensor total = as_reals(to.total(0)); can_lay_over(total, input, view)) {
      look_through(view, total, input.offset).add_(as_reals(grad));
      return;
    }
  }
  const int64_t start = std::min(input.offset, view.offset);
  const int64_t end = std::max(input.offset + extent_of(input), view.offset + extent_of(view));
  const Tensor values = as_reals(grad);
  Tensor flat = values.new_zeros({end - start});
  add_through(view, flat, start, values);
  if (may_overlap(input)) {
    // Elements of the input that share memory share its gradient equally.
    const Tensor counts = values.new_zeros({end - start});
    add_through(input, counts, start, values.new_ones(input.sizes));
    flat = flat / counts.clamp_min(1);
  }
  to[0] = in_dtype_of(input, look_through(input, flat, start));
}

Backward same_gradient() {
  return [](const Tensor& grad) { return grad; };
}

Backward reshaped_gradient() {
  return [](const Tensor& grad, Gradients& to) { return grad.reshape(to.sizes(0)); };
}

// For a view of some of the elements, which `take` makes again.
template <class Take>
Backward part_gradient(Take take) {
  return [take](const Tensor& grad, Gradients& to) { take(to.total(0)).add_(grad); };
}

// For a copy of the first tensor in which the part that `take` picks is the second.
template <class Take>
Backward replaced_part_gradient(Take take) {
  return [take](const Tensor& grad, Gradients& to) {
    if (to.needs(1)) to[1] = take(grad);
    if (to.needs(0)) take(to[0] = grad.clone()).zero_();
  };
}

// For parts that lie one after another along `dim` and cover the input. A first gradient is written in one pass.
void send_parts(TensorList grads, IntArrayRef lengths, int64_t dim, Gradients& to) {
  const bool is_first = to.pending(0) == nullptr;
  if (is_first && std::ranges::all_of(grads, &Tensor::defined)) {
    to[0] = cat(grads, dim);
    return;
  }
  // Short runs, and gaps that are nearly everything, are zeroed sooner as a whole.
  constexpr int64_t kLongRun = 64, kMany = 4096;
  const IntArrayRef sizes = to.sizes(0);
  dim = wrap_dim(dim, std::ssize(sizes));
  int64_t given = 0;
  for (size_t i = 0; i < grads.size(); ++i) given += grads[i].defined() ? lengths[i] : 0;
  const bool writes = is_first && !GradMode::is_enabled() && multiply_integers(sizes) >= kMany &&
                      4 * given >= sizes[dim] && given * multiply_integers(sizes.slice(dim + 1)) >= kLongRun;
  if (writes) to[0] = empty(sizes, to.options(0));
  int64_t start = 0;
  for (size_t i = 0; i < grads.size(); start += lengths[i++]) {
    if (!writes && !grads[i].defined()) continue;
    const Tensor part = to.total(0).narrow(dim, start, lengths[i]);
    !writes ? part.add_(grads[i]) : grads[i].defined() ? part.copy_(grads[i]) : part.zero_();
  }
}

// For a view of consecutive slices. A negative start counts from the end.
Backward run_gradient(const Tensor& self, const Tensor& result, int64_t dim, int64_t start) {
  if (result.is_same_size(self)) return same_gradient();
  const int64_t size = self.size(dim), length = result.size(dim);
  const int64_t before = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  return [dim, lengths = std::array{before, length, size - before - length}](const Tensor& grad, Gradients& to) {
    send_parts({Tensor(), grad, Tensor()}, lengths, dim, to);
  };
}

// For a write that replaces all the elements with those of its second tensor, if it has one.
Backward replacing_gradient(const Tensor& target) {
  // The base of a view gets its zeros from write_backward.
  return [is_view = base_of(target) != nullptr](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) is_view ? void(to[0] = Tensor()) : void(to.total(0));
    if (to.needs(1)) to[1] = grad;
  };
}

std::vector<Tensor> independent(std::vector<Tensor> parts) {
  for (const Tensor& part : parts) {
    leave_base(part);
    separate_version(part);
  }
  return parts;
}

}  // namespace

Window::Window(IntArrayRef given_sizes, IntArrayRef given_strides, int64_t given_offset, bool complex)
    : sizes(given_sizes), strides(given_strides), offset(given_offset), is_complex(complex) {
  if (!complex) return;
  for (int64_t& stride : strides) stride *= 2;
  offset *= 2;
  sizes.push_back(2);
  strides.push_back(1);
}

Window::Window(const Tensor& tensor)
    : Window(tensor.sizes(), tensor.strides(), tensor.storage_offset(), tensor.is_complex()) {}

Backward view_backward(const Window& input, const Window& view) {
  return [input, view](const Tensor& grad, Gradients& to) { send_through_view(input, view, grad, to); };
}

Backward write_backward(const Window& base, const Window& view) {
  return [base, view](const Tensor& grad, Gradients& to) {
    WICK_CHECK_WITH(NotImplementedError, !may_overlap(base),
                    "a tensor whose elements share memory was written through a view");
    const bool reuses = to.needs(0) && is_disposable(grad);
    Tensor buffer = as_reals(grad);
    int64_t start = base.offset;
    const bool lies_over = is_dense(base) && can_lay_over(buffer, base, view);
    // A gradient that will not be written to can lend the written part its memory.
    const bool lends = lies_over && !reuses;
    if (lends && to.needs(1)) to[1] = in_dtype_of(view, look_through(view, buffer, start));
    if (lends && !to.needs(0)) return;
    if (!reuses || !lies_over) {
      start = std::min(base.offset, view.offset);
      const int64_t extent = std::max(base.offset + extent_of(base), view.offset + extent_of(view)) - start;
      const Tensor values = buffer;
      buffer = extent == values.numel() ? values.new_empty({extent}) : values.new_zeros({extent});
      look_through(base, buffer, start).copy_(values);
    }
    const Tensor written = look_through(view, buffer, start);
    if (!lends && to.needs(1)) to[1] = in_dtype_of(view, written.clone());
    if (!to.needs(0)) return;
    written.zero_();
    to[0] = in_dtype_of(base, look_through(base, buffer, start));
  };
}

WICK_RULE(detach) { return {}; }
WICK_RULE(view_dtype) { return result.dtype() == self.dtype() ? same_gradient() : Backward(); }
WICK_RULE(alias) { return same_gradient(); }
WICK_RULE(expand) { return same_gradient(); }
WICK_RULE(view) { return reshaped_gradient(); }
WICK_RULE(reshape) { return reshaped_gradient(); }
WICK_RULE(squeeze) { return reshaped_gradient(); }
WICK_RULE(squeeze_dim) { return reshaped_gradient(); }
WICK_RULE(squeeze_dims) { return reshaped_gradient(); }
WICK_RULE(unsqueeze) { return reshaped_gradient(); }

WICK_RULE(t) {
  return [](const Tensor& grad) { return grad.t(); };
}
WICK_RULE(transpose_int) {
  return [dim0, dim1](const Tensor& grad) { return grad.transpose(dim0, dim1); };
}
WICK_RULE(numpy_T) {
  return [](const Tensor& grad) { return grad.numpy_T(); };
}
WICK_RULE(permute) {
  DimVector inverse(dims.size());
  for (size_t d = 0; d < dims.size(); ++d) inverse[wrap_dim(dims[d], self.dim())] = static_cast<int64_t>(d);
  return [inverse](const Tensor& grad) { return grad.permute(inverse); };
}
WICK_RULE(movedim_intlist) {
  return [from = DimVector(destination), to = DimVector(source)](const Tensor& grad) { return grad.movedim(from, to); };
}
WICK_RULE(movedim_int) {
  return [source, destination](const Tensor& grad) { return grad.movedim(destination, source); };
}

WICK_RULE(select_int) {
  return part_gradient([=](const Tensor& whole) { return whole.select(dim, index); });
}
WICK_RULE(slice_Tensor) {
  if (step == 1 || result.is_same_size(self)) return run_gradient(self, result, dim, start.value_or(0));
  return part_gradient([=](const Tensor& whole) { return whole.slice(dim, start, end, step); });
}
WICK_RULE(narrow) { return run_gradient(self, result, dim, start); }
WICK_RULE(diagonal) {
  return part_gradient([=](const Tensor& whole) { return whole.diagonal(offset, dim1, dim2); });
}

WICK_RULE(select_scatter) {
  return replaced_part_gradient([=](const Tensor& whole) { return whole.select(dim, index); });
}
WICK_RULE(slice_scatter) {
  return replaced_part_gradient([=](const Tensor& whole) { return whole.slice(dim, start, end, step); });
}
WICK_RULE(diagonal_scatter) {
  return replaced_part_gradient([=](const Tensor& whole) { return whole.diagonal(offset, dim1, dim2); });
}

WICK_RULE(split_with_sizes) {
  return
      [lengths = DimVector(split_sizes), dim](TensorList grads, Gradients& to) { send_parts(grads, lengths, dim, to); };
}
WICK_WHEN_RECORDED(unsafe_chunk) { return independent(self.chunk(chunks, dim)); }
WICK_WHEN_RECORDED(unsafe_split_Tensor) { return independent(self.split(split_size, dim)); }

WICK_RULE(as_strided) { return view_backward(Window(self), Window(result)); }

WICK_RULE(unfold) {
  const int64_t dim = wrap_dim(dimension, self.dim());
  // Frames that overlap a few deep take a pass for each layer.
  if (constexpr int64_t kFewLayers = 8; step < size && size / kFewLayers <= step && result.numel() > 0) {
    return [dim, step](const Tensor& grad, Gradients& to) {
      const Tensor sum = ops::overlap_add(grad.to(toOpMathType(grad.scalar_type())).movedim(dim, -2), step);
      const int64_t unread = to.sizes(0)[dim] - sum.size(-1);
      return (unread == 0 ? sum : constant_pad_nd(sum, {0, unread})).movedim(-1, dim);
    };
  }
  // As if the input were contiguous, since it may be one whose elements share memory.
  const DimVector strides = contiguous_strides(self.sizes());
  DimVector steps = strides;
  steps.push_back(self.dim() == 0 ? 1 : strides[dim]);
  if (self.dim() > 0 && result.size(dim) > 1) steps[dim] *= step;
  return view_backward({self.sizes(), strides, 0, self.is_complex()}, {result.sizes(), steps, 0, self.is_complex()});
}

WICK_RULE(view_as_real) {
  return [](const Tensor& grad) { return view_as_complex(grad.clone(MemoryFormat::Contiguous)); };
}
WICK_RULE(view_as_complex) {
  return [](const Tensor& grad) { return view_as_real(grad); };
}

WICK_RULE(clone) { return same_gradient(); }
WICK_RULE(contiguous) { return same_gradient(); }
WICK_RULE(to_dtype_layout) { return same_gradient(); }
WICK_RULE(to_device) { return same_gradient(); }
WICK_RULE(to_dtype) { return same_gradient(); }
WICK_RULE(_to_copy) { return same_gradient(); }
WICK_RULE(to_dense) { return same_gradient(); }
WICK_RULE(to_mkldnn) { return same_gradient(); }
WICK_WHEN_RECORDED(to_other) { return self.to(other.device(), other.scalar_type(), non_blocking, copy, memory_format); }

WICK_RULE(copy_) { return replacing_gradient(self); }
WICK_RULE(fill__Tensor) { return replacing_gradient(self); }
WICK_RULE(fill__Scalar) { return replacing_gradient(self); }
WICK_RULE(fill_Scalar) { return replacing_gradient(result); }
WICK_RULE(fill_Tensor) { return replacing_gradient(result); }
WICK_RULE(zero_) { return replacing_gradient(self); }

// Its composition goes through the bits of its inputs.
WICK_RULE(nextafter) {
  return [moves = op.save(self != other)](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) to[0] = where(*moves, grad, 0);
    if (to.needs(1)) to.total(1);
  };
}

}  // namespace wick::autodiff

wick::Tensor wick::ops::record_overlap_add(const Tensor& frames, int64_t hop) {
  autodiff::Recorder op("OverlapAddBackward0", {frames});
  Tensor result = overlap_add(frames, hop);
  if (op.set_results(result))
    op.record([length = frames.size(-1), hop](const Tensor& grad) { return grad.unfold(-1, length, hop); });
  return result;
}

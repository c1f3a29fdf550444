// The gradients of padding.
#include <algorithm>

#include "autograd/rule.h"

namespace wick::autodiff {
namespace {

// A new tensor: the middle of `grad`, to which each border is added where it was copied from.
Tensor folded(const Tensor& grad, IntArrayRef pad, std::string_view mode) {
  if (pad.empty()) return grad.clone();
  const IntArrayRef rest = pad.slice(0, pad.size() - 2);
  const int64_t dim = -std::ssize(pad) / 2, before = pad.end()[-2], after = pad.back();
  const int64_t size = grad.size(dim) - before - after;
  Tensor middle = folded(grad.narrow(dim, before, size), rest, mode);
  for (const bool is_first : {true, false}) {
    const int64_t width = is_first ? before : after;
    if (width == 0) continue;
    const Tensor border = folded(grad.narrow(dim, is_first ? 0 : before + size, width), rest, mode);
    if (mode == "reflect") {
      middle.narrow(dim, is_first ? 1 : size - 1 - width, width).add_(width == 1 ? border : border.flip(dim));
    } else if (mode == "replicate") {
      middle.narrow(dim, is_first ? 0 : size - 1, 1).add_(width == 1 ? border : border.sum(dim, true));
    } else {
      middle.narrow(dim, is_first ? size - width : 0, width).add_(border);
    }
  }
  return middle;
}

// With cropping, the ops that `forward` is composed of are recorded instead.
template <class Forward>
Tensor padded(const Tensor& self, IntArrayRef pad, std::string_view mode, const Forward& forward) {
  if (std::ranges::any_of(pad, [](int64_t amount) { return amount < 0; })) return forward(self, pad);
  Recorder op("PadBackward0", {self});
  Tensor result = forward(self.detach(), pad);
  if (op.set_results(result))
    op.record([pad = DimVector(pad), mode = std::string(mode)](const Tensor& grad) { return folded(grad, pad, mode); });
  return result;
}

}  // namespace

WICK_RULE(constant_pad_nd) {
  DimVector back;
  for (const int64_t amount : pad) back.push_back(-amount);
  return [back](const Tensor& grad) { return constant_pad_nd(grad, back); };
}

WICK_WHEN_RECORDED(pad) {
  if (mode == "constant") return ops::pad(self, pad, mode, value);
  return padded(self, pad, mode, [&](const Tensor& x, IntArrayRef) { return ops::pad(x, pad, mode, value); });
}
WICK_WHEN_RECORDED(reflection_pad1d) { return padded(self, padding, "reflect", ops::reflection_pad1d); }
WICK_WHEN_RECORDED(reflection_pad2d) { return padded(self, padding, "reflect", ops::reflection_pad2d); }
WICK_WHEN_RECORDED(reflection_pad3d) { return padded(self, padding, "reflect", ops::reflection_pad3d); }
WICK_WHEN_RECORDED(replication_pad1d) { return padded(self, padding, "replicate", ops::replication_pad1d); }
WICK_WHEN_RECORDED(replication_pad2d) { return padded(self, padding, "replicate", ops::replication_pad2d); }
WICK_WHEN_RECORDED(replication_pad3d) { return padded(self, padding, "replicate", ops::replication_pad3d); }

}  // namespace wick::autodiff

// The losses over the scores of classes, [classes] or [batch, classes, ...], and their gradients.
#include <wick/ops/creation.h>

#include "cpu/backward.h"
#include "ops/backward.h"
#include "ops/images.h"
#include "ops/losses.h"
#include "ops/reduction.h"

namespace wick::ops {
namespace {

// One for each slice of the scores.
DimVector sizes_of_losses(IntArrayRef scores) {
  DimVector sizes(scores);
  sizes.erase(sizes.begin() + class_dim(scores));
  return sizes;
}

Tensor checked_labels(IntArrayRef scores, const Tensor& target, OptionalTensor weight, int64_t reduction) {
  check_classes(scores, weight);
  check_reduction(reduction);
  const DimVector expected = sizes_of_losses(scores);
  const Tensor labels = expected.empty() && target.numel() == 1 ? target.reshape({}) : target;
  WICK_CHECK(labels.sizes() == IntArrayRef(expected), "the target must have sizes ", expected, ", got ",
             target.sizes());
  WICK_CHECK_WITH(TypeError, target.dtype() == kLong || target.dtype() == kByte, "the target must be Long, got ",
                  target.scalar_type());
  return dense_as(labels, kLong);
}

// The weights of the classes, broadcasting to the scores.
Tensor along_classes(OptionalTensor weight, IntArrayRef scores) {
  if (!weight) return {};
  DimVector sizes(scores.size(), 1);
  sizes[class_dim(scores)] = weight->numel();
  return widened(*weight).view(sizes);
}

// For the composed forms: which class each slice picks, and with what weight.
struct Picks {
  Picks(IntArrayRef scores, const Tensor& labels, OptionalTensor weight, int64_t ignore_index)
      : dim(class_dim(scores)),
        ignored(labels == ignore_index),
        classes(labels.masked_fill(ignored, 0).unsqueeze(dim)) {
    shares = weight ? from(along_classes(weight, scores).expand(scores)).masked_fill(ignored, 0) : ~ignored;
  }
  Tensor from(const Tensor& scores) const { return widened(scores.gather(dim, classes).squeeze(dim)); }

  int64_t dim;
  Tensor ignored, classes, shares;
};

// Those of the scores as [batch, classes, the rest], if they can be viewed so.
std::optional<DimVector> strides_as_slices(const Tensor& scores) {
  if (scores.dim() <= 2) return DimVector{scores.stride(0), scores.stride(-1), 0};
  const IntArrayRef sizes = scores.sizes();
  return view_strides(sizes, scores.strides(), {sizes[0], sizes[1], multiply_integers(sizes.slice(2))});
}

Tensor number_as(double value, ScalarType dtype) {
  Tensor result = new_tensor({}, dtype, kCPU);
  Scalar(value).store(bytes_of(result), dtype);
  return result;
}

}  // namespace

void check_classes(IntArrayRef scores, OptionalTensor weight) {
  WICK_CHECK(!scores.empty(), "needs a score for each class, got no dimensions");
  const int64_t count = scores[class_dim(scores)];
  WICK_CHECK(!weight || weight->sizes() == IntArrayRef(count), "needs a weight for each of ", count,
             " classes, got sizes ", weight->sizes());
}

// It takes any number of dimensions. The total weight has the dtype of the arithmetic, where it cannot overflow.
std::tuple<Tensor, Tensor> nll_loss_forward(const Tensor& self, const Tensor& target, OptionalTensor weight,
                                            int64_t reduction, int64_t ignore_index) {
  check_floating(self);
  const Tensor labels = checked_labels(self.sizes(), target, weight, reduction);
  const ScalarType dtype = self.scalar_type(), compute = toOpMathType(dtype);
  const std::optional<DimVector> strides = strides_as_slices(self);
  if (!suit_kernel({self, weight}) || !strides) {
    const Picks picks(self.sizes(), labels, weight, ignore_index);
    const Tensor losses = (-picks.from(self) * picks.shares).masked_fill_(picks.ignored, 0);
    const Tensor total = picks.shares.sum(compute);
    return {reduction == kMean ? (losses.sum() / total).to(dtype) : reduced(losses, reduction, dtype), total};
  }
  const Tensor weights = dense_as(weight, compute);
  const Tensor losses = reduction == kNone ? new_tensor(labels.sizes(), dtype, kCPU) : Tensor();
  Slices slices = slices_along(self, self, class_dim(self.sizes()));
  slices.result = losses.defined() ? bytes_of(losses) : nullptr;
  const auto [loss, total] = cpu::negative_log_likelihood(
      slices, strides->data(), {labels.const_data_ptr<int64_t>(), weight ? bytes_of(weights) : nullptr, ignore_index});
  return {losses.defined() ? losses : number_as(reduction == kMean ? loss / total : loss, dtype),
          number_as(total, compute)};
}

Tensor class_loss_backward(const Tensor& grad, IntArrayRef sizes, OptionalTensor log_probs, const ClassLoss& loss) {
  const auto& [target, weight, reduction, ignore_index, total_weight] = loss;
  const Tensor labels = checked_labels(sizes, target, weight, reduction);
  WICK_CHECK(grad.numel() == (reduction == kNone ? labels.numel() : 1) && total_weight.numel() == 1,
             "needs a gradient for each loss and one total weight, got sizes ", grad.sizes(), " and ",
             total_weight.sizes());
  const ScalarType compute = toOpMathType(log_probs ? log_probs->scalar_type() : grad.scalar_type());
  // Zeros in 16 bits cost less than the kernel's floats.
  const bool stays_narrow = !log_probs && grad.dtype() != compute;
  if (stays_narrow || !suit_kernel({grad, log_probs, weight, total_weight}) || multiply_integers(sizes) == 0) {
    const Picks picks(sizes, labels, weight, ignore_index);
    const Tensor each = widened(grad).reshape(reduction == kNone ? labels.sizes() : IntArrayRef()) * picks.shares;
    const Tensor factors = (reduction == kMean ? each / total_weight.reshape({}) : each)
                               .masked_fill(picks.ignored, 0)
                               .unsqueeze(picks.dim);
    if (log_probs) return (log_probs->exp() * factors).scatter_add(picks.dim, picks.classes, -factors);
    return grad.new_zeros(sizes).scatter_(picks.dim, picks.classes, (0 - factors).to(grad.scalar_type()));
  }
  const Tensor grads = dense_as(grad, compute), weights = dense_as(weight, compute),
               scores = dense_as(log_probs, compute);
  Tensor result = new_tensor(sizes, compute, kCPU);
  Slices slices = slices_along(result, result, class_dim(sizes));
  slices.input = log_probs ? bytes_of(scores) : nullptr;
  cpu::negative_log_likelihood_backward(
      slices, {labels.const_data_ptr<int64_t>(), weight ? bytes_of(weights) : nullptr, ignore_index}, bytes_of(grads),
      reduction == kNone ? 1 : 0, reduction == kMean ? 1 / total_weight.item<double>() : 1);
  return result;
}

Tensor nll_loss_backward(const Tensor& grad_output, const Tensor& self, const Tensor& target, OptionalTensor weight,
                         int64_t reduction, int64_t ignore_index, const Tensor& total_weight) {
  check_floating(grad_output);
  return class_loss_backward(grad_output, self.sizes(), {}, {target, weight, reduction, ignore_index, total_weight})
      .to(self.scalar_type());
}

Tensor nll_loss_nd(const Tensor& self, const Tensor& target, OptionalTensor weight, int64_t reduction,
                   int64_t ignore_index) {
  return std::get<0>(wick::nll_loss_forward(self, target, weight, reduction, ignore_index));
}

Tensor nll_loss(const Tensor& self, const Tensor& target, OptionalTensor weight, int64_t reduction,
                int64_t ignore_index) {
  WICK_CHECK(self.dim() <= 2, "needs 1 or 2 dimensions, got sizes ", self.sizes());
  return ops::nll_loss_nd(self, target, weight, reduction, ignore_index);
}

Tensor cross_entropy_loss(const Tensor& self, const Tensor& target, OptionalTensor weight, int64_t reduction,
                          int64_t ignore_index, double label_smoothing) {
  WICK_CHECK(label_smoothing >= 0 && label_smoothing <= 1, "label_smoothing must be between 0 and 1, got ",
             label_smoothing);
  check_floating(self);
  check_classes(self.sizes(), weight);
  const int64_t dim = class_dim(self.sizes());
  const double spread = label_smoothing / static_cast<double>(self.size(dim));
  const Tensor log_probs = widened(self).log_softmax(dim);
  if (target.is_floating_point()) {
    check_same_sizes(self, target);
    const Tensor shares = label_smoothing == 0 ? widened(target) : widened(target) * (1 - label_smoothing) + spread;
    return reduced(-weighted(log_probs * shares, along_classes(weight, self.sizes())).sum(dim), reduction,
                   promoteTypes(self.scalar_type(), target.scalar_type()));
  }
  const auto [loss, total_weight] = wick::nll_loss_forward(log_probs, target, weight, reduction, ignore_index);
  if (label_smoothing == 0) return loss.to(self.scalar_type());
  const Tensor sums = weighted(log_probs, along_classes(weight, self.sizes())).sum(dim);
  const Tensor even = sums.masked_fill((target == ignore_index).view_as(sums), 0) * spread;
  const Tensor rest = reduction == kNone ? even : reduction == kSum ? even.sum() : even.sum() / total_weight;
  return (loss * (1 - label_smoothing) - rest).to(self.scalar_type());
}

}  // namespace wick::ops

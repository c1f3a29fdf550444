// Ops whose result has an element for each set flag of a mask.
#include "cpu/compact.h"
#include "cuda/compact.h"
#include "ops/selection.h"

namespace wick::ops {
namespace {

// A mask, and how many of its flags are set. On CUDA, making one waits for the device.
class Flags {
 public:
  explicit Flags(const Tensor& mask)
      : flags_(mask.contiguous()), counted_{array_of(flags_).as<uint8_t>(), mask.numel(), nullptr} {
    if (mask.numel() == 0) return;
    starts_ = new_tensor(counted_.blocks() + 1, kLong, mask.device());
    counted_.starts = array_of(starts_).as<int64_t>();
    WICK_RUN(mask.device(), count_flags, counted_);
    count_ = mask.is_cpu() ? counted_.starts[counted_.blocks()] : starts_[-1].item<int64_t>();
  }

  Tensor pick(const Tensor& source) const {
    Tensor result = new_tensor(count_, source.scalar_type(), source.device());
    if (count_ > 0) WICK_RUN(source.device(), compact, array_of(result).data, array_of(source.contiguous()), counted_);
    return result;
  }

  Tensor coordinates() const {
    Tensor result = new_tensor({count_, flags_.dim()}, kLong, flags_.device());
    if (result.numel() > 0)
      WICK_RUN(flags_.device(), list_flags, array_of(result).as<int64_t>(), flags_.sizes(), counted_);
    return result;
  }

 private:
  Tensor flags_, starts_;
  CountedMask counted_;
  int64_t count_ = 0;
};

void check_mask(const Tensor& mask) {
  WICK_CHECK_WITH(TypeError, mask.scalar_type() == kBool, "the mask must be Bool, got ", mask.scalar_type());
}

DimVector broadcast_sizes(const Tensor& self, const Tensor& mask) {
  DimVector sizes(self.sizes());
  broadcast_into(sizes, mask.sizes());
  return sizes;
}

}  // namespace

Tensor nonzero(const Tensor& self) { return Flags(self.element_size() == 1 ? self : self.to(kBool)).coordinates(); }

std::vector<Tensor> where(const Tensor& condition) {
  return ops::nonzero(condition.dim() == 0 ? condition.view(1) : condition).unbind(1);
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  check_mask(mask);
  if (self.sizes() == mask.sizes()) return Flags(mask).pick(self);
  const DimVector sizes = broadcast_sizes(self, mask);
  return Flags(mask.expand(sizes)).pick(self.expand(sizes));
}

void masked_scatter_(Tensor& self, const Tensor& mask, const Tensor& source) {
  check_mask(mask);
  check_values(self, source);
  const Tensor target = self.is_contiguous() ? self.view(-1) : self;
  const Tensor coordinates = ops::nonzero(mask.expand(self.sizes()).reshape(target.sizes()));
  const int64_t count = coordinates.size(0);
  WICK_CHECK(source.numel() >= count, "the mask picks ", count, " elements, but the source has ", source.numel());
  const std::vector<Tensor> columns = coordinates.unbind(1);
  target.index_put_(std::vector<std::optional<Tensor>>(columns.begin(), columns.end()),
                    source.reshape(-1).narrow(0, 0, count), false);
}

Tensor masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) {
  Tensor result = self.expand(broadcast_sizes(self, mask)).clone(MemoryFormat::Contiguous);
  ops::masked_scatter_(result, mask, source);
  return result;
}

}  // namespace wick::ops

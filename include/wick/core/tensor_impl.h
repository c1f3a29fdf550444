// What a Tensor points to: a dtype and a geometry over a storage.
#pragma once

#include <wick/base/array_ref.h>
#include <wick/core/storage.h>

#include <cstddef>

namespace wick {

inline constexpr int64_t kMaxDim = 64;

struct GradientState;

class WICK_API TensorImpl final {
 public:
  // What sets a tensor apart from a strided one on the CPU. An op tests all of them, for all inputs, in one branch.
  enum Trait : uint8_t { kUndefined = 1, kOnDevice = 2, kOpaque = 4 };

  // What every Tensor() points to, so that reading a property needs no test for null.
  static TensorImpl undefined;

  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;

  unsigned traits() const { return traits_; }
  ScalarType dtype() const { return dtype_; }
  Device device() const { return device_; }
  int64_t dim() const { return dim_; }
  int64_t numel() const { return numel_; }
  int64_t storage_offset() const { return offset_; }
  IntArrayRef sizes() const { return IntArrayRef(geometry_, dim_); }
  IntArrayRef strides() const { return IntArrayRef(geometry_ + dim_, dim_); }
  bool is_contiguous() const { return contiguous_; }
  StorageImpl* storage() const { return storage_; }
  // Not cached, since the storage moves when it grows.
  std::byte* data() const { return static_cast<std::byte*>(storage_->data()) + offset_ * itemsize_; }
  int64_t itemsize() const { return itemsize_; }
  // The tensor, itself no view, that this is a view of; or null.
  TensorImpl* base() const { return base_; }
  GradientState* gradient_state() const { return gradient_state_; }

  // The caller has checked that the geometry is valid and stays within the storage.
  void set_geometry(IntArrayRef sizes, IntArrayRef strides, int64_t offset);
  // Makes this tensor another name for what `source` holds.
  void assign(const TensorImpl& source);

  uint32_t use_count() const { return references_.count(); }
  void retain() const noexcept {
    if (this != &undefined) references_.retain();
  }
  void release() noexcept {
    if (this != &undefined && references_.release()) destroy();
  }

 private:
  friend struct detail::Blocks;
  static constexpr size_t kInlineDims = 5;

  constexpr TensorImpl() : traits_(kUndefined), dim_(1), inline_geometry_{0, 1} {}
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the geometry is written next.
  TensorImpl(StorageImpl* storage, ScalarType dtype, Device device, unsigned traits)
      : dtype_(dtype),
        device_(device),
        traits_(static_cast<uint8_t>(traits)),
        itemsize_(static_cast<uint8_t>(elementSize(dtype))),
        storage_(storage) {}
  ~TensorImpl() = default;
  void destroy() noexcept;

  detail::RefCount references_;
  ScalarType dtype_ = ScalarType::Undefined;
  Device device_ = kCPU;
  uint8_t traits_;
  uint8_t dim_ = 0;
  uint8_t itemsize_ = 0;
  bool contiguous_ = true;
  bool shares_block_ = false;  // Whether it lives in the block of the storage that it was made with.
  StorageImpl* storage_ = nullptr;
  int64_t offset_ = 0;
  int64_t numel_ = 0;
  TensorImpl* base_ = nullptr;
  GradientState* gradient_state_ = nullptr;
  int64_t* geometry_ = inline_geometry_;  // The sizes, then the strides.
  int64_t inline_geometry_[2 * kInlineDims];
};

}  // namespace wick

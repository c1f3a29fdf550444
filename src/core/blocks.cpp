// The life of TensorImpl and StorageImpl, and the per-thread free lists that they come from.
#include "core/blocks.h"

#include <wick/core/lending.h>

#include <cstdlib>
#include <new>

#include "base/per_thread.h"
#include "base/sanitizer.h"
#include "core/arena.h"
#include "core/geometry.h"
#include "core/host_memory.h"
#include "core/recording.h"

namespace wick {
namespace {

// Every block has room for a TensorImpl, a StorageImpl, then this much data. Class 0 holds just one of the two.
constexpr size_t kDataBytes[] = {0, 128, 384, 1024};
constexpr uint8_t kClasses = std::size(kDataBytes);
constexpr size_t kHeaderBytes = 192;
static_assert(sizeof(TensorImpl) + sizeof(StorageImpl) <= kHeaderBytes && kHeaderBytes % kAlignment == 0);

constexpr int kListLength = kAddressSanitizer ? 0 : 1024;

struct FreeBlock {
  FreeBlock* next;
};

// `room` is 0 before the thread's first allocation and after its end, which sends blocks straight to free().
struct FreeLists {
  FreeBlock* heads[kClasses];
  int room[kClasses];
  bool opened;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local FreeLists lists{};

struct ListCloser {
  ~ListCloser() {
    for (uint8_t block_class = 0; block_class < kClasses; ++block_class) {
      lists.room[block_class] = 0;
      FreeBlock*& head = lists.heads[block_class];
      while (head != nullptr) std::free(std::exchange(head, head->next));
    }
  }
};

[[gnu::noinline]] std::byte* new_block(uint8_t block_class) {
  if (!lists.opened) {
    per_thread([] { return ListCloser(); });
    lists.opened = true;
    for (int& room : lists.room) room = kListLength;
  }
  void* block = std::aligned_alloc(kAlignment, kHeaderBytes + kDataBytes[block_class]);
  WICK_CHECK_WITH(OutOfMemoryError, block != nullptr, "cannot allocate a tensor");
  return static_cast<std::byte*>(block);
}

std::byte* take_block(uint8_t block_class) {
  FreeBlock* block = lists.heads[block_class];
  if (block == nullptr) [[unlikely]]
    return new_block(block_class);
  lists.heads[block_class] = block->next;
  ++lists.room[block_class];
  return reinterpret_cast<std::byte*>(block);
}

void give_block(void* block, uint8_t block_class) {
  if (lists.room[block_class] == 0) [[unlikely]]
    return std::free(block);
  --lists.room[block_class];
  lists.heads[block_class] = new (block) FreeBlock{lists.heads[block_class]};
}

uint8_t class_holding(size_t nbytes) {
  uint8_t block_class = kAddressSanitizer ? kClasses : 0;
  while (block_class < kClasses && nbytes > kHeaderBytes + kDataBytes[block_class]) ++block_class;
  return block_class;
}

void release_memory(const Memory& memory) {
  if (memory.release != nullptr) memory.release(memory.context);
}

}  // namespace

struct detail::Blocks {
  static StorageImpl* place_storage(std::byte* block, uint8_t block_class, Memory memory, int64_t numel,
                                    ScalarType dtype, Device device, Ownership ownership) {
    return new (block + sizeof(TensorImpl)) StorageImpl(memory, numel, dtype, device, ownership, block_class);
  }

  // Takes over one reference to the storage.
  static TensorImpl* place_tensor(std::byte* block, StorageImpl* storage, ScalarType dtype, unsigned traits = 0) {
    const Device device = storage->device();
    return new (block) TensorImpl(storage, dtype, device, traits | (device.is_cpu() ? 0 : TensorImpl::kOnDevice));
  }

  // A storage with room for a tensor before it and, unless the sanitizer needs that apart, with its data after it.
  static StorageImpl* small_storage(int64_t numel, size_t nbytes, ScalarType dtype) {
    if (kAddressSanitizer)
      return Storage(allocate_host(nbytes), numel, dtype, kCPU, Ownership::owned).unsafeReleaseStorageImpl();
    const uint8_t block_class = nbytes <= kDataBytes[1] ? 1 : nbytes <= kDataBytes[2] ? 2 : 3;
    std::byte* block = take_block(block_class);
    return place_storage(block, block_class, {block + kHeaderBytes}, numel, dtype, kCPU, Ownership::owned);
  }

  static std::byte* block_of(StorageImpl* storage) {
    return reinterpret_cast<std::byte*>(storage) - sizeof(TensorImpl);
  }

  static Tensor small_tensor(IntArrayRef sizes, int64_t numel, size_t nbytes, ScalarType dtype) {
    StorageImpl* storage = small_storage(numel, nbytes, dtype);
    TensorImpl* impl = place_tensor(block_of(storage), storage, dtype);
    impl->shares_block_ = true;
    impl->numel_ = numel;
    impl->dim_ = static_cast<uint8_t>(sizes.size());
    int64_t stride = 1;
    for (size_t d = sizes.size(); d-- > 0;) {
      impl->inline_geometry_[d] = sizes[d];
      impl->inline_geometry_[sizes.size() + d] = stride;
      stride *= sizes[d] > 0 ? sizes[d] : 1;
    }
    return Tensor::adopt(impl);
  }

  static Tensor host_tensor(IntArrayRef sizes, ScalarType dtype) {
    const int64_t numel = checked_numel(sizes);
    const size_t nbytes = static_cast<size_t>(numel) * elementSize(dtype);
    if (nbytes <= kDataBytes[kClasses - 1] && sizes.size() <= TensorImpl::kInlineDims) [[likely]] {
      return small_tensor(sizes, numel, nbytes, dtype);
    }
    return large_tensor(sizes, numel, nbytes, dtype);
  }

  [[gnu::noinline]] static Tensor large_tensor(IntArrayRef sizes, int64_t numel, size_t nbytes, ScalarType dtype) {
    return tensor_over(Storage(allocate_tensor_data(nbytes), numel, dtype, kCPU, Ownership::owned), dtype, sizes,
                       contiguous_strides(sizes));
  }

  static Tensor view(const Tensor& tensor, ScalarType dtype) {
    TensorImpl* source = tensor.unsafeGetTensorImpl();
    TensorImpl* base = source->base_ != nullptr ? source->base_ : source;
    const bool is_tracked = source->gradient_state_ != nullptr || (source->all_traits() & TensorImpl::kWatched) != 0;
    TensorImpl* impl = place_tensor(take_block(0), source->storage_, dtype);
    impl->base_ = base;
    impl->rewrites_ = base->rewrites_;
    impl->storage_->retain();
    base->references_.retain();
    Tensor view = Tensor::adopt(impl);
    if (is_tracked) [[unlikely]] {
      source->note_unrecorded_use();
      if (base->requires_grad()) impl->traits_ |= TensorImpl::kWatched;
      impl->share_version_of(*source);
    }
    return view;
  }

  static Tensor detached(const TensorImpl& source) {
    TensorImpl* impl = place_tensor(take_block(0), source.storage_, source.dtype_, source.traits());
    impl->storage_->retain();
    Tensor result = Tensor::adopt(impl);
    impl->set_geometry(source.sizes(), source.strides(), source.offset_);
    if (source.gradient_state_ != nullptr) impl->share_version_of(source);
    return result;
  }

  static void forbid_growth(StorageImpl& storage) {
    if (storage.ownership_ == Ownership::owned) storage.ownership_ = Ownership::borrowed;
  }
};

constinit StorageImpl StorageImpl::none_({}, 0, ScalarType::Undefined, kCPU, Ownership::read_only, 0);
constinit TensorImpl TensorImpl::undefined;

void TensorImpl::note_unrecorded_use() const noexcept { recording.lost_track |= recording.enabled && requires_grad(); }

Storage::Storage(Memory memory, int64_t numel, ScalarType dtype, Device device, Ownership ownership) try
    : impl_(detail::Blocks::place_storage(take_block(0), 0, memory, numel, dtype, device, ownership)) {
} catch (...) {
  release_memory(memory);
}

void StorageImpl::release() noexcept {
  if (!references_.release()) return;
  release_memory(memory_);
  give_block(detail::Blocks::block_of(this), block_class_);
}

void TensorImpl::destroy() noexcept {
  if (gradient_state_ != nullptr) destroy_gradient_state();
  if (base_ != nullptr && base_->references_.release()) base_->destroy();
  if (geometry_ != inline_geometry_) delete[] geometry_;
  if (shares_block_) {
    // The block lasts as long as the storage in it, to which this tensor has held a reference all along.
    auto* housed = std::launder(reinterpret_cast<StorageImpl*>(this + 1));
    if (storage_ != housed) storage_->release();
    poison(this, sizeof(TensorImpl));
    housed->release();
  } else {
    storage_->release();
    give_block(this, 0);
  }
}

void TensorImpl::set_geometry(IntArrayRef sizes, IntArrayRef strides, int64_t offset) {
  if ((traits_ & kRequiresGrad) != 0) [[unlikely]]
    note_unrecorded_use();
  const size_t dims = sizes.size();
  int64_t* geometry = inline_geometry_;
  if (dims > kInlineDims) [[unlikely]] {
    if (dims > kMaxDim) refuse_sizes(sizes);
    geometry = new int64_t[2 * dims];
  }
  int64_t numel = 1;
  bool contiguous = true;
  for (size_t d = dims; d-- > 0;) {
    contiguous &= sizes[d] == 1 || strides[d] == numel;
    numel *= sizes[d];
    geometry[dims + d] = strides[d];
    geometry[d] = sizes[d];
  }
  if (geometry_ != inline_geometry_) [[unlikely]]
    delete[] geometry_;
  geometry_ = geometry;
  dim_ = static_cast<uint8_t>(dims);
  numel_ = numel;
  offset_ = offset;
  contiguous_ = contiguous || numel == 0;
}

void TensorImpl::assign(const TensorImpl& source) {
  if (this == &source) return;
  set_geometry(source.sizes(), source.strides(), source.offset_);
  dtype_ = source.dtype_;
  itemsize_ = source.itemsize_;
  device_ = source.device_;
  traits_ = static_cast<uint8_t>((traits_ & kGradientTraits) | source.traits());
  source.note_unrecorded_use();
  if (storage_ == source.storage_) return;
  // A tensor that shares a block keeps its one reference to the storage in it, whichever storage it uses.
  const void* housed = shares_block_ ? this + 1 : nullptr;
  if (source.storage_ != housed) source.storage_->retain();
  if (StorageImpl* previous = std::exchange(storage_, source.storage_); previous != housed) previous->release();
  if (base_ != nullptr) std::exchange(base_, nullptr)->release();
}

[[gnu::flatten]] Tensor new_host_tensor(IntArrayRef sizes, ScalarType dtype) {
  return detail::Blocks::host_tensor(sizes, dtype);
}

Tensor tensor_over(Storage storage, ScalarType dtype, IntArrayRef sizes, IntArrayRef strides, int64_t offset) {
  std::byte* block = take_block(0);
  Tensor tensor = Tensor::adopt(detail::Blocks::place_tensor(block, storage.unsafeReleaseStorageImpl(), dtype));
  tensor.unsafeGetTensorImpl()->set_geometry(sizes, strides, offset);
  return tensor;
}

[[gnu::flatten]] Tensor view_of(const Tensor& tensor, ScalarType dtype, IntArrayRef sizes, IntArrayRef strides,
                                int64_t offset) {
  Tensor view = detail::Blocks::view(tensor, dtype);
  view.unsafeGetTensorImpl()->set_geometry(sizes, strides, offset);
  return view;
}

[[gnu::flatten]] Tensor detached(const Tensor& tensor) {
  return detail::Blocks::detached(*tensor.unsafeGetTensorImpl());
}

void* allocate_small(size_t nbytes) {
  const uint8_t block_class = class_holding(nbytes);
  return block_class < kClasses ? take_block(block_class) : ::operator new(nbytes);
}

void free_small(void* block, size_t nbytes) noexcept {
  const uint8_t block_class = class_holding(nbytes);
  block_class < kClasses ? give_block(block, block_class) : ::operator delete(block);
}

void forbid_growth(const Storage& storage) { detail::Blocks::forbid_growth(*storage.unsafeGetStorageImpl()); }

Tensor opaque_tensor(Storage storage, IntArrayRef sizes) {
  std::byte* block = take_block(0);
  StorageImpl* held = storage.unsafeReleaseStorageImpl();
  Tensor tensor = Tensor::adopt(detail::Blocks::place_tensor(block, held, held->dtype(), TensorImpl::kOpaque));
  tensor.unsafeGetTensorImpl()->set_geometry(sizes, contiguous_strides(sizes), 0);
  return tensor;
}

}  // namespace wick

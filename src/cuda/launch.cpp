// The table of loaded kernels, which a launch reads without a lock.
#include "cuda/launch.h"

#include <wick/base/small_vector.h>

#include <atomic>
#include <bit>
#include <mutex>

#include "cuda/compile.h"
#include "cuda/driver.h"

namespace wick::cuda {
namespace {

// Strings count by their addresses, which at worst loads a kernel twice.
using Key = SmallVector<uint64_t, 32>;

struct Instance {
  Key key;
  Instance* next;
  std::mutex loading;
  std::atomic<CUfunction> function = nullptr;
};

Instance& instance_for(const Key& key) {
  constexpr int kBucketBits = 11;
  static constinit std::atomic<Instance*> buckets[1 << kBucketBits] = {};
  uint64_t hash = 0;
  for (const uint64_t word : key) hash = std::rotl(hash, 7) + word;
  std::atomic<Instance*>& bucket = buckets[hash * 0x9E3779B97F4A7C15 >> (64 - kBucketBits)];
  const auto find = [&] {
    Instance* instance = bucket.load(std::memory_order_acquire);
    while (instance != nullptr && instance->key != key) instance = instance->next;
    return instance;
  };
  if (Instance* known = find()) [[likely]]
    return *known;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (find() == nullptr) bucket = new Instance{key, bucket};
  return *find();
}

std::string program_for(Kernel kernel, ArrayRef<TemplateArgument> instance, int64_t max_threads, size_t nbytes) {
  std::string function = kernel.name;
  for (size_t i = 0; i < instance.size(); ++i) function += (i == 0 ? "<" : ", ") + instance[i].text();
  if (!instance.empty()) function += ">";
  return str("#include \"cuda/kernels/", kernel.file, "\"\n", "WICK_ENTRY(wick_", kernel.name, ", ", max_threads, ", ",
             nbytes, ", ", function, ")\n");
}

[[gnu::noinline]] void load(Instance& instance, Device device, Kernel kernel, const std::string& program) {
  const std::lock_guard lock(instance.loading);
  if (instance.function != nullptr) return;
  const DeviceProperties& properties = device_properties(device.index());
  const std::string cubin = compile(program, 10 * properties.major + properties.minor);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  WICK_DRIVER(cuModuleLoadData, &module, cubin.data());
  WICK_DRIVER(cuModuleGetFunction, &function, module, str("wick_", kernel.name).c_str());
  int static_bytes = 0;
  WICK_DRIVER(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  WICK_DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              properties.max_shared_bytes - static_bytes);
  instance.function = function;
}

bool is_legal(const Extent& blocks) {
  return blocks.x >= 1 && blocks.y >= 1 && blocks.z >= 1 && blocks.x <= kMaxBlocksX && blocks.y <= kMaxBlocksYZ &&
         blocks.z <= kMaxBlocksYZ;
}

}  // namespace

std::string TemplateArgument::text() const {
  const int64_t value = bits_ >> 2;
  switch (bits_ & 3) {
    case kDtype: return str("dtypes::", static_cast<ScalarType>(value));
    case kName: return reinterpret_cast<const char*>(value);  // NOLINT(performance-no-int-to-ptr)
    case kNumber: return str(value);
    default: return str("Enumerator<", value, ">{}");
  }
}

void launch_bytes(Device device, Kernel kernel, ArrayRef<TemplateArgument> arguments_of_template, const Grid& grid,
                  const void* arguments, size_t nbytes) {
  const auto& [blocks, threads, shared_bytes] = grid;
  WICK_CHECK(is_legal(blocks), "the kernel ", kernel.name, " cannot run on ", blocks.x, " x ", blocks.y, " x ",
             blocks.z, " blocks");
  // The compiler must leave registers for this many threads.
  const auto max_threads =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(threads.x * threads.y * threads.z - 1) | 255));
  Key key{reinterpret_cast<uint64_t>(kernel.file), reinterpret_cast<uint64_t>(kernel.name),
          static_cast<uint64_t>(max_threads + device.index())};
  for (const TemplateArgument argument : arguments_of_template) key.push_back(argument.bits());
  Instance& instance = instance_for(key);

  const DeviceScope scope(device);
  if (instance.function.load(std::memory_order_acquire) == nullptr) [[unlikely]]
    load(instance, device, kernel, program_for(kernel, arguments_of_template, max_threads, nbytes));
  void* parameters[] = {const_cast<void*>(arguments)};
  WICK_DRIVER(cuLaunchKernel, instance.function, blocks.x, blocks.y, blocks.z, threads.x, threads.y, threads.z,
              shared_bytes, current_stream(device), parameters, nullptr);
}

}  // namespace wick::cuda

// The table of loaded kernels, which a launch reads without a lock.
#include "cuda/launch.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "cuda/compile.h"
#include "cuda/driver.h"

namespace wick::cuda {
namespace {

// What tells instances apart. Strings count by their addresses, which at worst loads a kernel twice.
struct Key {
  Kernel kernel;
  int64_t max_threads;
  Device device;
  ArrayRef<TemplateArgument> arguments;

  uint64_t hash() const {
    auto sum = reinterpret_cast<uint64_t>(kernel.name);
    for (const TemplateArgument argument : arguments) sum = std::rotl(sum, 7) + argument.bits();
    return sum * 0x9E3779B97F4A7C15;
  }
  bool operator==(const Key& other) const {
    return kernel.name == other.kernel.name && kernel.file == other.kernel.file && max_threads == other.max_threads &&
           device == other.device && arguments.size() == other.arguments.size() &&
           std::equal(arguments.begin(), arguments.end(), other.arguments.begin());
  }
};

struct Instance {
  Instance(const Key& wanted, Instance* following) : arguments(wanted.arguments.vec()), key(wanted), next(following) {
    key.arguments = arguments;
  }

  std::vector<TemplateArgument> arguments;
  Key key;
  Instance* next;
  std::mutex loading;
  bool starts_early = false;  // See await_earlier_work.
  std::atomic<CUfunction> function = nullptr;
};

Instance& instance_for(const Key& key) {
  constexpr int kBucketBits = 11;
  static constinit std::atomic<Instance*> buckets[1 << kBucketBits] = {};
  std::atomic<Instance*>& bucket = buckets[key.hash() >> (64 - kBucketBits)];
  const auto find = [&] {
    Instance* instance = bucket.load(std::memory_order_acquire);
    while (instance != nullptr && instance->key != key) instance = instance->next;
    return instance;
  };
  if (Instance* known = find()) [[likely]]
    return *known;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (find() == nullptr) bucket = new Instance(key, bucket);
  return *find();
}

std::string program_for(const Key& key, size_t argument_bytes) {
  std::string function = key.kernel.name;
  for (size_t i = 0; i < key.arguments.size(); ++i) function += (i == 0 ? "<" : ", ") + key.arguments[i].text();
  if (!key.arguments.empty()) function += ">";
  return str("#include \"cuda/kernels/", key.kernel.file, "\"\n", "WICK_ENTRY(wick_", key.kernel.name, ", ",
             key.max_threads, ", ", argument_bytes, ", ", function, ")\n");
}

[[gnu::noinline]] void load(Instance& instance, size_t argument_bytes) {
  const std::lock_guard lock(instance.loading);
  if (instance.function != nullptr) return;
  const DeviceProperties& properties = device_properties(instance.key.device.index());
  const std::string cubin =
      compile(program_for(instance.key, argument_bytes), 10 * properties.major + properties.minor);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  WICK_DRIVER(cuModuleLoadData, &module, cubin.data());
  WICK_DRIVER(cuModuleGetFunction, &function, module, str("wick_", instance.key.kernel.name).c_str());
  int static_bytes = 0;
  WICK_DRIVER(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  WICK_DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              properties.max_shared_bytes - static_bytes);
  instance.starts_early = properties.major >= 9;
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
    case kName: return reinterpret_cast<const char*>(value);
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
  Instance& instance = instance_for({kernel, max_threads, device, arguments_of_template});
  const DeviceScope scope(device);
  if (instance.function.load(std::memory_order_acquire) == nullptr) [[unlikely]]
    load(instance, nbytes);

  CUlaunchAttribute early_start;
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;
  const auto narrow = [](int64_t count) { return static_cast<unsigned>(count); };
  const CUlaunchConfig config{narrow(blocks.x),     narrow(blocks.y),
                              narrow(blocks.z),     narrow(threads.x),
                              narrow(threads.y),    narrow(threads.z),
                              narrow(shared_bytes), current_stream(device),
                              &early_start,         instance.starts_early ? 1U : 0U};
  void* parameters[] = {const_cast<void*>(arguments)};
  WICK_DRIVER(cuLaunchKernelEx, &config, instance.function, parameters, nullptr);
}

}  // namespace wick::cuda

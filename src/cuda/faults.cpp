// Each device has one fault record in mapped host memory, so that looking for a fault costs one load.
#include "cuda/faults.h"

#include <atomic>
#include <mutex>

#include "cuda/driver.h"

namespace wick::cuda {
namespace {

constinit std::mutex mutex;
constinit std::atomic<FaultRecord*> records[kMaxDevices] = {};

[[gnu::noinline]] FaultRecord* make_record(Device device) {
  const std::lock_guard lock(mutex);
  if (records[device.index()] == nullptr) {
    const DeviceScope scope(device);
    void* memory = nullptr;
    WICK_DRIVER(cuMemHostAlloc, &memory, sizeof(FaultRecord), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    records[device.index()] = new (memory) FaultRecord{};
  }
  return records[device.index()];
}

}  // namespace

FaultReporter fault_reporter(Device device, const char* op) {
  FaultRecord* record = records[device.index()].load(std::memory_order_acquire);
  return {record != nullptr ? record : make_record(device), op};
}

void throw_reported_fault(Device device) {
  FaultRecord* record = records[device.index()].load(std::memory_order_acquire);
  if (record == nullptr) return;
  const std::atomic_ref state(record->state);
  if (state != FaultRecord::kWritten) return;
  const std::lock_guard lock(mutex);
  if (state != FaultRecord::kWritten) return;
  const FaultRecord fault = *record;
  state = FaultRecord::kEmpty;
  const std::string earlier = str("an earlier call of ", fault.op, " on ", device, " failed: ");
  WICK_CHECK(fault.cause == nullptr, earlier, fault.cause);
  WICK_THROW(IndexError, earlier, "index ", fault.index, " is out of range for size ", fault.size);
}

}  // namespace wick::cuda

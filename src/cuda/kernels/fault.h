// How a kernel reports bad input without a trap, which would end the context. It must then skip the access.
#pragma once

#include "cuda/kernels/integers.h"

namespace wick::cuda {

// The strings are in host memory: a kernel only passes them on.
struct FaultRecord {
  static constexpr int kEmpty = 0, kClaimed = 1, kWritten = 2;
  int state;
  const char* op;
  const char* cause;  // Null for an index out of range.
  int64_t index, size;
};

struct FaultReporter {
  FaultRecord* record;
  const char* op;
  const char* cause = nullptr;  // A string literal, which the host may set for a fault of another kind.

#ifdef __CUDACC_RTC__
  void report(int64_t index = 0, int64_t size = 0) const {
    volatile FaultRecord& shared = *record;
    if (shared.state != FaultRecord::kEmpty) return;
    if (atomicCAS(&record->state, FaultRecord::kEmpty, FaultRecord::kClaimed) != FaultRecord::kEmpty) return;
    shared.op = op;
    shared.cause = cause;
    shared.index = index;
    shared.size = size;
    __threadfence_system();
    shared.state = FaultRecord::kWritten;
  }

  // Whether 0 <= index < size. If not, it is reported.
  bool check(int64_t index, int64_t size) const {
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) return true;
    report(index, size);
    return false;
  }
  // The same, after counting a negative index from the end.
  bool wrap(int64_t& index, int64_t size) const {
    if (index < 0 && index >= -size) index += size;
    return check(index, size);
  }
#endif
};

}  // namespace wick::cuda

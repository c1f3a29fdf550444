// Runs a grid on the host: block after block, each thread of a block on a fiber of its own.
#pragma once

#include <cstddef>

#include "hardware.h"

namespace emulator {

inline constexpr size_t kMaxSharedBytes = 227 << 10;

using Entry = void (*)(const void* arguments);
void run_grid(Entry entry, const void* arguments, uint3 blocks, uint3 threads, size_t shared_bytes);

[[noreturn]] void die(const char* reason);

}  // namespace emulator

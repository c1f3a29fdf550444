// What the emulator gives to the kernels that it runs. They are compiled without a standard library.
#pragma once

struct uint3 {
  unsigned x, y, z;
};
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

// Waits for the block's other threads, and returns how many of all gave true.
int barrier(bool predicate);
// Waits for the lanes in the mask, and returns the word that each lane gave.
const unsigned long* exchange(unsigned mask, unsigned long word);
void* shared_memory();

}  // namespace emulator

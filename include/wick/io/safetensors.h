// Reads weights in the safetensors format.
#pragma once

#include <wick/core/tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace wick {

// The file's tensors by name: contiguous, on the CPU, and each with its own writable memory. The whole header is
// checked before any tensor is allocated; a fault throws an Error that names the file and the cause.
WICK_API std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path);

}  // namespace wick

// From source text to machine code, by way of NVRTC or the disk cache.
#pragma once

#include <string>

namespace wick::cuda {

// A cubin for an architecture such as 90. The program may include any embedded source.
std::string compile(const std::string& program, int architecture);

}  // namespace wick::cuda

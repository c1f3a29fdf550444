// The text of the kernels and of all that they include.
#pragma once

#include <wick/base/array_ref.h>

namespace wick::cuda {

struct SourceFile {
  const char* name;
  const char* text;
};

ArrayRef<SourceFile> embedded_sources();

}  // namespace wick::cuda

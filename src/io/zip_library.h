// What miniz does for ZipReader. In a build without miniz, each function throws an error that says so.
#pragma once

#include <functional>

#include "io/extent.h"

namespace wick::io {

// In the archive's order. Each entry lies within the file.
void for_each_zip_entry(const Source& source, const std::function<void(Extent)>& visit);

// Fills `bytes` from the start of a deflated stream, if it holds that many.
bool inflate_start(std::string_view deflated, std::string& bytes);

}  // namespace wick::io

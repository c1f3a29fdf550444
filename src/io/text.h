// Names and other text that come from files.
#pragma once

#include <wick/io/error.h>

#include "base/text.h"

namespace wick::io {

bool is_utf8(std::string_view text);

// Escaped, shortened if long, and in quotes, for a message.
std::string quote(std::string_view name);

// Whether a path is relative, and has no ".." that could lead out of the folder where it starts.
bool stays_in_folder(std::string_view path);

// Makes the message "op: file: cause", or "op: cause" if there is no file.
void name_file(Error& error, std::string_view op, std::string_view file);

// Runs `work`, and names the op and the file in an Error from it.
template <class Work>
auto naming(std::string_view op, std::string_view file, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    name_file(error, op, file);
    throw;
  } catch (const std::bad_alloc&) {
    OutOfMemoryError error("out of host memory");
    name_file(error, op, file);
    throw OutOfMemoryError(error);
  }
}

// Runs `work`, and puts the part of the file that it is about before the cause of an Error from it.
template <class Work>
void about(const std::string& part, const Work& work) {
  try {
    work();
  } catch (Error& error) {
    error = Error(str(part, ": ", error.what()));
    throw;
  }
}

}  // namespace wick::io

// Reading a file that comes with a model.
#pragma once

#include <filesystem>
#include <fstream>
#include <stdexcept>

// Puts the file's name on any error.
template <class Reader>
auto read_file(const std::filesystem::path& path, const Reader& read) {
  try {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot open the file");
    return read(file);
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

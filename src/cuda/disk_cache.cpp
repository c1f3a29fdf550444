// An entry is a file named by the digest of its key. It holds a digest of the key and the bytes, then the bytes.
#include "cuda/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace wick::cuda {
namespace {

constexpr size_t kDigestLength = 32;

std::string wanted_folder() {
  const auto variable = [](const char* name) {
    const char* value = secure_getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (const std::string own = variable("WICK_CACHE_DIR"); !own.empty()) return own + "/kernels";
  if (const std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/')) return caches + "/wick/kernels";
  const std::string home = variable("HOME");
  return home.empty() ? home : home + "/.cache/wick/kernels";
}

// Empty if there is no folder, or if someone else could plant code in it.
std::string path_of(std::string_view key) {
  const std::string folder = wanted_folder();
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), S_IRWXU);
  }
  struct stat status {};
  const bool is_private = stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? folder + "/" + digest(key) : "";
}

std::string seal(std::string_view key, std::string_view bytes) { return digest(digest(key) + digest(bytes)); }

}  // namespace

// FNV-1a.
std::string digest(std::string_view bytes) {
  __extension__ using Wide = unsigned __int128;
  constexpr Wide kPrime = (Wide{1} << 88) + 0x13B;
  Wide hash = Wide{0x6C62272E07BB0142} << 64 | 0x62B821756295C58D;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * kPrime;
  std::string text(kDigestLength, '0');
  for (size_t i = kDigestLength; i-- > 0; hash >>= 4) text[i] = "0123456789abcdef"[hash & 15];
  return text;
}

std::optional<std::string> read_cached(std::string_view key) {
  FILE* file = std::fopen(path_of(key).c_str(), "rbe");
  if (file == nullptr) return std::nullopt;
  std::string entry;
  char buffer[1 << 14];
  while (const size_t count = std::fread(buffer, 1, sizeof(buffer), file)) entry.append(buffer, count);
  std::fclose(file);
  if (entry.size() < kDigestLength) return std::nullopt;
  std::string bytes = entry.substr(kDigestLength);
  if (!entry.starts_with(seal(key, bytes))) return std::nullopt;
  return bytes;
}

void write_cached(std::string_view key, std::string_view bytes) {
  const std::string path = path_of(key);
  if (path.empty()) return;
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const std::string entry = seal(key, bytes).append(bytes);
  const bool written = write(file, entry.data(), entry.size()) == static_cast<ssize_t>(entry.size());
  if (close(file) != 0 || !written || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

}  // namespace wick::cuda

// Reading and mapping files, and the wording of errors about them.
#include "io/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace wick {

FileError::FileError(int code) : Error(std::generic_category().message(code)), code_(code) {}

std::string escaped(std::string_view text) { return escaped_except("", text); }

namespace io {

static_assert(std::endian::native == std::endian::little, "the bytes of files are used as they are");

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

std::string quote(std::string_view name) {
  constexpr size_t kShown = 200;
  return str('\'', escaped(name.substr(0, kShown)), name.size() > kShown ? "...'" : "'");
}

bool stays_in_folder(std::string_view path) {
  std::string parts = str('/', path, '/');
  std::ranges::replace(parts, '\\', '/');
  return !parts.starts_with("//") && parts.find("/../") == std::string::npos && parts.find('\0') == std::string::npos;
}

void name_file(Error& error, std::string_view op, std::string_view file) {
  error.set_op(file.empty() ? std::string(op) : str(op, ": ", escaped(file)));
}

struct Source::File {
  int descriptor = -1;
  std::shared_ptr<void> mapping;

  ~File() {
    if (descriptor >= 0) close(descriptor);
  }
};

Source Source::open(const std::string& path) {
  WICK_CHECK_WITH(ValueError, path.find('\0') == std::string::npos, "the path has a null character");
  Source source;
  source.path_ = path;
  source.file_ = std::make_shared<File>();
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = source.file_->descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) throw FileError(errno);
  if (S_ISDIR(status.st_mode)) throw FileError(EISDIR);
  WICK_CHECK(S_ISREG(status.st_mode), "it is a pipe or a device, not a regular file");
  source.size_ = static_cast<uint64_t>(status.st_size);
  return source;
}

Source Source::over(std::string_view memory) {
  Source source;
  source.memory_ = memory.data();
  source.size_ = memory.size();
  return source;
}

void Source::check_range(uint64_t offset, uint64_t count) const {
  WICK_CHECK(offset <= size_ && count <= size_ - offset, "the file is truncated: it has ", size_, " bytes, but ", count,
             " should follow byte ", offset);
}

void Source::read(uint64_t offset, void* destination, size_t count) const {
  check_range(offset, count);
  auto* to = static_cast<char*>(destination);
  if (file_ == nullptr) {
    std::copy_n(memory_ + offset, count, to);
    return;
  }
  for (size_t done = 0; done < count;) {
    const ssize_t got = pread(file_->descriptor, to + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) throw FileError(errno);
    WICK_CHECK(got != 0, "the file shrank while it was read");
    done += std::max<ssize_t>(got, 0);
  }
}

std::string Source::read(uint64_t offset, size_t count) const {
  check_range(offset, count);
  std::string bytes(count, '\0');
  read(offset, bytes.data(), count);
  return bytes;
}

std::string Source::head(size_t count) const { return read(0, std::min<uint64_t>(count, size_)); }

Storage Source::map(uint64_t offset, int64_t numel, ScalarType dtype) const {
  if (file_ == nullptr || numel == 0 || offset % elementSize(dtype) != 0) return {};
  check_range(offset, numel * elementSize(dtype));
  if (file_->mapping == nullptr) {
    void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file_->descriptor, 0);
    if (start == MAP_FAILED) throw FileError(errno);
    file_->mapping = {start, [size = size_](void* address) { munmap(address, size); }};
  }
  const Memory memory{static_cast<char*>(file_->mapping.get()) + offset,
                      [](void* share) { delete static_cast<std::shared_ptr<void>*>(share); },
                      new std::shared_ptr<void>(file_->mapping)};
  return {memory, numel, dtype, kCPU, Ownership::borrowed};
}

void refuse_failed_download(const Source& source) {
  WICK_CHECK(source.size() > 0, "the file is truncated: it is empty");
  const std::string start = source.head(256);
  if (start.find('\0') != std::string::npos) return;
  WICK_CHECK(!start.starts_with("version "),
             "it is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`");
  const size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");  // Spaces and a byte order mark.
  WICK_CHECK(first == std::string::npos || start[first] != '<', "it is an HTML page; the download went wrong");
}

}  // namespace io
}  // namespace wick

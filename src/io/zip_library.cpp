// Reads a zip archive's directory, and the start of an entry, through miniz.
#include "io/zip_library.h"

#include "base/fork.h"

#ifdef WICK_WITHOUT_MINIZ

namespace wick::io {
namespace {

[[noreturn]] void refuse() { WICK_THROW(NotImplementedError, "needs miniz, which this build of wick lacks"); }

}  // namespace

void for_each_zip_entry(const Source& /*source*/, const std::function<void(Extent)>& /*visit*/) { refuse(); }
bool inflate_start(std::string_view /*deflated*/, std::string& /*bytes*/) { refuse(); }

}  // namespace wick::io

#else

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>

#include <cstring>

namespace wick::io {
namespace {

constexpr uint64_t kMaxDeflateRatio = 1032;  // The format can do no better.

class Directory {
 public:
  explicit Directory(const Source& source) : source_(source) {
    archive_.m_pIO_opaque = this;
    archive_.m_pRead = [](void* self, mz_uint64 offset, void* to, size_t count) -> size_t {
      try {
        static_cast<Directory*>(self)->source_.read(offset, to, count);
        return count;
      } catch (const std::exception&) {
        return 0;
      }
    };
    check(mz_zip_reader_init(&archive_, source.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY));
  }
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  ~Directory() { mz_zip_reader_end(&archive_); }

  mz_uint size() { return mz_zip_reader_get_num_files(&archive_); }

  Extent entry(mz_uint index) {
    mz_zip_archive_file_stat stat;
    {
      // miniz calls mktime, whose lock would stay locked in the child of a fork.
      static constinit TableMutex mutex;
      const std::lock_guard lock(mutex);
      check(mz_zip_reader_file_stat(&archive_, index, &stat));
    }
    std::string name(mz_zip_reader_get_filename(&archive_, index, nullptr, 0), '\0');
    mz_zip_reader_get_filename(&archive_, index, name.data(), static_cast<mz_uint>(name.size()));
    name.pop_back();
    WICK_CHECK(stat.m_is_supported, quote(name), " is encrypted, or compressed by a method other than deflate");
    const bool is_deflated = stat.m_method != 0;
    const uint64_t offset = data_offset(name, stat.m_local_header_ofs);
    source_.check_range(offset, stat.m_comp_size);
    WICK_CHECK(is_deflated ? stat.m_uncomp_size <= stat.m_comp_size * kMaxDeflateRatio
                           : stat.m_uncomp_size == stat.m_comp_size,
               "the file is damaged: ", quote(name), " cannot hold ", stat.m_uncomp_size, " bytes in ",
               stat.m_comp_size);
    return {name, offset, stat.m_uncomp_size, is_deflated ? stat.m_comp_size : 0, stat.m_crc32};
  }

 private:
  void check(mz_bool succeeded) {
    WICK_CHECK(succeeded, "the file is truncated or damaged: its zip directory cannot be read (",
               mz_zip_get_error_string(mz_zip_peek_last_error(&archive_)), ")");
  }

  // miniz does not say where an entry's data starts: after a header of its own, its name and some padding.
  uint64_t data_offset(const std::string& name, uint64_t header_offset) const {
    constexpr size_t kHeaderBytes = 30;
    const std::string header = source_.read(header_offset, kHeaderBytes + name.size());
    uint16_t lengths[2];
    std::memcpy(lengths, &header[kHeaderBytes - sizeof(lengths)], sizeof(lengths));
    WICK_CHECK(header.starts_with("PK\3\4") && lengths[0] == name.size() && header.ends_with(name),
               "the file is damaged: ", quote(name), " is not where the zip directory says");
    return header_offset + header.size() + lengths[1];
  }

  const Source& source_;
  mz_zip_archive archive_{};
};

}  // namespace

void for_each_zip_entry(const Source& source, const std::function<void(Extent)>& visit) {
  Directory directory(source);
  for (mz_uint i = 0; i < directory.size(); ++i) visit(directory.entry(i));
}

bool inflate_start(std::string_view deflated, std::string& bytes) {
  const auto inflater = std::make_unique<tinfl_decompressor>();
  tinfl_init(inflater);
  size_t taken = deflated.size(), given = bytes.size();
  auto* to = reinterpret_cast<mz_uint8*>(bytes.data());
  tinfl_decompress(inflater.get(), reinterpret_cast<const mz_uint8*>(deflated.data()), &taken, to, to, &given,
                   TINFL_FLAG_HAS_MORE_INPUT | TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF);
  return given == bytes.size();
}

}  // namespace wick::io

#endif

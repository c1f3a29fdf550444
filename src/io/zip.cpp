// Checks a zip archive's entries, and writes archives. miniz's writer is not used: that computes each checksum itself,
// a byte at a time, which is several times slower than the writing.
#include "io/zip.h"

#include <algorithm>
#include <cstring>

#include "io/sink.h"
#include "io/zip_library.h"

namespace wick::io {
namespace {

// Weights hardly compress, so only a file of little but zeros comes near this.
uint64_t max_inflated_bytes(uint64_t file_bytes) { return (uint64_t{1} << 30) + 100 * file_bytes; }

constexpr uint64_t kInZip64 = UINT32_MAX;  // In place of a number that is in the zip64 field.
constexpr uint64_t kZip64Version = 45;

// Numbers, each with its width in bytes.
std::string record(std::initializer_list<std::pair<uint64_t, size_t>> fields) {
  std::string bytes;
  for (const auto& [number, width] : fields) bytes += little_endian(number, width);
  return bytes;
}

std::string extra_field(std::string_view id, const std::string& content) {
  return std::string(id) + little_endian(content.size(), 2) + content;
}

}  // namespace

ZipReader::ZipReader(Source source) : source_(std::move(source)) {
  refuse_failed_download(source_);
  WICK_CHECK(is_zip(source_), "it is not a zip archive");
  uint64_t stored_bytes = 0, inflated_bytes = 0;
  for_each_zip_entry(source_, [&](Extent entry) {
    if (entry.name.ends_with('/')) return;
    stored_bytes += entry.deflated_bytes != 0 ? entry.deflated_bytes : entry.nbytes;
    inflated_bytes += entry.nbytes;
    WICK_CHECK(stored_bytes <= source_.size(), "the file is damaged: its entries overlap");
    WICK_CHECK(inflated_bytes <= max_inflated_bytes(source_.size()), "its ", source_.size(),
               " bytes decompress to more than the limit, which is 1 GiB plus 100 times the file's size");
    WICK_CHECK(positions_.emplace(entry.name, entries_.size()).second, "the file is damaged: it has two entries named ",
               quote(entry.name));
    entries_.push_back(std::move(entry));
  });
  if (!entries_.empty()) folder_ = entries_[0].name.substr(0, entries_[0].name.find('/') + 1);
}

const Extent* ZipReader::find(std::string_view name) const {
  const auto found = positions_.find(folder_ + std::string(name));
  return found != positions_.end() ? &entries_[found->second] : nullptr;
}

const Extent& ZipReader::at(std::string_view name) const {
  const Extent* entry = find(name);
  WICK_CHECK(entry != nullptr, "the file is damaged: it has no entry ", quote(name));
  return *entry;
}

std::string ZipReader::head(const Extent& entry, size_t count) const {
  count = std::min<uint64_t>(count, entry.nbytes);
  if (entry.deflated_bytes == 0) return source_.read(entry.offset, count);
  // libdeflate inflates only whole entries. A code takes at most two bytes, and a block's tables a few hundred.
  const std::string deflated = source_.read(entry.offset, std::min<uint64_t>(entry.deflated_bytes, 2 * count + 4096));
  std::string bytes(count, '\0');
  WICK_CHECK(inflate_start(deflated, bytes), "the file is damaged: ", quote(entry.name), " does not decompress");
  return bytes;
}

void ZipWriter::add(const std::string& name, std::string_view bytes, std::string_view header) {
  constexpr uint64_t kAlignment = 64, kUtf8Names = 1 << 11, kEarliestDate = 0x21;
  WICK_CHECK_WITH(ValueError, name.size() <= UINT16_MAX && is_utf8(name),
                  "a name in a zip archive must be short UTF-8");
  const uint64_t offset = sink_.position(), nbytes = header.size() + bytes.size();
  const bool is_large = std::max(offset, nbytes) >= kInZip64;
  const uint64_t short_size = is_large ? kInZip64 : nbytes;
  // The version needed, flags, method, time, date, checksum, both sizes and the name's length.
  const std::string common = record({{is_large ? kZip64Version : 20, 2},
                                     {kUtf8Names, 2},
                                     {0, 2},
                                     {0, 2},
                                     {kEarliestDate, 2},
                                     {checksum_of(bytes, checksum_of(header)), 4},
                                     {short_size, 4},
                                     {short_size, 4},
                                     {name.size(), 2}});
  const auto zip64 = [&](const std::string& numbers) {
    return is_large ? extra_field(little_endian(1, 2), numbers) : "";
  };
  const auto local_header = [&](size_t padding) {
    const std::string extra = zip64(record({{nbytes, 8}, {nbytes, 8}})) + extra_field("FB", std::string(padding, 'Z'));
    return "PK\3\4" + common + little_endian(extra.size(), 2) + name + extra;
  };
  sink_.write(local_header((0 - offset - local_header(0).size()) % kAlignment));
  sink_.write(header);
  sink_.write(bytes);

  const std::string extra = zip64(record({{nbytes, 8}, {nbytes, 8}, {offset, 8}}));
  // The zeros are the comment's length, the disk, and the attributes.
  directory_ += "PK\1\2" + little_endian(kZip64Version, 2) + common +
                record({{extra.size(), 2}, {0, 2}, {0, 2}, {0, 6}, {is_large ? kInZip64 : offset, 4}}) + name + extra;
  ++count_;
}

void ZipWriter::finish() {
  const uint64_t offset = sink_.position(), nbytes = directory_.size();
  sink_.write(directory_);
  if (count_ >= UINT16_MAX || offset + nbytes >= kInZip64) {
    sink_.write("PK\6\6" + record({{44, 8},
                                   {kZip64Version, 2},
                                   {kZip64Version, 2},
                                   {0, 8},
                                   {count_, 8},
                                   {count_, 8},
                                   {nbytes, 8},
                                   {offset, 8}}));
    sink_.write("PK\6\7" + record({{0, 4}, {offset + nbytes, 8}, {1, 4}}));
  }
  const uint64_t count = std::min<uint64_t>(count_, UINT16_MAX);
  sink_.write(
      "PK\5\6" +
      record(
          {{0, 4}, {count, 2}, {count, 2}, {std::min(nbytes, kInZip64), 4}, {std::min(offset, kInZip64), 4}, {0, 2}}));
}

bool is_zip(const Source& source) {
  const std::string start = source.head(4);
  return start == "PK\3\4" || start == "PK\5\6";  // The second has no entries.
}

bool is_torchscript(const ZipReader& archive) {
  return std::ranges::any_of(archive.entries(), [&](const Extent& entry) {
    return entry.name.starts_with(archive.folder() + "code/") && entry.name.ends_with(".py") &&
           read_bytes(archive.source(), entry, kMaxDocumentBytes).find("  def ") != std::string::npos;
  });
}

void refuse_torchscript() {
  WICK_THROW(
      Error,
      "it is a TorchScript model, which wick does not run. In Python, write "
      "`torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")` in place of torch.jit.save, "
      "or `torch.save(model.state_dict(), \"model.pt\")` for the weights alone");
}

}  // namespace wick::io

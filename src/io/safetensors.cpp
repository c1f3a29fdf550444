// Reads safetensors files: an 8-byte header length, a JSON header, then the tensors' bytes end to end.
#include <wick/io/safetensors.h>
#include <wick/wick.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <system_error>
#include <vector>

namespace wick {
namespace {

static_assert(std::endian::native == std::endian::little, "the file's bytes are used as they are");

using nlohmann::json;

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

constexpr std::pair<std::string_view, ScalarType> kDtypes[] = {
    {"BOOL", kBool}, {"U8", kByte},       {"I8", kChar},   {"I16", kShort},  {"I32", kInt},          {"I64", kLong},
    {"F16", kHalf},  {"BF16", kBFloat16}, {"F32", kFloat}, {"F64", kDouble}, {"C64", kComplexFloat},
};

struct Entry {
  std::string name;
  ScalarType dtype;
  std::vector<int64_t> shape;
  int64_t begin;  // Bytes from the end of the header.
  int64_t end;
};

void read_bytes(std::istream& file, void* destination, size_t count) {
  file.read(static_cast<char*>(destination), static_cast<std::streamsize>(count));
  WICK_CHECK(file.good(), "reading failed, or the file shrank while it was read");
}

// What a failed download leaves in a weight file's place. As a header length, text is always over the limit.
const char* describe_text(std::string_view start) {
  if (start.starts_with("version ")) return "it is a Git LFS pointer, not the weights; fetch them with `git lfs pull`";
  const size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");  // Spaces and a byte order mark.
  if (first != std::string_view::npos && start[first] == '<') return "it is an HTML page; the download went wrong";
  if (start.starts_with("PK\3\4")) return "it is a zip archive, as torch.save writes";
  return "its first eight bytes are not a header length";
}

std::string read_header(std::istream& file, uint64_t file_bytes) {
  uint64_t length = 0;
  WICK_CHECK(file_bytes >= sizeof(length), "the file is truncated: it has only ", file_bytes, " bytes");
  read_bytes(file, &length, sizeof(length));
  WICK_CHECK(length <= kMaxHeaderBytes,
             "not a safetensors file: ", describe_text({reinterpret_cast<const char*>(&length), sizeof(length)}));
  WICK_CHECK(length <= file_bytes - sizeof(length), "the file is truncated: it has ", file_bytes,
             " bytes, but its header alone takes ", length + sizeof(length));
  std::string header(length, '\0');
  read_bytes(file, header.data(), header.size());
  return header;
}

ScalarType parse_dtype(const std::string& name, const json& fields) {
  const auto field = fields.find("dtype");
  WICK_CHECK(field != fields.end() && field->is_string(), "tensor '", name, "' has no dtype");
  const auto& spelling = field->get_ref<const std::string&>();
  for (const auto& [known, dtype] : kDtypes)
    if (known == spelling) return dtype;
  WICK_THROW(Error, "tensor '", name, "' has dtype ", spelling, ", which wick does not support");
}

std::vector<int64_t> parse_counts(const std::string& name, const json& fields, const char* key) {
  const auto is_count = [](const json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= uint64_t{INT64_MAX};
  };
  const auto field = fields.find(key);
  WICK_CHECK(field != fields.end() && field->is_array() && std::all_of(field->begin(), field->end(), is_count),
             "tensor '", name, "' needs '", key, "' to be a list of non-negative integers");
  return field->get<std::vector<int64_t>>();
}

Entry parse_entry(const std::string& name, const json& fields) {
  const ScalarType dtype = parse_dtype(name, fields);
  std::vector<int64_t> shape = parse_counts(name, fields, "shape");
  const std::vector<int64_t> offsets = parse_counts(name, fields, "data_offsets");
  WICK_CHECK(offsets.size() == 2, "tensor '", name, "' needs two data_offsets, got ", offsets.size());

  // A zero does not excuse the other sizes from this check, since the strides are their products.
  auto bytes = static_cast<int64_t>(elementSize(dtype));
  for (const int64_t size : shape) {
    const bool overflows = __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes);
    WICK_CHECK(!overflows, "tensor '", name, "' has the impossibly large shape ", IntArrayRef(shape));
  }
  if (std::ranges::count(shape, 0) > 0) bytes = 0;
  WICK_CHECK(offsets[1] - offsets[0] == bytes, "tensor '", name, "' of shape ", IntArrayRef(shape), " and dtype ",
             dtype, " takes ", bytes, " bytes, but its data_offsets are ", IntArrayRef(offsets));
  return {name, dtype, std::move(shape), offsets[0], offsets[1]};
}

// In the order of their data.
std::vector<Entry> parse_entries(const std::string& text) {
  const json header = json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
  WICK_CHECK(header.is_object(), "the header is not a valid JSON object");
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items())
    if (name != "__metadata__") entries.push_back(parse_entry(name, fields));
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  return entries;
}

// The tensors must tile the data exactly, which also bounds what a file can make us allocate by its own size.
void check_tiling(const std::vector<Entry>& entries, int64_t data_bytes) {
  int64_t end = 0;
  for (const Entry& entry : entries) {
    WICK_CHECK(entry.begin == end, "tensor '", entry.name, "' ",
               entry.begin < end ? "overlaps another" : "follows a gap", ": it starts at byte ", entry.begin,
               " of the data instead of ", end);
    end = entry.end;
  }
  WICK_CHECK(end <= data_bytes, "the file is truncated: its tensors take ", end, " bytes, but only ", data_bytes,
             " follow the header");
  WICK_CHECK(end == data_bytes, "the file has ", data_bytes - end, " bytes after its last tensor");
}

Tensor read_tensor(std::istream& file, const Entry& entry) {
  Tensor tensor = empty(entry.shape, entry.dtype);
  const std::span bytes(static_cast<uint8_t*>(tensor.data_ptr()), tensor.nbytes());
  read_bytes(file, bytes.data(), bytes.size());
  // The format lets any byte stand for true; a C++ bool must be 0 or 1.
  if (entry.dtype == kBool)
    for (uint8_t& byte : bytes) byte = byte != 0;
  return tensor;
}

std::map<std::string, Tensor> read_file(const std::filesystem::path& path) {
  std::error_code failure;
  const uint64_t file_bytes = std::filesystem::file_size(path, failure);
  WICK_CHECK(!failure, failure.message());
  std::ifstream file(path, std::ios::binary);
  WICK_CHECK(file.is_open(), std::generic_category().message(errno));

  const std::vector<Entry> entries = parse_entries(read_header(file, file_bytes));
  check_tiling(entries, static_cast<int64_t>(file_bytes) - file.tellg());
  std::map<std::string, Tensor> tensors;
  for (const Entry& entry : entries) tensors.emplace(entry.name, read_tensor(file, entry));
  return tensors;
}

}  // namespace

std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path) {
  try {
    return read_file(path);
  } catch (Error& error) {
    error.set_op("load_safetensors: " + path.string());
    throw;
  }
}

}  // namespace wick

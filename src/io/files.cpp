// Chooses the format to read or write, and brings values into the shape that it takes.
#include <wick/cuda/device.h>

#include <algorithm>
#include <charconv>
#include <istream>
#include <set>

#include "io/formats.h"

namespace wick {
namespace io {
namespace {

FileFormat format_of(const ZipReader& archive) {
  if (archive.find("archive_format") != nullptr || archive.find("serialized_exported_program.json") != nullptr)
    return FileFormat::program;
  if (archive.find("data.pkl") != nullptr) {
    if (is_torchscript(archive)) refuse_torchscript();
    return FileFormat::pt;
  }
  WICK_CHECK(std::ranges::all_of(archive.entries(), [](const Extent& entry) { return entry.name.ends_with(".npy"); }),
             "it is a zip archive, but not one from torch.save or NumPy");
  return FileFormat::npz;
}

// Opens the archive, if it is one.
FileFormat format_of(const Source& source, std::optional<ZipReader>& archive) {
  // First, since its header's length may look like any other format's start.
  if (is_safetensors(source)) return FileFormat::safetensors;
  if (is_zip(source)) return format_of(archive.emplace(source));
  if (is_npy(source)) return FileFormat::npy;
  if (is_legacy_pt(source)) return FileFormat::legacy_pt;
  refuse_failed_download(source);
  const std::string start = source.head(262);
  const size_t first = start.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && start[first] == '{') return FileFormat::shard_index;
  WICK_CHECK(start.size() >= 14, "the file is truncated, or no weight file: it has only ", start.size(), " bytes");
  WICK_CHECK(!start.ends_with("ustar"),
             "it is a tar archive, as the first releases of PyTorch wrote; save it again with a newer one");
  WICK_CHECK(start[0] != '\x80',
             "it is a plain pickle, or is truncated or damaged; wick reads the pickles of torch.save");
  WICK_THROW(Error, "it is damaged, or not a .pt, safetensors, .npy or .npz file; it starts with ",
             quote(start.substr(0, 40)));
}

IValue read(const Source& source, const LoadOptions& options, bool is_shard = false) {
  std::optional<ZipReader> archive;
  switch (format_of(source, archive)) {
    case FileFormat::pt: return read_pt(*archive, options);
    case FileFormat::legacy_pt: return read_legacy_pt(source, options);
    case FileFormat::safetensors: return read_safetensors(source, options);
    case FileFormat::npy: return read_npy(source, options);
    case FileFormat::npz: return read_npz(*archive, options);
    case FileFormat::shard_index:
      WICK_CHECK(!is_shard, "it is JSON, not a weight file");
      return read_shards(source, [&](const Source& shard) { return read(shard, options, true); });
    default: WICK_THROW(Error, "it is an exported program; load it with load_program, or wick.export.load in Python");
  }
}

// All of it, as in LibTorch, unless it cannot go back to its start.
std::string content_of(std::istream& stream) {
  std::streambuf* buffer = stream.rdbuf();
  WICK_CHECK(buffer != nullptr && !stream.fail(), "the stream is not open, or has failed");
  std::string bytes;
  const std::streamoff length = buffer->pubseekoff(0, std::ios::end, std::ios::in);
  if (length > 0) buffer->pubseekpos(0, std::ios::in);
  for (std::streamsize step = std::max<std::streamsize>(length, 1 << 16); buffer->sgetc() != EOF;
       step = std::ssize(bytes)) {
    const size_t had = bytes.size();
    bytes.resize(had + step);
    bytes.resize(had + buffer->sgetn(bytes.data() + had, step));
  }
  return bytes;
}

bool is_container(const IValue& value) { return value.isGenericDict() || value.isList() || value.isTuple(); }

// A tensor may be a key too.
bool is_nameable(const IValue& key) {
  return key.isTuple() ? std::ranges::all_of(key.toTupleRef().elements(), is_nameable) : !key.isTensor();
}

struct Leaves {
  std::vector<std::pair<std::string, IValue>> named;
  uint64_t name_bytes = 0;  // A file has a long key once, but it is in the name of all that lies under it.
};

void add_leaves(const IValue& value, const std::string& name, int depth, Leaves& leaves) {
  constexpr uint64_t kMaxTotalNameBytes = 64 << 20;
  check_nesting(depth);
  check_name(name);
  WICK_CHECK((leaves.name_bytes += name.size()) <= kMaxTotalNameBytes, "its names together are over the limit of ",
             kMaxTotalNameBytes, " bytes");
  const auto descend = [&](const std::string& key, const IValue& item) {
    add_leaves(item, depth == 0 ? key : name + '.' + key, depth + 1, leaves);
  };
  if (value.isGenericDict()) {
    size_t position = 0;
    for (const auto& entry : value.toGenericDict()) {
      descend(is_nameable(entry.key()) ? str(entry.key()) : str(position), entry.value());
      ++position;
    }
    return;
  }
  const GenericList items = is_container(value) ? value.toList() : GenericList();
  if (std::ranges::any_of(items, [](const IValue& item) { return item.isTensor() || is_container(item); })) {
    for (size_t i = 0; i < items.size(); ++i) descend(std::to_string(i), items[i]);
  } else if (depth > 0 || !is_container(value) || !items.empty()) {
    leaves.named.emplace_back(depth == 0 ? "0" : name, value);
  }
}

// Refuses a name that would stand for two tensors.
NamedTensors tensors_in(const IValue& value, bool skips_others) {
  NamedTensors tensors;
  std::set<std::string> names;
  for (const auto& [name, leaf] : named_leaves(value)) {
    if (leaf.isNone() || (leaf.isTensor() ? !leaf.toTensor().defined() : skips_others)) continue;
    WICK_CHECK_WITH(TypeError, leaf.isTensor(), quote(name), " is no tensor but ", leaf.tagKind(),
                    ", which only .pt can hold");
    WICK_CHECK_WITH(ValueError, names.insert(name).second, "two tensors would have the name ", quote(name));
    tensors.emplace_back(name, leaf.toTensor());
  }
  return tensors;
}

FileFormat format_by_name(std::string_view path) {
  if (path.ends_with(".safetensors")) return FileFormat::safetensors;
  if (path.ends_with(".index.json")) return FileFormat::shard_index;
  if (path.ends_with(".npy")) return FileFormat::npy;
  return path.ends_with(".npz") ? FileFormat::npz : FileFormat::pt;
}

void write(const IValue& value, FileFormat format, const SaveOptions& options, Sink& sink) {
  switch (format) {
    case FileFormat::pt: return write_pt(value, sink);
    case FileFormat::safetensors: return write_safetensors(tensors_in(value, false), options, sink);
    case FileFormat::npz: return write_npz(tensors_in(value, false), sink);
    case FileFormat::npy: {
      const NamedTensors tensors = tensors_in(value, false);
      WICK_CHECK_WITH(ValueError, tensors.size() == 1, ".npy holds one tensor, not ", tensors.size(), "; use .npz");
      return write_npy(tensors[0].second, sink);
    }
    case FileFormat::shard_index: WICK_THROW(ValueError, "shards can be saved only to a path");
    default: WICK_THROW(ValueError, "wick reads that format, but does not write it");
  }
}

Device default_device(std::string_view saved_on) {
  constexpr std::string_view kPrefix = "cuda:";
  if (!saved_on.starts_with("cuda")) return kCPU;
  DeviceIndex index = 0;
  if (saved_on.starts_with(kPrefix))
    std::from_chars(saved_on.data() + kPrefix.size(), saved_on.data() + saved_on.size(), index);
  return index >= 0 && index < cuda::device_count() ? Device(kCUDA, index) : Device(kCPU);
}

}  // namespace

Tensor placed(const Tensor& tensor, const LoadOptions& options, const std::string& saved_on) {
  std::optional<Device> device = options.map_location ? options.map_location(escaped(saved_on)) : std::nullopt;
  if (!device) device = options.device ? *options.device : default_device(saved_on);
  return device->is_cpu() ? tensor : tensor.to(*device);
}

Tensor packed(const Tensor& tensor) {
  return (tensor.is_mkldnn() ? tensor.to_dense() : tensor).detach().cpu().contiguous();
}

}  // namespace io

FileFormat file_format(const FilePath& path) {
  return io::naming("load", path.text, [&] {
    std::optional<io::ZipReader> archive;
    return io::format_of(io::Source::open(path.text), archive);
  });
}

IValue load(const FilePath& path, const LoadOptions& options) {
  return io::naming("load", path.text, [&] { return io::read(io::Source::open(path.text), options); });
}

IValue load(std::istream& stream, const LoadOptions& options) {
  return load_bytes(io::naming("load", "", [&] { return io::content_of(stream); }), options);
}

IValue load_bytes(std::string_view bytes, const LoadOptions& options) {
  return io::naming("load", "", [&] { return io::read(io::Source::over(bytes), options); });
}

std::map<std::string, Tensor> load_state_dict(const FilePath& path, const LoadOptions& options) {
  return io::naming("load_state_dict", path.text, [&] {
    const io::NamedTensors tensors = io::tensors_in(load(path, options), true);
    return std::map<std::string, Tensor>(tensors.begin(), tensors.end());
  });
}

void save(const IValue& value, const FilePath& path, const SaveOptions& options) {
  io::naming("save", path.text, [&] {
    WICK_CHECK_WITH(ValueError, !path.text.empty() && path.text.find('\0') == std::string::npos,
                    "the path is empty or has a null character");
    const FileFormat format = options.format.value_or(io::format_by_name(path.text));
    if (format == FileFormat::shard_index) return io::write_shards(io::tensors_in(value, false), path.text, options);
    io::Sink::to_file(path.text, options, [&](io::Sink& sink) { io::write(value, format, options, sink); });
  });
}

void save(const IValue& value, const ByteWriter& write, const SaveOptions& options) {
  io::naming("save", "", [&] {
    const FileFormat format = options.format.value_or(FileFormat::pt);
    io::Sink::to_function(write, options, [&](io::Sink& sink) { io::write(value, format, options, sink); });
  });
}

void save(const IValue& value, std::ostream& stream, const SaveOptions& options) {
  const ByteWriter write = [&](const void* bytes, size_t count) {
    return stream.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(count)).flush() ? count : 0;
  };
  save(value, write, options);
}

std::vector<std::pair<std::string, IValue>> named_leaves(const IValue& value) {
  io::Leaves leaves;
  io::add_leaves(value, "", 0, leaves);
  return std::move(leaves.named);
}

IValue pickle_load(const std::vector<char>& bytes) { return load_bytes({bytes.data(), bytes.size()}); }

std::vector<char> pickle_save(const IValue& value) {
  std::vector<char> bytes;
  const ByteWriter append = [&](const void* more, size_t count) {
    bytes.insert(bytes.end(), static_cast<const char*>(more), static_cast<const char*>(more) + count);
    return count;
  };
  save(value, append);
  return bytes;
}

}  // namespace wick

// Finds the program, its weights and its samples among the entries of the zip archive.
#include "graph/pt2/archive.h"

#include <wick/io/files.h>

#include "core/geometry.h"

namespace wick::graph::pt2 {
namespace {

constexpr const char* kHowToExport =
    "In Python, write `torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")`";

io::ZipReader zip_of(const io::Source& source) {
  io::refuse_failed_download(source);
  WICK_CHECK(io::is_zip(source), "it is not a .pt2 file, which is a zip archive. ", kHowToExport);
  return io::ZipReader(source);
}

// torch.export.save calls its one program "model". Other tools may choose another name.
std::string model_in(const io::ZipReader& zip) {
  if (zip.find("models/model.json") != nullptr) return "model";
  if (io::is_torchscript(zip)) io::refuse_torchscript();
  WICK_CHECK(zip.find("data.pkl") == nullptr, "it is from torch.save, so it has weights but no program. ",
             kHowToExport);
  const std::string start = zip.folder() + "models/";
  std::vector<std::string> models;
  for (const io::Extent& entry : zip.entries()) {
    WICK_CHECK(!entry.name.ends_with("serialized_exported_program.json"),
               "it is from a PyTorch before 2.9; export the model again with a later one");
    if (entry.name.starts_with(start) && entry.name.ends_with(".json"))
      models.push_back(entry.name.substr(start.size(), entry.name.size() - start.size() - 5));
  }
  WICK_CHECK(models.size() == 1, "it holds ", models.size(), " exported programs, where one is needed. ", kHowToExport);
  return models[0];
}

std::string ending_of(const io::Source& source) {
  const uint64_t count = std::min<uint64_t>(source.size(), 4096);
  return source.read(source.size() - count, count);
}

DimVector examples_of(const Json& sizes) {
  DimVector numbers;
  for (const Json& size : sizes) numbers.push_back(example_of(size));
  return numbers;
}

}  // namespace

Archive::Archive(const io::Source& source, std::shared_ptr<const std::string> bytes)
    : bytes_(std::move(bytes)), zip_(zip_of(source)), model_(model_in(zip_)), ending_(ending_of(source)) {}

void Archive::check_unchanged() const try {
  WICK_CHECK(ending_of(zip_.source()) == ending_, "");
} catch (const Error&) {
  WICK_THROW(Error, "the file has been overwritten since the program was loaded; load it again");
}

Archive Archive::open(const std::string& path) { return {io::Source::open(path), nullptr}; }

Archive Archive::holding(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  return {io::Source::over(*held), held};
}

void Archive::read_weights(ArrayRef<ProgramInfo::Weight> weights, std::vector<Tensor>& tensors) const {
  WICK_CHECK(zip_.find("data/weights/" + model_ + ".pt") == nullptr,
             "it is from a PyTorch before 2.9; export the model again with a later one");
  const std::string folders[] = {"data/weights/", "data/constants/"};
  const JsonDocument configs[] = {JsonDocument(zip_.read(folders[0] + model_ + "_weights_config.json")),
                                  JsonDocument(zip_.read(folders[1] + model_ + "_constants_config.json"))};
  std::unordered_map<std::string_view, std::pair<const Json*, size_t>> payloads;
  for (size_t i = 0; i < 2; ++i) {
    for (const Json& payload : configs[i].root()["config"]) payloads.try_emplace(payload.key(), &payload, i);
  }
  const bool is_big_endian = zip_.find("byteorder") != nullptr && zip_.read("byteorder") == "big";

  io::StorageReader reader(zip_.source());
  std::map<std::pair<const io::Extent*, ScalarType>, Storage> storages;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (tensors[i].defined()) continue;
    const std::string name = io::quote(weights[i].name);
    const auto found = payloads.find(weights[i].name);
    WICK_CHECK(found != payloads.end(), "the file is damaged: it lacks the weight ", name);
    const auto [payload, folder] = found->second;
    WICK_CHECK_WITH(NotImplementedError, !(*payload)["use_pickle"].boolean(), "the weight ", name,
                    " is a subclass of Tensor, as quantized weights are, which wick does not support");
    const Json& record = (*payload)["tensor_meta"];
    const ScalarType dtype = dtype_from(record["dtype"]);
    const DimVector sizes = examples_of(record["sizes"]);
    const io::Extent& entry = zip_.at(folders[folder] + std::string((*payload)["path_name"].text()));
    WICK_CHECK(entry.nbytes > 0 || checked_numel(sizes) == 0, "the weight ", name,
               " has no data: the model was exported with fake or meta tensors");
    Storage& storage = storages[{&entry, dtype}];
    if (!storage) {
      io::Extent extent = entry;
      extent.is_big_endian = is_big_endian;
      storage = reader.add(extent, dtype);
    }
    tensors[i] =
        io::checked_tensor(storage, dtype, sizes, examples_of(record["strides"]), example_of(record["storage_offset"]));
  }
  reader.finish();
}

IValue Archive::sample_inputs() const {
  const io::Extent* entry = zip_.find("data/sample_inputs/" + model_ + ".pt");
  WICK_CHECK(entry != nullptr && entry->nbytes > 0, "it was saved without sample inputs");
  const std::string bytes = io::read_bytes(zip_.source(), *entry, UINT64_MAX);
  // Each archive is held to its own size, so one that is compressed within another would multiply the limit.
  if (const io::Source samples = io::Source::over(bytes); entry->deflated_bytes != 0 && io::is_zip(samples)) {
    const io::ZipReader inner(samples);
    for (const io::Extent& each : inner.entries())
      WICK_CHECK(each.deflated_bytes == 0, "its sample inputs are compressed twice");
  }
  return load_bytes(bytes);
}

std::optional<std::string> Archive::extra_file(std::string_view name) const {
  const std::string entry = str("extra/", name);
  return zip_.find(entry) != nullptr ? std::optional(zip_.read(entry)) : std::nullopt;
}

}  // namespace wick::graph::pt2

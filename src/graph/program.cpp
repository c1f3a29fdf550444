// Loading a program, from the archive to the executable, and calling it.
#include <wick/core/grad_mode.h>
#include <wick/program.h>

#include <istream>

#include "core/blocks.h"
#include "graph/executable.h"
#include "graph/optimize.h"
#include "graph/pt2/archive.h"
#include "graph/pt2/importer.h"
#include "graph/pt2/signature.h"

namespace wick {
namespace {

using namespace graph::pt2;

const Json& checked_program(const JsonDocument& document) {
  const int64_t version = document.root()["schema_version"]["major"].integer();
  WICK_CHECK_WITH(NotImplementedError, version == 8, "it has version ", version,
                  " of torch.export's schema; wick reads version 8, which PyTorch 2.9 to 2.14 write");
  return document.root();
}

void refuse_unsupported(const std::vector<ProgramInfo::OpCount>& ops) {
  std::string names;
  for (const ProgramInfo::OpCount& op : ops) {
    if (!op.is_supported) names += str(names.empty() ? "" : ", ", op.name);
  }
  WICK_CHECK_WITH(NotImplementedError, names.empty(), "it uses ops that wick lacks: ", names,
                  ". Saving `program.run_decompositions()` turns most of PyTorch's own ops into simpler ones");
}

// To the dtypes and devices of `weights`. It converts whole storages, so that tied weights stay tied, and lets go of
// each before the next.
void convert(std::vector<Tensor>& tensors, ArrayRef<ProgramInfo::Weight> weights, bool copies = false) {
  std::map<std::pair<const StorageImpl*, ScalarType>, std::vector<size_t>> sharers;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) continue;
    WICK_CHECK(tensors[i].has_storage() && tensors[i].sizes() == weights[i].sizes, "the weight ",
               io::quote(weights[i].name), " must be a strided tensor of sizes ", IntArrayRef(weights[i].sizes),
               ", got ", tensors[i].sizes());
    sharers[{tensors[i].unsafeGetTensorImpl()->storage(), tensors[i].scalar_type()}].push_back(i);
  }
  for (const auto& [source, positions] : sharers) {
    const auto numel = static_cast<int64_t>(source.first->nbytes() / elementSize(source.second));
    Tensor whole = tensor_over(tensors[positions[0]].storage(), source.second, {numel}, {1});
    if (copies) whole = whole.clone();
    std::map<std::pair<std::string, ScalarType>, Tensor> converted;
    for (const size_t i : positions) {
      Tensor& own = converted[{weights[i].device.str(), weights[i].dtype}];
      if (!own.defined()) own = whole.to(weights[i].device, weights[i].dtype);
      Tensor& tensor = tensors[i];
      tensor = tensor_over(own.storage(), weights[i].dtype, tensor.sizes(), tensor.strides(), tensor.storage_offset());
    }
  }
}

}  // namespace

struct Program::Impl {
  // Takes from the archive each weight that `given` leaves undefined.
  static Program load(const Archive& archive, const ProgramOptions& options, std::vector<Tensor> given) {
    const NoGradGuard no_grad;
    auto document = std::make_unique<JsonDocument>(archive.program());
    const Json &program = checked_program(*document), &module = program["graph_module"];
    std::vector<ProgramInfo::OpCount> ops = count_ops(module["graph"]);
    refuse_unsupported(ops);
    const Placement placement(module["graph"], options);
    Signature signature(program, placement);
    signature.info.ops = std::move(ops);

    std::vector<ProgramInfo::Weight>& weights = signature.info.weights;
    given.resize(weights.size());
    std::vector<Tensor> tensors = given;
    archive.read_weights(weights, tensors);
    convert(tensors, weights);
    graph::Graph graph = import_graph(module, placement, weights, tensors);
    document.reset();
    // The graph is left as the only owner of most, so that each is freed once it is packed.
    for (size_t i = 0; i < weights.size(); ++i) {
      if (!given[i].defined() && !weights[i].is_written) tensors[i].reset();
    }
    if (options.optimize) graph::optimize(graph);
    return Program(std::make_shared<Impl>(
        Impl{archive, options, std::move(signature), graph::Executable(std::move(graph)), std::move(tensors)}));
  }

  template <class Work>
  auto naming(std::string_view op, const Work& work) const {
    return io::naming(op, archive.path(), work);
  }

  // For work that reads the file again.
  template <class Work>
  auto rereading(std::string_view op, const Work& work) const {
    return naming(op, [&] {
      archive.check_unchanged();
      return work();
    });
  }

  Archive archive;
  ProgramOptions options;
  Signature signature;
  graph::Executable executable;
  std::vector<Tensor> kept;  // The weights that are not as in the archive. The others are undefined.
};

IValue Program::call(ArrayRef<IValue> positional, ArrayRef<Keyword> keywords) const {
  const Signature& signature = impl_->signature;
  if (signature.is_flat(positional, keywords)) return signature.nest(run(positional));
  return signature.nest(run(impl_->naming("forward", [&] { return signature.flatten(positional, keywords); })));
}

std::vector<IValue> Program::run(ArrayRef<IValue> inputs, std::vector<StepTime>* profile) const {
  impl_->naming("forward", [&] { impl_->signature.check(inputs); });
  if (profile == nullptr) return impl_->executable.run(inputs);
  std::vector<graph::StepTime> steps;
  std::vector<IValue> outputs = impl_->executable.run(inputs, &steps);
  for (auto& [name, sizes, start_ns, duration_ns] : steps)
    profile->push_back({std::move(name), std::move(sizes), start_ns, duration_ns});
  return outputs;
}

const ProgramInfo& Program::info() const { return impl_->signature.info; }
const ProgramOptions& Program::options() const { return impl_->options; }
std::string Program::text() const { return impl_->executable.graph().text(); }
size_t Program::arena_bytes() const { return impl_->executable.arena_bytes(); }

std::vector<IValue> Program::sample_inputs() const {
  return impl_->rereading("sample_inputs", [&] {
    const auto [positional, named] = impl_->archive.sample_inputs().to<std::tuple<GenericList, GenericDict>>();
    std::vector<Keyword> keywords;
    for (const auto& entry : named) keywords.push_back({entry.key().toStringView(), entry.value()});
    std::vector<IValue> inputs = impl_->signature.flatten(positional.vec(), keywords);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ProgramInfo::Value& expected = info().inputs[i];
      if (inputs[i].isTensor() && expected.dtype != ScalarType::Undefined)
        inputs[i] = inputs[i].toTensor().detach().to(expected.device, expected.dtype);
    }
    return inputs;
  });
}

std::optional<std::string> Program::extra_file(std::string_view name) const {
  return impl_->rereading("extra_file", [&] { return impl_->archive.extra_file(name); });
}

std::vector<Tensor> Program::weights() const {
  return impl_->rereading("weights", [&] {
    std::vector<Tensor> tensors = impl_->kept;
    impl_->archive.read_weights(info().weights, tensors);
    convert(tensors, info().weights);
    return tensors;
  });
}

Program Program::to(const ProgramOptions& options) const {
  return impl_->rereading("to", [&] {
    std::vector<Tensor> tensors = impl_->kept;
    convert(tensors, info().weights, /*copies=*/true);
    return Impl::load(impl_->archive, options, std::move(tensors));
  });
}

Program Program::with_weights(std::vector<Tensor> weights, const ProgramOptions& options) const {
  return impl_->rereading("with_weights", [&] {
    WICK_CHECK(weights.size() == info().weights.size(), "needs ", info().weights.size(), " weights, got ",
               weights.size());
    return Impl::load(impl_->archive, options, std::move(weights));
  });
}

Program load_program(const FilePath& path, const ProgramOptions& options) {
  return io::naming("load_program", path.text,
                    [&] { return Program::Impl::load(Archive::open(path.text), options, {}); });
}

Program load_program(std::istream& stream, const ProgramOptions& options) {
  return io::naming("load_program", "", [&] {
    WICK_CHECK(stream.good(), "the stream cannot be read");
    std::string bytes;
    char piece[1 << 14];
    for (std::streamsize count = 1; count > 0; bytes.append(piece, count))
      count = stream.rdbuf()->sgetn(piece, sizeof piece);
    return Program::Impl::load(Archive::holding(std::move(bytes)), options, {});
  });
}

ProgramInfo describe_program(const FilePath& path) {
  return io::naming("describe_program", path.text, [&] {
    const JsonDocument document(Archive::open(path.text).program());
    const Json& program = checked_program(document);
    ProgramInfo info = Signature(program, Placement()).info;
    info.ops = count_ops(program["graph_module"]["graph"]);
    return info;
  });
}

}  // namespace wick

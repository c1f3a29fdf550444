// `wick inspect` for exported programs.
#include <iostream>
#include <sstream>

#include "cli/model.h"
#include "cli/output.h"

namespace wick::cli {
namespace {

using Value = ProgramInfo::Value;

GenericList records_of(const std::vector<Value>& values) {
  const GenericList records;
  for (const Value& value : values) {
    Fields fields = {{"name", value.name}, {"type", value.type}};
    if (value.dtype != ScalarType::Undefined)
      fields.insert(fields.end(), {{"dtype", value.dtype}, {"shape", value.sizes}});
    records.push_back(record(fields));
  }
  return records;
}

}  // namespace

void inspect_program(const Arguments& arguments) {
  const ProgramInfo info = describe_program(arguments.file);
  std::vector<std::string> steps;
  if (arguments.shows_steps) {
    std::istringstream text(load_program(arguments.file).text());
    for (std::string line; std::getline(text, line);) steps.push_back(line);
  }
  const GenericList ops, weights;
  Table table = {{"op", "count", ""}};
  for (const auto& [name, count, is_supported] : info.ops) {
    ops.push_back(record({{"name", name}, {"count", count}, {"supported", is_supported}}));
    table.push_back({name, str(count), is_supported ? "" : "not supported"});
  }
  for (const ProgramInfo::Weight& weight : info.weights)
    weights.push_back(
        record({{"name", weight.name}, {"dtype", weight.dtype}, {"shape", weight.sizes}, {"bytes", bytes_of(weight)}}));
  if (arguments.as_json) {
    Fields fields = {{"format", "pt2"},
                     {"torch_version", info.torch_version},
                     {"signature", info.signature},
                     {"inputs", records_of(info.inputs)},
                     {"outputs", records_of(info.outputs)},
                     {"constraints", info.constraints},
                     {"ops", ops},
                     {"bytes", weight_bytes(info)},
                     {"tensors", weights}};
    if (arguments.shows_steps) fields.emplace_back("steps", steps);
    std::cout << to_json(record(fields));
    return;
  }
  std::cout << escaped(str(arguments.file, ": exported by PyTorch ", info.torch_version, ", ",
                           counted(std::ssize(info.weights), "weight"), ", ", byte_size(weight_bytes(info))))
            << "\n\n"
            << escaped(info.signature) << '\n';
  for (const std::string& constraint : info.constraints) std::cout << "  where " << escaped(constraint) << '\n';
  std::cout << '\n';
  print_table(table, "<><");
  if (!steps.empty()) std::cout << '\n';
  for (const std::string& step : steps) std::cout << escaped(step) << '\n';
}

}  // namespace wick::cli

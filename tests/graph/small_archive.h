// The bytes of a small .pt2 file, for tests that have no PyTorch.
#pragma once

#include <wick/wick.h>

#include "io/sink.h"
#include "io/zip.h"

namespace wick::test {

inline std::string tensor_record(const char* sizes, const char* strides) {
  return str(R"({"dtype": 7, "layout": 7, "device": {"type": "cpu"}, "storage_offset": {"as_int": 0}, "sizes": [)",
             sizes, R"(], "strides": [)", strides, "]}");
}
inline std::string named(const char* name) { return str(R"({"as_tensor": {"name": ")", name, R"("}})"); }

// def forward(self, x): self.calls += 1; return self.layer(x), self.calls
inline std::string small_archive(const Tensor& weight) {
  const std::string square = tensor_record(R"({"as_int": 2}, {"as_int": 2})", R"({"as_int": 2}, {"as_int": 1})"),
                    number = tensor_record("", ""), leaf = "{}",
                    tuple = R"({\"type\": \"builtins.tuple\", \"children_spec\": [)";
  const std::string program =
      str(R"({"schema_version": {"major": 8}, "range_constraints": {}, "graph_module": {"graph": {"inputs": [)",
          named("w"), ',', named("n"), ',', named("x"), R"(], "outputs": [], "tensor_values": {"w": )", square,
          R"(, "x": )", square, R"(, "y": )", square, R"(, "n": )", number, R"(, "m": )", number,
          R"(}, "nodes": [{"target": "torch.ops.aten.add_.Tensor", "inputs": [{"name": "self", "arg": )", named("n"),
          R"(}, {"name": "other", "arg": {"as_int": 1}}], "outputs": [)", named("m"),
          R"(]}, {"target": "torch.ops.aten.linear.default", "inputs": [{"name": "input", "arg": )", named("x"),
          R"(}, {"name": "weight", "arg": )", named("w"), R"(}], "outputs": [)", named("y"),
          R"(]}]}, "signature": {"input_specs": [{"parameter": {"parameter_name": "layer.weight"}},
      {"buffer": {"buffer_name": "calls"}}, {"user_input": {}}], "output_specs": [{"user_output": {"arg": )",
          named("y"), R"(}}, {"user_output": {"arg": )", named("m"),
          R"(}}]}, "module_call_graph": [{"signature": {"forward_arg_names": ["x"], "in_spec": "[1, )", tuple, tuple,
          leaf, R"(]}, {\"type\": \"builtins.dict\", \"children_spec\": []}]}]", "out_spec": "[1, )", tuple, leaf, ',',
          leaf, R"(]}]"}}]}})");
  const std::string config =
      str(R"({"config": {"layer.weight": {"path_name": "0", "use_pickle": false, "tensor_meta": )", square,
          R"(}, "calls": {"path_name": "1", "use_pickle": false, "tensor_meta": )", number, "}}}");
  const std::vector<char> samples = pickle_save(std::tuple(std::tuple(wick::eye(2)), GenericDict()));

  std::string bytes;
  const ByteWriter append = [&](const void* data, size_t count) {
    return bytes.append(static_cast<const char*>(data), count), count;
  };
  io::Sink::to_function(append, {}, [&](io::Sink& sink) {
    io::ZipWriter zip(sink);
    zip.add("m/models/model.json", program);
    zip.add("m/data/weights/model_weights_config.json", config);
    zip.add("m/data/weights/0", {static_cast<const char*>(weight.data_ptr()), weight.nbytes()});
    zip.add("m/data/weights/1", std::string(4, '\0'));
    zip.add("m/data/constants/model_constants_config.json", R"({"config": {}})");
    zip.add("m/data/sample_inputs/model.pt", {samples.data(), samples.size()});
    zip.add("m/extra/labels.txt", "cat dog");
    zip.finish();
  });
  return bytes;
}

}  // namespace wick::test

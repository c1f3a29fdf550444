// The reader and the writer of each format. Their errors state only the cause.
#pragma once

#include <wick/io/files.h>

#include "io/sink.h"
#include "io/zip.h"

namespace wick::io {

// Limits on a pickle or a JSON document. A value that is shared counts each time that it is used.
inline constexpr int kMaxNesting = 128;
inline constexpr uint64_t kMaxValues = uint64_t{1} << 22;
// Of the keys that lead to a value, joined by dots.
inline constexpr size_t kMaxNameBytes = 4096;

inline void check_name(std::string_view name) {
  WICK_CHECK(name.size() <= kMaxNameBytes, "the name ", quote(name), " is over the limit of ", kMaxNameBytes, " bytes");
}

// For values that are to be saved.
inline void check_nesting(int depth) {
  constexpr int kMaxDepth = 100;  // In a pickle, a tensor or a state dict takes a few levels of its own.
  WICK_CHECK_WITH(ValueError, depth <= kMaxDepth, "a value contains itself, or is nested deeper than ", kMaxDepth);
}

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

inline Access access_for(const LoadOptions& options) {
  return !options.mmap ? Access::copy : options.check_mapped ? Access::map_and_check : Access::map;
}
// Moves a tensor that was just read to its device.
Tensor placed(const Tensor& tensor, const LoadOptions& options, const std::string& saved_on = "cpu");
// Contiguous and on the CPU, so that `bytes_of` has its elements.
Tensor packed(const Tensor& tensor);
inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data_ptr()), tensor.nbytes()};
}

bool is_legacy_pt(const Source& source);
IValue read_pt(const ZipReader& archive, const LoadOptions& options);
IValue read_legacy_pt(const Source& source, const LoadOptions& options);
void write_pt(const IValue& value, Sink& sink);

bool is_safetensors(const Source& source);
GenericDict read_safetensors(const Source& source, const LoadOptions& options);
void write_safetensors(const NamedTensors& tensors, const SaveOptions& options, Sink& sink);

// `read_shard` reads a file of any other format.
GenericDict read_shards(const Source& index, const std::function<IValue(const Source&)>& read_shard);
void write_shards(const NamedTensors& tensors, const std::string& index_path, const SaveOptions& options);

// From NumPy's spelling, such as "<f4".
struct NumpyDtype {
  explicit NumpyDtype(std::string_view spelling);
  ScalarType dtype;
  bool is_big_endian;
};
// An array that a pickle holds.
Tensor numpy_array(std::string_view bytes, NumpyDtype dtype, IntArrayRef sizes, bool is_fortran);

bool is_npy(const Source& source);
Tensor read_npy(const Source& source, const LoadOptions& options);
GenericDict read_npz(const ZipReader& archive, const LoadOptions& options);
void write_npy(const Tensor& tensor, Sink& sink);
void write_npz(const NamedTensors& tensors, Sink& sink);

}  // namespace wick::io

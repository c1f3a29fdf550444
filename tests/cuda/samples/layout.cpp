// Samples of the ops that make, view, copy and join tensors.
#include "cuda/samples/samples.h"

namespace wick::test {
namespace {

WICK_SAMPLES(factories) {
  const Tensor x = samples.tensor({5, 7}).t();
  const Ints sizes{3, 5};
  samples.add("empty.memory_format", {sizes}).any_values();
  samples.add("empty_strided", {sizes, Ints{1, 3}}).any_values();
  samples.add("empty_like", {x}).any_values();
  samples.add("new_empty", {x, sizes}).any_values();
  for (const std::string name : {"zeros", "ones"}) {
    samples.add(name, {sizes});
    samples.add(name + "_like", {x});
    samples.add("new_" + name, {x, sizes});
  }
  for (const ScalarType dtype : kAllDtypes) samples.add("full", {Ints{1037}, 1}).with("dtype", dtype);
  samples.add("full_like", {x, 2.5});
  samples.add("new_full", {x, sizes, -1});
  samples.add("scalar_tensor", {4});
  samples.add("arange", {1000});
  samples.add("arange.start", {-3, 9});
  samples.add("arange.start_step", {1, 0, -0.125});
  samples.add("linspace", {-1, 7, 33});
  samples.add("logspace", {-1, 2, 9});
  samples.add("eye", {5});
  samples.add("eye.m", {3, 6});
  samples.add("complex", {x, -x});
}

WICK_SAMPLES(views) {
  const Tensor x = samples.tensor({2, 1, 3, 4}), flat = x.flatten(), z = samples.tensor({3}, kComplexFloat);
  for (const char* op : {"view", "reshape"}) samples.add(op, {x, Ints{4, -1}});
  for (const char* op : {"view_as", "reshape_as", "resize_as_", "set_.source_Tensor"}) samples.add(op, {x, flat});
  for (const char* op :
       {"flatten.using_ints", "squeeze", "unbind.int", "alias", "detach", "mT", "numpy_T", "diagonal", "set_"})
    samples.add(op, {x});
  for (const char* op : {"squeeze.dim", "unsqueeze", "split.Tensor", "chunk", "slice.Tensor"}) samples.add(op, {x, 1});
  for (const char* op : {"transpose.int", "movedim.int", "swapaxes", "select.int"}) samples.add(op, {x, 0, 1});
  for (const char* op : {"expand", "broadcast_to"}) samples.add(op, {x, Ints{2, 5, 3, 4}});
  for (const char* op : {"split.sizes", "split_with_sizes"}) samples.add(op, {x, Ints{1, 3}, 3});
  for (const char* op : {"view_as_real", "real", "imag", "conj"}) samples.add(op, {z});
  for (const char* op : {"narrow", "unfold"}) samples.add(op, {x, 3, 2, 1});
  samples.add("view.dtype", {x, kInt});
  samples.add("unflatten.int", {x, 3, Ints{2, 2}});
  samples.add("squeeze.dims", {x, Ints{1}});
  samples.add("permute", {x, Ints{3, 0, 2, 1}});
  samples.add("t", {x[0][0]});
  samples.add("movedim.intlist", {x, Ints{0, 1}, Ints{2, 0}});
  samples.add("expand_as", {x[0], x});
  samples.add("broadcast_tensors", {Tensors{x, x[0][0]}});
  samples.add("as_strided", {x, Ints{3, 3}, Ints{2, 1}});
  samples.add("view_as_complex", {x.view({-1, 2})});
  samples.add("meshgrid", {Tensors{flat, flat}});
  samples.add("meshgrid.indexing", {Tensors{flat, flat}, "xy"});
  samples.add("resize_", {x, Ints{5}});
}

WICK_SAMPLES(copies) {
  const Tensor x = samples.tensor({2, 40, 6, 7}), longs = x.to(kLong);
  samples.add("copy_", {x, longs[0]});
  samples.add("fill_.Scalar", {samples.scramble(x), 3});
  samples.add("fill_.Tensor", {x, x.flatten()[5]});
  for (const char* op : {"zero_", "clone", "to_dense"}) samples.add(op, {x});
  samples.add("contiguous", {x, MemoryFormat::ChannelsLast});
  samples.add("to.dtype_layout", {x, kHalf}).exact();
  samples.add("to.device", {x, Device(kCPU), kHalf}).exact();
  samples.add("to.dtype", {x, kBFloat16}).exact();
  for (const char* op : {"to.other", "type_as"}) samples.add(op, {x, longs});
  samples.add("_to_copy", {x});
  for (const char* op : {"item", "is_nonzero"}) samples.add(op, {x.flatten()[5]});
}

WICK_SAMPLES(assemble) {
  const Tensor x = samples.tensor({6, 8, 36}), bytes = samples.tensor({700, 3}, kByte), wide = x.to(kDouble);
  for (const int dim : {0, 1, 2}) samples.add("cat", {Tensors{x, x.narrow(dim, 1, 3).contiguous(), -x}, dim});
  samples.add("cat", {Tensors(150, bytes), 1});
  samples.add("cat", {Tensors{x, wide, empty({0})}, 1});
  samples.add("stack", {Tensors{x, -x}, 3});
  for (const char* op : {"hstack", "vstack"}) samples.add(op, {Tensors{x, -x}});
  samples.add("flip", {x, Ints{0, 2}});
  samples.add("flip", {x, Ints{1}});
  samples.add("roll", {x, Ints{5}, Ints{2}});
  for (const char* op : {"repeat", "tile"}) samples.add(op, {x, Ints{2, 1, 3}});
  samples.add("constant_pad_nd", {x, Ints{1, 2, -1, 3}, 7});
  for (const char* op : {"tril", "triu", "diag"}) samples.add(op, {x[0], 1});
  samples.add("diag_embed", {x[0]});
}

}  // namespace
}  // namespace wick::test

// Ops that lay existing elements out in a new tensor.
#include <algorithm>

#include "base/arithmetic.h"
#include "cpu/copy.h"
#include "cuda/copy.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

// PyTorch lets a tensor of sizes [0] stand for nothing, whatever the sizes of the others.
bool is_placeholder(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

// Copies the tensors one after another along a dimension of `result`.
void join_into(const Tensor& result, TensorList tensors, int64_t dim, MemoryFormat format) {
  const bool as_rows = std::all_of(tensors.begin(), tensors.end(), [&](const Tensor& tensor) {
    return tensor.numel() == 0 ||
           (tensor.dtype() == result.dtype() &&
            (format == MemoryFormat::Contiguous ? tensor.is_contiguous() : tensor.is_contiguous(format)));
  });
  const int64_t step_bytes = result.strides()[dim] * result.element_size();
  Array part = array_of(result);
  if (as_rows) {
    SmallVector<Piece, 8> pieces;
    for (const Tensor& tensor : tensors) {
      if (tensor.numel() > 0) pieces.push_back({array_of(tensor).data, tensor.sizes()[dim] * step_bytes});
    }
    const int64_t row_length = result.sizes()[dim] * result.strides()[dim];
    return WICK_RUN(result.device(), concatenate, part.data, pieces,
                    row_length == result.numel() ? 1 : result.numel() / row_length);
  }
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    part.sizes = tensor.sizes();
    copy_elements(result.device(), part, array_of(tensor));
    part.data += tensor.sizes()[dim] * step_bytes;
  }
}

// Keeps one diagonal of the last two dimensions, and all those above or below it.
Tensor triangle(const Tensor& self, int64_t diagonal, bool upper) {
  WICK_CHECK(self.dim() >= 2, "needs at least 2 dimensions, got sizes ", self.sizes());
  const int64_t rows = self.size(-2), columns = self.size(-1);
  if (self.is_cpu()) {
    Tensor result = new_tensor(self.sizes(), self.scalar_type(), kCPU);
    if (self.numel() > 0)
      cpu::copy_triangles(array_of(result).data, array_of(self.contiguous()), std::clamp(diagonal, -rows, columns),
                          upper);
    return result;
  }
  // The mask is constant along diagonals, so it is made from one value for each, from one below the lowest.
  const Tensor numbers = wick::arange(-rows, columns, self.device());
  const Tensor upside_down = (upper ? numbers < diagonal : numbers > diagonal).as_strided({rows, columns}, {1, 1}, 1);
  return self.masked_fill(upside_down.flip(0), 0).contiguous();
}

}  // namespace

Tensor cat(TensorList tensors, int64_t dim) {
  WICK_CHECK_WITH(ValueError, !tensors.empty(), "needs at least one tensor");
  const Tensor* found = std::find_if_not(tensors.begin(), tensors.end(), is_placeholder);
  const Tensor& model = found != tensors.end() ? *found : tensors[0];
  WICK_CHECK(model.dim() > 0, "cannot join tensors of no dimensions; use stack");
  dim = found != tensors.end() ? wrap_dim(dim, model.dim()) : 0;

  DimVector sizes(model.sizes());
  sizes[dim] = 0;
  ScalarType dtype = model.scalar_type();
  MemoryFormat format = model.dim() < 4 ? MemoryFormat::Contiguous : model.suggest_memory_format();
  for (const Tensor& tensor : tensors) {
    dtype = promoteTypes(dtype, tensor.scalar_type());
    if (is_placeholder(tensor)) continue;
    bool fits = tensor.dim() == model.dim();
    for (int64_t d = 0; fits && d < model.dim(); ++d) fits = d == dim || tensor.sizes()[d] == sizes[d];
    WICK_CHECK(fits, "sizes ", model.sizes(), " and ", tensor.sizes(), " must match except in dimension ", dim);
    sizes[dim] = checked_add(sizes[dim], tensor.sizes()[dim]);
    if (format != MemoryFormat::Contiguous && tensor.suggest_memory_format() != format)
      format = MemoryFormat::Contiguous;
  }
  Tensor result = new_tensor(sizes, dtype, model.device(), format);
  if (result.numel() > 0) join_into(result, tensors, dim, format);
  return result;
}

Tensor stack(TensorList tensors, int64_t dim) {
  WICK_CHECK(!tensors.empty(), "needs at least one tensor");
  const Tensor& first = tensors[0];
  for (const Tensor& tensor : tensors) {
    WICK_CHECK(tensor.sizes() == first.sizes(), "all tensors must have the same sizes, got ", first.sizes(), " and ",
               tensor.sizes());
  }
  // Joined along a dimension that they have, images keep their channels last.
  if (const int64_t along = wrap_dim(dim, first.dim() + 1);
      along < first.dim() && first.suggest_memory_format() != MemoryFormat::Contiguous) {
    return wick::cat(tensors, along).unflatten(along, {std::ssize(tensors), first.size(along)});
  }
  std::vector<Tensor> layers;
  layers.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layers.push_back(tensor.unsqueeze(dim));
  return wick::cat(layers, dim);
}

Tensor flip(const Tensor& self, IntArrayRef dims) {
  const DimSet flipped = dim_set(dims, self.dim());
  Tensor result = wick::empty_like(self);
  if (self.numel() == 0) return result;
  Array source = array_of(self);
  DimVector strides(source.strides);
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (!contains(flipped, d)) continue;
    source.data += (source.sizes[d] - 1) * strides[d] * source.itemsize();
    strides[d] = -strides[d];
  }
  source.strides = strides;
  copy_elements(self.device(), array_of(result), source);
  return result;
}

Tensor roll(const Tensor& self, IntArrayRef shifts, IntArrayRef dims) {
  if (dims.empty() && shifts.size() == 1) return self.flatten().roll(shifts, 0).view(self.sizes());
  WICK_CHECK(!shifts.empty() && shifts.size() == dims.size(), "needs one shift for each dimension, got ", shifts,
             " and ", dims);
  Tensor result = self;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = self.size(dims[i]), shift = size == 0 ? 0 : (shifts[i] % size + size) % size;
    result = wick::cat({result.narrow(dims[i], size - shift, shift), result.narrow(dims[i], 0, size - shift)}, dims[i]);
  }
  return result;
}

Tensor repeat(const Tensor& self, IntArrayRef repeats) {
  const int64_t added = static_cast<int64_t>(repeats.size()) - self.dim();
  WICK_CHECK(added >= 0, "needs a count for each dimension of sizes ", self.sizes(), ", got ", repeats);
  // Each dimension becomes two: the repetition, along which the source stands still, and its own.
  DimVector sizes, pairs, strides;
  for (int64_t d = -added; d < self.dim(); ++d) {
    const int64_t count = repeats[d + added], own = d < 0 ? 1 : self.sizes()[d];
    WICK_CHECK(count >= 0, "counts cannot be negative, got ", repeats);
    sizes.push_back(checked_mul(count, own));
    for (const auto& [size, stride] : {std::pair(count, int64_t{0}), std::pair(own, d < 0 ? 0 : self.strides()[d])}) {
      if (size == 1) continue;
      pairs.push_back(size);
      strides.push_back(stride);
    }
  }
  Tensor result = new_tensor(sizes, self.scalar_type(), self.device());
  if (result.numel() > 0)
    copy_elements(self.device(), array_of(result.view(pairs)),
                  {array_of(self).data, self.scalar_type(), pairs, strides});
  return result;
}

Tensor tile(const Tensor& self, IntArrayRef dims) {
  DimVector repeats(dims);
  while (repeats.size() < self.sizes().size()) repeats.insert(repeats.begin(), 1);
  return self.repeat(repeats);
}

Tensor constant_pad_nd(const Tensor& self, IntArrayRef pad, const Scalar& value) {
  WICK_CHECK(pad.size() % 2 == 0 && pad.size() / 2 <= self.sizes().size(),
             "needs a pair of amounts for each of the last dimensions of sizes ", self.sizes(), ", got ", pad);
  const Scalar filler = checked_fill_value(value, self.scalar_type());
  const auto dim_of = [&](size_t i) { return self.dim() - 1 - static_cast<int64_t>(i / 2); };
  DimVector sizes(self.sizes());
  Tensor source = self;  // Negative amounts crop it.
  for (size_t i = 0; i < pad.size(); i += 2) {
    const int64_t dim = dim_of(i), before = std::min<int64_t>(pad[i], 0), after = std::min<int64_t>(pad[i + 1], 0);
    const int64_t kept = checked_add(sizes[dim] + before, after);
    WICK_CHECK(kept >= 0, pad, " crops more than there is of sizes ", self.sizes());
    if (kept != sizes[dim]) source = source.narrow(dim, -before, kept);
    sizes[dim] = checked_add(checked_add(sizes[dim], pad[i]), pad[i + 1]);
  }
  Tensor result = new_tensor(sizes, self.scalar_type(), self.device(), self.suggest_memory_format());
  Tensor interior = result;
  for (size_t i = 0; i < pad.size(); i += 2)
    interior = interior.narrow(dim_of(i), std::max<int64_t>(pad[i], 0), source.size(dim_of(i)));
  if (self.is_cpu() && source.numel() > 0) {
    cpu::pad(array_of(result), array_of(interior), array_of(source), filler);
  } else {
    result.fill_(filler);
    interior.copy_(source);
  }
  return result;
}

Tensor tril(const Tensor& self, int64_t diagonal) { return triangle(self, diagonal, false); }
Tensor triu(const Tensor& self, int64_t diagonal) { return triangle(self, diagonal, true); }

Tensor diag_embed(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t side = checked_add(self.size(-1), offset < 0 ? checked_mul(offset, -1) : offset);
  const DimSet square = dim_set({dim1, dim2}, self.dim() + 1);
  DimVector sizes;
  for (int64_t d = 0, next = 0; d <= self.dim(); ++d)
    sizes.push_back(contains(square, d) ? side : self.sizes()[next++]);
  Tensor result = self.new_zeros(sizes);
  result.diagonal(offset, dim1, dim2).copy_(self);
  return result;
}

Tensor diag(const Tensor& self, int64_t diagonal) {
  WICK_CHECK(self.dim() == 1 || self.dim() == 2, "needs a vector or a matrix, got sizes ", self.sizes());
  return self.dim() == 1 ? self.diag_embed(diagonal) : self.diagonal(diagonal).clone();
}

}  // namespace wick::ops

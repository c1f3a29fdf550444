// Reshaping, splitting and joining, composed of the basic views and copies.
#include "base/arithmetic.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

std::vector<Tensor> each(TensorList tensors, Tensor (*change)(const Tensor&)) {
  std::vector<Tensor> result = tensors.vec();
  for (Tensor& tensor : result) tensor = change(tensor);
  return result;
}

void check_rank(const Tensor& self, int64_t at_least) {
  WICK_CHECK(self.dim() >= at_least, "needs at least ", at_least, " dimensions, got sizes ", self.sizes());
}

// The dimension that hsplit, vsplit or dsplit cuts. A vector is cut along its only one by hsplit.
int64_t cut_dim(const Tensor& self, int64_t dim) {
  check_rank(self, dim == 1 ? 1 : std::max<int64_t>(dim + 1, 2));
  return std::min(dim, self.dim() - 1);
}

std::vector<Tensor> split_evenly(const Tensor& self, int64_t sections, int64_t dim) {
  WICK_CHECK(sections > 0 && self.size(dim) % sections == 0, "dimension ", dim, " of sizes ", self.sizes(),
             " does not divide into ", sections, " equal parts");
  return self.tensor_split(sections, dim);
}

// A copy of `self` in which the part that `view` picks is `src`.
template <class View>
Tensor with_part(const Tensor& self, const Tensor& src, View view) {
  Tensor result = self.clone();
  const Tensor part = view(result);
  WICK_CHECK(part.sizes() == src.sizes(), "the source must have the sizes ", part.sizes(),
             " of the part that it replaces, got ", src.sizes());
  part.copy_(src);
  return result;
}

// Regroups the last three dimensions: splits them into `parts`, reorders those, and merges them into `sizes`.
Tensor regroup(const Tensor& self, IntArrayRef parts, IntArrayRef order, IntArrayRef sizes) {
  const IntArrayRef batch = self.sizes().slice(0, self.sizes().size() - 3);
  DimVector split{multiply_integers(batch)}, merged(batch);
  split.append(parts.begin(), parts.end());
  merged.append(sizes.begin(), sizes.end());
  return self.reshape(split)
      .permute(order)
      .clone(MemoryFormat::Contiguous)
      .view(merged)
      .contiguous(self.suggest_memory_format());
}

Scalar end_point(const Tensor& tensor) {
  WICK_CHECK(tensor.dim() == 0, "the ends must have no dimensions, got sizes ", tensor.sizes());
  return tensor.detach().item();
}

}  // namespace

// Tensors carry no lazy negation, so there is never one to resolve.
Tensor resolve_neg(const Tensor& self) { return self; }

// What conj gave is read-only, and this is where PyTorch makes it a tensor of its own.
Tensor resolve_conj(const Tensor& self) {
  return self.is_complex() && self.storage().is_read_only() ? self.clone() : self;
}

int64_t sym_size(const Tensor& self, int64_t dim) { return self.size(dim); }
int64_t sym_stride(const Tensor& self, int64_t dim) { return self.stride(dim); }
int64_t sym_numel(const Tensor& self) { return self.numel(); }
int64_t sym_storage_offset(const Tensor& self) { return self.storage_offset(); }
bool sym_is_contiguous(const Tensor& self, MemoryFormat memory_format) { return self.is_contiguous(memory_format); }

Tensor mH(const Tensor& self) { return self.conj().mT(); }
Tensor matrix_H(const Tensor& self) {
  WICK_CHECK(self.dim() == 0 || self.dim() == 2, "needs a matrix, got sizes ", self.sizes());
  return self.mH();
}

Tensor ravel(const Tensor& self) { return self.contiguous().view({self.numel()}); }

Tensor narrow(const Tensor& self, int64_t dim, const Tensor& start, int64_t length) {
  WICK_CHECK(start.dim() == 0 && isIntegralType(start.scalar_type(), false),
             "the start must be an integer tensor of no dimensions");
  return self.narrow(dim, start.item<int64_t>(), length);
}

Tensor atleast_1d(const Tensor& self) { return self.dim() >= 1 ? self : self.unsqueeze(0); }
Tensor atleast_2d(const Tensor& self) { return self.dim() >= 2 ? self : wick::atleast_1d(self).unsqueeze(0); }
Tensor atleast_3d(const Tensor& self) { return self.dim() >= 3 ? self : wick::atleast_2d(self).unsqueeze(-1); }
std::vector<Tensor> atleast_1d(TensorList tensors) { return each(tensors, wick::atleast_1d); }
std::vector<Tensor> atleast_2d(TensorList tensors) { return each(tensors, wick::atleast_2d); }
std::vector<Tensor> atleast_3d(TensorList tensors) { return each(tensors, wick::atleast_3d); }

std::vector<Tensor> tensor_split(const Tensor& self, int64_t sections, int64_t dim) {
  WICK_CHECK(sections > 0, "needs a positive number of sections, got ", sections);
  DimVector lengths(static_cast<size_t>(sections), self.size(dim) / sections);
  for (int64_t i = 0; i < self.size(dim) % sections; ++i) ++lengths[i];
  return self.split_with_sizes(lengths, dim);
}

std::vector<Tensor> tensor_split(const Tensor& self, IntArrayRef indices, int64_t dim) {
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const int64_t end : indices) parts.push_back(self.slice(dim, std::exchange(start, end), end));
  parts.push_back(self.slice(dim, start));
  return parts;
}

std::vector<Tensor> tensor_split(const Tensor& self, const Tensor& tensor_indices_or_sections, int64_t dim) {
  const Tensor given = tensor_indices_or_sections.cpu().contiguous();
  WICK_CHECK(given.dim() <= 1 && given.dtype() == kLong, "needs a Long count or vector of indices, got ",
             given.scalar_type(), given.sizes());
  if (given.dim() == 0) return self.tensor_split(given.item<int64_t>(), dim);
  return self.tensor_split(IntArrayRef(given.data_ptr<int64_t>(), given.numel()), dim);
}

std::vector<Tensor> vsplit(const Tensor& self, int64_t sections) {
  return split_evenly(self, sections, cut_dim(self, 0));
}
std::vector<Tensor> hsplit(const Tensor& self, int64_t sections) {
  return split_evenly(self, sections, cut_dim(self, 1));
}
std::vector<Tensor> dsplit(const Tensor& self, int64_t sections) {
  return split_evenly(self, sections, cut_dim(self, 2));
}
std::vector<Tensor> vsplit(const Tensor& self, IntArrayRef indices) {
  return self.tensor_split(indices, cut_dim(self, 0));
}
std::vector<Tensor> hsplit(const Tensor& self, IntArrayRef indices) {
  return self.tensor_split(indices, cut_dim(self, 1));
}
std::vector<Tensor> dsplit(const Tensor& self, IntArrayRef indices) {
  return self.tensor_split(indices, cut_dim(self, 2));
}

Tensor diagonal_scatter(const Tensor& self, const Tensor& src, int64_t offset, int64_t dim1, int64_t dim2) {
  return with_part(self, src, [&](const Tensor& copy) { return copy.diagonal(offset, dim1, dim2); });
}

Tensor select_scatter(const Tensor& self, const Tensor& src, int64_t dim, int64_t index) {
  return with_part(self, src, [&](const Tensor& copy) { return copy.select(dim, index); });
}

Tensor slice_scatter(const Tensor& self, const Tensor& src, int64_t dim, std::optional<int64_t> start,
                     std::optional<int64_t> end, int64_t step) {
  return with_part(self, src, [&](const Tensor& copy) { return copy.slice(dim, start, end, step); });
}

// The geometry refers to the storage, so that is what is copied.
Tensor as_strided_scatter(const Tensor& self, const Tensor& src, IntArrayRef size, IntArrayRef stride,
                          std::optional<int64_t> storage_offset) {
  const Tensor whole = self.as_strided({static_cast<int64_t>(self.storage().nbytes()) / self.element_size()}, {1}, 0);
  const int64_t offset = storage_offset.value_or(self.storage_offset());
  return with_part(whole, src, [&](const Tensor& copy) { return copy.as_strided(size, stride, offset); })
      .as_strided(self.sizes(), self.strides(), self.storage_offset());
}

Tensor fill(const Tensor& self, const Scalar& value) { return wick::full_like(self, value); }
Tensor fill(const Tensor& self, const Tensor& value) { return wick::empty_like(self).fill_(value); }
Tensor copy(const Tensor& self, const Tensor& src, bool non_blocking) {
  return wick::empty_like(self).copy_(src, non_blocking);
}

void fill_diagonal_(Tensor& self, const Scalar& fill_value, bool wrap) {
  check_rank(self, 2);
  int64_t stride = 0;
  for (int64_t d = 0; d < self.dim(); ++d) {
    WICK_CHECK(self.dim() == 2 || self.size(d) == self.size(0), "needs a matrix or equal sizes, got ", self.sizes());
    stride += self.stride(d);
  }
  // Wrapping starts again after one row is left out.
  for (int64_t row = 0; row == 0 || (wrap && row < self.size(0) && self.numel() > 0); row += self.size(1) + 1) {
    self.as_strided(std::min(self.size(0) - row, self.size(1)), stride, self.storage_offset() + row * self.stride(0))
        .fill_(fill_value);
  }
}

Tensor hstack(TensorList tensors) {
  return wick::cat(wick::atleast_1d(tensors), !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}
Tensor vstack(TensorList tensors) { return wick::cat(wick::atleast_2d(tensors), 0); }
Tensor dstack(TensorList tensors) { return wick::cat(wick::atleast_3d(tensors), 2); }

Tensor column_stack(TensorList tensors) {
  return wick::cat(each(tensors,
                        [](const Tensor& tensor) {
                          return tensor.dim() > 1 ? tensor : tensor.reshape({tensor.numel(), 1});
                        }),
                   1);
}

Tensor block_diag(TensorList tensors) {
  if (tensors.empty()) return wick::empty({1, 0});
  const std::vector<Tensor> blocks = wick::atleast_2d(tensors);
  int64_t rows = 0, columns = 0;
  ScalarType dtype = kBool;
  for (const Tensor& block : blocks) {
    WICK_CHECK(block.dim() == 2, "needs at most 2 dimensions, got sizes ", block.sizes());
    rows = checked_add(rows, block.size(0));
    columns = checked_add(columns, block.size(1));
    dtype = promoteTypes(dtype, block.scalar_type());
  }
  Tensor result = blocks[0].new_zeros({rows, columns}, dtype), rest = result;
  for (const Tensor& block : blocks) {
    rest.slice(0, 0, block.size(0)).slice(1, 0, block.size(1)).copy_(block);
    rest = rest.slice(0, block.size(0)).slice(1, block.size(1));
  }
  return result;
}

Tensor cartesian_prod(TensorList tensors) {
  for (const Tensor& tensor : tensors) WICK_CHECK(tensor.dim() == 1, "needs vectors, got sizes ", tensor.sizes());
  return tensors.size() == 1 ? tensors[0] : wick::stack(wick::meshgrid(tensors), -1).flatten(0, -2);
}

Tensor diagflat(const Tensor& self, int64_t offset) { return self.flatten().diag(offset); }

Tensor fliplr(const Tensor& self) {
  check_rank(self, 2);
  return self.flip(1);
}

Tensor flipud(const Tensor& self) {
  check_rank(self, 1);
  return self.flip(0);
}

Tensor rot90(const Tensor& self, int64_t k, IntArrayRef dims) {
  WICK_CHECK(dims.size() == 2, "needs two dimensions to turn in, got ", dims);
  check_rank(self, 2);
  dim_set(dims, self.dim());
  const int64_t turns = k & 3;
  if (turns % 2 == 0) return self.flip(turns == 0 ? IntArrayRef() : dims);
  return self.flip(dims[turns == 1 ? 1 : 0]).transpose(dims[0], dims[1]);
}

Tensor pixel_shuffle(const Tensor& self, int64_t upscale_factor) {
  check_rank(self, 3);
  const int64_t r = upscale_factor, height = self.size(-2), width = self.size(-1);
  WICK_CHECK(r > 0 && self.size(-3) % checked_mul(r, r) == 0, "the channels of sizes ", self.sizes(),
             " do not divide by the square of ", r);
  const int64_t channels = self.size(-3) / (r * r);
  return regroup(self, {channels, r, r, height, width}, {0, 1, 4, 2, 5, 3},
                 {channels, checked_mul(height, r), checked_mul(width, r)});
}

Tensor pixel_unshuffle(const Tensor& self, int64_t downscale_factor) {
  check_rank(self, 3);
  const int64_t r = downscale_factor;
  WICK_CHECK(r > 0 && self.size(-2) % r == 0 && self.size(-1) % r == 0, "the height and width of sizes ", self.sizes(),
             " do not divide by ", r);
  const int64_t channels = self.size(-3), height = self.size(-2) / r, width = self.size(-1) / r;
  return regroup(self, {channels, height, r, width, r}, {0, 1, 3, 5, 2, 4},
                 {checked_mul(channels, checked_mul(r, r)), height, width});
}

Tensor channel_shuffle(const Tensor& self, int64_t groups) {
  check_rank(self, 3);
  WICK_CHECK(groups > 0 && self.size(1) % groups == 0, "the channels of sizes ", self.sizes(), " do not divide into ",
             groups, " groups");
  const MemoryFormat format = self.suggest_memory_format();
  // A pixel of a few channels is too small a matrix to transpose, so its elements are picked one by one.
  if (constexpr int64_t kFewChannels = 64; format != MemoryFormat::Contiguous && self.size(1) < kFewChannels) {
    const Tensor order = wick::arange(self.size(1), self.device()).view({groups, self.size(1) / groups}).t().flatten();
    return self.movedim(1, -1).index_select(-1, order).movedim(-1, 1);
  }
  Tensor result = new_tensor(self.sizes(), self.scalar_type(), self.device(), format);
  result.unflatten(1, {self.size(1) / groups, groups})
      .copy_(self.unflatten(1, {groups, self.size(1) / groups}).transpose(1, 2));
  return result;
}

Tensor sum_to_size(const Tensor& self, IntArrayRef size) {
  WICK_CHECK(broadcasts_to(size, self.sizes()), "sizes ", size, " do not broadcast to ", self.sizes());
  const int64_t added = self.dim() - static_cast<int64_t>(size.size());
  if (size.empty()) return self.sum();
  DimVector dims;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (d < added || size[d - added] != self.sizes()[d]) dims.push_back(d);
  }
  return dims.empty() ? self : self.sum(dims, true).view(size);
}

Tensor one_hot(const Tensor& self, int64_t num_classes) {
  WICK_CHECK_WITH(TypeError, self.dtype() == kLong, "needs Long class numbers, got ", self.scalar_type());
  WICK_CHECK(num_classes > 0 || (num_classes == -1 && self.numel() > 0),
             "needs a positive number of classes, or elements to find it from");
  DimVector sizes(self.sizes());
  sizes.push_back(num_classes == -1 ? checked_add(self.max().item<int64_t>(), 1) : num_classes);
  return self.new_zeros(sizes).scatter_(-1, self.unsqueeze(-1), 1);
}

Tensor argwhere(const Tensor& self) { return self.nonzero(); }

Tensor nonzero_static(const Tensor& self, int64_t size, int64_t fill_value) {
  const Tensor found = self.nonzero();
  Tensor result = found.new_full({size, self.dim()}, fill_value);
  result.slice(0, 0, found.size(0)).copy_(found.slice(0, 0, size));
  return result;
}

Tensor empty_permuted(IntArrayRef size, IntArrayRef physical_layout, TensorOptions options) {
  const auto dims = static_cast<int64_t>(size.size());
  WICK_CHECK(physical_layout.size() == size.size(), physical_layout, " is not an order of the dimensions of sizes ",
             size);
  checked_numel(size);
  dim_set(physical_layout, dims);
  DimVector order;
  for (const int64_t dim : physical_layout) order.insert(order.begin(), wrap_dim(dim, dims));
  return wick::empty_strided(size, strides_in_order(size, order), options);
}

Tensor new_empty_strided(const Tensor& self, IntArrayRef size, IntArrayRef stride, TensorOptions options) {
  return wick::empty_strided(size, stride, self.options().merge_in(options));
}

#define WICK_SPACED_BETWEEN(Start, End, first, last)                                                       \
  Tensor linspace(const Start& start, const End& end, int64_t steps, TensorOptions options) {              \
    return wick::linspace(first, last, steps, options);                                                    \
  }                                                                                                        \
  Tensor logspace(const Start& start, const End& end, int64_t steps, double base, TensorOptions options) { \
    return wick::logspace(first, last, steps, base, options);                                              \
  }
WICK_SPACED_BETWEEN(Tensor, Tensor, end_point(start), end_point(end))
WICK_SPACED_BETWEEN(Tensor, Scalar, end_point(start), end)
WICK_SPACED_BETWEEN(Scalar, Tensor, start, end_point(end))

}  // namespace wick::ops

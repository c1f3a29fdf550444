// The datasets that come with the library.
#include <wick/data.h>

#include <fstream>

namespace wick::loading {
namespace {

// An IDX file of bytes: a magic number that ends in the count of dimensions, then each size, all in 32 big-endian bits.
Tensor read_idx(const std::string& path, int64_t dims) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  WICK_CHECK(file, "MNIST: cannot open ", path);
  const int64_t nbytes = static_cast<int64_t>(file.tellg()) - 4 * (dims + 1);
  file.seekg(0);
  const auto read_number = [&] {
    int64_t number = 0;
    for (int i = 0; i < 4; ++i) number = number << 8 | (file.get() & 0xff);
    return number;
  };
  WICK_CHECK(nbytes >= 0 && read_number() == 0x800 + dims, "MNIST: ", path, " is not an unpacked IDX file of bytes in ",
             dims, " dimensions");
  DimVector sizes;
  double promised = 1;
  while (std::ssize(sizes) < dims) {
    sizes.push_back(read_number());
    promised *= static_cast<double>(sizes.back());
  }
  WICK_CHECK(promised == static_cast<double>(nbytes), "MNIST: ", path, " gives the sizes ", sizes, " but holds ",
             nbytes, " bytes");
  Tensor bytes = empty(sizes, kByte);
  WICK_CHECK(file.read(static_cast<char*>(bytes.data_ptr()), nbytes), "MNIST: cannot read ", path);
  return bytes;
}

}  // namespace

TensorDataset::TensorDataset(Tensor all) : tensor(std::move(all)) {}
TensorDataset::TensorDataset(const std::vector<Tensor>& each) : tensor(stack(each)) {}
TensorExample TensorDataset::get(size_t index) { return tensor[static_cast<int64_t>(index)]; }
std::optional<size_t> TensorDataset::size() const { return tensor.size(0); }

MNIST::MNIST(const std::string& root, Mode mode) : mode_(mode) {
  const std::string start = str(root, root.empty() || root.ends_with('/') ? "" : "/", is_train() ? "train" : "t10k");
  images_ = read_idx(start + "-images-idx3-ubyte", 3).unsqueeze(1).div(255).to(kFloat);
  targets_ = read_idx(start + "-labels-idx1-ubyte", 1).to(kLong);
  WICK_CHECK(images_.size(0) == targets_.size(0), "MNIST: ", root, " has ", images_.size(0), " images but ",
             targets_.size(0), " labels");
}

Example<> MNIST::get(size_t index) {
  return {images_[static_cast<int64_t>(index)], targets_[static_cast<int64_t>(index)]};
}
std::optional<size_t> MNIST::size() const { return images_.size(0); }

ChunkDatasetOptions::ChunkDatasetOptions(size_t preloader_count, size_t batch_size, size_t cache_size,
                                         size_t cross_chunk_shuffle_count)
    : preloader_count_(preloader_count),
      batch_size_(batch_size),
      cache_size_(cache_size),
      cross_chunk_shuffle_count_(cross_chunk_shuffle_count) {
  WICK_CHECK_WITH(ValueError,
                  preloader_count > 0 && batch_size > 0 && cross_chunk_shuffle_count > 0 && cache_size >= batch_size,
                  "ChunkDatasetOptions: every count must be positive, and the cache must hold a batch");
}

}  // namespace wick::loading

// The orders in which a loader visits a dataset.
#include <wick/data.h>
#include <wick/io/archive.h>

#include <algorithm>
#include <random>

namespace wick::loading {
namespace {

using Indices = std::vector<size_t>;

// Moves `index` past the next batch, and returns that batch's size.
size_t advance(size_t& index, size_t end, size_t batch_size) {
  const size_t count = index < end ? std::min(batch_size, end - index) : 0;
  index += count;
  return count;
}

std::optional<Indices> next_of(const Indices& order, size_t& index, size_t end, size_t batch_size) {
  const size_t count = advance(index, std::min(end, order.size()), batch_size);
  if (count == 0) return std::nullopt;
  return Indices(order.begin() + (index - count), order.begin() + index);
}

Indices indices_in(const Tensor& tensor) {
  const Tensor values = tensor.cpu().to(kLong).contiguous();
  return {values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + values.numel()};
}

// The keys are those of LibTorch's archives.
void write_count(serialize::OutputArchive& archive, const char* key, size_t count) {
  archive.write(key, tensor(static_cast<int64_t>(count), kLong), true);
}

Tensor read_tensor(const serialize::InputArchive& archive, const char* key) {
  Tensor found;
  archive.read(key, found, true);
  return found;
}

size_t read_count(const serialize::InputArchive& archive, const char* key) {
  return read_tensor(archive, key).item<int64_t>();
}

}  // namespace

SequentialSampler::SequentialSampler(size_t size) : size_(size) {}

void SequentialSampler::reset(std::optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  index_ = 0;
}

std::optional<Indices> SequentialSampler::next(size_t batch_size) {
  Indices batch(advance(index_, size_, batch_size));
  if (batch.empty()) return std::nullopt;
  std::iota(batch.begin(), batch.end(), index_ - batch.size());
  return batch;
}

void SequentialSampler::save(serialize::OutputArchive& archive) const { write_count(archive, "index", index_); }
void SequentialSampler::load(serialize::InputArchive& archive) { index_ = read_count(archive, "index"); }

RandomSampler::RandomSampler(int64_t size, ScalarType index_dtype) : order_(indices_in(randperm(size, index_dtype))) {}

void RandomSampler::reset(std::optional<size_t> new_size) {
  order_ = indices_in(randperm(static_cast<int64_t>(new_size.value_or(order_.size()))));
  index_ = 0;
}

std::optional<Indices> RandomSampler::next(size_t batch_size) {
  return next_of(order_, index_, order_.size(), batch_size);
}

void RandomSampler::save(serialize::OutputArchive& archive) const {
  write_count(archive, "index", index_);
  archive.write("indices", tensor(std::vector<int64_t>(order_.begin(), order_.end()), kLong), true);
}

void RandomSampler::load(serialize::InputArchive& archive) {
  const size_t index = read_count(archive, "index");
  order_ = indices_in(read_tensor(archive, "indices"));
  index_ = index;
}

BatchSize::BatchSize(size_t size) : size_(size) {}
size_t BatchSize::size() const noexcept { return size_; }

StreamSampler::StreamSampler(size_t epoch_size) : epoch_size_(epoch_size) {}

void StreamSampler::reset(std::optional<size_t> new_size) {
  epoch_size_ = new_size.value_or(epoch_size_);
  taken_ = 0;
}

std::optional<BatchSize> StreamSampler::next(size_t batch_size) {
  const size_t count = advance(taken_, epoch_size_, batch_size);
  return count == 0 ? std::nullopt : std::optional(BatchSize(count));
}

void StreamSampler::save(serialize::OutputArchive& archive) const {
  write_count(archive, "examples_retrieved_so_far", taken_);
}
void StreamSampler::load(serialize::InputArchive& archive) {
  taken_ = read_count(archive, "examples_retrieved_so_far");
}

DistributedSequentialSampler::DistributedSequentialSampler(size_t size, size_t num_replicas, size_t rank,
                                                           bool allow_duplicates)
    : DistributedSampler(size, num_replicas, rank, allow_duplicates) {
  DistributedSequentialSampler::reset();
}

void DistributedSequentialSampler::reset(std::optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  order_.resize(local_sample_count() * num_replicas_);
  for (size_t i = 0; i < order_.size(); ++i) order_[i] = i % size_;
  index_ = rank_ * local_sample_count();
}

std::optional<Indices> DistributedSequentialSampler::next(size_t batch_size) {
  return next_of(order_, index_, (rank_ + 1) * local_sample_count(), batch_size);
}

void DistributedSequentialSampler::save(serialize::OutputArchive& archive) const {
  write_count(archive, "sample_index_", index_);
  write_count(archive, "epoch_", epoch_);
}

void DistributedSequentialSampler::load(serialize::InputArchive& archive) {
  const size_t index = read_count(archive, "sample_index_");
  Tensor epoch;
  if (archive.try_read("epoch_", epoch)) epoch_ = epoch.item<int64_t>();
  reset();
  index_ = index;
}

DistributedRandomSampler::DistributedRandomSampler(size_t size, size_t num_replicas, size_t rank, bool allow_duplicates)
    : DistributedSequentialSampler(size, num_replicas, rank, allow_duplicates) {
  DistributedRandomSampler::reset();
}

void DistributedRandomSampler::reset(std::optional<size_t> new_size) {
  DistributedSequentialSampler::reset(new_size);
  std::shuffle(order_.begin(), order_.end(), std::mt19937(epoch_));
}

DealingSampler::DealingSampler(size_t size, size_t num_replicas, size_t rank, uint64_t seed)
    : DistributedSequentialSampler(size, num_replicas, rank), seed_(seed) {
  DealingSampler::reset();
}

void DealingSampler::reset(std::optional<size_t> new_size) {
  DistributedSequentialSampler::reset(new_size);
  const Indices deck = indices_in(randperm(static_cast<int64_t>(size_), Generator(kCPU, seed_ + epoch_)));
  for (size_t i = 0; i < order_.size(); ++i)
    order_[i % num_replicas_ * local_sample_count() + i / num_replicas_] = deck[i % size_];
}

}  // namespace wick::loading

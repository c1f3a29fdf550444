// The samplers, the datasets that come with the library, and the loader's threads.
#include <unistd.h>
#include <wick/data.h>
#include <wick/io/archive.h>

#include <algorithm>
#include <condition_variable>
#include <fstream>
#include <list>
#include <random>
#include <thread>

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

FullDataLoaderOptions::FullDataLoaderOptions(const DataLoaderOptions& options)
    : batch_size(options.batch_size()),
      workers(options.workers()),
      max_jobs(options.max_jobs().value_or(2 * workers)),
      timeout(options.timeout()),
      enforce_ordering(options.enforce_ordering()),
      drop_last(options.drop_last()) {
  WICK_CHECK_WITH(ValueError, batch_size > 0, "DataLoader: batch_size must be positive");
  WICK_CHECK_WITH(ValueError, workers == 0 || max_jobs > 0, "DataLoader: max_jobs must be positive");
}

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

WorkerException::WorkerException(std::exception_ptr original)
    : original_exception(std::move(original)), message("Caught exception in DataLoader worker thread.") {
  try {
    std::rethrow_exception(original_exception);
  } catch (const std::exception& error) {
    message += str(" Original message: ", error.what());
  } catch (...) {
    message += " It is not a std::exception.";
  }
}

const char* WorkerException::what() const noexcept { return message.c_str(); }

struct Workers::State {
  enum class Stage : uint8_t { waiting, running, done };
  struct Entry {
    std::unique_ptr<Job> job;
    Stage stage = Stage::waiting;
    std::exception_ptr error;
  };

  auto first(Stage stage) { return std::ranges::find(entries, stage, &Entry::stage); }

  void work(size_t worker) {
    std::unique_lock lock(mutex);
    while (true) {
      submitted.wait(lock, [&] { return quits || first(Stage::waiting) != entries.end(); });
      if (quits) return;
      Entry& entry = *first(Stage::waiting);
      entry.stage = Stage::running;
      lock.unlock();
      try {
        entry.job->run(worker);
      } catch (...) {
        entry.error = std::current_exception();
      }
      lock.lock();
      entry.stage = Stage::done;
      finished.notify_one();
    }
  }

  // The child of a fork has none of the threads, and may find the mutex locked.
  bool is_inherited() const { return !threads.empty() && process != getpid(); }
  void check_not_inherited() const {
    WICK_CHECK(!is_inherited(),
               "DataLoader: its workers are in the process that this was forked from; call begin() again");
  }

  size_t count;
  pid_t process = 0;  // That of the threads.
  std::vector<std::thread> threads;
  std::unique_ptr<Job> taken;

  std::mutex mutex;
  std::condition_variable submitted, finished;
  std::list<Entry> entries;  // Oldest first. Workers change only their stages and errors.
  bool quits = false;
};

Workers::Workers(size_t count) : state_(new State{count}) {}

Workers::~Workers() {
  join();
  delete state_;
}

void Workers::submit(Job* job) {
  State::Entry entry{std::unique_ptr<Job>(job)};
  state_->check_not_inherited();
  state_->process = getpid();
  while (state_->threads.size() < state_->count)
    state_->threads.emplace_back(&State::work, state_, state_->threads.size());
  const std::lock_guard lock(state_->mutex);
  state_->entries.push_back(std::move(entry));
  state_->submitted.notify_one();
}

size_t Workers::outstanding() const { return state_->entries.size(); }

Workers::Job& Workers::take(bool oldest, const std::optional<std::chrono::milliseconds>& timeout) {
  state_->check_not_inherited();
  state_->taken.reset();
  std::unique_lock lock(state_->mutex);
  auto& entries = state_->entries;
  WICK_CHECK(!entries.empty(), "Workers: no job is outstanding");
  const auto is_ready = [&] {
    return oldest ? entries.front().stage == State::Stage::done : state_->first(State::Stage::done) != entries.end();
  };
  if (timeout)
    WICK_CHECK(state_->finished.wait_for(lock, *timeout, is_ready), "DataLoader: Timeout: no batch came within ",
               timeout->count(), " ms");
  state_->finished.wait(lock, is_ready);
  const auto entry = state_->first(State::Stage::done);
  const std::exception_ptr error = entry->error;
  state_->taken = std::move(entry->job);
  entries.erase(entry);
  if (error) throw WorkerException(error);
  return *state_->taken;
}

void Workers::discard() {
  if (state_->is_inherited()) state_ = new State{state_->count};  // The old one cannot be destroyed.
  std::unique_lock lock(state_->mutex);
  std::erase_if(state_->entries, [](const State::Entry& entry) { return entry.stage == State::Stage::waiting; });
  state_->finished.wait(lock, [&] { return state_->first(State::Stage::running) == state_->entries.end(); });
  state_->entries.clear();
}

void Workers::join() {
  discard();
  {
    const std::lock_guard lock(state_->mutex);
    state_->quits = true;
  }
  state_->submitted.notify_all();
  for (std::thread& thread : state_->threads) thread.join();
  state_->threads.clear();
  state_->quits = false;
}

}  // namespace wick::loading

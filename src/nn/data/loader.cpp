// The loader's options and threads.
#include <unistd.h>
#include <wick/data.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <thread>

namespace wick::loading {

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

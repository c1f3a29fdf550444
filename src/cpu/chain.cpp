// Running a chain block by block.
#include "cpu/chain.h"

#include <algorithm>

#include "cpu/pointwise.h"

namespace wick::cpu {

ChainLoop::ChainLoop(Chain chain) : chain_(std::move(chain)) {
  for (const double number : chain_.numbers) numbers_.push_back({static_cast<float>(number), number});
  const size_t count = chain_.steps.size();
  std::vector<size_t> last_readers(count), busy_until;
  for (size_t i = 0; i < count; ++i) {
    for (const Chain::Source source : chain_.steps[i].sources) {
      if (source.kind == Chain::Source::step) last_readers[source.index] = i;
    }
  }
  for (size_t i = 0; i < count; ++i) {
    auto buffer = std::find_if(busy_until.begin(), busy_until.end(), [&](size_t reader) { return reader < i; });
    if (buffer == busy_until.end()) buffer = busy_until.insert(buffer, 0);
    *buffer = last_readers[i];
    const FormulaId formula = chain_.steps[i].formula;
    steps_.push_back({pointwise_loop(formula, info(formula).has(kTakesTruth) ? kBool : chain_.compute),
                      static_cast<size_t>(buffer - busy_until.begin())});
  }
}

void ChainLoop::operator()(void* out, const Source* in, int64_t count) const {
  constexpr int64_t kBlockBytes = 2048;
  alignas(64) std::byte buffers[Chain::kMaxSteps][kBlockBytes + 64];  // The spare line varies their cache sets.
  const bool narrow = chain_.compute == kFloat;
  const int64_t itemsize = narrow ? 4 : 8, block = narrow ? kBlockBytes / 4 : kBlockBytes / 8;
  const auto result_itemsize = static_cast<int64_t>(elementSize(chain_.result_dtype()));
  for (int64_t done = 0; done < count; done += block) {
    const auto find = [&](Chain::Source source) -> Source {
      const size_t k = source.index;
      if (source.kind == Chain::Source::step) return {buffers[steps_[k].buffer], false};
      if (source.kind == Chain::Source::number) {
        return {narrow ? static_cast<const void*>(&numbers_[k].narrow) : &numbers_[k].wide, true};
      }
      const int64_t step_bytes = in[k].repeated ? 0 : chain_.inputs[k] == kBool ? 1 : itemsize;
      return {static_cast<const std::byte*>(in[k].data) + done * step_bytes, in[k].repeated};
    };
    for (size_t i = 0; i < steps_.size(); ++i) {
      Source sources[kMaxOperands];
      std::transform(chain_.steps[i].sources.begin(), chain_.steps[i].sources.end(), sources, find);
      std::byte* to =
          i + 1 < steps_.size() ? buffers[steps_[i].buffer] : static_cast<std::byte*>(out) + done * result_itemsize;
      steps_[i].loop(to, sources, std::min(block, count - done));
    }
  }
}

}  // namespace wick::cpu

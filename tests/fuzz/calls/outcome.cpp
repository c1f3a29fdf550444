// Making a call, and judging its outcome.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/sanitizer.h"
#include "fuzz/calls/call.h"

namespace wick::test {
namespace {

// Larger results are neither read nor differentiated.
constexpr int64_t kMostElements = 100'000;

bool saw_undefined_behaviour = false;

// While it lives, a large request fails at once.
class MemoryCap {
 public:
  static constexpr int64_t kRoom = 64 << 20;

  MemoryCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit limit{pages * getpagesize() + kRoom, before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

// How many elements of its storage lie before the end of a tensor that has some.
__int128_t end_of(const Tensor& tensor) {
  __int128_t end = tensor.storage_offset() + __int128_t{1};
  for (int64_t d = 0; d < tensor.dim(); ++d) end += __int128_t{tensor.size(d) - 1} * tensor.stride(d);
  return end;
}

// All that a failed call must leave as it is.
struct Snapshot {
  explicit Snapshot(const Tensor& tensor) {
    if (!tensor.has_storage()) return;
    geometry = {tensor.sizes().vec(), tensor.strides().vec(), {tensor.storage_offset()}};
    if (tensor.numel() > 0)
      bytes.assign(static_cast<const char*>(tensor.storage().data()),
                   static_cast<size_t>(end_of(tensor) * tensor.itemsize()));
  }
  bool operator==(const Snapshot&) const = default;

  std::vector<Ints> geometry;
  std::string bytes;
};

bool lies_in_its_storage(const Tensor& tensor) {
  __int128_t numel = 1;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) < 0 || tensor.stride(d) < 0) return false;
    numel *= tensor.size(d);
  }
  return tensor.dim() <= 64 && tensor.storage_offset() >= 0 && numel == tensor.numel() &&
         (numel == 0 || end_of(tensor) * tensor.itemsize() <= tensor.storage().nbytes());
}

bool is_sound(const Tensor& tensor) {
  if (!tensor.has_storage()) return true;
  if (!lies_in_its_storage(tensor)) return false;
  return tensor.numel() > kMostElements || tensor.detach().clone().defined();  // A sanitizer checks each read.
}

Tensors differentiated(Tensors results, Tensors inputs, bool create_graph) {
  const auto is_constant = [](const Tensor& tensor) { return !tensor.defined() || !tensor.requires_grad(); };
  std::erase_if(inputs, is_constant);
  std::erase_if(results, [&](const Tensor& result) { return is_constant(result) || result.numel() > kMostElements; });
  Tensors weights;
  for (const Tensor& result : results) weights.push_back(ones(result.sizes(), result.scalar_type()));
  return results.empty() ? results : autodiff::grad(results, inputs, weights, true, create_graph, true);
}

std::string fault_in_results(const Call& call, Tensors results) try {
  const MemoryCap cap;
  for (int left = call.derivatives;; --left) {
    if (!std::ranges::all_of(results, is_sound)) return "a result lies outside its memory";
    if (left == 0) return "";
    results = differentiated(results, call.tensors(), left > 1);
  }
} catch (const Error&) {
  return "";
}

std::string fault_in_outcome(const Call& call) {
  const Tensors inputs = call.tensors();
  const std::vector<Snapshot> before(inputs.begin(), inputs.end());
  Tensors results;
  try {
    const MemoryCap cap;
    for (const IValue& result : call.op->call({}, call.arguments))
      map_tensors(result, [&](const Tensor& tensor) { return results.emplace_back(tensor); });
  } catch (const Error& error) {
    if (std::vector<Snapshot>(inputs.begin(), inputs.end()) == before) return "";
    return "an argument was changed before the error '" + error.msg() + "'";
  }
  return fault_in_results(call, results);
}

std::string summary(const Tensor& tensor, TensorList earlier) {
  if (!tensor.defined()) return "undefined";
  std::string text = str(tensor.scalar_type(), tensor.sizes(), tensor.requires_grad() ? "grad" : "");
  if (tensor.is_mkldnn()) return text + "mkldnn";
  if (tensor.strides() != empty(tensor.sizes()).strides()) text += str('/', tensor.strides());
  if (tensor.storage_offset() != 0) text += str('+', tensor.storage_offset());
  if (std::ranges::any_of(earlier, [&](const Tensor& other) { return tensor.is_alias_of(other); })) text += "shared";
  if (tensor.numel() == 0) return text;
  const Tensor values = tensor.is_complex() ? real(tensor.detach()) : tensor.detach();
  return text + str('{', values.min().item(), " to ", values.max().item(), '}');
}

}  // namespace

std::string describe(const Call& call) {
  std::string text = call.op->name;
  Tensors seen;
  for (const auto& [name, value] : call.arguments) {
    text += str(' ', name, '=');
    const size_t count = seen.size();
    map_tensors(value, [&](const Tensor& tensor) {
      text += summary(tensor, seen) + ';';
      return seen.emplace_back(tensor);
    });
    if (seen.size() == count) text += str(value);
  }
  return call.derivatives == 0 ? text : text + str(", with derivatives to order ", call.derivatives);
}

std::string fault_in(const Call& call) try {
  saw_undefined_behaviour = false;
  const std::string fault = fault_in_outcome(call);
  return saw_undefined_behaviour ? "undefined behaviour, as reported above" : fault;
} catch (const std::exception& error) {
  return str("the exception '", error.what(), "' is not wick's");
}

bool prepare_for_wild_calls() {
  set_num_threads(1);
  host_cache::set_limit_bytes(MemoryCap::kRoom / 8);
  // Libraries are loaded, and map their buffers, on first use.
  if (has_lapack()) linalg_eig(linalg_inv(eye(128, kDouble) + 1));
  const MemoryCap cap;
  return refuses([] { empty({2 * MemoryCap::kRoom}, kByte); }, {"cannot allocate"});
}

}  // namespace wick::test

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers' own names.
extern "C" void __ubsan_on_report() { wick::test::saw_undefined_behaviour = true; }

#ifdef WICK_ADDRESS_SANITIZER
// Out of memory, AddressSanitizer's own `malloc` and `new` end the program.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:quarantine_size_mb=32:alloc_dealloc_mismatch=0";
}

void* operator new(size_t nbytes) {
  void* memory = std::malloc(nbytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new[](size_t nbytes) { return operator new(nbytes); }
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

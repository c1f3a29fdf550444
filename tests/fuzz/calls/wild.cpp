// The changes that make a valid call wild.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "fuzz/calls/call.h"

namespace wick::test {
namespace {

// No input gets more, so that a call which takes long is a fault.
constexpr int64_t kMostElements = 20'000;

constexpr int64_t power(int exponent) { return int64_t{1} << exponent; }

// Nothing between the small and the huge, where a valid call would only be slow.
constexpr int64_t kHugeSizes[] = {power(31) - 1, power(31), power(32), power(32) + 1, power(40), power(55), power(58)};
constexpr int64_t kExtremes[] = {INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1, power(62), -power(62), -power(31)};
constexpr double kReals[] = {NAN,  HUGE_VAL, -HUGE_VAL, DBL_MAX, -DBL_MAX, 1e30, -1e30, 0x1p63, -0x1p63, 0x1p31, 1e10,
                             1e-9, 1e-30,    5e-324,    0.0,     -0.0,     0.5,  -0.5,  1,      -1,      2,      1.5};
constexpr const char* kWords[] = {
    "",        "?",     "none",  "tanh",      "floor",    "trunc",  "same",    "valid",    "constant", "reflect",
    "sum",     "prod",  "mean",  "replicate", "circular", "amax",   "amin",    "add",      "multiply", "left",
    "right",   "ortho", "fro",   "forward",   "backward", "nuc",    "U",       "L",        "r",        "complete",
    "reduced", "gels",  "gelsd", "gelsy",     "gelss",    "lower",  "higher",  "midpoint", "nearest",  "xy",
    "ij",      "ii",    "...",   "...i,...i", "ij,jk",    "ii->ii", "i,i,i->", "->",       ",",        "...ii->..."};

// Borrowed memory has no slack behind it, so a sanitizer sees the first stray byte. It cannot grow, though.
Tensor in_fresh_memory(const Tensor& tensor, bool borrowed) {
  if (!tensor.has_storage()) return tensor.defined() ? tensor.clone() : tensor;
  const Storage storage = tensor.storage();
  const auto length = static_cast<int64_t>(storage.nbytes() / tensor.itemsize());
  const Tensor memory = borrowed && length > 0
                            ? from_blob(std::malloc(storage.nbytes()), {length}, std::free, tensor.options())
                            : empty({length}, tensor.options());
  if (length > 0) std::memcpy(memory.data_ptr(), storage.data(), memory.nbytes());
  return memory.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset()).variable_data();
}

// The elements are repeated or cut off.
Tensor with_sizes(const Tensor& tensor, IntArrayRef sizes) {
  const int64_t numel = empty({}).expand(sizes).numel();
  WICK_CHECK(numel <= kMostElements, "too many elements");
  if (numel == 0 || tensor.numel() == 0) return zeros(sizes, tensor.scalar_type());
  return tensor.take(arange(numel) % tensor.numel()).view(sizes);
}

class Changer {
 public:
  Changer(Call& call, ByteChoices& choices) : call_(call), choices_(choices) {}

  void change() {
    if (call_.op->arguments.empty()) return;
    if (choices_.one_in(3) && !call_.tensors().empty()) return change_all_alike();
    const OpArgument argument = choices_.pick(call_.op->arguments);
    auto given = std::ranges::find(call_.arguments, std::string_view(argument.name), &Keyword::name);
    const bool is_given = given != call_.arguments.end();
    const IValue value = argument.is_optional && choices_.one_in(6)
                             ? IValue()
                             : changed_value(argument.kind, is_given ? given->value : IValue());
    if (is_given) {
      given->value = value;
    } else {
      call_.arguments.push_back({argument.name, value});
    }
  }

 private:
  int64_t huge_size() { return choices_.pick<int64_t>(kHugeSizes); }
  double real() { return choices_.pick<double>(kReals); }
  ScalarType dtype() { return choices_.pick<ScalarType>(kAllDtypes); }
  int64_t size() { return choices_.pick<int64_t>({0, 0, 0, 1, 1, 2, 3, 7, 17, 33, 65}); }

  Tensor any_input() {
    const Tensors tensors = call_.tensors();
    return tensors.empty() ? ones({2, 3}) : choices_.pick<Tensor>(tensors);
  }
  int64_t any_size() {
    const Tensor tensor = any_input();
    return tensor.dim() > 0 ? choices_.pick(tensor.sizes()) : 1;
  }

  int64_t integer() {
    switch (choices_.below(7)) {
      case 0: return choices_.between(-1, 1);
      case 1: return choices_.between(-6, 9);
      case 2: return choices_.pick<int64_t>({63, 64, 65, -64, -65, 256});
      case 3: return any_size() + choices_.between(-1, 1);
      case 4: return huge_size();
      default: return choices_.pick<int64_t>(kExtremes);
    }
  }

  Scalar scalar() {
    switch (choices_.below(6)) {
      case 0: return choices_.one_in(2);
      case 1: return std::complex<double>{real(), real()};
      case 2:
      case 3: return real();
      default: return integer();
    }
  }

  template <class T, class Change>
  std::vector<T> changed_list(std::vector<T> items, const T& first, const Change& change) {
    if (items.empty()) items.assign(choices_.between(1, 3), first);
    const auto place = items.begin() + choices_.between(0, std::ssize(items) - 1);
    const T item = *place;  // NOLINT(performance-unnecessary-copy-initialization): `items` is resized below.
    switch (choices_.below(9)) {
      case 0: items.erase(place); break;
      case 1: items.push_back(choices_.one_in(2) ? item : change(item)); break;
      case 2: items.resize(choices_.pick<size_t>({0, 0, 5, 64, 65, 130}), choices_.one_in(2) ? item : first); break;
      case 3: std::ranges::reverse(items); break;
      case 4:
      case 5: std::ranges::fill(items, change(item)); break;
      default: *place = change(item);
    }
    return items;
  }

  Tensor with_other_sizes(const Tensor& tensor) {
    Ints sizes = tensor.sizes().vec();
    switch (choices_.below(6)) {
      case 0: sizes.assign(choices_.below(6), choices_.between(0, 2)); break;
      case 1: sizes.insert(sizes.begin() + choices_.between(0, tensor.dim()), size()); break;
      case 2: sizes.insert(choices_.one_in(2) ? sizes.begin() : sizes.end(), 64 - sizes.size(), 1); break;
      case 3:
        sizes = changed_list<int64_t>(sizes, 1, [&](int64_t) { return huge_size(); });
        if (!sizes.empty()) sizes[choices_.below(sizes.size())] = 0;
        break;
      default: sizes = changed_list<int64_t>(sizes, 1, [&](int64_t) { return size(); });
    }
    return with_sizes(tensor, sizes);
  }

  // Zero, overlapping or spread out. Where a stride or the offset addresses nothing, it may be huge.
  Tensor with_other_strides(const Tensor& tensor) {
    Ints strides = tensor.strides().vec();
    int64_t extent = 1;
    for (size_t d = 0; d < strides.size(); ++d) {
      const bool is_idle = tensor.numel() == 0 || tensor.sizes()[d] == 1;
      if (choices_.one_in(2)) strides[d] = is_idle && choices_.one_in(2) ? huge_size() : choices_.between(0, 3);
      if (!is_idle) extent += strides[d] * (tensor.sizes()[d] - 1);
    }
    const int64_t offset = choices_.between(0, 2);
    return with_sizes(tensor, {extent + offset})
        .as_strided(tensor.sizes(), strides, tensor.numel() == 0 && choices_.one_in(2) ? huge_size() : offset);
  }

  Tensor with_other_values(const Tensor& tensor) {
    const Tensor copy = tensor.clone(MemoryFormat::Contiguous), flat = copy.view(-1);
    const Tensor value =
        isIntegralType(tensor.scalar_type(), true) ? scalar_tensor(integer(), kLong) : scalar_tensor(real(), kDouble);
    const int64_t last = flat.numel() - 1;
    if (last < 0) return copy;
    const auto at = choices_.pick<int64_t>({0, last, last / 2, std::min<int64_t>(last, 1)});
    (choices_.one_in(3) ? flat : flat[at]).copy_(value);
    return copy;
  }

  Tensor changed_tensor(const Tensor& tensor) {
    switch (choices_.below(16)) {
      case 0: return {};
      case 1: return any_input();
      case 2: return any_input().transpose(0, -1);
      case 3: return with_sizes(tensor, any_input().sizes());
      case 4: return (tensor.is_floating_point() ? tensor : tensor.to(kFloat)).to_mkldnn();
      case 5: return tensor.to(dtype());
      case 6:
      case 7: return with_other_strides(tensor);
      case 8:
      case 9:
      case 10:
      case 11: return with_other_values(tensor);
      default: return with_other_sizes(tensor);
    }
  }

  IValue changed_value(ValueKind kind, const IValue& value) {
    const auto tensor = [&](const Tensor& each) { return changed_tensor(each); };
    const auto items = [&]<class T>(const T&) {
      return value.isList() ? value.to<std::vector<T>>() : std::vector<T>();
    };
    const auto list = [&]<class T>(const T& first, const auto& change) -> IValue {
      return changed_list<T>(items(first), first, change);
    };
    switch (kind) {
      case ValueKind::tensor: return changed_tensor(value.isTensor() ? value.toTensor() : any_input());
      case ValueKind::scalar: return scalar();
      case ValueKind::integer: return integer();
      case ValueKind::real: return real();
      case ValueKind::boolean: return value.isBool() ? !value.toBool() : !choices_.one_in(3);
      case ValueKind::text: return choices_.pick<const char*>(kWords);
      case ValueKind::dtype: return choices_.one_in(6) ? ScalarType::Undefined : dtype();
      case ValueKind::layout: return kMkldnn;
      case ValueKind::memory_format: return static_cast<MemoryFormat>(choices_.below(4));
      case ValueKind::device: return choices_.pick<Device>({Device(kCPU, 3), kMeta, kMPS});
      case ValueKind::generator: return choices_.one_in(2) ? Generator() : Generator(kCPU);
      case ValueKind::integers: return list(int64_t{1}, [&](int64_t) { return integer(); });
      case ValueKind::reals: return list(1.0, [&](double) { return real(); });
      case ValueKind::scalars: return list(Scalar(1), [&](const Scalar&) { return scalar(); });
      case ValueKind::tensors: return list(any_input(), tensor);
      case ValueKind::optional_tensors:
        return list(std::optional<Tensor>(), [&](const std::optional<Tensor>& each) {
          return std::optional(changed_tensor(each.value_or(zeros({1}, kLong))));
        });
      case ValueKind::booleans: break;
    }
    return std::array{choices_.one_in(2), choices_.one_in(2), choices_.one_in(2)};
  }

  // One change to every argument that it fits, which gets past the checks that compare them.
  void change_all_alike() {
    std::vector<Keyword> arguments = call_.arguments;
    const auto change_tensors = [&](const std::function<Tensor(const Tensor&)>& change) {
      for (Keyword& argument : arguments) argument.value = map_tensors(argument.value, change);
    };
    const auto change_sizes = [&](const std::function<void(Ints&)>& change) {
      change_tensors([&](const Tensor& tensor) {
        Ints sizes = tensor.sizes().vec();
        change(sizes);
        return tensor.sizes() == IntArrayRef(sizes) ? tensor : with_sizes(tensor, sizes);
      });
    };
    const auto replace_size = [&](int64_t from, int64_t to) {
      change_sizes([&](Ints& sizes) { std::ranges::replace(sizes, from, to); });
      if (choices_.one_in(2)) return;
      for (Keyword& argument : arguments) {
        if (argument.value.isInt() && argument.value.toInt() == from) argument.value = to;
        if (!argument.value.is<Ints>()) continue;
        Ints items = argument.value.as<Ints>();
        std::ranges::replace(items, from, to);
        argument.value = items;
      }
    };
    const int64_t from = any_size(), rank = any_input().dim();
    switch (choices_.below(8)) {
      case 0:
      case 1: {
        const ScalarType before = any_input().scalar_type(), after = dtype();
        change_tensors([&](const Tensor& tensor) { return tensor.dtype() == before ? tensor.to(after) : tensor; });
        break;
      }
      case 2:
        change_tensors([](const Tensor& tensor) { return tensor.is_floating_point() ? tensor.to_mkldnn() : tensor; });
        break;
      case 3: {
        const auto goal = choices_.pick<int64_t>({0, rank - 1, rank + 1, 9, 62, 63, 64});
        change_sizes([&](Ints& sizes) {
          const int64_t added = goal - rank;
          if (added < 0) sizes.erase(sizes.begin(), sizes.begin() + std::min(-added, std::ssize(sizes)));
          if (added > 0 && std::ssize(sizes) >= rank) sizes.insert(sizes.begin(), added, 1);
        });
        break;
      }
      case 4:
      case 5:
        replace_size(from, 0);
        replace_size(any_size(), huge_size());
        break;
      default: replace_size(from, size());
    }
    call_.arguments = arguments;
  }

  Call& call_;
  ByteChoices& choices_;
};

void make_fresh(Call& call, bool borrows_targets) {
  for (Keyword& argument : call.arguments) {
    const bool borrowed = borrows_targets || !call.declaration_of(argument).is_written;
    argument.value =
        map_tensors(argument.value, [&](const Tensor& tensor) { return in_fresh_memory(tensor, borrowed); });
  }
}

void require_gradients(Call& call, ByteChoices& choices) {
  for (Keyword& argument : call.arguments) {
    const OpArgument& declared = call.declaration_of(argument);
    argument.value = map_tensors(argument.value, [&](const Tensor& tensor) {
      if (!tensor.defined() || !(tensor.is_floating_point() || tensor.is_complex()) || is_output(declared) ||
          argument.name.starts_with("running_") || choices.one_in(6))
        return tensor;
      const Tensor leaf = tensor.detach().requires_grad_();
      return declared.is_written ? leaf.clone() : leaf;
    });
  }
}

}  // namespace

Call wild_call(const Op& op, ByteChoices& choices) {
  const std::vector<Call>& valid = valid_calls(op);
  Call call = valid.empty() ? Call{&op} : choices.pick<Call>(valid);
  make_fresh(call, choices.one_in(8));
  for (Keyword& argument : call.arguments) {
    if (is_output(call.declaration_of(argument)) && argument.value.toTensor().defined() && choices.one_in(2))
      argument.value = empty({0}, argument.value.toTensor().scalar_type());
  }
  for (int64_t left = choices.between(1, 3); left > 0; --left) {
    try {
      Changer(call, choices).change();
      if (left == 1 && choices.one_in(2)) make_fresh(call, false);  // Otherwise arguments may share memory.
    } catch (const Error&) {
      continue;  // No such tensor can be made.
    }
  }
  if (choices.one_in(3)) {
    call.derivatives = choices.one_in(4) ? 2 : 1;
    require_gradients(call, choices);
  }
  return call;
}

}  // namespace wick::test

// Matching the arguments of a Python call to one op's schema.
#pragma once

#include <wick/ops/registry.h>

#include "python/binding.h"

namespace wick::python {

// Which of PyTorch's conventions a callable follows.
enum class Style : uint8_t {
  aten,      // wick.ops.aten: the schema as it stands.
  function,  // wick.NAME: `input` for self, NumPy's names for arguments, and out= for all results at once.
  method,    // The same, with self first wherever the schema has it.
};

// An op, with what is worked out once about how to call it.
struct Overload {
  Overload(const Op& op, Style style);

  const Op& op;
  Style style;
  bool takes_out = false;
  bool takes_varargs = false;  // Whether its one list of ints may be spread out, as in view(2, 3).
  bool takes_numbers = false;  // For its tensors.
  bool may_view = false;
  bool only_views = false;  // Unlike to and contiguous, which may also convert.
  uint8_t positional_count = 0;
  uint8_t position_of[Op::kMaxArguments] = {};  // In the schema, of each positional argument.
  PyTypeObject* result_type = nullptr;          // A named tuple, made on first use.
};

// As vectorcall passes them: the keywords' values follow the positional ones.
struct Call {
  PyObject* const* objects;
  size_t positional_count;
  PyObject* keywords;
  PyObject* out;  // The value of out=, unless that is None or the style is aten.
};

// Conversions such as a number to a tensor, or the reverse, are tried only if no overload fits without.
enum class Strictness : uint8_t { exact, converting };

// Memory for converted values, on the stack unless there are many.
class Arena {
 public:
  Arena() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the bytes.
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    for (const Cleanup* each = cleanups_; each != nullptr; each = each->next) each->run(each->items, each->count);
    while (blocks_ != nullptr) operator delete(std::exchange(blocks_, *static_cast<void**>(blocks_)));
  }

  // Item i is item_at(i).
  template <class T, class ItemAt>
  T* generate(size_t count, const ItemAt& item_at) {
    T* items = static_cast<T*>(allocate(count * sizeof(T)));
    Cleanup* cleanup = nullptr;
    if constexpr (!std::is_trivially_destructible_v<T>) {
      const auto destroy = [](void* first, size_t n) { std::destroy_n(static_cast<T*>(first), n); };
      cleanups_ = cleanup = new (allocate(sizeof(Cleanup))) Cleanup{destroy, items, 0, cleanups_};
    }
    for (size_t i = 0; i < count; ++i) {
      new (items + i) T(item_at(i));
      if (cleanup != nullptr) ++cleanup->count;
    }
    return items;
  }

  template <class T>
  T* make(size_t count, const T& value = T()) {
    return generate<T>(count, [&](size_t) { return value; });
  }

 private:
  struct Cleanup {
    void (*run)(void* items, size_t count);
    void* items;
    size_t count;
    const Cleanup* next;
  };

  void* allocate(size_t size) {
    size = (size + 7) & ~size_t{7};
    if (size <= sizeof(bytes_) - used_) [[likely]]
      return bytes_ + std::exchange(used_, used_ + size);
    auto** block = static_cast<void**>(operator new(sizeof(void*) + size));
    *block = std::exchange(blocks_, block);
    return block + 1;
  }

  size_t used_ = 0;
  const Cleanup* cleanups_ = nullptr;
  void* blocks_ = nullptr;  // Each starts with a pointer to the next.
  alignas(8) std::byte bytes_[1024];
};

class Arguments {
 public:
  Arguments() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the arrays.

  // False if the call does not fit the schema. It may then be tried with another.
  bool bind(const Overload& overload, const Call& call, Strictness strictness);

  // Why the last bind failed.
  std::string mismatch() const;

  const void* values[Op::kMaxArguments];  // For Op::invoke.
  PyObject* objects[Op::kMaxArguments];   // What each was made from, or null.
  int64_t work;                           // For AllowThreads.
  bool makes_leaf;                        // Whether a factory was given requires_grad=True.

 private:
  bool place_keywords(const Call& call);
  bool place_out(PyObject* out);
  const void* convert(const OpArgument& argument, PyObject* object);
  const void* convert_list(const OpArgument& argument, PyObject* const* items, size_t count);

  template <class T>
  const T* value_from(PyObject* object, const T& initial = T());
  template <class T>
  const ArrayRef<T>* list_from(PyObject* const* items, size_t count);
  template <class T>
  bool read(PyObject* object, T& value);
  bool read_number(PyObject* object, Scalar& number);
  void count_elements(IntArrayRef sizes);

  bool refuse(const char* problem, std::string_view name = {}, PyObject* got = nullptr) {
    problem_ = problem;
    problem_name_ = name;
    problem_object_ = got;
    return false;
  }

  const Overload* overload_;
  bool converting_;
  const char* problem_;
  std::string_view problem_name_;
  PyObject* problem_object_;
  Arena arena_;
};

}  // namespace wick::python

// A borrowed, read-only run of values: how sizes, strides and lists of tensors are passed.
#pragma once

#include <wick/base/error.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <vector>

namespace wick {

template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;
  using size_type = size_t;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& one) : data_(&one), size_(1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  template <std::convertible_to<const T*> End>
  constexpr ArrayRef(const T* begin, End end) : data_(begin), size_(static_cast<size_t>(end - begin)) {}
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(list.begin(), list.size()) {}
  template <size_t N>
  constexpr ArrayRef(const T (&array)[N]) : data_(array), size_(N) {}
  template <class Container>
  requires std::convertible_to<const typename Container::value_type*, const T*>
  constexpr ArrayRef(const Container& container) : data_(container.data()), size_(container.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr iterator begin() const { return data_; }
  constexpr iterator end() const { return data_ + size_; }
  constexpr iterator cbegin() const { return begin(); }
  constexpr iterator cend() const { return end(); }
  constexpr auto rbegin() const { return std::reverse_iterator(end()); }
  constexpr auto rend() const { return std::reverse_iterator(begin()); }

  constexpr const T& operator[](size_t index) const { return data_[index]; }
  const T& at(size_t index) const {
    WICK_CHECK_INDEX(index < size_, "index ", index, " is out of range for a list of ", size_);
    return data_[index];
  }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }

  ArrayRef slice(size_t start, size_t count) const {
    WICK_CHECK_INDEX(start <= size_ && count <= size_ - start, "cannot take ", count, " items from position ", start,
                     " of a list of ", size_);
    return ArrayRef(data_ + start, count);
  }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }

  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }

  constexpr bool equals(ArrayRef other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 0; i < size_; ++i) {
      if (!(data_[i] == other.data_[i])) return false;
    }
    return true;
  }
  friend constexpr bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

template <class T>
std::ostream& operator<<(std::ostream& out, ArrayRef<T> list) {
  out << '[';
  for (size_t i = 0; i < list.size(); ++i) out << (i == 0 ? "" : ", ") << list[i];
  return out << ']';
}

// Unlike a plain std::optional, it converts from all that an ArrayRef does, a braced list included.
template <class T>
class OptionalArrayRef : public std::optional<ArrayRef<T>> {
  using Base = std::optional<ArrayRef<T>>;

 public:
  constexpr OptionalArrayRef() = default;
  constexpr OptionalArrayRef(std::nullopt_t) {}
  constexpr OptionalArrayRef(const Base& list) : Base(list) {}
  constexpr OptionalArrayRef(const T& one) : Base(ArrayRef<T>(one)) {}
  constexpr OptionalArrayRef(const std::initializer_list<T>& list) : Base(ArrayRef<T>(list)) {}
  template <std::convertible_to<ArrayRef<T>> Container>
  requires(!std::convertible_to<Container, T>) constexpr OptionalArrayRef(const Container& list)
      : Base(ArrayRef<T>(list)) {}
};

using IntArrayRef = ArrayRef<int64_t>;
using OptionalIntArrayRef = OptionalArrayRef<int64_t>;

template <class Container>
constexpr int64_t multiply_integers(const Container& values) {
  int64_t product = 1;
  for (const auto value : values) product *= value;
  return product;
}

}  // namespace wick

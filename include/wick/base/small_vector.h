// A vector of plain values that needs no allocation while it is short.
#pragma once

#include <wick/base/array_ref.h>

#include <type_traits>

namespace wick {

template <class T, size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the inline items.
  // These delegate, so that the destructor runs if a later allocation fails.
  explicit SmallVector(size_t size, T value = T()) : SmallVector() { resize(size, value); }
  SmallVector(const T* first, const T* last) : SmallVector() { append(first, last); }
  SmallVector(std::initializer_list<T> list) : SmallVector(list.begin(), list.end()) {}
  explicit SmallVector(ArrayRef<T> list) : SmallVector(list.begin(), list.end()) {}
  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  ~SmallVector() {
    if (data_ != inline_) delete[] data_;
  }

  T* data() { return data_; }
  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  T& front() { return data_[0]; }
  const T& front() const { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(size_t capacity) {
    if (capacity > capacity_) [[unlikely]]
      grow(capacity);
  }
  void resize(size_t size, T value = T()) {
    while (size_ < size) push_back(value);
    size_ = size;
  }
  void clear() { size_ = 0; }
  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  void pop_back() { --size_; }
  // Item by item: for a handful, a call to memcpy would cost more than the copy.
  void append(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  T* insert(const T* position, T value) {
    const auto index = static_cast<size_t>(position - data_);
    push_back(value);
    for (size_t i = index; i < size_; ++i) std::swap(data_[i], value);
    return data_ + index;
  }
  T* erase(const T* position) {
    const auto index = static_cast<size_t>(position - data_);
    for (size_t i = index + 1; i < size_; ++i) data_[i - 1] = data_[i];
    --size_;
    return data_ + index;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) { return ArrayRef<T>(a).equals(b); }
  friend std::ostream& operator<<(std::ostream& out, const SmallVector& list) { return out << ArrayRef<T>(list); }

 private:
  [[gnu::noinline]] void grow(size_t capacity) {
    T* larger = new T[2 * capacity];
    for (size_t i = 0; i < size_; ++i) larger[i] = data_[i];
    if (data_ != inline_) delete[] data_;
    data_ = larger;
    capacity_ = 2 * capacity;
  }

  T* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = kInline;
  T inline_[kInline];
};

using DimVector = SmallVector<int64_t, 8>;

}  // namespace wick

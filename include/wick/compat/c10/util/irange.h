// A range of integers for range-based loops.
#pragma once

#include <c10/namespaces.h>

#include <concepts>

namespace c10 {

template <std::integral T>
struct integer_range {
  struct iterator {
    T value;
    constexpr T operator*() const { return value; }
    constexpr iterator& operator++() { return ++value, *this; }
    constexpr bool operator==(const iterator&) const = default;
  };

  T first, last;
  constexpr iterator begin() const { return {first}; }
  constexpr iterator end() const { return {last < first ? first : last}; }
};

template <std::integral First, std::integral T>
constexpr integer_range<T> irange(First first, T last) {
  return {static_cast<T>(first), last};
}
template <std::integral T>
constexpr integer_range<T> irange(T last) {
  return {T(), last};
}

}  // namespace c10

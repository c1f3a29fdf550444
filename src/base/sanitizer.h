// What lets AddressSanitizer see through wick's own allocators. Without it, all of this compiles to nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define WICK_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WICK_ADDRESS_SANITIZER
#endif
#endif

#ifdef WICK_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace wick {

// Under the sanitizer each allocation is malloc's own and of the exact size, since reuse, rounding up and packing
// would hide bad accesses. `poison` makes it an error to touch part of an allocation until that is freed.
#ifdef WICK_ADDRESS_SANITIZER
inline constexpr bool kAddressSanitizer = true;
inline void poison(const void* start, size_t nbytes) { __asan_poison_memory_region(start, nbytes); }
#else
inline constexpr bool kAddressSanitizer = false;
inline void poison(const void* /*start*/, size_t /*nbytes*/) {}
#endif

}  // namespace wick

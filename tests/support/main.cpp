// The main function of every test program.
#include <gtest/gtest.h>
#include <strings.h>
#include <wick/wick.h>

#include <cstdlib>

// Tests ask for more memory than there is, and expect wick's error.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }
extern "C" const char* __tsan_default_options() { return "allocator_may_return_null=1"; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  const char* wanted = std::getenv("WICK_CPU_CAPABILITY");
  if (wanted != nullptr && strcasecmp(wanted, wick::get_cpu_capability().c_str()) != 0) return kSkipped;
  wick::set_num_threads(3);  // Whatever the machine has, and a count that divides few sizes.
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

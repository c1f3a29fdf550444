// Reading a container's share of the processors.
#include "base/cpu_quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "support/process.h"

namespace wick {
namespace {

TEST(CpuQuota, IsTheLeastOfTheGroupAndThoseAboveItInEitherVersion) {
  const std::string root = testing::TempDir() + "wick-groups-" + std::to_string(getpid());
  const test::CommaLocale grouping_by_spaces(' ');
  const auto write = [&](const std::string& name, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  };
  const auto quota_as_member_of = [&](const char* groups) {
    write("/membership", groups);
    return cpu_quota(root + "/membership", root);
  };
  write("/pod/cpu.max", "250000 100000\n");
  write("/pod/job/cpu.max", "max 100000\n");
  write("/cpu/cpu.cfs_quota_us", "400000\n");
  write("/cpu/cpu.cfs_period_us", "100000\n");
  write("/cpu/free/cpu.cfs_quota_us", "-1\n");
  write("/cpu/free/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota_as_member_of("0::/\n"), kNoQuota);
  EXPECT_EQ(quota_as_member_of("0::/pod/job\n"), 3);
  EXPECT_EQ(quota_as_member_of("3:cpuset:/pod\n"), kNoQuota);
  EXPECT_EQ(quota_as_member_of("2:memory:/\n1:cpu,cpuacct:/free\n0::/\n"), 4);
  EXPECT_EQ(quota_as_member_of("1:cpu:/seen/only/by/the/host\n"), 4);
  write("/cpu.max", "50000 100000\n");
  EXPECT_EQ(quota_as_member_of(""), 1);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace wick

// How many cores' worth of time the control groups of this process allow.
#pragma once

#include <algorithm>
#include <fstream>
#include <string>

#include "base/arithmetic.h"

namespace wick {

inline constexpr int64_t kNoQuota = INT64_MAX;

// Where spaces group digits, "50000 100000" would read as one number.
inline std::ifstream open_numbers(const std::string& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

// Of one group, in either version's files. Neither "max" nor -1 reads as a positive number.
inline int64_t quota_of_group(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (!(open_numbers(folder + "/cpu.max") >> quota >> period)) {
    open_numbers(folder + "/cpu.cfs_quota_us") >> quota;
    open_numbers(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kNoQuota;
}

// The least quota from the process's own group upwards. A container may see only the top of that path.
inline int64_t cpu_quota(const std::string& membership = "/proc/self/cgroup",
                         const std::string& mount = "/sys/fs/cgroup") {
  int64_t cores = quota_of_group(mount);
  std::ifstream lines(membership);
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string top = controllers.empty() ? mount : mount + "/cpu";
    for (path += '/'; path.starts_with('/');) {
      path.resize(path.rfind('/'));
      cores = std::min(cores, quota_of_group(top + path));
    }
  }
  return cores;
}

}  // namespace wick

// The disk cache of compiled kernels.
#include <filesystem>
#include <fstream>

#include "cuda/disk_cache.h"
#include "cuda/support/cuda_testing.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using cuda::read_cached;
using cuda::write_cached;

class DiskCache : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "wick-cache-XXXXXX";
    root = mkdtemp(name.data());
    folder = root / "made/kernels";
    setenv("WICK_CACHE_DIR", folder.parent_path().c_str(), 1);
  }
  void TearDown() override { fs::remove_all(root); }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(folder), {}}; }

  fs::path root, folder;
  const std::string code{"machine\0code", 12};
};

TEST_F(DiskCache, KeepsEntriesPrivatelyByKey) {
  EXPECT_EQ(read_cached("key"), std::nullopt);
  write_cached("key", code);
  EXPECT_EQ(read_cached("key"), code);
  EXPECT_EQ(read_cached("kez"), std::nullopt);
  ASSERT_EQ(entries().size(), 1);
  for (const fs::path& path : {folder, entries()[0]})
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none);
}

TEST_F(DiskCache, IgnoresADamagedEntry) {
  write_cached("key", code);
  const fs::path entry = entries()[0];
  for (auto at = static_cast<std::streamoff>(fs::file_size(entry)); at-- > 0;) {
    std::fstream(entry).seekp(at).put('#');
    EXPECT_EQ(read_cached("key"), std::nullopt);
    write_cached("key", code);
    fs::resize_file(entry, at);
    EXPECT_EQ(read_cached("key"), std::nullopt);
    write_cached("key", code);
    EXPECT_EQ(read_cached("key"), code);
  }
}

TEST_F(DiskCache, ShunsAFolderThatOthersCanWrite) {
  write_cached("key", code);
  fs::permissions(folder, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(read_cached("key"), std::nullopt);
  write_cached("other", code);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(DiskCache, IsNotNeededToRunAKernel) {
  std::ofstream(root / "made") << "a file where the folder should be";
  EXPECT_SAME(ones({3}, kCUDA), ones({3}));
}

TEST_F(DiskCache, GainsAnEntryForEachKernel) {
  const Tensor x = ones({3}, kDouble).cuda();
  EXPECT_SAME(x + x + x, full({3}, 3, kDouble));
  EXPECT_EQ(entries().size(), 1);
}

}  // namespace
}  // namespace wick::test

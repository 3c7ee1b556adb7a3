#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/errors.h"
#include "base/limits.h"
#include "platform/posix/system_files.h"
#include "support/temporary_folder.h"

namespace dwell {
namespace {

/// A made-up /proc and /sys.
class Quota : public ::testing::Test {
 protected:
  void SetUp() override { add("/proc/self/mountinfo", "21 1 8:1 / / rw - ext4 /dev/sda1 rw"); }

  void add(const std::string& file, const std::string& line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + file).parent_path());
    std::ofstream(root_ + file, std::ios::app) << line << '\n';
  }
  void join(const std::string& line) const { add("/proc/self/cgroup", line); }
  void mount_v1(const std::string& controllers, const std::string& top = "/") const {
    add("/proc/self/mountinfo", text("30 21 0:26 ", top, " /sys/fs/cgroup/", controllers,
                                     " rw shared:9 - cgroup cgroup rw,", controllers));
  }
  void mount_v2(const std::string& place = "/sys/fs/cgroup", const std::string& top = "/") const {
    add("/proc/self/mountinfo",
        text("31 21 0:27 ", top, " ", place, " rw - cgroup2 cgroup2 rw,nsdelegate"));
  }
  void limit_v1(const std::string& folder, int64_t quota, int64_t period = 100'000) const {
    add("/sys/fs/cgroup/" + folder + "/cpu.cfs_quota_us", text(quota));
    add("/sys/fs/cgroup/" + folder + "/cpu.cfs_period_us", text(period));
  }
  void limit_v2(const std::string& folder, const std::string& limit) const {
    add("/sys/fs/cgroup/" + folder + "/cpu.max", limit);
  }
  std::optional<int64_t> quota() const { return cgroup_cpu_quota(root_); }
  std::optional<int64_t> memory() const { return cgroup_memory_limit(root_); }

 private:
  test::TemporaryFolder folder_;
  std::string root_ = folder_.path();
};

class QuotaV1 : public Quota, public ::testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Controllers, QuotaV1,
                         ::testing::Values("cpu", "cpu,cpuacct", "cpuacct,cpu"));

TEST_P(QuotaV1, IsTheTightestOnTheWayToTheGroup) {
  mount_v1("cpuset");
  mount_v1(GetParam());
  mount_v2("/sys/fs/cgroup/unified");
  join("5:cpuset:/other");
  join("4:" + GetParam() + ":/pods/one");
  join("0::/other");
  limit_v1("cpuset/pods", 100'000);
  limit_v1(GetParam() + "/other", 100'000);
  limit_v1(GetParam(), -1);
  EXPECT_EQ(quota(), std::nullopt);
  limit_v1(GetParam() + "/pods/one", 300'000, 50'000);
  EXPECT_EQ(quota(), 6);
  limit_v1(GetParam() + "/pods", 400'000);
  EXPECT_EQ(quota(), 4);
}

TEST_P(QuotaV1, IsFoundInAContainerWhoseRootIsItsOwnGroup) {
  mount_v1(GetParam(), "/docker/abc");
  join("4:" + GetParam() + ":/docker/abc/service");
  limit_v1(GetParam(), 300'000);
  EXPECT_EQ(quota(), 3);
  limit_v1(GetParam() + "/service", 200'000);
  EXPECT_EQ(quota(), 2);
}

TEST_F(Quota, OfVersion2IsTheTightestOnTheWayAndRoundedUp) {
  mount_v2();
  join("0::/a/b:c/d");
  limit_v2("a/b:c/d", "max 100000");
  limit_v2("a/sibling", "100000 100000");
  EXPECT_EQ(quota(), std::nullopt);
  limit_v2("a", "250000 100000");
  EXPECT_EQ(quota(), 3);
  limit_v2("a/b:c", "1000 100000");
  EXPECT_EQ(quota(), 1);
}

TEST_F(Quota, OfVersion2IsFoundInAContainerWhoseRootIsItsOwnGroup) {
  mount_v2();
  join("0::/");
  limit_v2("", "200000 100000");
  EXPECT_EQ(quota(), 2);
}

TEST_F(Quota, IsFoundWhereverTheHierarchyIsMounted) {
  for (int filler = 0; filler < 200; ++filler) mount_v1("memory");
  mount_v2("/my\\040groups");
  join("0::/job");
  add("/my groups/job/cpu.max", "500000 100000");
  EXPECT_EQ(quota(), 5);
}

TEST_F(Quota, OfAGroupThatTheProcessIsNotInDoesNotCount) {
  mount_v1("cpu", "/docker/abc");
  join("4:cpu:/docker/abcd");
  limit_v1("cpu", 100'000);
  mount_v2();
  join("0::/../outside");
  limit_v2("", "100000 100000");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(Quota, IsAbsentWhereFilesAreMissingOrMakeNoSense) {
  EXPECT_EQ(quota(), std::nullopt);
  add("/proc/self/mountinfo", "x - cgroup2 ");
  mount_v2("/short\\");
  mount_v2();
  join("nonsense");
  join("0::/a/b");
  limit_v2("", "");
  limit_v2("a", "100000 0");
  limit_v2("a/b", "99999999999999999999 100000");
  EXPECT_EQ(quota(), std::nullopt);
}

using MemoryQuota = Quota;

TEST_F(MemoryQuota, OfVersion1IsTheTightestOnTheWayOrAboveTheMount) {
  mount_v1("cpu");
  mount_v1("memory", "/pod");
  join("5:cpu:/other");
  join("4:memory:/pod/a/b");
  const std::string top = "/sys/fs/cgroup/memory";
  add(top + "/other/memory.limit_in_bytes", "1000");
  add(top + "/a/b/memory.limit_in_bytes", "9223372036854771712");
  add(top + "/a/b/memory.stat", "cache 5\nhierarchical_memory_limit 9223372036854771712");
  EXPECT_EQ(memory(), std::nullopt);
  add(top + "/a/memory.limit_in_bytes", "6000000000");
  EXPECT_EQ(memory(), 6'000'000'000);
  add(top + "/memory.stat", "cache 5\nhierarchical_memory_limit 4096\nhierarchical_memsw_limit 7");
  EXPECT_EQ(memory(), 4096);
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(MemoryQuota, OfVersion2IsTheTightestOnTheWay) {
  mount_v2();
  join("0::/a/b");
  add("/sys/fs/cgroup/a/b/memory.max", "max");
  add("/sys/fs/cgroup/a/sibling/memory.max", "1000");
  EXPECT_EQ(memory(), std::nullopt);
  add("/sys/fs/cgroup/memory.max", "900000");
  EXPECT_EQ(memory(), 900'000);
  add("/sys/fs/cgroup/a/memory.max", "500000");
  EXPECT_EQ(memory(), 500'000);
}

TEST(DefaultMemoryLimit, LeavesTheProcessAQuarterOfItsCgroup) {
  EXPECT_EQ(default_memory_limit(std::nullopt), int64_t{8} << 30);
  EXPECT_EQ(default_memory_limit(int64_t{64} << 30), int64_t{8} << 30);
  EXPECT_EQ(default_memory_limit(512 << 20), 384 << 20);
}

}  // namespace
}  // namespace dwell

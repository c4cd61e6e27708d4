#include "runtime/usable_cpus.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace granary::runtime {
namespace {

constexpr char kUnifiedMount[] = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

class CgroupTest : public testing::Test {
 protected:
  CgroupTest() { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  void WriteFirstVersionQuota(const std::string& folder, const std::string& quota) const {
    Write(folder + "/cpu.cfs_quota_us", quota + "\n");
    Write(folder + "/cpu.cfs_period_us", "100000\n");
  }

  int Quota() const { return CgroupCpuQuota(root_.c_str()); }

  const std::string root_ = testing::TempDir() + "/root";
};

TEST_F(CgroupTest, AQuotaIsRoundedUpToWholeCpus) {
  EXPECT_EQ(Quota(), kMaxCpus);
  Write("/proc/self/cgroup", "0::/\n");
  Write("/proc/self/mountinfo", kUnifiedMount);
  EXPECT_EQ(Quota(), kMaxCpus);
  for (const auto& [text, cpus] : {std::pair{"1000 100000\n", 1},
                                   {"150000 100000\n", 2},
                                   {"150000 50000\n", 3},
                                   {"max 100000\n", kMaxCpus},
                                   {"17592186044415 1000\n", kMaxCpus},
                                   {"100000\n", kMaxCpus},
                                   {"", kMaxCpus}}) {
    Write("/sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(Quota(), cpus) << text;
  }
}

TEST_F(CgroupTest, TheTightestGroupAboveTheProcessCounts) {
  Write("/proc/self/cgroup", "0::/pods/pod:1/app\n");
  Write("/proc/self/mountinfo", "23 1 0:20 / / rw - overlay overlay lowerdir=" +
                                    std::string(9000, 'x') + "\n" + kUnifiedMount);
  Write("/sys/fs/cgroup/pods/pod:1/app/cpu.max", "800000 100000\n");
  EXPECT_EQ(Quota(), 8);
  Write("/sys/fs/cgroup/pods/pod:1/cpu.max", "max 100000\n");
  Write("/sys/fs/cgroup/pods/cpu.max", "300000 100000\n");
  Write("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
  Write("/sys/fs/cpu.max", "100000 100000\n");
  EXPECT_EQ(Quota(), 3);
}

TEST_F(CgroupTest, TheFirstVersionMayBeMountedFromAContainersOwnGroup) {
  Write("/proc/self/cgroup", "5:cpuset:/\n4:cpuacct,cpu:/docker/a b/job\n0::/\n");
  Write("/proc/self/mountinfo",
        "35 27 0:31 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "36 27 0:32 /docker/a\\040b /cg/cpu\\040time ro master:9 - cgroup cgroup rw,cpuacct,cpu\n"
        "37 27 0:32 /docker/a /cg/other rw - cgroup cgroup rw,cpuacct,cpu\n"
        "38 27 0:33 / /cg/unified rw - cgroup2 cgroup2 rw\n");
  WriteFirstVersionQuota("/cg/cpuset", "100000");
  WriteFirstVersionQuota("/cg/other", "100000");
  WriteFirstVersionQuota("/cg/cpu time/job", "-1");
  EXPECT_EQ(Quota(), kMaxCpus);
  WriteFirstVersionQuota("/cg/cpu time", "400000");
  EXPECT_EQ(Quota(), 4);
  WriteFirstVersionQuota("/cg/cpu time/job", "200000");
  EXPECT_EQ(Quota(), 2);
}

TEST_F(CgroupTest, AGroupThatTheProcessHasLeftDoesNotCount) {
  Write("/proc/self/cgroup", "0::/../elsewhere\n");
  Write("/proc/self/mountinfo", kUnifiedMount);
  Write("/sys/fs/cgroup/cpu.max", "100000 100000\n");
  EXPECT_EQ(Quota(), kMaxCpus);
}

}  // namespace
}  // namespace granary::runtime

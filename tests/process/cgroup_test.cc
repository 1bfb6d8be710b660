// CPU quotas, against made-up /proc and /sys trees.

#include "drover/runtime/internal/os/linux/cgroup.h"

#include <filesystem>
#include <fstream>
#include <locale>
#include <string>

#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "gtest/gtest.h"

namespace drover::testing {
namespace {

constexpr int kHostCpus = 192;

class Quota : public ::testing::Test {
 protected:
  ~Quota() override { std::filesystem::remove_all(root_); }

  void Append(const std::string& path, const std::string& line) {
    std::filesystem::create_directories(
        std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path, std::ios::app) << line << "\n";
  }

  void MountV2(const std::string& own_group, const std::string& folder = "/cg",
               const std::string& mounted_group = "/") {
    Append("/proc/self/cgroup", "0::" + own_group);
    Append("/proc/self/mountinfo", "30 24 0:26 " + mounted_group + " " +
                                       folder +
                                       " rw shared:4 - cgroup2 cgroup2 rw");
  }

  void MountV1(const std::string& own_group, const std::string& quota) {
    Append("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:" + own_group);
    Append("/proc/self/mountinfo",
           "31 24 0:27 / /v1/set rw - cgroup cgroup rw,cpuset\n"
           "32 24 0:28 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct");
    Append("/v1/cpu" + own_group + "/cpu.cfs_quota_us", quota);
    Append("/v1/cpu" + own_group + "/cpu.cfs_period_us", "100000");
  }

  int Cpus(int host = kHostCpus) {
    return internal::CapByControlGroups(host, root_);
  }

  const std::string root_ = ::testing::TempDir() + "/root";
};

TEST_F(Quota, V2OnALargeHost) {
  MountV2("/");
  Append("/cg/cpu.max", "400000 100000");
  EXPECT_EQ(Cpus(), 4);
  EXPECT_EQ(Cpus(3), 3);
}

TEST_F(Quota, V1IsRoundedUp) {
  MountV1("/job", "250000");
  EXPECT_EQ(Cpus(), 3);
}

TEST_F(Quota, V1Unlimited) {
  MountV1("/job", "-1");
  EXPECT_EQ(Cpus(), kHostCpus);
}

TEST_F(Quota, HybridHasTheControllerInV1) {
  MountV2("/session");
  MountV1("/job", "1000");
  EXPECT_EQ(Cpus(), 1);
}

TEST_F(Quota, NestedTakesTheLeastOfTheAncestors) {
  MountV2("/a/b:c/d");
  Append("/cg/a/cpu.max", "800000 100000");
  Append("/cg/a/b:c/cpu.max", "100000 20000");
  Append("/cg/a/b:c/d/cpu.max", "max 100000");
  Append("/cg/sibling/cpu.max", "100000 100000");
  EXPECT_EQ(Cpus(), 5);
}

TEST_F(Quota, ContainerSeesOnlyItsOwnGroupMounted) {
  MountV2("/pods/web/app", "/my\\040cg", "/pods/web");
  Append("/my cg/cpu.max", "600000 100000");
  EXPECT_EQ(Cpus(), 6);
}

TEST_F(Quota, MountOfAnotherGroupDoesNotApply) {
  MountV2("/pods/web2", "/cg", "/pods/web");
  Append("/cg/cpu.max", "600000 100000");
  EXPECT_EQ(Cpus(), kHostCpus);
}

TEST_F(Quota, MissingOrMalformedFilesSetNone) {
  EXPECT_EQ(Cpus(), kHostCpus);
  Append("/proc/self/mountinfo", "garbage\n - \n1 2 - cgroup2");
  Append("/proc/self/cgroup", "garbage");
  MountV2("/");
  for (const char* text : {"", "abc", "100000", "100000 0", "-5 -1", "0 100000",
                           "1e5 100000", "99999999999999999999999 1"}) {
    Append("/cg/cpu.max", text);
    EXPECT_EQ(Cpus(), kHostCpus) << text;
    std::filesystem::remove(root_ + "/cg/cpu.max");
  }
}

// While this lives, the global locale groups digits with spaces.
class SpacedDigitsLocale {
 public:
  ~SpacedDigitsLocale() { std::locale::global(previous_); }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };

  const std::locale previous_ =
      std::locale::global(std::locale(std::locale(), new Punctuation));
};

TEST_F(Quota, IsReadInAnyGlobalLocale) {
  MountV2("/");
  Append("/cg/cpu.max", "400000 100000");
  const SpacedDigitsLocale locale;
  EXPECT_EQ(Cpus(), 4);
}

TEST(CpuUsage, IsReadInAnyGlobalLocale) {
  const SpacedDigitsLocale locale;
  EXPECT_TRUE(
      internal::UsageOfThread(internal::ProbeThisThread()).value().scheduler);
  EXPECT_TRUE(internal::IdleTimeOf(internal::GetAffinity()).has_value());
}

}  // namespace
}  // namespace drover::testing

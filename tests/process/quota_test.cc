// What the library reads from /proc. This program replaces the functions with
// which streams open files, so that it finds made-up ones.

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "drover/drover.h"
#include "drover/runtime/internal/os/affinity.h"
#include "drover/runtime/internal/os/cpu_usage.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

std::atomic<int> quota_reads = 0;

std::string FakeFolder() { return ::testing::TempDir() + "/fake_cgroup/"; }

std::string Redirect(absl::string_view path) {
  // Hide schedstat, as gVisor does.
  if (absl::EndsWith(path, "/schedstat")) return "/nonexistent";
  if (path == "/proc/stat") return FakeFolder() + "stat";

  if (path == "/proc/self/mountinfo") {
    ++quota_reads;
  } else if (path != "/proc/self/cgroup") {
    return std::string(path);
  }
  return FakeFolder() + std::string(absl::StripPrefix(path, "/proc/self/"));
}

class PoolQuota : public ::testing::Test {
 protected:
  PoolQuota() {
    std::filesystem::create_directories(FakeFolder());
    std::ofstream(FakeFolder() + "cgroup") << "0::/\n";
    std::ofstream(FakeFolder() + "mountinfo")
        << "1 1 0:1 / " << FakeFolder() << " rw - cgroup2 cgroup2 rw\n";
    quota_reads = 0;
  }
  ~PoolQuota() override { std::filesystem::remove_all(FakeFolder()); }

  static void SetQuota(int cpus) {
    std::ofstream(FakeFolder() + "cpu.max") << cpus << "000 1000\n";
  }

  static int ParallelismOf(const Executor& pool) {
    return internal::CoreOf(pool)->parallelism();
  }
};

TEST_F(PoolQuota, ChangeIsSeenByTheNextPool) {
  if (internal::AffinityCount() < 2) GTEST_SKIP() << "This needs two CPUs.";
  for (const int cpus : {1, 2, 1}) {
    SetQuota(cpus);
    EXPECT_EQ(ParallelismOf(CachedPool<>()), cpus);
  }
}

TEST_F(PoolQuota, IsReadOnceAndOnlyByAPoolThatNeedsIt) {
  SetQuota(1);
  const FixedPool<> fixed(3);
  const CachedPool<> cached;
  EXPECT_EQ(ParallelismOf(fixed), 3);
  EXPECT_EQ(quota_reads, 0);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(ParallelismOf(cached), 1);
  EXPECT_EQ(quota_reads, 1);
}

TEST_F(PoolQuota, LoadIsMeasuredWithoutSchedulerStatistics) {
  SetQuota(1);
  std::ofstream(FakeFolder() + "stat") << "cpu 0 0 0 0 0\ncpu0 0 0 0 0 0\n";
  FixedPool<> pool(1);
  const LoadSnapshot before = pool.MeasureLoad().value();
  EXPECT_OK(
      pool.Submit([] {
            const internal::ThreadProbe self = internal::ProbeThisThread();
            AwaitTrue([&] {
              return internal::UsageOfThread(self).value().running > 5'000'000;
            });
          })
          .Get());
  const LoadSnapshot after = pool.MeasureLoad().value();
  EXPECT_FALSE(after.has_cpu_wait);
  EXPECT_EQ(after.cpus, 1);
  EXPECT_GT(after.cpu_time, absl::Milliseconds(5));
  EXPECT_EQ(after.cpu_wait, absl::ZeroDuration());
  EXPECT_EQ(after.idle_cpu_time + after.process_cpu_time,
            internal::AffinityCount() * after.time);
  EXPECT_OK(Diagnose(pool.options(), before, after).status());
}

}  // namespace
}  // namespace drover::testing

extern "C" FILE* fopen64(const char* filename, const char* modes) {
  static const auto real =
      reinterpret_cast<decltype(&fopen64)>(dlsym(RTLD_NEXT, "fopen64"));
  return real(drover::testing::Redirect(filename).c_str(), modes);
}

// Some builds of the C++ library call this one instead.
extern "C" FILE* fopen(const char* filename, const char* modes) {
  return fopen64(filename, modes);
}

// What is particular to the back end for Windows.

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "drover/drover.h"
#include "drover/runtime/internal/os/windows/api.h"
#include "drover/runtime/internal/os/windows/job_object.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

using internal::JobCpuRate;

int CapOn64Cpus(uint32_t flags, uint32_t value, int cpus = 64) {
  return internal::CapByJobRate(cpus, {flags, value}, 64);
}

TEST(JobObject, HardCapIsRoundedUpToWholeCpus) {
  constexpr uint32_t kFlags = JobCpuRate::kEnabled | JobCpuRate::kHardCap;
  EXPECT_EQ(CapOn64Cpus(kFlags, 625), 4);
  EXPECT_EQ(CapOn64Cpus(kFlags, 626), 5);
  EXPECT_EQ(CapOn64Cpus(kFlags, 1), 1);
  EXPECT_EQ(CapOn64Cpus(kFlags, 10'000, 8), 8);
}

TEST(JobObject, MaximumRateIsACap) {
  EXPECT_EQ(CapOn64Cpus(JobCpuRate::kEnabled | JobCpuRate::kMinAndMax,
                        2'500 << 16 | 100),
            16);
}

TEST(JobObject, WeightOrDisabledRateIsNoCap) {
  EXPECT_EQ(
      CapOn64Cpus(
          JobCpuRate::kEnabled | JOB_OBJECT_CPU_RATE_CONTROL_WEIGHT_BASED, 5),
      64);
  EXPECT_EQ(CapOn64Cpus(JobCpuRate::kHardCap, 625), 64);
}

int OwnPriority() { return GetThreadPriority(GetCurrentThread()); }

TEST(WindowsThreads, NicenessSetsThePriority) {
  const auto priority_for = [](int niceness) {
    return FixedPool<>(1, {.thread = {.niceness = niceness}})
        .Submit(OwnPriority)
        .Get()
        .value();
  };
  EXPECT_EQ(priority_for(19), THREAD_PRIORITY_LOWEST);
  EXPECT_EQ(priority_for(1), THREAD_PRIORITY_BELOW_NORMAL);
  EXPECT_EQ(priority_for(0), THREAD_PRIORITY_NORMAL);
  EXPECT_EQ(priority_for(-1), THREAD_PRIORITY_ABOVE_NORMAL);
}

TEST(WindowsThreads, WorkersHaveTheCreatorsPriority) {
  std::jthread([] {
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
    FixedPool<> pool(1);
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_NORMAL);
    EXPECT_EQ(pool.Submit(OwnPriority).Get().value(),
              THREAD_PRIORITY_BELOW_NORMAL);
  }).join();
}

TEST(WindowsThreads, BlockingASignalIsRefused) {
  EXPECT_THAT(
      MessageOf(
          PoolOptions{.thread = {.blocked_signals = {SIGINT}}}.Validate()),
      HasSubstr("Windows, which has no signal masks"));
  EXPECT_OK(PoolOptions{.thread = {.blocked_signals = AsynchronousSignals()}}
                .Validate());
}

TEST(WindowsThreads, AffinityAcrossProcessorGroupsIsRefused) {
  EXPECT_THAT(
      MessageOf(PoolOptions{.thread = {.affinity = {0, 64}}}.Validate()),
      HasSubstr("spans processor groups"));
  EXPECT_OK((PoolOptions{.thread = {.affinity = {64, 127}}}.Validate()));
}

TEST(WindowsLibrary, StaticPoolDoesNotHangUnloadingOrExit) {
  const auto use_and_exit = [] {
    const HMODULE library = LoadLibraryW(L"plug_in.dll");
    const int answer =
        internal::FindFunction<int (*)()>(L"plug_in.dll", "Answer")();
    FreeLibrary(library);
    std::exit(answer);
  };
  EXPECT_EXIT(use_and_exit(), ::testing::ExitedWithCode(42), "");
}

TEST(WindowsThreads, StackThatCannotBeHadIsNamed) {
  FixedPool<> pool(1, {.thread = {.stack_size = size_t{1} << 60}});
  EXPECT_THAT(MessageOf(pool.Execute(Nothing)),
              HasSubstr("cannot start a thread"));
}

}  // namespace
}  // namespace drover::testing

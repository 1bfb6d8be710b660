// What a submission may not do, and that memory comes back.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "tests/support/executor_suite.h"
#include "tests/support/heap.h"

namespace drover::testing {
namespace {

constinit thread_local int64_t locks_taken = 0;

// The linker sends the library's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks_taken;
  return __real_pthread_mutex_lock(mutex);
}
// NOLINTEND(bugprone-reserved-identifier)

constexpr int kBurst = 20'000;
constexpr int64_t kKiB = 1024;

// Calls `submit` while the one worker is busy, and waits for what it submitted.
void Burst(Pool& pool, absl::FunctionRef<void()> submit) {
  Gate gate;
  Occupy(pool, gate, 1);
  submit();
  gate.Open();
  AwaitTrue([&] {
    const PoolStats stats = pool.Stats();
    return stats.queued == 0 && stats.active == 0;
  });
}

// Each closure fills a task's inline storage and is not trivially copyable.
void ExecuteMany(Pool& pool, int count) {
  for (int i = 0; i < count; ++i) {
    ASSERT_OK(pool.Execute(
        [owned = std::unique_ptr<int>(), payload = std::array<int64_t, 5>()] {
          return payload[0];
        }));
  }
}

std::unique_ptr<Pool> MakeWarm(const Subject& subject) {
  auto pool = subject.MakeQueued(65'536);
  Burst(*pool, [&] { ExecuteMany(*pool, kBurst + 1'000); });
  return pool;
}

EXECUTOR_TEST(WarmExecuteTakesNoLockAndAllocatesNothing) {
  const auto pool = MakeWarm(subject);
  ASSERT_GT(locks_taken, 0) << "locks are not being counted";
  const int64_t allocations = AllocationCount();
  ASSERT_GT(allocations, 0) << "allocations are not being counted";
  for (int i = 0; i < 5; ++i) {
    Burst(*pool, [&] {
      locks_taken = 0;
      ExecuteMany(*pool, kBurst);
      EXPECT_EQ(locks_taken, 0);
    });
  }
  EXPECT_EQ(AllocationCount(), allocations);
}

// From here on, any system call of this thread but exiting ends the process.
void ForbidSystemCalls() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  const sock_fprog program = {std::size(filter), filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    _exit(1);
  }
}

EXECUTOR_TEST(WarmExecuteMakesNoSystemCall) {
  const auto run = [&] {
    const auto pool = MakeWarm(subject);
    Burst(*pool, [&] {
      ForbidSystemCalls();
      ExecuteMany(*pool, kBurst);
      _exit(0);
    });
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
}

EXECUTOR_TEST(MemoryIsFlatUnderAFastProducer) {
  const auto pool = subject.Make(1);
  const int64_t before = LiveHeapBytes();
  const int batch = pool->options().queue_capacity == 0 ? 100 : 10'000;
  for (int i = 0; i < 30; ++i) {
    for (int j = 0; j < batch; ++j) {
      ASSERT_OK(pool->Execute([] {
        for (volatile int spin = 0; spin < 500;) spin = spin + 1;
      }));
    }
    ASSERT_LT(LiveHeapBytes() - before, 5 * kKiB * kKiB);
  }
}

EXECUTOR_TEST(MemoryOfABurstGoesLongBeforeTheKeepAlive) {
  const auto pool = subject.MakeQueued(kUnbounded, With::kDefaults,
                                       {.keep_alive = absl::Hours(1)});
  const int64_t before = LiveHeapBytes();
  Burst(*pool, [&] {
    ExecuteMany(*pool, 200'000);
    EXPECT_GT(LiveHeapBytes() - before, 10 * kKiB * kKiB);
  });
  AwaitTrue([&] { return LiveHeapBytes() - before < 200 * kKiB; });
}

EXECUTOR_TEST(TasksThatTheirWaiterRanLeaveNothingBehind) {
  if (subject.serial) GTEST_SKIP() << "a waiter runs nothing here";
  const auto pool = subject.Make(1);
  const int64_t before = LiveHeapBytes();
  EXPECT_OK(pool->Submit([&] {
                  EXPECT_OK(pool->Execute(Nothing));  // Stays at the head.
                  for (int i = 0; i < 50'000; ++i) {
                    ASSERT_OK(pool->Submit(Nothing).Get());
                  }
                  EXPECT_LT(LiveHeapBytes() - before, 300 * kKiB);
                })
                .Get());
}

TEST(Memory, TasksThatAnotherWorkerAwaitedLeaveNothingBehind) {
  constexpr int kTasks = 50'000;
  RingQueue<Future<void>> channel(16);
  WorkStealingPool<> pool(2);
  const int64_t before = LiveHeapBytes();
  Future<void> consumer = pool.Submit([&] {
    for (int i = 0; i < kTasks; ++i) {
      AwaitTrue([&] { return !channel.empty(); });
      ASSERT_OK(channel.TryPop().value().Get());
    }
  });
  EXPECT_OK(pool.Submit([&] {
                  for (int i = 0; i < kTasks; ++i) {
                    Future<void> future = pool.Submit(Nothing);
                    AwaitTrue(
                        [&] { return channel.TryPush(std::move(future)); });
                  }
                  EXPECT_LT(LiveHeapBytes() - before, 500 * kKiB);
                })
                .Get());
}

TEST(Memory, ForkJoinAllocatesNothingForEachTask) {
  WorkStealingPool<> pool(3);
  pool.PrestartAll();
  const std::function<void(int)> tree = [&](int depth) {
    if (depth > 0) Join([&] { tree(depth - 1); }, [&] { tree(depth - 1); });
  };
  const int64_t before = AllocationCount();
  EXPECT_OK(pool.Submit([&] { tree(18); }).Get());
  EXPECT_OK(ParallelFor(pool, 0, 1'000'000, [](int64_t) {}));
  EXPECT_LT(AllocationCount() - before, 50);
}

TEST(Memory, GroupKeepsNothingOfFinishedTasks) {
  WorkStealingPool<> pool(2);
  TaskGroup group(pool, {.max_in_flight = 100});
  const int64_t before = LiveHeapBytes();
  for (int i = 0; i < 50'000; ++i) group.Spawn(Nothing);
  EXPECT_LT(LiveHeapBytes() - before, 300 * kKiB);
}

TEST(Memory, LockFreeQueueGivesBackABurst) {
  LockFreeQueue<int64_t> queue(kUnbounded);
  const int64_t before = LiveHeapBytes();
  for (int i = 0; i < 1'000'000; ++i) ASSERT_TRUE(queue.TryPush(i));
  EXPECT_GT(LiveHeapBytes() - before, 8 * kKiB * kKiB);
  while (queue.TryPop()) {
  }
  EXPECT_LT(LiveHeapBytes() - before, 20 * kKiB);
}

TEST(Memory, CancelledTimersGiveBackAll) {
  ScheduledPool<> pool(1);
  // The worker makes its cache of blocks when it first frees one.
  ASSERT_OK(pool.Submit([] { return MakeReadyFuture(); }).Get());
  const int64_t before = LiveHeapBytes();
  // The blocks that a thread has cached go when it ends.
  std::thread([&] {
    std::vector<Future<void>> timers(100'000);
    for (Future<void>& timer : timers)
      timer = pool.Schedule(absl::Hours(1), [] {});
    EXPECT_LE(LiveHeapBytes() - before, 128 * std::ssize(timers));
    for (Future<void>& timer : timers) ASSERT_TRUE(timer.Cancel());
  }).join();
  EXPECT_LT(LiveHeapBytes() - before, kKiB);
}

}  // namespace
}  // namespace drover::testing

// Whether a task waits or gets a new thread.

#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// The number of threads after each of six blocking tasks.
std::vector<int> Growth(Pool&& pool) {
  Gate gate;
  std::vector<int> threads;
  for (int i = 0; i < 6; ++i) {
    EXPECT_OK(pool.Execute(gate.Passer()));
    threads.push_back(pool.Stats().threads);
  }
  gate.Open();
  pool.Shutdown();
  EXPECT_OK(pool.AwaitTermination(kForever));
  return threads;
}

struct GrowWhenHalfFull {
  bool ShouldGrow(const Pressure& pressure) const {
    return pressure.waiting >= pressure.capacity / 2;
  }
};

TEST(Growth, PolicyDecidesBetweenTheQueueAndANewThread) {
  const PoolOptions options = {
      .core_threads = 1, .max_threads = 3, .queue_capacity = 4};
  EXPECT_THAT(Growth(ThreadPool<>(options)), ElementsAre(1, 1, 1, 1, 1, 2));
  EXPECT_THAT(Growth(ThreadPool<GrowFirst>(options)),
              ElementsAre(1, 2, 3, 3, 3, 3));
  EXPECT_THAT(Growth(ThreadPool<GrowWhenHalfFull>(options)),
              ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(Growth(CachedPool<>()), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Growth, GrowFirstPrefersAnIdleThread) {
  ThreadPool<GrowFirst> pool({.core_threads = 0, .max_threads = 8});
  for (int i = 0; i < 100; ++i) ASSERT_OK(pool.Submit(Nothing).Get());
  EXPECT_EQ(pool.Stats().peak_threads, 1);
}

}  // namespace
}  // namespace drover::testing

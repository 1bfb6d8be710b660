// Eigen's tensors on Drover's executors.

#define EIGEN_USE_THREADS

#include "drover/scheduler/eigen.h"

#include <array>
#include <latch>
#include <thread>
#include <unsupported/Eigen/CXX11/Tensor>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

// Multiplies two matrices that are large enough for Eigen to split the work,
// and checks each item of the product.
void ExpectRightProduct(const Executor& executor) {
  constexpr int kSize = 96;
  constexpr int kDepth = 4 * kSize;
  Eigen::Tensor<int, 2> a(kSize, kDepth);
  Eigen::Tensor<int, 2> b(kDepth, kSize);
  for (int i = 0; i < kSize; ++i) {
    for (int k = 0; k < kDepth; ++k) {
      a(i, k) = i * (k % 2);
      b(k, i) = i + 1;
    }
  }
  EigenThreadPool threads(executor);
  const Eigen::ThreadPoolDevice device(&threads, threads.NumThreads());
  Eigen::Tensor<int, 2> product(kSize, kSize);
  product.device(device) =
      a.contract(b, std::array{Eigen::IndexPair<int>(1, 0)});
  for (int i = 0; i < kSize; ++i) {
    for (int j = 0; j < kSize; ++j) {
      ASSERT_EQ(product(i, j), kDepth / 2 * i * (j + 1));
    }
  }
}

TEST(Eigen, RunsOnAnOverloadedPool) {
  Gate gate;
  ThreadPool<Abort> pool({.core_threads = 4, .queue_capacity = 0});
  Occupy(pool, gate, 3);
  ExpectRightProduct(pool);
  gate.Open();
  EXPECT_OK(pool.AwaitIdle());
  EXPECT_GT(pool.Stats().completed, 4);
  EXPECT_EQ(pool.Stats().rejected, 0);
}

TEST(Eigen, EveryWorkerMayEvaluateAnExpression) {
  std::latch both(2);
  WorkStealingPool<> pool(2);
  for (int i = 0; i < 2; ++i) {
    EXPECT_OK(pool.Execute([&] {
      both.arrive_and_wait();
      ExpectRightProduct(pool);
    }));
  }
  EXPECT_OK(pool.AwaitIdle());
}

TEST(Eigen, ExpressionInsideAClosureGetsAFreeWorker) {
  FixedPool<> pool(2);
  EigenThreadPool threads(pool);
  EXPECT_OK(
      pool.Submit([&] { threads.Schedule([&] { ExpectRightProduct(pool); }); })
          .Get());
}

TEST(Eigen, ExpressionFinishesDuringAndAfterShutdownNow) {
  FixedPool<> pool(4);
  pool.Pause();
  std::jthread caller([&] { ExpectRightProduct(pool); });
  AwaitTrue([&] { return pool.Stats().queued > 0; });
  EXPECT_TRUE(pool.ShutdownNow().empty());
  caller.join();
  ExpectRightProduct(pool);
}

TEST(Eigen, ThreadIdsAreThoseOfTheWorkers) {
  FixedPool<> pool(1);
  const EigenThreadPool threads(pool);
  EXPECT_EQ(threads.CurrentThreadId(), -1);
  EXPECT_EQ(
      pool.Submit([&] { return threads.CurrentThreadId(); }).Get().value(), 0);
}

}  // namespace
}  // namespace drover::testing

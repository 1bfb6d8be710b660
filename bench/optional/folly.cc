#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <folly/MPMCQueue.h>
#include <folly/coro/BoundedQueue.h>
#include <folly/coro/Mutex.h>
#include <folly/coro/Task.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/futures/Future.h>
#include <folly/futures/HeapTimekeeper.h>
#include <folly/io/async/EventBase.h>
#include <folly/io/async/HHWheelTimer.h>

#include "bench/rows/cost_rows.h"
#include "bench/rows/queue_rows.h"
#include "bench/rows/sync_rows.h"
#include "bench/rows/timer_rows.h"

namespace drover::bench {
namespace {

using Executor = folly::CPUThreadPoolExecutor;

// Folly's pool offers two semaphores. Both are measured, since neither is the
// faster on every row.
template <bool kThrottled>
class FollyPool {
 public:
  explicit FollyPool(int threads)
      : pool_(static_cast<size_t>(threads),
              kThrottled ? Executor::makeThrottledLifoSemQueue()
                         : Executor::makeLifoSemQueue()) {}

  void Execute(auto f) { pool_.add(std::move(f)); }
  folly::Future<int64_t> Submit(auto f) {
    return folly::via(&pool_, std::move(f));
  }
  static int64_t Get(folly::Future<int64_t>& future) {
    return std::move(future).get();
  }

  int64_t Chain(int64_t links) {
    folly::Future<int64_t> last = Submit([] { return int64_t{0}; });
    for (int64_t i = 0; i < links; ++i) {
      last = std::move(last).thenValue([](int64_t n) { return n + 1; });
    }
    return Get(last);
  }

 private:
  Executor pool_;
};

class FollyQueue {
 public:
  explicit FollyQueue(int64_t capacity)
      : queue_(static_cast<size_t>(capacity)) {}

  bool TryPush(int64_t item) { return queue_.write(item); }

  std::optional<int64_t> TryPop() {
    int64_t item = 0;
    return queue_.read(item) ? std::optional(item) : std::nullopt;
  }

 private:
  folly::MPMCQueue<int64_t> queue_;
};

// The timers that any thread may use. Tasks run on the keeper's own thread.
class FollyTimers {
 public:
  explicit FollyTimers(int /*threads*/) {}

  folly::Future<folly::Unit> Schedule(std::chrono::nanoseconds delay, auto f) {
    return keeper_.after(std::chrono::ceil<folly::HighResDuration>(delay))
        .toUnsafeFuture()
        .thenValue(
            [f = std::move(f)](folly::Unit /*nothing*/) mutable { f(); });
  }

  static bool Cancel(folly::Future<folly::Unit>& timer) {
    const bool pending = !timer.isReady();
    timer.cancel();
    return pending;
  }

  void Settle() { keeper_.after(folly::HighResDuration(0)).get(); }

 private:
  folly::HeapTimekeeper keeper_;
};

// The wheel belongs to one thread and takes no lock, so it is shown only as a
// reference.
class FollyWheel {
  struct Timer final : folly::HHWheelTimer::Callback {
    void timeoutExpired() noexcept override {}
  };

 public:
  explicit FollyWheel(int /*threads*/) {}

  std::unique_ptr<Timer> Schedule(std::chrono::nanoseconds delay,
                                  auto /*never_due*/) {
    auto timer = std::make_unique<Timer>();
    base_.timer().scheduleTimeout(
        timer.get(), std::chrono::ceil<std::chrono::milliseconds>(delay));
    return timer;
  }

  static bool Cancel(std::unique_ptr<Timer>& timer) {
    const bool pending = timer->isScheduled();
    timer->cancelTimeout();
    return pending;
  }

  void Settle() {}

 private:
  folly::EventBase base_;
};

class FollySync {
  using Queue = folly::coro::BoundedQueue<int64_t>;
  using Job = folly::coro::Task<int64_t>;

 public:
  explicit FollySync(int threads) : pool_(static_cast<size_t>(threads)) {}

  int64_t Pass(int pairs, int64_t items) {
    Queue queue(kChannelCapacity);
    std::vector<folly::SemiFuture<int64_t>> jobs;
    for (int i = 0; i < pairs; ++i) {
      jobs.push_back(Spawn(SendAll(queue, items)));
      jobs.push_back(Spawn(ReceiveAll(queue, items)));
    }
    int64_t sum = 0;
    for (folly::SemiFuture<int64_t>& job : jobs) sum += std::move(job).get();
    return sum;
  }

  int64_t Acquire(int64_t times) { return Spawn(LockOften(times)).get(); }

 private:
  folly::SemiFuture<int64_t> Spawn(Job job) {
    return folly::coro::co_withExecutor(&pool_, std::move(job)).start();
  }

  static Job SendAll(Queue& queue, int64_t items) {
    for (int64_t i = 1; i <= items; ++i) co_await queue.enqueue(i);
    co_return 0;
  }

  static Job ReceiveAll(Queue& queue, int64_t items) {
    int64_t sum = 0;
    for (int64_t i = 0; i < items; ++i) sum += co_await queue.dequeue();
    co_return sum;
  }

  static Job LockOften(int64_t times) {
    folly::coro::Mutex mutex;
    int64_t held = 0;
    for (int64_t i = 0; i < times; ++i) {
      const auto lock = co_await mutex.co_scoped_lock();
      held += lock.owns_lock() ? 1 : 0;
    }
    co_return held;
  }

  Executor pool_;
};

const bool kEntered[] = {
    EnterSync<FollySync>("folly", Side::kPeer),
    EnterPoolEverywhere<FollyPool<false>>("folly", Side::kPeer),
    EnterPoolEverywhere<FollyPool<true>>("folly, throttled", Side::kPeer),
    EnterQueue<FollyQueue>("folly", Side::kPeer),
    EnterTimers<FollyTimers>("folly", Side::kPeer),
    EnterTimerCosts<FollyWheel>("folly, one thread's wheel", Side::kReference),
    // Folly's headers have no version number, so this takes that of its
    // package.
    NoteVersion(
        "folly",
        OutputOf(
            R"(sed -n 's/.*folly=\([0-9.]*\).*/\1/p' "$BUILD_WORKSPACE_DIRECTORY/tools/provision.sh")")
            .value_or("unknown")),
};

}  // namespace
}  // namespace drover::bench

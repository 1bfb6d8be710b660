// Any Drover executor as the thread pool of Eigen's tensors. With Bazel, depend
// on //scheduler:eigen and on your own Eigen, which must be release 3.4 or
// later.
//
//   drover::EigenThreadPool threads(pool);
//   const Eigen::ThreadPoolDevice device(&threads, threads.NumThreads());
//   c.device(device) = a.contract(b, dimensions);
//
// Eigen cannot be told of a refusal, and waits for its closures in a way that
// Drover cannot see. So closures go by Executor::Post, which passes any bound,
// and one that a pool refuses after it has ended runs on the calling thread.
//
// For the same reason, a task of the executor evaluates an expression on its
// own thread, or else all the workers could wait for closures that none is free
// to run. Inside a BlockingRegion, it has the other threads' help.

#ifndef DROVER_SCHEDULER_EIGEN_H_
#define DROVER_SCHEDULER_EIGEN_H_

#include <functional>
#include <list>
#include <utility>

#if !__has_include(<unsupported/Eigen/CXX11/ThreadPool>)
#include "EigenThreadPool needs Eigen: add it to the dependencies of your own target"
#endif

#include <unsupported/Eigen/CXX11/ThreadPool>

#include "absl/cleanup/cleanup.h"
#include "drover/runtime/executor.h"
#include "drover/scheduler/blocking_region.h"

namespace drover {

// Thread-safe.
class EigenThreadPool final : public Eigen::ThreadPoolInterface {
 public:
  explicit EigenThreadPool(const Executor& executor)
      : executor_(executor), threads_(executor.parallelism()) {}

  void Schedule(std::function<void()> closure) override {
    const bool may_post = running_ != nullptr ? running_->may_post
                                              : !executor_.IsCurrent() ||
                                                    BlockingRegion::InEffect();
    if (!may_post) return RunHere(std::move(closure), /*may_post=*/false);
    // The closure may run, and its expression's device be destroyed, before
    // Post returns. A closure that is refused runs when it is destroyed.
    Executor(executor_).Post(Posted(std::move(closure))).IgnoreError();
  }

  // The executor's parallelism when this object was made.
  int NumThreads() const override { return threads_; }

  // Below NumThreads, or -1 for a thread that is not one of those.
  int CurrentThreadId() const override {
    const int index = executor_.WorkerIndex().value_or(-1);
    return index < threads_ ? index : -1;
  }

 private:
  // The closures that one thread is running, one after another.
  struct Series {
    bool may_post;
    std::list<std::function<void()>> waiting = {};
  };

  // A closure that runs exactly once, even if its task is destroyed unrun.
  class Posted {
   public:
    explicit Posted(std::function<void()> closure)
        : closure_(std::move(closure)) {}
    Posted(Posted&& other) noexcept
        : closure_(std::exchange(other.closure_, nullptr)) {}
    ~Posted() {
      if (closure_) RunHere(std::move(closure_), /*may_post=*/false);
    }

    void operator()() {
      RunHere(std::exchange(closure_, nullptr), /*may_post=*/true);
    }

   private:
    std::function<void()> closure_;
  };

  // A closure never runs inside another. Eigen's contraction keeps a block in a
  // thread's buffer while it schedules the next step, which would overwrite it.
  static void RunHere(std::function<void()> closure, bool may_post) {
    if (running_ != nullptr) {
      return running_->waiting.push_back(std::move(closure));
    }
    Series series = {may_post};
    running_ = &series;
    const absl::Cleanup end = [] { running_ = nullptr; };
    closure();
    for (; !series.waiting.empty(); series.waiting.pop_front()) {
      series.waiting.front()();
    }
  }

  static inline constinit thread_local Series* running_ = nullptr;

  const Executor executor_;
  const int threads_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_EIGEN_H_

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
// A worker never counts on another to run a closure, or else all of them could
// be waiting in Eigen with none free to help. It posts the closure, and runs it
// itself unless another worker has come first.

#ifndef DROVER_SCHEDULER_EIGEN_H_
#define DROVER_SCHEDULER_EIGEN_H_

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#if !__has_include(<unsupported/Eigen/CXX11/ThreadPool>)
#include "EigenThreadPool needs Eigen: add it to the dependencies of your own target"
#endif

#include <unsupported/Eigen/CXX11/ThreadPool>

#include "absl/cleanup/cleanup.h"
#include "drover/runtime/executor.h"

namespace drover {

// Thread-safe.
class EigenThreadPool final : public Eigen::ThreadPoolInterface {
 public:
  explicit EigenThreadPool(const Executor& executor)
      : executor_(executor), threads_(executor.parallelism()) {}

  void Schedule(std::function<void()> closure) override {
    // The closure may run, and this object be destroyed, before Post returns.
    const Executor executor = executor_;
    if (own_closures_ != nullptr) {
      const auto shared = std::make_shared<SharedClosure>(std::move(closure));
      own_closures_->push_back(shared);
      executor.Post([shared] { RunHere(shared->Take()); }).IgnoreError();
    } else if (executor.IsCurrent()) {
      RunHere(std::move(closure));  // There is no later chance.
    } else {
      executor.Post(RunsOnce(std::move(closure))).IgnoreError();
    }
  }

  // The executor's parallelism when this object was made.
  int NumThreads() const override { return threads_; }

  // Below NumThreads, or -1 for a thread that is not one of those.
  int CurrentThreadId() const override {
    const int index = executor_.WorkerIndex().value_or(-1);
    return index < threads_ ? index : -1;
  }

 private:
  // A closure for whichever of two threads takes it first.
  class SharedClosure {
   public:
    explicit SharedClosure(std::function<void()> closure)
        : closure_(std::move(closure)) {}

    std::function<void()> Take() {
      return taken_.exchange(true) ? nullptr : std::move(closure_);
    }

   private:
    std::function<void()> closure_;
    std::atomic<bool> taken_ = false;
  };

  // A closure that runs even if its task is refused, and so destroyed unrun.
  class RunsOnce {
   public:
    explicit RunsOnce(std::function<void()> closure)
        : closure_(std::move(closure)) {}
    RunsOnce(RunsOnce&& other) noexcept
        : closure_(std::exchange(other.closure_, nullptr)) {}
    ~RunsOnce() { (*this)(); }

    void operator()() { RunHere(std::exchange(closure_, nullptr)); }

   private:
    std::function<void()> closure_;
  };

  using Closures = std::vector<std::shared_ptr<SharedClosure>>;

  // Runs `closure`, if there is one, and then what it has scheduled and nobody
  // has taken. Those must not run inside it: Eigen's contraction keeps a block
  // in the thread's buffer while it schedules the next step, which overwrites
  // that.
  static void RunHere(std::function<void()> closure) {
    if (!closure) return;
    Closures own;
    const absl::Cleanup end = [outer = std::exchange(own_closures_, &own)] {
      own_closures_ = outer;
    };
    closure();
    while (!own.empty()) {
      closure = own.back()->Take();
      own.pop_back();
      if (closure) closure();
    }
  }

  // Null unless this thread is inside RunHere.
  static inline constinit thread_local Closures* own_closures_ = nullptr;

  const Executor executor_;
  const int threads_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_EIGEN_H_

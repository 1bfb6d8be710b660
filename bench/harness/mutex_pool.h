// The pool that everyone writes first: a deque, a mutex, a condition variable.

#ifndef DROVER_BENCH_HARNESS_MUTEX_POOL_H_
#define DROVER_BENCH_HARNESS_MUTEX_POOL_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace drover::bench {

class MutexPool {
 public:
  explicit MutexPool(int threads) {
    for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
  }

  ~MutexPool() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

  void Execute(absl::AnyInvocable<void()> task) {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    changed_.notify_one();
  }

  std::future<int64_t> Submit(auto f) {
    std::packaged_task<int64_t()> task(f);
    std::future<int64_t> future = task.get_future();
    Execute(std::move(task));
    return future;
  }

  static int64_t Get(std::future<int64_t>& future) { return future.get(); }

 private:
  void Work() {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
      if (tasks_.empty()) return;
      absl::AnyInvocable<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::AnyInvocable<void()>> tasks_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace drover::bench

#endif  // DROVER_BENCH_HARNESS_MUTEX_POOL_H_

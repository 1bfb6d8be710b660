// A user's event loop, as an ExecutorBackend. It needs no GoogleTest.

#ifndef DROVER_TESTS_SUPPORT_EVENT_LOOP_H_
#define DROVER_TESTS_SUPPORT_EVENT_LOOP_H_

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/drover.h"

namespace drover::testing {

// Thread-safe. With no threads, its tasks run only in RunUntilEmpty.
class EventLoop final : public ExecutorBackend {
 public:
  explicit EventLoop(int threads, int64_t capacity = kUnbounded)
      : parallelism_(std::max(threads, 1)), capacity_(capacity) {
    threads_.reserve(static_cast<size_t>(threads));
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([this] {
        while (Task task = Next(/*wait=*/true)) task();
      });
    }
  }

  ~EventLoop() override { Stop(); }

  absl::Status TryPost(Task& task) override {
    const std::lock_guard lock(mutex_);
    if (stopped_) return absl::FailedPreconditionError("the loop has stopped");
    if (std::ssize(tasks_) >= capacity_) {
      return absl::ResourceExhaustedError("the loop is full");
    }
    tasks_.push_back(std::move(task));
    changed_.notify_one();
    return absl::OkStatus();
  }

  int parallelism() const override { return parallelism_; }

  void RunUntilEmpty() {
    while (Task task = Next(/*wait=*/false)) task();
  }

  // Destroys the tasks that are waiting, and joins the threads.
  void Stop() {
    std::deque<Task> waiting;
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
      waiting.swap(tasks_);
      changed_.notify_all();
    }
    waiting.clear();
    threads_.clear();
  }

 private:
  Task Next(bool wait) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !wait || stopped_ || !tasks_.empty(); });
    if (tasks_.empty()) return {};
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  const int parallelism_;
  const int64_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace drover::testing

#endif  // DROVER_TESTS_SUPPORT_EVENT_LOOP_H_

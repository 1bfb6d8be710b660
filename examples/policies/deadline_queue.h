// A queue policy that runs the task with the earliest deadline first.
//
//   drover::FixedPool<DeadlineQueue> pool(4);
//   pool.Execute(Answer, {.timeout = absl::Milliseconds(20)});

#ifndef DROVER_EXAMPLES_POLICIES_DEADLINE_QUEUE_H_
#define DROVER_EXAMPLES_POLICIES_DEADLINE_QUEUE_H_

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"

class DeadlineQueue {
 public:
  struct Settings {
    // A task with no deadline is ranked as if it were due this long after it
    // came, so that a stream of tasks with deadlines cannot starve it.
    absl::Duration default_slack = absl::Seconds(1);
  };

  using value_type = drover::Task;
  static constexpr bool kGrows = true;

  DeadlineQueue(int64_t capacity, const Settings& settings)
      : capacity_(capacity), settings_(settings) {}

  bool TryPush(drover::Task&& task) {
    absl::Time due = task.info().deadline;
    if (due == absl::InfiniteFuture())
      due = absl::Now() + settings_.default_slack;
    const std::lock_guard lock(mutex_);
    if (closed_ || std::ssize(tasks_) >= capacity_) return false;
    tasks_.emplace(due, std::move(task));  // It goes behind any equal deadline.
    return true;
  }

  std::optional<drover::Task> TryPop() {
    const std::lock_guard lock(mutex_);
    if (tasks_.empty()) return std::nullopt;
    return std::move(tasks_.extract(tasks_.begin()).mapped());
  }

  // This lets the pool clear out the entries of cancelled tasks.
  void RemoveIf(bool (*predicate)(const drover::Task&),
                std::vector<drover::Task>& removed) {
    const std::lock_guard lock(mutex_);
    for (auto next = tasks_.begin(); next != tasks_.end();) {
      const auto entry = next++;
      if (!predicate(entry->second)) continue;
      removed.push_back(std::move(entry->second));
      tasks_.erase(entry);
    }
  }

  bool empty() const {
    const std::lock_guard lock(mutex_);
    return tasks_.empty();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }

  bool closed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

 private:
  const int64_t capacity_;
  const Settings settings_;

  mutable std::mutex mutex_;
  std::multimap<absl::Time, drover::Task> tasks_;
  bool closed_ = false;
};

static_assert(drover::FilterableQueue<DeadlineQueue>);

#endif  // DROVER_EXAMPLES_POLICIES_DEADLINE_QUEUE_H_

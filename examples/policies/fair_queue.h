// A queue policy that shares a pool between tenants, so that one with a long
// backlog does not delay the others. A task's tag says whose it is.
//
//   drover::FixedPool<FairQueue> pool(4, {}, FairQueue::Settings{{{kPaying,
//   3}}}); pool.Execute(Answer, {.tag = request.tenant});
//
// The tenants that have tasks take turns, and in its turn a tenant starts as
// many tasks as its weight. Each tenant's own tasks start in order.

#ifndef DROVER_EXAMPLES_POLICIES_FAIR_QUEUE_H_
#define DROVER_EXAMPLES_POLICIES_FAIR_QUEUE_H_

#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "drover/drover.h"

class FairQueue {
 public:
  struct Settings {
    std::map<uint64_t, int> weights = {};  // By tag. Any other tenant has 1.
  };

  using value_type = drover::Task;
  static constexpr bool kGrows = true;

  FairQueue(int64_t capacity, Settings settings)
      : capacity_(capacity), settings_(std::move(settings)) {}

  bool TryPush(drover::Task&& task) {
    const uint64_t tenant = task.info().tag;
    // Memory comes first, so that running out of it leaves the task alone.
    std::list<drover::Task> node(1);
    const std::lock_guard lock(mutex_);
    if (closed_ || size_ >= capacity_) return false;
    std::list<drover::Task>& backlog = backlogs_[tenant];
    node.front() = std::move(task);
    backlog.splice(backlog.end(), node);
    ++size_;
    return true;
  }

  std::optional<drover::Task> TryPop() {
    const std::lock_guard lock(mutex_);
    if (backlogs_.empty()) return std::nullopt;
    auto tenant = backlogs_.find(current_);
    if (tenant == backlogs_.end() || left_in_turn_ <= 0)
      tenant = StartNextTurn();
    drover::Task task = std::move(tenant->second.front());
    tenant->second.pop_front();
    if (tenant->second.empty()) backlogs_.erase(tenant);
    --left_in_turn_;
    --size_;
    return task;
  }

  // This lets the pool clear out the entries of cancelled tasks.
  void RemoveIf(bool (*predicate)(const drover::Task&),
                std::vector<drover::Task>& removed) {
    const std::lock_guard lock(mutex_);
    removed.reserve(removed.size() + static_cast<size_t>(size_));
    for (auto tenant = backlogs_.begin(); tenant != backlogs_.end();) {
      tenant->second.remove_if([&](drover::Task& task) {
        if (!predicate(task)) return false;
        removed.push_back(std::move(task));
        --size_;
        return true;
      });
      tenant =
          tenant->second.empty() ? backlogs_.erase(tenant) : std::next(tenant);
    }
  }

  bool empty() const {
    const std::lock_guard lock(mutex_);
    return backlogs_.empty();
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
  using Backlogs = std::map<uint64_t, std::list<drover::Task>>;

  Backlogs::iterator StartNextTurn() {
    auto tenant = backlogs_.upper_bound(current_);
    if (tenant == backlogs_.end()) tenant = backlogs_.begin();
    current_ = tenant->first;
    const auto weight = settings_.weights.find(current_);
    left_in_turn_ = weight != settings_.weights.end() ? weight->second : 1;
    return tenant;
  }

  const int64_t capacity_;
  const Settings settings_;

  mutable std::mutex mutex_;
  Backlogs backlogs_;  // None of them is empty.
  int64_t size_ = 0;
  uint64_t current_ = 0;  // The tenant whose turn it is.
  int left_in_turn_ = 0;
  bool closed_ = false;
};

static_assert(drover::FilterableQueue<FairQueue>);

#endif  // DROVER_EXAMPLES_POLICIES_FAIR_QUEUE_H_

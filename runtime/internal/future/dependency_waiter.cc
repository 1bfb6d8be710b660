// What a future waits for is a tree, which changes as tasks return futures,
// coroutines go on and futures gain inputs. A waiter visits each future in it.
// One that is queued on the waiter's own pool is run, and any other is watched
// and then asked for its dependencies. A change to a watched future sends it
// back for another visit.
//
// Invariant: every unfinished future in the tree is watched or is yet to be
// visited, or is below one that is yet to be visited. A future is watched
// before it is looked at, so no change is missed, and none costs more than one
// visit.
//
// A task that the waiter may not need, or has no stack left for, is delegated:
// it is left to an idle worker, or else given to a spare thread.

#include "drover/runtime/internal/future/dependency_waiter.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/future/watchers.h"
#include "drover/runtime/internal/os/clock.h"
#include "drover/runtime/internal/os/stack.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/task/executor_core.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/runtime/internal/task/wait_graph.h"

namespace drover::internal {
namespace {

// Whether the calling thread is a worker, or is running an executor's task
// without being one: the executor has no threads, or was full.
bool HoldsUpAnExecutor() {
  const auto has_executor = [](const RunScope& scope) {
    return scope.executor() != nullptr;
  };
  return WaitBoard::OfThisThread() != nullptr ||
         RunScope::Find(has_executor) != nullptr;
}

class DependencyWaiter {
 public:
  DependencyWaiter(absl::FunctionRef<bool()> done, OnSerialOrder on_serial,
                   Nanos alarm)
      : done_(done), on_serial_(on_serial), callers_alarm_(alarm) {}

  ~DependencyWaiter() {
    for (auto& [future, node] : nodes_) {
      watches_.TryRemove(node, future->word());
    }
    watches_.Drain();
  }

  absl::Status Run(FutureCore& root) {
    root_ = &root;
    if (pool_ == nullptr && this_thread.running == nullptr) {
      WatchOnly(root);
      return absl::OkStatus();
    }
    Visit({Ref<FutureCore>::Share(&root)});
    for (uint64_t step = 1; error_.ok() && !done_(); ++step) {
      if (step % kStepsPerResumption == 0 && !resumed_.empty()) {
        Visit(PopFirst(resumed_));
      } else if (!required_.empty()) {
        Visit(PopLast(required_));
      } else if (WatchSet::Entry* const changed = watches_.Take()) {
        OnChanged(static_cast<Node&>(*changed));
      } else if (!spare_ && !no_spare_ && !delegated_.empty()) {
        DelegateNext();
      } else if (!optional_.empty()) {
        Visit(PopLast(optional_));
      } else if (!spare_ && delegated_.empty() && !postponed_.empty()) {
        Visit(PopLast(postponed_));
      } else if (!resumed_.empty()) {
        if (!IsAlarmDue() || !TakeAlarm()) Visit(PopFirst(resumed_));
      } else if (!TakeAlarm()) {
        Sleep();
      }
    }
    return std::move(error_);
  }

 private:
  // A job in `resumed_` gets a turn this often, even if other work never ends.
  static constexpr uint64_t kStepsPerResumption = 16;

  // A future in the tree, and why it is there.
  struct Item {
    bool needed() const {
      return !future->IsReady() && !(parent && parent->IsReady());
    }

    Ref<FutureCore> future;
    Ref<FutureCore> parent = {};
    bool optional = false;  // It, or a future above it, is optional.
  };

  // A future that the waiter has come to and could not finish.
  struct Node final : WatchSet::Entry {
    Item item;
    uint64_t cursor = 0;  // For ListDependencies.
    bool has_unlisted_dependencies = false;

    // For the outer job of a nested executor: that executor, and those of its
    // tasks that are in the tree. The index is whether they are optional.
    const ExecutorCore* nested = nullptr;
    std::array<std::vector<Ref<FutureCore>>, 2> inner_tasks;
  };

  template <class Vector>
  static typename Vector::value_type PopLast(Vector& items) {
    auto item = std::move(items.back());
    items.pop_back();
    return item;
  }

  template <class T>
  static T PopFirst(std::list<T>& items) {
    T item = std::move(items.front());
    items.pop_front();
    return item;
  }

  // For a thread that can run nothing, and so need not look below the root. It
  // allocates nothing, so its wait cannot fail.
  void WatchOnly(FutureCore& root) {
    Node watch;
    while (watches_.Add(watch, root.word())) {
      while (!done_() && watches_.Take() == nullptr) Sleep();
      if (watch.active()) break;
    }
    watches_.TryRemove(watch, root.word());
    watches_.Drain();
  }

  void Schedule(Item item) {
    if (!item.optional && item.future->word().Load().resumable() &&
        item.future->IsQueuedOn(pool_)) {
      return resumed_.push_back(std::move(item));
    }
    (item.optional ? optional_ : required_).push_back(std::move(item));
  }

  void OnChanged(Node& node) {
    FutureCore* const future = node.item.future.get();
    if (future == spare_.get()) {
      // It is watched from before it starts until it is ready.
      if (watches_.Add(node, future->word())) return;
      spare_ = {};
    }
    if (!node.item.needed()) {
      nodes_.erase(future);
    } else if (node.nested != nullptr) {
      required_.push_back(node.item);  // Visit works out if it is optional.
    } else {
      Schedule(node.item);
    }
  }

  void Visit(Item item) {
    FutureCore& future = *item.future;
    const auto found = nodes_.find(&future);
    Node* node = found != nodes_.end() ? &found->second : nullptr;
    if (!item.needed() || (node != nullptr && !UpdateOuterJob(*node, item))) {
      if (node != nullptr && !node->active()) nodes_.erase(found);
      return;
    }
    // Most tasks are run at the first look, and so are never watched.
    if (TryRun(item)) return;

    if (node == nullptr) node = &nodes_[&future];
    node->item = item;
    if (!node->active()) {
      if (!watches_.Add(*node, future.word())) {
        nodes_.erase(&future);
        return;
      }
      node->has_unlisted_dependencies = true;
    }
    Examine(*node);
  }

  // An outer job is needed only while one of the tree's tasks is queued inside
  // it. Returns false for one that is not, and otherwise sets `item.optional`.
  static bool UpdateOuterJob(Node& node, Item& item) {
    if (node.nested == nullptr) return true;
    for (auto& tasks : node.inner_tasks) {
      while (!tasks.empty() && !tasks.back()->IsQueuedOn(node.nested)) {
        tasks.pop_back();
      }
    }
    item.optional = node.inner_tasks[0].empty();
    return !item.optional || !node.inner_tasks[1].empty();
  }

  bool TryRun(Item& item) {
    if (item.optional || !may_run_ || !item.future->IsQueuedOn(pool_)) {
      return false;
    }
    RunHere(*pool_, std::move(item));
    return true;
  }

  void RunHere(ExecutorCore& executor, Item item) {
    executor.RunAwaited(*item.future);
    if (!item.future->IsReady()) Schedule(std::move(item));
    root_->RunForks();
  }

  // Looks at a future that is watched.
  void Examine(Node& node) {
    const Item& item = node.item;
    FutureCore& future = *item.future;
    const FutureWord::Snapshot state = future.word().Load();
    const bool at_home = pool_ != nullptr && future.word().home() == pool_;
    if (at_home && (state.queued() || !state.claimed()) && breaks_order_) {
      return FailForOrder();
    }
    if (state.queued()) {
      if (!at_home) return FollowToOuterJob(item);
      if (item.optional || !may_run_) return delegated_.push_back(item);
      return RunHere(*pool_, item);
    }
    if (state.handed_back() && !state.claimed() && HoldsUpAnExecutor()) {
      // Unlike Cancel, this spares a task that the user has just begun to run.
      Ref<FutureCore>(item.future).release()->Drop({CancelledBeforeStart()});
    } else if (at_home && !state.claimed()) {
      const Nanos due = pool_->PollDelayed(future);
      if (due != kNever) alarms_.emplace(due, item);
    } else if (on_serial_ == OnSerialOrder::kFail && state.claimed() &&
               !state.waiting() && RunScope::Contains(&future)) {
      error_ = absl::FailedPreconditionError(
          "Get() would wait for the task that is calling it");
    }
    if (node.has_unlisted_dependencies) AddDependencies(node);
  }

  void AddDependencies(Node& node) {
    const Item& item = node.item;
    node.has_unlisted_dependencies =
        item.future->ListDependencies(dependencies_, node.cursor);
    if (node.has_unlisted_dependencies) {
      const bool optional = dependencies_.empty()
                                ? item.optional
                                : IsOptional(dependencies_.back(), item);
      (optional ? postponed_ : required_).push_back(item);
    }
    while (!dependencies_.empty()) {
      Dependency next = PopLast(dependencies_);
      const bool optional = IsOptional(next, item);
      Schedule({std::move(next.future), item.future, optional});
    }
  }

  static bool IsOptional(const Dependency& dependency, const Item& parent) {
    return dependency.need == Need::kOptional ||
           (dependency.need == Need::kRequired && parent.optional);
  }

  // The task of a nested executor cannot be run directly, since its earlier
  // tasks come first. The waiter goes on to the job that runs them instead.
  void FollowToOuterJob(const Item& item) {
    Ref<FutureCore> job;
    const ExecutorCore* nested = nullptr;
    {
      const FutureWord::Lock lock(item.future->word());
      ExecutorCore* const home = lock.home();
      if (home != nullptr) job = Ref<FutureCore>::Share(home->outer_job());
      nested = home;
    }
    if (!job) return;  // It is on another pool, or no longer queued.

    if (ExecutorCore* const active = RunScope::FindExecutor(nested)) {
      if (on_serial_ == OnSerialOrder::kFail) return FailForOrder();
      return RunHere(*active, item);
    }
    Node& node = nodes_[job.get()];
    node.item.future = job;
    node.nested = nested;
    node.inner_tasks[item.optional ? 1 : 0].push_back(item.future);
    required_.push_back({std::move(job)});
  }

  void FailForOrder() {
    error_ = absl::FailedPreconditionError(
        "Get() would wait for a later task of the same single-thread "
        "executor, strand or event loop; use Then() instead");
  }

  // Takes the next delegated task that still needs a thread.
  std::optional<Item> TakeDelegated() {
    while (!delegated_.empty()) {
      Item item = PopFirst(delegated_);
      const auto found = nodes_.find(item.future.get());
      if (item.needed() && item.future->IsQueuedOn(pool_) &&
          found != nodes_.end() && UpdateOuterJob(found->second, item)) {
        return item;
      }
    }
    return std::nullopt;
  }

  void DelegateNext() {
    std::optional<Item> item = TakeDelegated();
    if (!item || !OutlastsIdleWorkers(*item->future)) return;
    spare_ = pool_->RunOnSpareThread(
        *item->future,
        may_run_ ? SpareReason::kMayNotBeNeeded : SpareReason::kStackIsDeep);
    if (spare_) {
      Node& node = nodes_[spare_.get()];
      node.item.future = spare_;
      OnChanged(node);
    } else if (pool_->real_time()) {
      no_spare_ = true;
      delegated_.push_front(*std::move(item));
    } else {
      // A task takes no virtual time, so running it here delays no time-out.
      RunHere(*pool_, *std::move(item));
    }
  }

  // An idle worker is already on its way to the queue, and is cheaper than a
  // new thread. Returns whether `future` is still queued once none is left.
  bool OutlastsIdleWorkers(const FutureCore& future) {
    constexpr Nanos kLongestWakeUp = 20'000'000;
    const Nanos limit = Now() + kLongestWakeUp;
    for (Backoff backoff; future.IsQueuedOn(pool_) && !done_();
         backoff.Wait()) {
      if (!pool_->has_idle_thread() || Now() > limit) return true;
    }
    return false;
  }

  Nanos next_alarm() const {
    return alarms_.empty() ? kNever : alarms_.begin()->first;
  }

  // Unlike TakeAlarm, this never moves a virtual clock.
  bool IsAlarmDue() const {
    return !alarms_.empty() && next_alarm() <= pool_->Clock();
  }

  bool TakeAlarm() {
    while (!alarms_.empty() && !alarms_.begin()->second.needed()) {
      alarms_.erase(alarms_.begin());
    }
    if (alarms_.empty() || !pool_->TryReach(next_alarm())) return false;
    required_.push_back(std::move(alarms_.extract(alarms_.begin()).mapped()));
    return true;
  }

  void Sleep() {
    if (this_thread.spinner.SpinUntil(
            [&] { return watches_.has_notifications() || done_(); })) {
      return;
    }
    if (SleepUnlessDeadlocked()) return;
    // No spare thread is to be had, and no other worker will come free.
    if (std::optional<Item> item = TakeDelegated()) {
      RunHere(*pool_, *std::move(item));
    }
  }

  bool SleepUnlessDeadlocked() {
    const auto describe = [this](WaitEdges& edges) { Describe(edges); };
    const auto interrupt = [this] { watches_.Interrupt(); };
    const bool escapable = std::exchange(no_spare_, false);
    const bool real_time = pool_ != nullptr && pool_->real_time();
    if (!loan_) loan_.emplace();
    IndexLoan::Renew();
    const ScopedWait wait(
        describe, escapable ? WaitBoard::OfThisThread() : nullptr, interrupt);
    watches_.Sleep([&] { return wait.deadlocked(); },
                   std::min(callers_alarm_, real_time ? next_alarm() : kNever));
    return !wait.deadlocked();
  }

  // Another thread calls this while the waiter sleeps.
  void Describe(WaitEdges& edges) const {
    for (const auto& [future, node] : nodes_) {
      const FutureWord::Snapshot state = future->word().Load();
      const ExecutorCore* const home = future->word().home();
      if (state.ready()) continue;
      if (state.queued()) {
        if (edges.pools.empty() || edges.pools.back() != home) {
          edges.pools.push_back(home);
        }
      } else if (future->is_promise()) {
        edges.opaque = true;
      } else if (state.claimed()) {
        edges.tasks.push_back(future);
      }
    }
  }

  const absl::FunctionRef<bool()> done_;
  const OnSerialOrder on_serial_;
  const Nanos callers_alarm_;
  ExecutorCore* const pool_ = this_thread.executor;
  // Whether to fail rather than run a task of the waiter's own pool.
  const bool breaks_order_ =
      pool_ != nullptr && pool_->serial() && on_serial_ == OnSerialOrder::kFail;
  // Only a single-thread executor's own thread may run its tasks, however deep
  // its stack is.
  const bool may_run_ = pool_ != nullptr && !breaks_order_ &&
                        (pool_->serial() || !StackIsHalfUsed());
  FutureCore* root_ = nullptr;
  absl::Status error_;
  // It lasts from the first sleep on, so that a trivial task needs no index.
  std::optional<IndexLoan> loan_;

  // The futures to visit, the last first.
  std::vector<Item> required_;
  std::vector<Item> optional_;
  // The jobs that are queued to go on. They come last, and take turns, since
  // one that yields again and again may need another part of the tree to end
  // it.
  std::list<Item> resumed_;
  // Those with more optional dependencies to list. That is put off while there
  // is a task in hand, or each of n waits for one of n inputs would visit all.
  std::vector<Item> postponed_;
  FutureCore::Dependencies dependencies_;  // Kept only for its memory.

  std::unordered_map<FutureCore*, Node> nodes_;
  WatchSet watches_;
  std::multimap<Nanos, Item>
      alarms_;  // When to visit the pool's delayed tasks.

  std::list<Item> delegated_;
  Ref<FutureCore> spare_;  // Is ready when the spare thread has done its task.
  bool no_spare_ = false;  // Whether asking for one has just failed.
};

}  // namespace

absl::Status WaitFor(FutureCore& root, absl::FunctionRef<bool()> done,
                     OnSerialOrder on_serial_order, Nanos alarm) {
  const WaitScope scope;
  return DependencyWaiter(done, on_serial_order, alarm).Run(root);
}

absl::Status WaitUntilReady(FutureCore& future, OnSerialOrder on_serial_order) {
  const WaitScope scope;
  ExecutorCore* const pool = this_thread.executor;
  if (pool == nullptr && this_thread.running == nullptr) {
    // This thread can run nothing, and no task on its stack is waited for.
    const IndexLoan loan;
    future.WaitUntil(kNever);
    return absl::OkStatus();
  }
  // By far the commonest case, which is worth handling without a waiter.
  if (pool != nullptr && !pool->serial() && future.IsQueuedOn(pool) &&
      !StackIsHalfUsed()) {
    pool->RunAwaited(future);
  }
  if (future.IsReady()) return absl::OkStatus();
  const auto ready = [&future] { return future.IsReady(); };
  return DependencyWaiter(ready, on_serial_order, kNever).Run(future);
}

}  // namespace drover::internal

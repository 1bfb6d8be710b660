// Waiting: for one future, for a tree of them, for a group, and for a pool's
// last job. A lost wake-up is a deadlock.

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include "drover/runtime/internal/future/future_word.h"
#include "drover/runtime/internal/future/watchers.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/scheduler/internal/pool/admission.h"
#include "drover/scheduler/internal/pool/fork_count.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "tests/model/engine.h"
#include "tests/model/fork_lock.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

using internal::Admission;
using internal::ForkCount;
using internal::IdleSet;
using internal::kNever;
using internal::Nanos;
using internal::PoolCounts;
using internal::SleepUntilReady;
using internal::WatchSet;

// Two threads sleep on a task, with or without a deadline, as it is queued and
// run. Each drops its reference as soon as it wakes.
struct Sleepers : Model<Sleepers, 3> {
  void before() {
    task->Share();
    task->Share();
  }

  void thread(unsigned index) {
    if (index == 0) {
      pool->Push(*task);
      pool->RunNext();
      return;
    }
    const Nanos deadline = rl::rand(2) == 0 ? 1 : kNever;
    if (SleepUntilReady(task->word, deadline)) {
      RL_ASSERT(task->result() == Future::kValue);
    } else {
      RL_ASSERT(deadline != kNever);
    }
    task->DropRef();
  }

  void after() {
    task->Abandon();
    pool->DropRef();
  }

  Executor* pool = new Executor;
  Future* task = new Future;
};

// A sleep times out while its notifier is on the way. The watcher is on the
// sleeper's stack, and the reader's reference may be the last but one.
struct TimedSleep : Model<TimedSleep, 2> {
  void thread(unsigned index) {
    if (index == 0) return future->Set(Future::kValue);
    if (SleepUntilReady(future->word, 1)) {
      RL_ASSERT(future->result() == Future::kValue);
    }
    future->Abandon();
  }

  Future* future = new Future;
};

// As DependencyWaiter, on a worker of `pool`, or outside any pool if that is
// null.
class Waiter {
 public:
  explicit Waiter(Executor* pool) : pool_(pool) {}

  ~Waiter() {
    for (Node& node : nodes_) {
      if (node.future != nullptr) watches_.TryRemove(node, node.future->word);
    }
    if (!Mutated(Fault::kSkip, "drain")) watches_.Drain();
    for (Node& node : nodes_) {
      if (node.future != nullptr) node.future->DropRef();
    }
  }

  template <class Done>
  void Run(Future& root, Done done) {
    Visit(root);
    while (!done()) {
      if (WatchSet::Entry* const changed = watches_.Take()) {
        Visit(*static_cast<Node*>(changed)->future);
      } else {
        watches_.Sleep([] { return false; }, kNever);
      }
    }
  }

  void Visit(Future& future) {
    Node& node = NodeOf(future);
    if (node.active()) return;
    const bool looks_first = Mutated(Fault::kSkip, "look after watching");
    if (looks_first) Examine(future);
    if (watches_.Add(node, future.word) && !looks_first) Examine(future);
  }

 private:
  struct Node final : WatchSet::Entry {
    Future* future = nullptr;
  };

  Node& NodeOf(Future& future) {
    for (size_t i = 0;; ++i) {
      Node& node = nodes_.at(i);
      if (node.future == nullptr) node.future = future.Share();
      if (node.future == &future) return node;
    }
  }

  void Examine(Future& future) {
    if (pool_ == nullptr) return;
    if (future.word.Load().queued()) return pool_->RunAwaited(future);
    for (size_t i = 0; i < 2; ++i) {
      if (Future* const input = future.PeekInput(i)) {
        Visit(*input);
        input->DropRef();
      }
    }
  }

  Executor* const pool_;
  std::array<Node, 3> nodes_;
  WatchSet watches_;
};

// As a JobState, whose task is running.
class Job final : public Future {
 public:
  Job() { word.Claim(); }

  // Takes the reader's reference to `returned`.
  void Return(Future& returned) {
    if (!ListenTo(returned, input_)) OnReady(returned);
    returned.DropRef();
  }

  Future* PeekInput(size_t index) override {
    return index == 0 ? input_.Peek() : nullptr;
  }

 private:
  void OnReady(Future& returned) override {
    const int result = returned.TakeResult();
    input_.Take()->DropRef();
    Finish(result);
  }

  InputSlot input_;
};

// A pool's only worker waits for a job. The job returns a future, which a third
// thread queues on that pool, so the waiter must hear of both. It also watches
// a future that it does not need, which becomes ready as the waiter leaves.
struct Tree : Model<Tree, 3> {
  void thread(unsigned index) {
    if (index == 0) {
      const auto waiter = std::make_unique<Waiter>(pool);
      waiter->Visit(*optional);
      waiter->Run(*job, [this] { return job->IsReady(); });
      RL_ASSERT(job->TakeResult() == Future::kValue);
    } else if (index == 1) {
      job->Return(*returned);
    } else {
      pool->Push(*returned);
      // Spreads the notification over the rest of the wait.
      for (unsigned wait = rl::rand(48); wait > 0; --wait) rl::ctx().sched();
      optional->Set(Future::kValue);
    }
  }

  void after() {
    pool->Drain();
    pool->DropRef();
    job->DropRef();
    optional->Abandon();
  }

  Executor* pool = new Executor;
  Job* job = new Job;
  Future* returned = new Future;
  Future* optional = new Future;
};

// As internal::Group, with two places for its list of tasks. The first task
// may spawn the second.
class Group final : public Future {
 public:
  explicit Group(Executor& pool) : pool_(pool) { word.Claim(); }

  void Spawn(size_t index) {
    Future* const task = new Task(*this, index);
    RL_ASSERT(task->Listen(*this));
    task->DropRef();  // It has no reader.
    {
      ForkCount::Lock count(lock_.Use(count_));
      ++count.value;
      ++unfinished_;
      tasks_.at(index) = task;
      list_.Set(0);
    }
    if (!Mutated(Fault::kSkip, "look after registering") && IsCancelled()) {
      return task->Set(kError);
    }
    if (!Mutated(Fault::kSkip, "news of a task")) word.NotifyChanged();
    pool_.Push(*task);
  }

  void CancelTasks() {
    cancelled_.exchange(true, kSeqCst);
    word.NotifyChanged();
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (Future* const task = PeekInput(i)) {
        task->Cancel(CancelMode::kFailAtOnce);
        task->DropRef();
      }
    }
    cancel_returned_ = true;
  }

  void Wait(bool on_worker) {
    std::make_unique<Waiter>(on_worker ? &pool_ : nullptr)->Run(*this, [this] {
      return lock_.Use(count_).Load() == 0;
    });
    RL_ASSERT(unfinished_ == 0);
    borrowed_.Set(0);
  }

  Future* PeekInput(size_t index) override {
    const ForkCount::Lock count(lock_.Use(count_));
    list_.Get();
    Future* const task = tasks_.at(index);
    return task != nullptr ? task->Share() : nullptr;
  }

 private:
  class Task final : public Future {
   public:
    Task(Group& group, size_t index) : group_(group), index_(index) {}

    void Run() override {
      // A task that the canceller has missed must not start.
      RL_ASSERT(!group_.cancel_returned_ || cancelled_in);
      group_.borrowed_.Get();
      if (index_ == 0 && rl::rand(2) == 0) group_.Spawn(1);
      if (!group_.TryFinishUnshared(*this)) return Finish(kValue);
      Forget();
      DropRef();
    }

   private:
    Group& group_;
    const size_t index_;
  };

  bool IsCancelled() const { return cancelled_.load(kSeqCst); }

  void OnReady(Future& task) override {
    task.TakeResult();
    {
      ForkCount::Lock count(lock_.Use(count_));
      Remove(task);
      if (--count.value > 0 || !word.Load().watched() ||
          Mutated(Fault::kSkip, "news of the last end")) {
        return;
      }
      Share();
    }
    word.NotifyChanged();
    DropRef();
  }

  bool TryFinishUnshared(Future& task) {
    ForkCount::Lock count(lock_.Use(count_));
    if ((!task.word.has_one_reference() &&
         !Mutated(Fault::kSkip, "look for other references")) ||
        (count.value == 1 && word.Load().watched())) {
      return false;
    }
    RL_ASSERT(!task.word.Load().watched());
    Remove(task);
    --count.value;
    return true;
  }

  void Remove(const Future& task) {
    list_.Set(0);
    tasks_.at(tasks_.front() == &task ? 0 : 1) = nullptr;
    --unfinished_;
  }

  Executor& pool_;
  ForkLock lock_;
  ForkCount count_{lock_.get()};
  Atomic<bool> cancelled_{false};
  std::array<Future*, 2> tasks_ = {};
  Cell list_;      // Stands for `tasks_` in the memory model.
  Cell borrowed_;  // What the tasks use of their waiter's.
  int unfinished_ = 0;
  bool cancel_returned_ = false;
};

// A group's tasks are spawned while it is cancelled and waited for. Another
// worker may take the first task, and leaves the second to the waiter.
struct GroupWait : Model<GroupWait, 3> {
  void thread(unsigned index) {
    if (index == 0) {
      group->Spawn(0);
      group->Wait(/*on_worker=*/true);
    } else if (index == 1) {
      for (int look = 0; look < 16 && !pool->RunNext(); ++look) {
      }
    } else if (rl::rand(3) != 0) {
      group->CancelTasks();
    }
  }

  void after() {
    pool->Drain();
    pool->DropRef();
    group->Finish(Future::kValue);
    group->Abandon();
  }

  Executor* pool = new Executor;
  Group* group = new Group(*pool);
};

// A thread outside the pool watches none of the group's tasks, so it hears only
// from the group.
struct OutsidersGroupWait : Model<OutsidersGroupWait, 2> {
  void before() { group->Spawn(0); }

  void thread(unsigned index) {
    index == 0 ? group->Wait(/*on_worker=*/false) : pool->Drain();
  }

  void after() {
    pool->DropRef();
    group->Finish(Future::kValue);
    group->Abandon();
  }

  Executor* pool = new Executor;
  Group* group = new Group(*pool);
};

// Two threads add to a list under a LockedCount, as to a JobList. A third reads
// the list once the count says that they have.
struct CountedList : Model<CountedList, 3> {
  void thread(unsigned index) {
    if (index == 0) {
      while (count.Load() < 2) internal::YieldThread();
      RL_ASSERT(items.Get() == 2);
      return;
    }
    internal::LockedCount::Lock length(count);
    items.Set(items.Get() + 1);
    ++length.value;
  }

  internal::LockedCount count;
  Cell items;
};

// A job comes to a pool from outside and ends there, while the pool is shut
// down. The last thread stays for a job that was accepted, and no longer.
struct LastHold : Model<LastHold, 3> {
  void before() { admission.AddThread(/*with_task=*/false); }

  void thread(unsigned index) {
    if (index == 0) Work();
    if (index == 1) AddAndEndJob();
    if (index == 2) {
      admission.Close();
      idle.WakeAll();
    }
  }

  void AddAndEndJob() {
    holds.fetch_add(1, kSeqCst);
    if (!Mutated(Fault::kSkip, "starter's lock")) {
      // WorkerThreads::StartThread takes the lock, and starts no thread for a
      // closed pool.
      const internal::MutexLock lock(threads_mutex);
    }
    const bool accepted = admission.counts().threads > 0;
    rl::ctx().sched();
    RL_ASSERT(!accepted || !retired);
    if (holds.fetch_sub(1, kSeqCst) == 1 && admission.counts().closed &&
        !Mutated(Fault::kSkip, "wake for the last hold")) {
      idle.WakeAll();
    }
  }

  void Work() {
    while (!retired) {
      idle.StartSearching(worker);
      idle.Park(
          worker, [] { return false; },
          [this]() -> std::optional<Nanos> {
            if (TryRetire()) return std::nullopt;
            return kNever;
          });
    }
  }

  bool TryRetire() {
    const internal::MutexLock lock(threads_mutex);
    retired = admission.TryRemoveThread([this](const PoolCounts& counts) {
      return counts.closed && CountHolds() == 0;
    });
    return retired;
  }

  int CountHolds() const { return holds.load(kSeqCst); }

  Admission admission;
  IdleSet idle;
  IdleSet::Member worker;
  internal::Mutex threads_mutex;
  Atomic<int> holds{0};
  bool retired = false;
};

void CheckAll() {
  Check<Sleepers>("sleepers", {{Fault::kRelax, "store", "OnNotified"},
                               {Fault::kRelax, "load", "Sleep"},
                               {Fault::kSkipCompare, "rmw", "Update"},
                               {Fault::kSkip, "wake one"}});
  Check<TimedSleep>("a timed sleep", {{Fault::kSkip, "sleep"}});
  Check<Tree>("a tree", {{Fault::kSkip, "look after watching"},
                         {Fault::kSkip, "news of an input"},
                         {Fault::kSkip, "drain"},
                         {Fault::kSkip, "lock"},
                         {Fault::kRelax, "load", "Disarm"}});
  Check<GroupWait>("a group", {{Fault::kSkip, "look after registering"},
                               {Fault::kSkip, "news of a task"},
                               {Fault::kSkip, "news of the last end"},
                               {Fault::kSkip, "look for other references"},
                               {Fault::kRelax, "rmw", "TryLock"},
                               {Fault::kRelax, "store", "~Guard"}});
  Check<CountedList>("a counted list", {{Fault::kRelax, "rmw", "Acquire"},
                                        {Fault::kRelax, "store", "~Lock"}});
  Check<OutsidersGroupWait>("a group from outside",
                            {{Fault::kRelax, "load", "Load"},
                             {Fault::kSkip, "news of the last end"}});
  Check<LastHold>("the last hold", {{Fault::kSkip, "starter's lock"},
                                    {Fault::kReadZero, "load", "CountHolds"},
                                    {Fault::kSkip, "wake for the last hold"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}

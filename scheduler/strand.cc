// Invariant: while a strand has tasks, it has exactly one turn: a task that is
// queued or running in the executor under it.

#include "drover/scheduler/strand.h"

#include <cstdint>
#include <deque>
#include <mutex>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/console.h"
#include "drover/runtime/internal/holder.h"
#include "drover/runtime/internal/lodger.h"
#include "drover/runtime/internal/task_access.h"
#include "drover/runtime/internal/thread_context.h"
#include "drover/scheduler/internal/list_core.h"

namespace drover::internal {
namespace {

class StrandCore final : public ListCore, public Lodger {
 public:
  StrandCore(const Executor& executor, int64_t capacity)
      : ListCore(/*serial=*/true),
        under_(Ref<ExecutorCore>::Share(CoreOf(executor))),
        capacity_(capacity) {
    if (capacity < 1) {
      Die(absl::StrCat("a Strand's capacity (", capacity,
                       ") must be at least 1"));
    }
    ShareContextWith(*under_);
    List(this);
  }

  ~StrandCore() override { Unlist(this); }

  Ref<FutureCore> turn() override {
    const MutexLock lock(mutex_);
    return turn_;
  }

  absl::Status Submit(Task& task, Entry entry) override;

  void Report(const absl::Status& error) override {
    {
      const MutexLock lock(mutex_);
      ++stats_.unhandled_errors;
    }
    under_->Report(error);
  }

  Nanos Clock() const override { return under_->Clock(); }
  absl::Time WallClock() const override { return under_->WallClock(); }
  bool real_time() const override { return under_->real_time(); }
  PoolState state() const override { return under_->state(); }
  bool accepting() const override { return under_->accepting(); }
  const std::stop_token& stop_token() const override {
    return under_->stop_token();
  }

 private:
  class Turn;

  absl::Status StartTurn(Task& first, Entry entry,
                         std::unique_lock<Mutex>& lock);
  void TakeTurn();
  bool TryYield(Entry entry);
  void FailAll(const Outcome& reason);

  const Ref<ExecutorCore> under_;
  const int64_t capacity_;
  Ref<FutureCore> turn_;  // Guarded by `mutex_`. Never its last reference.
};

// A future, so as to learn why it was dropped.
class StrandCore::Turn final : public Holder<FutureCore, void> {
 public:
  explicit Turn(StrandCore& strand)
      : strand_(Ref<StrandCore>::Share(&strand)) {}

  void OnUnread() override {
    if (!status().ok()) strand_->FailAll(TakeOutcome());
  }

 private:
  absl::Status Call(ExecutorCore* /*host*/) override {
    strand_->TakeTurn();
    return absl::OkStatus();
  }

  const Ref<StrandCore> strand_;
};

absl::Status StrandCore::Submit(Task& task, Entry entry) {
  if (!task) return EmptyTaskError();
  if (encloses_every_task() && TaskAccess::FutureOf(task) == nullptr) {
    task = Enclosed(std::move(task), NewEnvelope());
  }
  const auto keep_alive = Ref<StrandCore>::Share(this);
  const bool closed = !accepting();
  std::unique_lock lock(mutex_);
  if (closed || stats_.queued >= capacity_) {
    lock.unlock();
    return Refuse(task,
                  closed ? absl::FailedPreconditionError(
                               "the executor under the strand is shut down")
                         : absl::ResourceExhaustedError("the strand is full"),
                  entry);
  }
  if (!turn_) return StartTurn(task, entry, lock);
  Push(task);
  return absl::OkStatus();
}

absl::Status StrandCore::StartTurn(Task& first, Entry entry,
                                   std::unique_lock<Mutex>& lock) {
  const auto turn = Ref<FutureCore>::Adopt(new Turn(*this));
  Task task = TaskAccess::ForFuture(turn.get());
  Push(first);
  turn_ = turn;
  lock.unlock();

  // It must not wait for room: a worker may already be waiting for this turn.
  absl::Status status = under_->Submit(
      task, entry == Entry::kExecute ? Entry::kContinuation : entry);
  if (!status.ok()) {
    // The caller hears of this one. Those that came meanwhile fail with the
    // turn.
    lock.lock();
    first = Pop(0);
    --stats_.queued;
    lock.unlock();
    if (FutureCore* future = TaskAccess::FutureOf(first)) {
      future->word().Dequeue(/*claim=*/false);
    }
    if (task) DropTask(task, status, IfUnread::kReport, this);
  }
  turn->Abandon();
  return status.ok() ? status : Refuse(first, status, entry);
}

void StrandCore::TakeTurn() {
  // Long enough to be worth a trip through the executor's queue.
  constexpr Nanos kSlice = 50'000;
  ExecutorCore* const outer = std::exchange(this_thread.strand, this);
  // A worker that takes the turn while it waits may want only the next task.
  const bool awaited = this_thread.waits > 0;
  const Nanos slice = real_time() && !awaited ? kSlice : 0;
  FutureCore* const posting = std::exchange(this_thread.posting, nullptr);
  for (Nanos until = kNever;;) {
    std::unique_lock lock(mutex_);
    if (tasks_.empty()) {
      turn_ = {};
      break;
    }
    lock.unlock();
    if (stop_token().stop_requested()) {
      FailAll({CancelledBeforeStart()});
      break;
    }
    const Nanos now = Now();
    if (now >= until && TryYield(awaited ? Entry::kForce : Entry::kTry)) break;
    if (now >= until || until == kNever) until = now + slice;
    lock.lock();
    Task task = Pop(0);
    lock.unlock();
    Run(task);
  }
  this_thread.strand = outer;
  this_thread.posting = posting;
}

// Queues the next turn. If the executor has no room, this one has to go on.
bool StrandCore::TryYield(Entry entry) {
  const auto turn = Ref<FutureCore>::Adopt(new Turn(*this));
  Task task = TaskAccess::ForFuture(turn.get());
  const auto swap_in = [this](Ref<FutureCore> next) {
    const MutexLock lock(mutex_);
    return std::exchange(turn_, std::move(next));
  };
  Ref<FutureCore> present = swap_in(turn);
  const bool yielded = under_->Submit(task, entry).ok();
  if (yielded) {
    turn->Abandon();
  } else {
    swap_in(std::move(present));
  }
  return yielded;
}

void StrandCore::FailAll(const Outcome& reason) {
  std::unique_lock lock(mutex_);
  std::deque<Task> tasks = std::exchange(tasks_, {});
  turn_ = {};
  lock.unlock();
  for (Task& task : tasks) {
    if (Fail(task, reason) && reason.if_unread == IfUnread::kReport) {
      Report(reason.status);
    }
  }
}

}  // namespace
}  // namespace drover::internal

drover::Strand::Strand(const Executor& executor, int64_t capacity)
    : Executor(internal::Ref<internal::ExecutorCore>::Adopt(
          new internal::StrandCore(executor, capacity))) {}

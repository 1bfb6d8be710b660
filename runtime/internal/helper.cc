// What a future waits for is a tree, which changes as tasks return futures and
// coroutines go on. A helper visits each node once, and marks it as watched
// before it looks. The next change to a watched future sends it back to the
// helper for another visit. So no change is missed, and none costs more than
// one visit.

#include "drover/runtime/internal/helper.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "drover/runtime/internal/clock.h"
#include "drover/runtime/internal/event_count.h"
#include "drover/runtime/internal/future_core.h"
#include "drover/runtime/internal/future_word.h"
#include "drover/runtime/internal/lodger.h"
#include "drover/runtime/internal/ref.h"
#include "drover/runtime/internal/sync.h"
#include "drover/runtime/internal/thread_context.h"

namespace drover::internal {

class Helper;

// Who watches which future. It is a table, so that futures need no field for
// it.
struct [[gnu::visibility("default")]] Watches {
  // Visible, so that all shared objects in a process have one.
  static Watches& Get() {
    static auto* const watches = new Watches;
    return *watches;
  }

  Mutex mutex;
  // Several helpers may watch one strand's turn.
  std::multimap<const FutureWord*, Helper*> helpers;
};

class Helper {
 public:
  explicit Helper(FutureCore& root) : root_(root) {}

  ~Helper() {
    const MutexLock lock(Watches::Get().mutex);
    auto& helpers = Watches::Get().helpers;
    for (const auto& [word, future] : watched_) {
      auto watch = helpers.lower_bound(word);
      while (watch->second != this) ++watch;
      helpers.erase(watch);
    }
  }

  absl::Status Run() {
    to_visit_.push_back(Ref<FutureCore>::Share(&root_));
    while (!root_.IsReady()) {
      if (to_visit_.empty()) {
        AwaitChange();
        continue;
      }
      const Ref<FutureCore> future = std::move(to_visit_.back());
      to_visit_.pop_back();
      if (absl::Status status = Visit(future); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  // With the table locked. Allocates nothing.
  void OnChange(const FutureWord* word) {
    changed_.insert(watched_.extract(word));
    event_.NotifyAll();
  }

 private:
  using Futures = std::map<const FutureWord*, Ref<FutureCore>>;

  absl::Status Visit(const Ref<FutureCore>& future) {
    if (future->IsReady()) return absl::OkStatus();
    const bool fresh = Watch(future);
    if (future->IsReady()) return absl::OkStatus();  // Too soon to be told of.
    if (RunScope::Contains(future.get())) {
      return absl::FailedPreconditionError(
          "Get() would wait for the task that is calling it");
    }
    if (fresh) future->CollectInputs(to_visit_, FutureCore::Purpose::kHelp);

    const FutureWord::Snapshot seen = future->word().Load();
    ExecutorCore* const own = this_thread.Own(future->home());
    if (seen.claimed()) return absl::OkStatus();
    if (own == nullptr) {
      if (seen.queued()) FollowToTurn(future);
      return absl::OkStatus();
    }
    if (own->serial()) {
      return absl::FailedPreconditionError(
          "Get() would wait for a later task of the same single-thread "
          "executor or strand; use Then() instead");
    }
    const Nanos retry = own->RunAwaited(*future, seen);
    if (retry == 0) to_visit_.push_back(future);
    if (retry != 0 && retry != kNever) alarms_.emplace(retry, future);
    return absl::OkStatus();
  }

  // If `future` is in a strand, waits for the strand's turn, and then comes
  // back.
  void FollowToTurn(const Ref<FutureCore>& future) {
    const Ref<FutureCore> turn = Lodger::TurnOf(future->home());
    if (!turn) return;
    to_visit_.push_back(turn);
    behind_turns_.emplace_back(turn, future);
  }

  void RevisitBehindEndedTurns() {
    std::erase_if(behind_turns_, [&](const auto& pair) {
      const bool ended = pair.first->IsReady();
      if (ended) to_visit_.push_back(pair.second);
      return ended;
    });
  }

  // Returns false if it was watched already, or has changed and will be back.
  bool Watch(const Ref<FutureCore>& future) {
    const FutureWord* const word = &future->word();
    const MutexLock lock(Watches::Get().mutex);
    if (changed_.contains(word) || watched_.contains(word)) return false;
    watched_.emplace(word, future);
    Watches::Get().helpers.emplace(word, this);
    future->word().MarkWatched();
    return true;
  }

  void AwaitChange() {
    Futures changed;
    const EventCount::Ticket ticket = event_.Prepare();
    {
      const MutexLock lock(Watches::Get().mutex);
      changed.swap(changed_);
    }
    for (auto& [word, future] : changed) to_visit_.push_back(std::move(future));
    RevisitBehindEndedTurns();
    Nanos alarm = alarms_.empty() ? kNever : alarms_.begin()->first;
    if (alarm != kNever && to_visit_.empty() && !root_.IsReady()) {
      ExecutorCore& executor = *this_thread.executor;
      if (executor.real_time() ? alarm <= Now() : executor.TrySkipTo(alarm)) {
        to_visit_.push_back(
            std::move(alarms_.extract(alarms_.begin()).mapped()));
      }
      if (!executor.real_time()) alarm = kNever;
    }
    if (to_visit_.empty() && !root_.IsReady()) {
      SpinThenWait(event_, ticket, alarm);
    }
  }

  FutureCore& root_;
  FutureCore::Inputs to_visit_;
  std::multimap<Nanos, Ref<FutureCore>> alarms_;  // When to visit those again.
  std::vector<std::pair<Ref<FutureCore>, Ref<FutureCore>>> behind_turns_;
  EventCount event_;

  // Guarded by the table's mutex.
  Futures watched_;
  Futures changed_;
};

absl::Status HelpUntilReady(FutureCore& future) { return Helper(future).Run(); }

void NotifyWatcher(const FutureWord* word) {
  Watches& watches = Watches::Get();
  const MutexLock lock(watches.mutex);
  while (const auto watch = watches.helpers.extract(word)) {
    watch.mapped()->OnChange(word);
  }
}

}  // namespace drover::internal

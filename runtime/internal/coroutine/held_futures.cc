#include "drover/runtime/internal/coroutine/held_futures.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <mutex>
#include <utility>

#include "drover/runtime/internal/task/task_metadata.h"

namespace drover::internal {
namespace {

// A future that becomes ready when another one does, without being that
// future's reader. It is claimed from the start, so cancelling it does nothing.
class EndOfFuture final : public FutureCore, private Watcher {
 public:
  static Ref<FutureCore> Make(Ref<FutureCore> future) {
    auto* const end = new EndOfFuture(std::move(future));
    if (!end->future_->word().Watch(*end)) end->OnNotified();
    return Ref<FutureCore>::Adopt(end);
  }

  bool ListDependencies(Dependencies& dependencies,
                        uint64_t& /*cursor*/) override {
    dependencies.push_back({future_});
    return false;
  }

  Description Describe() override {
    return {"the end of what it has cancelled"};
  }

 private:
  explicit EndOfFuture(Ref<FutureCore> future)
      : Watcher(Event::kReady), future_(std::move(future)) {
    word().InitClaimed();
  }

  void OnNotified() override { Publish(); }

  const Ref<FutureCore> future_;
};

}  // namespace

bool HeldFutures::Entry::held() const {
  const FutureWord::Snapshot state = future->word().Load();
  return !state.ready() && (cancelled || (state.owned() && !state.abandoned() &&
                                          !state.has_listener()));
}

void HeldFutures::Add(FutureCore& future, bool note_hooks) {
  future.word().MarkOwned();
  Entry entry = {Ref<FutureCore>::Adopt(&future)};
  // Dropping the last reference to a future may run users' code, so `pruned`
  // and `entry` are destroyed only after the lock is released.
  RecycledVector<Entry> pruned;
  const std::lock_guard lock(lock_);
  if (note_hooks && hooks_ == nullptr && future.metadata() != nullptr) {
    hooks_ = future.metadata()->context.hooks;
  }
  if (!entries_.empty() && !entries_.back().held()) {
    return std::swap(entries_.back(), entry);
  }
  if (entries_.size() > prune_at_) {
    const auto rest = std::partition(entries_.begin(), entries_.end(),
                                     std::mem_fn(&Entry::held));
    std::move(rest, entries_.end(), std::back_inserter(pruned));
    entries_.erase(rest, entries_.end());
    prune_at_ = 2 * entries_.size();
  }
  entries_.push_back(std::move(entry));
}

void HeldFutures::ListToCancel(FutureCore::Inputs& inputs) {
  const std::lock_guard lock(lock_);
  for (Entry& entry : entries_) {
    entry.cancelled = entry.held();
    if (entry.cancelled) inputs.push_back(entry.future);
  }
}

// The latest future is cancelled first. Otherwise a running task could stop,
// and its worker start a later task before that one was cancelled.
void HeldFutures::CancelAll() {
  FutureCore::Inputs futures;
  ListToCancel(futures);
  FutureCore::CancelTogether(std::move(futures));
}

Ref<FutureCore> HeldFutures::WhenNextEnds() {
  for (;;) {
    Entry last;
    {
      const std::lock_guard lock(lock_);
      if (entries_.empty()) return {};
      last = std::move(entries_.back());
      entries_.pop_back();
    }
    if (last.cancelled && !last.future->IsReady()) {
      return EndOfFuture::Make(std::move(last.future));
    }
  }
}

void HeldFutures::DropAll() {
  RecycledVector<Entry> entries;
  const std::lock_guard lock(lock_);
  entries.swap(entries_);
}

}  // namespace drover::internal

#include "drover/runtime/internal/coroutine/held_futures.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <tuple>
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

void HeldFutures::TakeFrom(HeldFutures& other) {
  NoteHooks(other.hooks_);
  for (Entry& entry : other.entries_) Add(std::move(entry.future), nullptr);
  other.entries_.clear();
}

void HeldFutures::NoteHooks(const Ref<SharedHooks>& hooks) {
  if (!hooks_) hooks_ = hooks;
}

// Drops the entries that are no longer held. It leaves at least half of the
// room free, so that this costs each entry a constant time.
void HeldFutures::MakeRoom() {
  constexpr size_t kLeastRoom = 12;
  const auto held = std::ranges::count_if(entries_, &Entry::held);
  Entries kept;
  kept.reserve(std::max(2 * static_cast<size_t>(held), kLeastRoom));
  for (Entry& entry : entries_) {
    if (entry.held()) kept.push_back(std::move(entry));
  }
  entries_.swap(kept);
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
  Entries entries;
  const std::lock_guard lock(lock_);
  entries.swap(entries_);
}

void PendingFutures::Add(Ref<FutureCore> future,
                         const TaskMetadata* source_of_hooks) {
  std::unique_ptr<HeldFutures> list = Take();
  if (!list) list = std::make_unique<HeldFutures>();
  list->Add(std::move(future), source_of_hooks);
  // Release: pairs with the acquire in Take.
  for (HeldFutures* none = nullptr; !list_.compare_exchange_strong(
           none, list.get(), std::memory_order_release);
       none = nullptr) {
    std::unique_ptr<HeldFutures> other = Take();
    if (!other) continue;
    // Moving the shorter list keeps the cost of many merges low.
    if (other->size() > list->size()) list.swap(other);
    list->TakeFrom(*other);
  }
  std::ignore = list.release();
}

std::unique_ptr<HeldFutures> PendingFutures::Take() {
  return std::unique_ptr<HeldFutures>(
      list_.exchange(nullptr, std::memory_order_acquire));
}

}  // namespace drover::internal

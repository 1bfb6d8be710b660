#include "drover/runtime/internal/future/shared_state.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// The sink of one copy of the result. It only notes whether the copy is read.
// The state's own result has gone unread if every copy has, and is reported or
// given back once, when the last copy and the state are gone.
class SharedState::CopySink final : public ErrorSink, public Recycled {
 public:
  explicit CopySink(SharedState& state)
      : state_(Ref<SharedState>::Share(&state)),
        has_errors_(state.sink()->has_errors()),
        name_(state.sink()->name()) {}

  ~CopySink() override {
    if (!reported_) state_->copy_was_read_ = true;
    if (!given_back_) state_->copy_was_kept_ = true;
    // The state's sink may be that of a copy from another shared future, and so
    // on. CallNested keeps dropping them from overflowing the stack.
    CallNested([](FutureCore& state) { state.DropRef(); }, *state_.release());
  }

  void Report(const absl::Status& /*error*/) override { reported_ = true; }
  void GiveBack(void* /*value*/) override { given_back_ = true; }
  bool has_errors() const override { return has_errors_; }
  bool takes_back() const override { return true; }
  absl::string_view name() const override { return name_; }

 private:
  Ref<SharedState> state_;
  // These are copied, since asking a long chain of sinks would recurse.
  const bool has_errors_;
  const absl::string_view name_;
  Atomic<bool> reported_{false};
  Atomic<bool> given_back_{false};
};

void SharedState::DiscardIfUnread() {
  const Outcome outcome = TakeOutcome();
  if (!copy_was_read_) outcome.ReportUnread();
  DestroyValue(copy_was_kept_ ? nullptr : outcome.sink.get());
}

// The producer's reference is held on behalf of `source` until that is ready.
void SharedState::Follow(Ref<FutureCore> source) {
  FutureCore& awaited = *source;
  // Release is enough, since no other thread knows of this state.
  source_.Set(std::move(source), std::memory_order_release);
  if (awaited.IsReady() || !awaited.Listen(*this, ListenerRef::kKept)) {
    OnReady(awaited);
  }
}

bool SharedState::TryAddReader() {
  const std::lock_guard lock(lock_);
  if (source_cancelled_) return false;
  ++readers_;
  return true;
}

void SharedState::DropReader(bool cancelled) {
  {
    const std::lock_guard lock(lock_);
    any_cancelled_ |= cancelled;
    if (--readers_ > 0 || !any_cancelled_ || IsReady()) return;
    source_cancelled_ = true;
  }
  // The source may be waiting for another shared future, and so on.
  const auto cancel = [](FutureCore& source) {
    Ref<FutureCore>::Adopt(&source)->Cancel();
  };
  if (Ref<FutureCore> source = source_.Peek()) {
    CallNested(cancel, *source.release());
  }
}

Outcome SharedState::CopyOutcome() {
  Outcome copy = {status()};
  if (sink() != nullptr && !TryAllocate([&] {
        copy.sink = Ref<ErrorSink>::Adopt(new CopySink(*this));
      })) {
    // The error has no message, since that would need memory too.
    return {absl::Status(absl::StatusCode::kResourceExhausted, {})};
  }
  return copy;
}

void SharedState::Enqueue(Wait& wait) {
  {
    const std::lock_guard lock(lock_);
    // If the state is not ready now, OnReady has yet to take this lock.
    if (!IsReady()) {
      ++readers_;
      return waits_.PushBack(wait);
    }
  }
  wait.ClaimUnlisted();
  wait.Finish();
}

void SharedState::OnReady(FutureCore& /*source*/) {
  this_thread.completing = nullptr;
  outcome() = TakeResultOf(*source_.Take());
  word().MarkReady();
  // No wait joins the list once the state is ready.
  for (bool more = true; more;) {
    std::unique_lock lock(lock_);
    auto* const wait = static_cast<Wait*>(waits_.ClaimFront());
    more = !waits_.empty();
    lock.unlock();
    if (wait != nullptr) wait->Finish();
  }
  DropRef();
}

// This leaves the count of readers, which no longer matters.
void SharedState::Wait::Finish() {
  PrefetchListener();
  CopyFrom(static_cast<SharedState&>(*state_.Take()));
  Publish();
}

void SharedState::Wait::OnWithdrawn() {
  const Ref<FutureCore> taken = state_.Take();
  auto& state = static_cast<SharedState&>(*taken);
  {
    const std::lock_guard lock(state.lock_);
    state.waits_.Remove(*this);
  }
  state.DropReader(/*cancelled=*/!word().Load().abandoned());
}

}  // namespace drover::internal

#include "drover/runtime/internal/future/shared_state.h"

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

// The sink of every copy of the result. It counts the copies that nobody reads.
// Only if that is all of them has the source's own result gone unread, and it
// is then reported or given back once, when the last copy and the state are
// gone.
class SharedState::Tally final : public ErrorSink, public Recycled {
 public:
  explicit Tally(Ref<FutureCore> source) : source_(std::move(source)) {}

  ~Tally() override {
    Outcome outcome = source_->TakeOutcome();
    if (unreported_ <= 0) outcome.ReportUnread();
    if (unreturned_ <= 0) source_->set_sink(outcome.sink);
    source_->DiscardResultSilently();
    // The source's sink may be the tally of another shared future, and so on.
    // CallNested keeps dropping it from overflowing the stack.
    source_->set_sink(std::move(outcome.sink));
    const auto drop_sink = [](FutureCore& source) {
      Ref<FutureCore>::Adopt(&source)->TakeSink();
    };
    CallNested(drop_sink, *source_.release());
  }

  void CountCopy() {
    // These are copied, since asking a long chain of tallies would recurse.
    has_errors_ = source_->sink()->has_errors();
    const absl::string_view name = source_->sink()->name();
    name_data_ = name.data();
    name_size_ = name.size();
    ++unreported_;
    ++unreturned_;
  }

  void Report(const absl::Status& /*error*/) override { --unreported_; }
  void GiveBack(void* /*value*/) override { --unreturned_; }
  bool has_errors() const override { return has_errors_; }
  bool takes_back() const override { return true; }
  absl::string_view name() const override { return {name_data_, name_size_}; }

 private:
  Ref<FutureCore> source_;
  Atomic<bool> has_errors_{false};
  Atomic<const char*> name_data_{nullptr};
  Atomic<size_t> name_size_{0};
  Atomic<int64_t> unreported_{0};
  Atomic<int64_t> unreturned_{0};
};

SharedState::SharedState(Ref<FutureCore> source) : source_(std::move(source)) {
  word().InitClaimed();
}

SharedState::~SharedState() {
  if (tally_) return;
  if (source_->sink() == nullptr) {
    source_->DiscardResult();
  } else {
    const Tally of_no_copies(source_);  // Its destructor does the work.
  }
}

// The producer's reference is held on behalf of `source` until that is ready.
Ref<SharedState> SharedState::Make(Ref<FutureCore> source) {
  auto* const state = new SharedState(std::move(source));
  if (!state->source_->Listen(*state, ListenerRef::kKept)) state->DropRef();
  return Ref<SharedState>::Adopt(state);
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
    if (--readers_ > 0 || !any_cancelled_ || has_result()) return;
    source_cancelled_ = true;
  }
  // The source may be waiting for another shared future, and so on.
  const auto cancel = [](FutureCore& source) {
    Ref<FutureCore>::Adopt(&source)->Cancel();
  };
  CallNested(cancel, *Ref<FutureCore>(source_).release());
}

Outcome SharedState::CopyOutcome() {
  if (source_->sink() == nullptr) return {source_->status()};
  {
    const std::lock_guard lock(lock_);
    // The error has no message, since that would need memory too.
    if (!tally_ && !TryAllocate([this] {
          tally_ = Ref<Tally>::Adopt(new Tally(source_));
        })) {
      return {absl::Status(absl::StatusCode::kResourceExhausted, {})};
    }
  }
  tally_->CountCopy();
  return {source_->status(), Ref<ErrorSink>::Share(tally_.get())};
}

void SharedState::Enqueue(Wait& wait) {
  {
    const std::lock_guard lock(lock_);
    // If the source is not ready now, OnReady has yet to take this lock.
    if (!has_result()) {
      ++readers_;
      return waits_.PushBack(wait);
    }
  }
  wait.ClaimUnlisted();
  wait.Finish();
}

void SharedState::OnReady(FutureCore& /*source*/) {
  this_thread.completing = nullptr;
  // No wait joins the list once the source is ready.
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

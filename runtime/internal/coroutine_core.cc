#include "drover/runtime/internal/coroutine_core.h"

#include <coroutine>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"

namespace drover::internal {

namespace {

// A coroutine starts inside its caller, and may be resumed inside another. So
// that this cannot overflow the stack, one that is far down waits until the
// others have suspended, as they do when they await it.
constexpr int kMaxDepth = 32;

}  // namespace

void CoroutineCore::Launch(std::coroutine_handle<> frame) {
  frame_ = frame;
  if (Proceed(Entry::kExecute) != nullptr) Publish();
}

void CoroutineCore::Start() {
  // One level, so that it does not start those deferred after it from within.
  const int depth = std::exchange(this_thread.coroutine_depth, 1);
  if (Proceed(Entry::kContinuation) != nullptr) Publish();
  this_thread.coroutine_depth = depth;
}

void CoroutineCore::ResumeAfter(Ref<FutureCore> input, bool required) {
  awaited_ = std::move(input);
  required_ = required;
  ResumeOn(this_thread.strand != nullptr ? this_thread.strand
                                         : this_thread.executor);
}

void CoroutineCore::ResumeOn(ExecutorCore* executor) {
  resume_on_ = Ref<ExecutorCore>::Share(executor);
  resume_in_ = executor != nullptr ? executor->NewEnvelope() : nullptr;
}

void CoroutineCore::Finish(absl::Status status) {
  end_ = {std::move(status), IfUnread::kReport};
  if (end_->status.ok()) return;
  end_->reporter = Ref<ExecutorCore>::Share(this_thread.executor);
}

FutureCore* CoroutineCore::Proceed(Entry entry) {
  for (;;) {
    if (const Ref<FutureCore> input = std::move(awaited_)) {
      if (ListenTo(input, input_, *this)) return nullptr;
      Accept(*input);
    } else if (cancelled() || end_) {
      break;
    } else if (const Ref<ExecutorCore> executor = std::move(resume_on_)) {
      const Ref<FutureCore> step = TakeCore(SubmitBy(
          entry, *executor, std::move(resume_in_), [this] { Resume(); }));
      stepping_ = true;
      if (ListenTo(step, input_, *this)) return nullptr;
      Accept(*step);
    } else if (this_thread.coroutine_depth >= kMaxDepth) {
      this_thread.deferred.PushBack(*this);
      return nullptr;
    } else if (this_thread.executor != nullptr) {
      this_thread.executor->RunUnqueued([this] { Resume(); });
    } else {
      Resume();
    }
  }
  resume_on_ = {};
  if (cancelled()) {
    if (end_ && !end_->status.ok() && !absl::IsCancelled(end_->status)) {
      end_->ReportUnread();
    }
    end_ = {CancelledBeforeStart()};
  }
  Settle(std::move(*end_));
  return this;
}

FutureCore* CoroutineCore::OnReady(FutureCore& input) {
  Accept(input);
  return Proceed(Entry::kContinuation);
}

void CoroutineCore::Accept(FutureCore& input) {
  input_.Take();
  const bool required = std::exchange(stepping_, false) || required_;
  if (required && !input.status().ok()) end_ = input.TakeOutcome();
}

void CoroutineCore::Resume() {
  {
    const RunScope scope(this);
    ++this_thread.coroutine_depth;
    frame_.resume();
    --this_thread.coroutine_depth;
  }
  if (this_thread.coroutine_depth == 0) this_thread.StartDeferred();
}

}  // namespace drover::internal

// What it takes to write a primitive like Channel or Semaphore, whose futures
// can be cancelled and raced without losing anything. Everything in sync/ is
// written with this and the other public headers. docs/extending.md has an
// example.
//
// A primitive has a mutex, and a WaiterQueue under it. An operation that must
// wait queues a new Waiter and returns its future. Whoever can finish it claims
// it under the mutex, and sets its result after unlocking, since that may run
// users' code.

#ifndef DROVER_RUNTIME_EXTENSION_H_
#define DROVER_RUNTIME_EXTENSION_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/input_slot.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/future/waiter_core.h"
#include "drover/runtime/internal/os/processor.h"
#include "drover/runtime/internal/sync/locked_count.h"
#include "drover/runtime/internal/sync/spin_lock.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::extension {

// These are std::atomic, std::mutex and std::lock_guard, except in tests that
// substitute their own.
using internal::Atomic;
using internal::Mutex;
using internal::MutexLock;

// Takes the place of a mutex that is held very briefly and very often.
using internal::SpinLock;

// A spin lock with a count, which other threads can read without locking.
using internal::LockedCount;

using internal::kCacheLine;

// Starts to fetch a cache line that is about to be written.
using internal::Prefetch;

template <class T>
class Waiter;

// Takes back a future's value if no code gets it: because of a time-out, a
// cancellation or a lost WhenAny, or because the future is dropped. The lender
// follows the value through every combinator, and is destroyed once the value
// has been read or taken back.
template <class T>
class Lender : private internal::ErrorSink, public internal::Recycled {
 public:
  ~Lender() override = default;

 protected:
  // May be called on any thread, with no lock held.
  virtual void TakeBack(T&& value) = 0;

 private:
  friend class Waiter<T>;
  template <class U>
  friend Future<U> MakeLentFuture(U value, std::unique_ptr<Lender<U>> lender);

  void GiveBack(void* value) final {
    TakeBack(std::move(*static_cast<T*>(value)));
  }
  void Report(const absl::Status& /*ok*/) final {}
  bool has_errors() const final { return false; }
  bool takes_back() const final { return true; }
};

// MakeReadyFuture for a value that goes back to `lender` if nobody gets it.
template <class T>
Future<T> MakeLentFuture(T value, std::unique_ptr<Lender<T>> lender) {
  internal::FutureCore* const state =
      internal::NewSucceeded<T>(std::move(value));
  state->set_sink(internal::Ref<internal::ErrorSink>::Adopt(lender.release()));
  return internal::FutureAccess::Adopt<T>(state);
}

// MakeFailedFuture for an error that is no fault, such as the end of a stream.
// It is not reported if nobody reads it.
template <class T>
Future<T> MakeEndedFuture(absl::Status reason) {
  internal::FutureCore* const state = internal::NewReady<T>(std::move(reason));
  state->set_sink({});
  return internal::FutureAccess::Adopt<T>(state);
}

// Identifies a coroutine, or a task that has a future.
class JobId {
 public:
  JobId() = default;

  // Empty if the caller is neither.
  static JobId Current() {
    const internal::RunScope* const scope = internal::this_thread.running;
    return JobId(internal::Ref<internal::FutureCore>::Share(
        scope != nullptr ? scope->future() : nullptr));
  }

 private:
  friend class Holder;

  explicit JobId(internal::Ref<internal::FutureCore> future)
      : future_(std::move(future)) {}

  internal::Ref<internal::FutureCore> future_;
};

// Whether the caller is in a destructor that runs because its coroutine was
// cancelled.
inline bool IsInCancelledCoroutine() {
  return internal::RunScope::InnermostIs(
      internal::RunScope::Kind::kCancelledFrame);
}

// Records which job holds a lock, so that DumpJobs can name it and find
// deadlocks. Calls of Set and Clear must alternate.
class Holder {
 public:
  void Set(JobId job) { slot_.Set(std::move(job.future_)); }
  void Clear() { slot_.Take(); }

 private:
  template <class>
  friend class Waiter;

  internal::InputSlot slot_;
};

// One operation that is waiting. Derive from it, and make it with `new`. It
// deletes itself once its future is ready and gone, which may be after the
// primitive's destructor, so it must share ownership of the primitive's state.
template <class T>
class Waiter : private internal::WithValueStorage<internal::WaiterCore, T> {
 public:
  using internal::FutureCore::operator new;
  using internal::FutureCore::operator delete;

  // Must be called exactly once, after the waiter is queued and the mutex is
  // unlocked.
  Future<T> GetFuture() {
    return internal::FutureAccess::AdoptStarted<T>(this);
  }

  // One of these three must be called for each waiter that ClaimFront returns.
  // They match Promise::Set, MakeLentFuture and MakeEndedFuture.
  void Set(typename Future<T>::Result result) {
    internal::SettleWith<T>(*this, std::move(result));
    this->Publish();
  }

  template <std::same_as<T> U>
  void Lend(U value, std::unique_ptr<Lender<T>> lender) {
    this->value_.emplace(std::move(value));
    this->Settle(
        {{}, internal::Ref<internal::ErrorSink>::Adopt(lender.release())});
    this->Publish();
  }

  void End(absl::Status reason) { this->Fail({std::move(reason)}); }

 protected:
  Waiter() = default;

  // Called if the future is cancelled or dropped before the waiter is claimed.
  // It must lock the mutex and call WaiterQueue::Remove.
  void OnWithdrawn() override = 0;

  // An operation that is worth finishing with no reader, as a send is, should
  // return false. Only cancelling then withdraws it.
  bool is_withdrawn_if_dropped() const override { return true; }

  // These are for DumpJobs, which may call them on any thread. A reason reads
  // like `the mutex "cache"`.
  virtual std::string reason() const = 0;
  virtual Holder* holder() const { return nullptr; }

 private:
  template <class>
  friend class WaiterQueue;

  bool is_promise() const final { return true; }

  internal::Description Describe() final {
    internal::Description description = {reason()};
    if (Holder* const lock = holder()) description.holder = lock->slot_.Peek();
    // A waiter that is given the lock is claimed, then becomes the holder, and
    // only then is ready. So the claim must be read after the holder.
    description.settling = this->word().Load().claimed();
    // A waiter that is claimed is about to be ready, and may be that holder.
    if (this->word().Load().claimed()) description.holder = {};
    return description;
  }
};

// A first-in first-out queue of `W`, which derives from a Waiter. Every call
// needs the primitive's mutex.
template <class W>
class WaiterQueue {
 public:
  // These may still count a waiter that is being withdrawn.
  bool empty() const { return list_.empty(); }
  int64_t size() const { return list_.size(); }

  void PushBack(W& waiter) { list_.PushBack(Upcast(waiter)); }

  // For OnWithdrawn. The waiter need not still be in the queue.
  void Remove(W& waiter) { list_.Remove(Upcast(waiter)); }

  // Removes the first waiter that is not withdrawn, or returns null. From then
  // on, cancelling its future has no effect.
  W* ClaimFront() {
    return Downcast(list_.ClaimFront(), static_cast<W*>(nullptr));
  }

 private:
  // Only this class may convert between a Waiter and its private base.
  template <class T>
  static internal::WaiterCore& Upcast(Waiter<T>& waiter) {
    return waiter;
  }

  template <class T>
  static W* Downcast(internal::WaiterCore* core, Waiter<T>* /*type*/) {
    return static_cast<W*>(static_cast<Waiter<T>*>(core));
  }

  internal::WaiterList list_;
};

}  // namespace drover::extension

#endif  // DROVER_RUNTIME_EXTENSION_H_

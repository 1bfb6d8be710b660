// Cancelling an Asio operation from any thread, and at once.
//
// A cancellation signal is not thread-safe: each step of a composed operation
// changes what is in its slot. Emitting it later, on a strand, would be safe
// from those steps, but the canceller may have destroyed the socket by then. So
// the steps run under a lock instead, which the canceller takes to emit the
// signal.

#ifndef DROVER_SCHEDULER_ASIO_CANCELLATION_H_
#define DROVER_SCHEDULER_ASIO_CANCELLATION_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/query.hpp>
#include <boost/asio/require.hpp>

#include "absl/cleanup/cleanup.h"

namespace drover::asio_internal {

// The cancellation signal of one operation, and its lock. Thread-safe.
class Cancellation {
 public:
  boost::asio::cancellation_slot slot() { return signal_.slot(); }

  // Calls `step` with the lock held, unless this thread has it already.
  template <class Step>
  void RunStep(Step&& step) {
    if (holder_ == std::this_thread::get_id()) {
      return std::forward<Step>(step)();
    }
    std::unique_lock lock(mutex_);
    lock_ = &lock;
    holder_ = std::this_thread::get_id();
    const absl::Cleanup unlock = [this] { UnlockIfHeld(); };
    std::forward<Step>(step)();
  }

  void Emit() {
    RunStep([this] {
      if (!ended_) signal_.emit(boost::asio::cancellation_type::terminal);
    });
  }

  // The operation has ended, and what it left in the slot must not be called
  // any more. This frees the lock early, since the rest of the step is users'
  // code.
  void End() {
    RunStep([this] { ended_ = true; });
    UnlockIfHeld();
  }

 private:
  void UnlockIfHeld() {
    if (holder_ != std::this_thread::get_id()) return;
    holder_ = std::thread::id();
    std::exchange(lock_, nullptr)->unlock();
  }

  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::unique_lock<std::mutex>* lock_ = nullptr;  // The holder's.
  boost::asio::cancellation_signal signal_;
  bool ended_ = false;
};

// An I/O object's executor, which runs each function as a step of one
// operation.
class StepExecutor {
  using Inner = boost::asio::any_io_executor;

 public:
  StepExecutor(Inner inner, std::shared_ptr<Cancellation> cancellation) noexcept
      : inner_(std::move(inner)), cancellation_(std::move(cancellation)) {}

  template <class F>
  void execute(F step) const {
    inner_.execute(
        [cancellation = cancellation_, call = std::move(step)]() mutable {
          cancellation->RunStep(std::move(call));
        });
  }

  // The properties are those of the inner executor.
  template <class Property>
    requires boost::asio::can_query<const Inner&, Property>::value
  decltype(auto) query(const Property& property) const {
    return boost::asio::query(inner_, property);
  }

  template <class Property>
    requires boost::asio::can_require<const Inner&, Property>::value
  StepExecutor require(const Property& property) const {
    return {boost::asio::require(inner_, property), cancellation_};
  }

  template <class Property>
    requires boost::asio::can_prefer<const Inner&, Property>::value
  StepExecutor prefer(const Property& property) const {
    return {boost::asio::prefer(inner_, property), cancellation_};
  }

  friend bool operator==(const StepExecutor& a,
                         const StepExecutor& b) noexcept {
    return a.inner_ == b.inner_ && a.cancellation_ == b.cancellation_;
  }

 private:
  Inner inner_;
  std::shared_ptr<Cancellation> cancellation_;
};

}  // namespace drover::asio_internal

#endif  // DROVER_SCHEDULER_ASIO_CANCELLATION_H_

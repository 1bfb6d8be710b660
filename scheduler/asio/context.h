// Any Drover executor as an Asio executor.
//
//   drover::AsioContext workers(pool);
//   boost::asio::post(workers, Work);
//   socket.async_read_some(
//       buffer, boost::asio::bind_executor(workers.get_executor(), OnRead));
//
// Asio cannot be told of a refusal, and a handler that is dropped breaks its
// chain. So handlers go by Executor::Post: they pass any bound, and are never
// shed, evicted or run inline. A pool that is shutting down waits for them, and
// for the operations that are still to post one. A handler that comes after
// ShutdownNow, or once the pool has terminated, is destroyed, and the error
// handler is told.

#ifndef DROVER_SCHEDULER_ASIO_CONTEXT_H_
#define DROVER_SCHEDULER_ASIO_CONTEXT_H_

#include <utility>

#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>

#include "drover/runtime/executor.h"
#include "drover/scheduler/external_work.h"

namespace drover {

// Like any Asio context, it must outlive its executors and the I/O objects that
// use them.
class AsioContext : public boost::asio::execution_context {
 public:
  class executor_type {
    using Blocking = boost::asio::execution::blocking_t;
    using Work = boost::asio::execution::outstanding_work_t;

   public:
    executor_type(const executor_type& other) noexcept
        : executor_type(other.context_, other.tracked_) {}
    executor_type(executor_type&& other) noexcept
        : context_(other.context_),
          tracked_(std::exchange(other.tracked_, false)) {}
    executor_type& operator=(executor_type other) noexcept {
      std::swap(context_, other.context_);
      std::swap(tracked_, other.tracked_);
      return *this;
    }
    ~executor_type() {
      if (tracked_) context_->work_.RemoveOperation();
    }

    template <class F>
    void execute(F handler) const {
      context_->work_.Post(
          [handler = std::move(handler)]() mutable { std::move(handler)(); });
    }

    // Asio keeps a tracked executor for each operation that is pending.
    executor_type require(Work::tracked_t /*property*/) const noexcept {
      return {context_, true};
    }
    executor_type require(Work::untracked_t /*property*/) const noexcept {
      return {context_, false};
    }
    Work query(Work /*property*/) const noexcept {
      return tracked_ ? Work(Work::tracked) : Work(Work::untracked);
    }

    AsioContext& query(
        boost::asio::execution::context_t /*property*/) const noexcept {
      return *context_;
    }

    static constexpr Blocking query(Blocking /*property*/) noexcept {
      return Blocking::never;
    }

    friend bool operator==(const executor_type& a,
                           const executor_type& b) noexcept {
      return a.context_ == b.context_;
    }

   private:
    friend class AsioContext;

    executor_type(AsioContext* context, bool tracked)
        : context_(context), tracked_(tracked) {
      if (tracked_) context_->work_.AddOperation();
    }

    AsioContext* context_;
    bool tracked_;
  };

  explicit AsioContext(const Executor& executor)
      : work_(executor, "an AsioContext") {}

  // Waits for the handlers and the pending operations, as a pool's destructor
  // does for its jobs. After ShutdownNow it waits only for the handlers.
  ~AsioContext() {
    work_.Drain();
    shutdown();
    destroy();
  }

  executor_type get_executor() noexcept { return {this, false}; }

 private:
  ExternalWork work_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_ASIO_CONTEXT_H_

// Any Drover executor as an Asio executor. It has a target of its own,
// //scheduler:asio, so that only its users depend on Boost.
//
//   drover::AsioContext workers(pool);
//   boost::asio::post(workers, Work);
//   socket.async_read_some(
//       buffer, boost::asio::bind_executor(workers.get_executor(), OnRead));
//
// Asio cannot be told of a refusal, and a handler that is dropped breaks its
// chain. So a pool takes handlers over its bound, whatever its policy, and does
// not shed them. One that is dropped all the same, after shutdown, by a full
// strand or by DiscardOldest, is destroyed, and the error handler is told.
// Handlers never run inline.

#ifndef DROVER_SCHEDULER_ASIO_H_
#define DROVER_SCHEDULER_ASIO_H_

#include <utility>

#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/internal/executor_core.h"
#include "drover/runtime/task.h"

namespace drover {

// Like any Asio context, it must outlive its executors and the I/O objects and
// handlers that use them.
class AsioContext : public boost::asio::execution_context {
 public:
  class executor_type {
    using Blocking = boost::asio::execution::blocking_t;

   public:
    template <class F>
    void execute(F handler) const {
      Task task = [handler = std::move(handler),
                   unrun = Unrun(context_->core())]() mutable {
        // Not `= {}`, whose temporary clang 14 never destroys here.
        unrun.core.release()->DropRef();
        std::move(handler)();
      };
      // A refusal destroys the task, which reports that.
      context_->core().Submit(task, internal::Entry::kForce).IgnoreError();
    }

    AsioContext& query(
        boost::asio::execution::context_t /*property*/) const noexcept {
      return *context_;
    }

    static constexpr Blocking query(Blocking /*property*/) noexcept {
      return Blocking::never;
    }

    friend bool operator==(executor_type, executor_type) = default;

   private:
    friend class AsioContext;

    // Tells the error handler, unless it is emptied first. It does without the
    // context, since ShutdownNow may hand it to somebody who keeps it.
    struct Unrun {
      explicit Unrun(internal::ExecutorCore& executor)
          : core(internal::Ref<internal::ExecutorCore>::Share(&executor)) {}
      Unrun(Unrun&&) = default;
      ~Unrun() {
        if (!core) return;
        core->Report(absl::CancelledError(
            core->state() == PoolState::kRunning
                ? "an Asio handler was dropped: its executor is full, or out "
                  "of memory or threads"
                : "an Asio handler was dropped: its executor is shut down"));
      }

      internal::Ref<internal::ExecutorCore> core;
    };

    explicit executor_type(AsioContext* context) : context_(context) {}

    AsioContext* context_;
  };

  explicit AsioContext(const Executor& executor) : executor_(executor) {}

  ~AsioContext() {
    shutdown();
    destroy();
  }

  executor_type get_executor() noexcept { return executor_type(this); }

 private:
  internal::ExecutorCore& core() const { return *internal::CoreOf(executor_); }

  const Executor executor_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_ASIO_H_

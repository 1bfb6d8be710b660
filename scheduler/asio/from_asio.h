// Any Asio executor as a Drover executor.
//
//   boost::asio::io_context io;
//   drover::Executor network = drover::FromAsio(io.get_executor());
//   pool.Submit(Render).Then(network, Send);
//
// A coroutine that is suspended on it counts as Asio's work, so run() does not
// return before the coroutine has ended or moved away. The executor may outlive
// the context. It then refuses every task, and a coroutine that needs it ends
// with that error.

#ifndef DROVER_SCHEDULER_ASIO_FROM_ASIO_H_
#define DROVER_SCHEDULER_ASIO_FROM_ASIO_H_

#include <cstdint>
#include <memory>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/query.hpp>
#include <boost/asio/strand.hpp>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/executor_backend.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/asio/context_bound.h"

namespace drover {
namespace asio_internal {

class AsioBackend final : public ExecutorBackend {
 public:
  AsioBackend(const boost::asio::any_io_executor& executor, int parallelism)
      : state_(boost::asio::query(executor, boost::asio::execution::context),
               State{parallelism > 1 ? executor
                                     : boost::asio::make_strand(executor)}),
        parallelism_(parallelism) {}

  absl::Status TryPost(Task& task) override {
    const bool posted = state_.With([&](State& state) {
      boost::asio::post(state.executor, std::move(task));
    });
    return posted
               ? absl::OkStatus()
               : absl::FailedPreconditionError("the Asio context is destroyed");
  }

  void OnJobStarted() override {
    state_.With([](State& state) {
      if (state.jobs++ > 0) return;
      state.work = boost::asio::prefer(
          state.executor, boost::asio::execution::outstanding_work_t::tracked);
    });
  }

  void OnJobFinished() override {
    state_.With([](State& state) {
      if (--state.jobs == 0) state.work = nullptr;
    });
  }

  int parallelism() const override { return parallelism_; }
  bool can_be_destroyed_by_own_task() const override { return true; }

 private:
  struct State {
    boost::asio::any_io_executor executor;
    boost::asio::any_io_executor work = {};  // It is set while there are jobs.
    int64_t jobs = 0;
  };

  const ContextBound<State> state_;
  const int parallelism_;
};

}  // namespace asio_internal

// By default the tasks run one at a time and in order, on a strand of
// `executor`. To let them overlap, give the number of threads that run it.
inline Executor FromAsio(const boost::asio::any_io_executor& executor,
                         int parallelism = 1, BackendOptions options = {}) {
  return MakeExecutor(
      std::make_shared<asio_internal::AsioBackend>(executor, parallelism),
      std::move(options));
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_ASIO_FROM_ASIO_H_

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
#include <mutex>
#include <unordered_map>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/query.hpp>
#include <boost/asio/strand.hpp>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/executor_backend.h"
#include "drover/runtime/task.h"

namespace drover {
namespace asio_internal {

// The Asio executors of one context's backends. They must not be used or even
// destroyed after the context, so they are kept here, where it can reach them.
struct BackendTable {
  struct Row {
    boost::asio::any_io_executor executor;
    boost::asio::any_io_executor work = {};  // Set while there are jobs.
    int64_t jobs = 0;
  };

  // Recursive, since Asio destroys a task that it cannot take, which may post.
  std::recursive_mutex mutex;
  std::unordered_map<const ExecutorBackend*, Row> rows;
};

// Empties the table when its context shuts down.
class BackendService final : public boost::asio::execution_context::service {
 public:
  using key_type = BackendService;
  static inline boost::asio::execution_context::id id;

  explicit BackendService(boost::asio::execution_context& context)
      : service(context) {}

  const std::shared_ptr<BackendTable>& table() const { return table_; }

 private:
  void shutdown() override {
    const std::lock_guard lock(table_->mutex);
    table_->rows.clear();
  }

  const std::shared_ptr<BackendTable> table_ = std::make_shared<BackendTable>();
};

class AsioBackend final : public ExecutorBackend {
 public:
  AsioBackend(const boost::asio::any_io_executor& executor, int parallelism)
      : table_(
            boost::asio::use_service<BackendService>(
                boost::asio::query(executor, boost::asio::execution::context))
                .table()),
        parallelism_(parallelism) {
    const std::lock_guard lock(table_->mutex);
    table_->rows[this].executor =
        parallelism > 1 ? executor : boost::asio::make_strand(executor);
  }

  ~AsioBackend() override {
    const std::lock_guard lock(table_->mutex);
    table_->rows.erase(this);
  }

  absl::Status TryPost(Task& task) override {
    const bool posted = WithRow([&](BackendTable::Row& row) {
      boost::asio::post(row.executor, std::move(task));
    });
    return posted
               ? absl::OkStatus()
               : absl::FailedPreconditionError("the Asio context is destroyed");
  }

  void OnJobStarted() override {
    WithRow([](BackendTable::Row& row) {
      if (row.jobs++ > 0) return;
      row.work = boost::asio::prefer(
          row.executor, boost::asio::execution::outstanding_work_t::tracked);
    });
  }

  void OnJobFinished() override {
    WithRow([](BackendTable::Row& row) {
      if (--row.jobs == 0) row.work = nullptr;
    });
  }

  int parallelism() const override { return parallelism_; }
  bool can_be_destroyed_by_own_task() const override { return true; }

 private:
  // Calls `use` with this backend's row. Returns false instead if the context
  // is gone.
  template <class Use>
  bool WithRow(Use use) {
    const std::lock_guard lock(table_->mutex);
    const auto found = table_->rows.find(this);
    if (found == table_->rows.end()) return false;
    use(found->second);
    return true;
  }

  const std::shared_ptr<BackendTable> table_;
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

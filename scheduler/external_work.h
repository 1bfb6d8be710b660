// The work that another library has on an executor. An adapter that lets the
// library use Drover's threads is built on this, as AsioContext is.
//
//   drover::ExternalWork work(pool, "the RPC client");
//   work.AddOperation();
//   client.Call(request, [&work](Reply reply) {
//     work.Post([reply] { Handle(reply); });
//     work.RemoveOperation();
//   });
//
// The work consists of handlers, which are queued or running, and of
// operations, which will post a handler later. A pool that is shutting down
// waits for both, as it does for a suspended job. Every member is thread-safe.

#ifndef DROVER_SCHEDULER_EXTERNAL_WORK_H_
#define DROVER_SCHEDULER_EXTERNAL_WORK_H_

#include <string>

#include "drover/runtime/executor.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/task.h"

namespace drover {
namespace internal {
class ExternalWorkCore;
}  // namespace internal

class ExternalWork {
 public:
  // `name` says in errors whose work it is.
  ExternalWork(const Executor& executor, std::string name);
  ExternalWork(const ExternalWork&) = delete;
  ExternalWork& operator=(const ExternalWork&) = delete;

  // Calls Drain.
  ~ExternalWork();

  // Executor::Post. If that fails, `handler` is destroyed and the executor's
  // error handler is told.
  void Post(Task handler);

  // These come in pairs, around each operation that is pending.
  void AddOperation();
  void RemoveOperation();

  // Waits until no handler or operation is left. After ShutdownNow it no longer
  // waits for operations, and in one of the handlers it does not wait at all. A
  // worker runs the handlers that it waits for.
  void Drain();

 private:
  const internal::Ref<internal::ExternalWorkCore> core_;
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_EXTERNAL_WORK_H_

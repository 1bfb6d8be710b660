// Serial order on top of any executor, with no thread of its own.
//
//   drover::Strand connection(pool);
//   connection.Execute([&] { Write(header); });
//   connection.Execute([&] { Write(body); });
//
// Tasks run one at a time, in the order they were submitted, and each sees what
// earlier ones did. A strand is a handle like any Executor: copies share the
// order, and tasks still run after the last copy is gone.
//
// A strand with work is one job of the executor under it, and gives up its
// thread after each few tasks, so a slow strand does not hold up others. That
// job starts as a continuation does: it goes over a pool's bound rather than
// wait for room or evict another. If it is refused or dropped before it starts,
// the strand's waiting tasks fail with the same error, and the next submission
// starts afresh. ShutdownNow returns the strand's waiting tasks with the
// pool's.
//
// A task of a strand that calls Get on a later task of the same strand gets an
// error. If a worker of the underlying executor calls Get on one of the
// strand's tasks, it runs the strand's tasks itself, in order.

#ifndef DROVER_SCHEDULER_STRAND_H_
#define DROVER_SCHEDULER_STRAND_H_

#include <cstdint>

#include "drover/runtime/executor.h"
#include "drover/runtime/task_info.h"

namespace drover {

class Strand : public Executor {
 public:
  // Beyond `capacity` waiting tasks, which is at least 1 or kUnbounded, a task
  // is refused with kResourceExhausted. A coroutine that resumes is never
  // refused.
  //
  // `info` is what the policies of `executor` see of the strand's job.
  explicit Strand(const Executor& executor, int64_t capacity = 65'536,
                  const TaskInfo& info = {});
};

}  // namespace drover

#endif  // DROVER_SCHEDULER_STRAND_H_

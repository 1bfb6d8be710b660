// An event loop that is not Drover's, and the executor that MakeExecutor makes
// of it.

#ifndef DROVER_TESTS_RANDOM_FOREIGN_LOOP_H_
#define DROVER_TESTS_RANDOM_FOREIGN_LOOP_H_

#include <atomic>
#include <mutex>

#include "drover/drover.h"
#include "tests/random/arena.h"
#include "tests/random/program.h"
#include "tests/support/event_loop.h"

namespace drover::random_test {

// Thread-safe.
class ForeignLoop {
 public:
  // The loop's threads count as workers of executor `index`.
  ForeignLoop(int index, const Size& size);

  // Waits until Drover has let go of the backend, so all handles must be gone.
  ~ForeignLoop();

  // Call this once.
  Executor NewExecutor(BackendOptions options);

  // Keeps the loop full of other work for a while.
  void Crowd();

  // Destroys the waiting tasks, and joins the threads. It may be repeated.
  void Stop();

  // Waits until the executor has no job, even one that its statistics leave
  // out.
  void AwaitJobs() const;

 private:
  class Backend;

  testing::EventLoop loop_;
  std::once_flag stop_once_;
  std::atomic<bool> has_backend_ = false;
  Relaxed<int> jobs_ = 0;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_FOREIGN_LOOP_H_

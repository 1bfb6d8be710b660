// How a pool's threads are made.
//
// Names, stack size, affinity, niceness, signals and hooks need no factory:
// they are ThreadOptions. A factory of your own can adjust each thread's spec,
// wrap its body, or refuse:
//
//   struct OneCpuEach {
//     absl::StatusOr<drover::Thread> Start(drover::ThreadSpec spec,
//                                          drover::Thread::Body body) const {
//       spec.affinity = {spec.affinity[spec.number % spec.affinity.size()]};
//       return drover::Thread::Start(std::move(spec), std::move(body));
//     }
//   };
//
// Start runs on whichever thread needs the new worker, on several at once, with
// no lock held. It must run `body` if and only if it succeeds, and must not
// submit to the pool.

#ifndef DROVER_POLICIES_THREAD_FACTORY_H_
#define DROVER_POLICIES_THREAD_FACTORY_H_

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "drover/runtime/thread.h"

namespace drover {

// A worker inherits whatever is not set here from the thread that made the
// pool, as of that moment. That includes the signal mask and the floating-point
// environment.
struct ThreadOptions {
  // In bytes. With 0 it follows `ulimit -s` under glibc, and is otherwise 8 MiB
  // (4 in 32-bit code).
  size_t stack_size = 0;

  // The CPUs that workers may run on, and their niceness. macOS has neither.
  std::vector<int> affinity = {};
  std::optional<int> niceness = {};

  // Run on each worker, before its first task and after its last. An exception
  // goes to the error handler.
  std::function<void()> on_start = {};
  std::function<void()> on_exit = {};

  // Signals that workers block, besides those that the pool's creator did. A
  // process that a task starts inherits the worker's mask. To leave signals to
  // the program's other threads:
  //
  //   {.thread = {.blocked_signals = drover::AsynchronousSignals()}}
  std::vector<int> blocked_signals = {};
};

template <class P>
concept ThreadFactory =
    requires(const P& factory, ThreadSpec spec, Thread::Body body) {
      {
        factory.Start(std::move(spec), std::move(body))
      } -> std::same_as<absl::StatusOr<Thread>>;
    };

struct DefaultThreadFactory {
  absl::StatusOr<Thread> Start(ThreadSpec spec, Thread::Body body) const {
    return Thread::Start(std::move(spec), std::move(body));
  }
};

}  // namespace drover

#endif  // DROVER_POLICIES_THREAD_FACTORY_H_

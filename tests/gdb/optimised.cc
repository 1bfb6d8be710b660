// An optimised program that has debug info of its own, but none for the
// library. subjects.cc explains the comments.

#include <csignal>

#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "drover/runtime/task.h"

// Global, so that the optimiser leaves it in memory.
drover::Future<int> ready;

// Nothing reads or writes these members, so the optimiser removes them.
union Unused {
  Unused() {}   // NOLINT(modernize-use-equals-default)
  ~Unused() {}  // NOLINT(modernize-use-equals-default)

  drover::Future<int> future;
  drover::Task task;
};

int main() {
  ready = drover::MakeReadyFuture(1);
  // Prints ready: drover::Future <no debug info for *::FutureCore>
  const Unused unused;
  // Prints unused.future: <optimized out>
  // Prints unused.task: <optimized out>
  std::raise(SIGTRAP);
}

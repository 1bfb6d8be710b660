// Which programs Drover promises to finish, according to docs/waiting.md.
//
// A thread only waits for the subtree of one of its own steps, and for the
// channels and locks in that, so these rules are enough to exclude a circle of
// waiters:
//
// - A worker blocks only for its own pool and later ones. The task of a strand
//   blocks only for later strands, and the task of a single-thread executor
//   only for later pools. co_await, Then and submitting go in any direction.
//   An event loop counts as a pool, or with one thread as a single-thread
//   executor.
// - Only an outside thread blocks for a future that is behind a callback or a
//   foreign coroutine, since Drover cannot see through those.
// - Only an outside thread blocks for a channel or a lock, unless a time-out or
//   a cancellation is sure to end the wait. A thread of the test's own sends
//   and receives, so that no such wait lasts for ever.
// - Whatever runs under a lock waits without a time-out only for later locks.
// - Code that may run on an unknown thread never blocks. That is a task under
//   CallerRuns, and a coroutine with no executor.
// - Something endless appears only where a cancellation is sure to reach it.
// - A task borrows only from a body that is sure to wait for it.
// - The tasks from ShutdownNow are not kept while a foreign coroutine or a
//   clean-up may be waiting for one, because cancelling does not reach those.

#ifndef DROVER_TESTS_RANDOM_RULES_H_
#define DROVER_TESTS_RANDOM_RULES_H_

#include "tests/random/program.h"

namespace drover::random_test {

// Whether the future of `node` waits for the tasks behind it when it is
// cancelled. A Then, or a combinator other than Finally, may not.
bool OutlastsItsTasks(const Node& node);

// Changes or removes whatever in `program` is ill-formed or breaks a rule, and
// numbers the nodes. So the generator and the shrinker need not know the rules.
// The first executor must not be a strand.
void MakeLegal(Program& program);

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_RULES_H_

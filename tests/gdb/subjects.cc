// Puts futures, tasks and pools into known states, and stops for gdb.
//
// A comment of the form "Prints EXPRESSION: TEXT" says what gdb must show at
// that stop. A comment that is indented under it continues the text, and a star
// stands for whatever differs between compilers.

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <latch>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/combine.h"
#include "drover/runtime/coroutine.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/task/task_access.h"
#include "drover/runtime/internal/task/task_metadata.h"
#include "drover/runtime/promise.h"
#include "drover/runtime/task.h"
#include "drover/scheduler/fixed_pool.h"
#include "drover/scheduler/internal/pool/pool_core.h"
#include "drover/scheduler/internal/timers/timer_source.h"
#include "drover/scheduler/scheduled_pool.h"
#include "drover/scheduler/strand.h"
#include "drover/scheduler/work_stealing_pool.h"

// The library has no debug info here, and a compiler describes only the classes
// that a program mentions.
drover::internal::PoolCore* pool_core;
drover::internal::TaskMetadata* task_metadata;
drover::internal::TimerSource* timer_source;

namespace {

using drover::Future;
using drover::Promise;
using drover::Task;

struct Small {
  void operator()() const {}
};

struct Large {
  void operator()() const {}
  std::array<char, 2 * Task::kInlineBytes> bytes = {};
};

struct alignas(64) Point {
  int x;
  int y;
};

// The test puts this line's number in place of AWAIT_LINE.
Future<int> Await(Future<int> input) { co_return co_await input; }

// Stands in for a `T` whose constructor has not run.
template <class T>
union Garbage {
  explicit Garbage(uintptr_t fill) { words.fill(fill); }
  ~Garbage() {}  // NOLINT(modernize-use-equals-default)

  std::array<uintptr_t, sizeof(T) / sizeof(uintptr_t)> words;
  T object;
};

// The printers repeat the arithmetic of Stats(), so both must give the figures
// that the comments expect.
void ExpectStats(const drover::Pool& pool, int64_t queued, int64_t suspended) {
  const drover::PoolStats stats = pool.Stats();
  if (stats.queued != queued || stats.suspended != suspended) std::abort();
}

}  // namespace

int main() {
  // --- Futures that need no pool ---

  const Future<int> no_task;
  // Prints no_task: drover::Future [no task]
  const Future<int> number = drover::MakeReadyFuture(42);
  // Prints number: drover::Future [ready] = {value = 42}
  [[maybe_unused]] const Future<int>& reference = number;
  // Prints reference: *: drover::Future [ready] = {value = 42}
  const Future<void> nothing = drover::MakeReadyFuture();
  // Prints nothing: drover::Future [ready]
  const auto nested = drover::MakeReadyFuture(Task());
  // Prints nested: drover::Future [ready] = {value = drover::Task [empty]}
  const auto failed =
      drover::MakeFailedFuture<int>(absl::NotFoundError("no \"key\"\n"));
  // Prints failed: drover::Future [ready, error kNotFound "no \"key\"\n"]
  const auto bare = drover::MakeFailedFuture<void>(absl::AbortedError(""));
  // Prints bare: drover::Future [ready, error kAborted]
  const auto wordy = drover::MakeFailedFuture<int>(
      absl::InternalError(std::string(1000, 'x')));
  // Prints wordy: drover::Future [ready, error kInternal "xx*xx"...]
  Future<int> taken = drover::MakeReadyFuture(1);
  taken.Get().IgnoreError();
  // Prints taken: drover::Future [already read]
  Future<int> moved_future = drover::MakeReadyFuture(1);
  const Future<int> future_owner = std::move(moved_future);
  // Prints moved_future: drover::Future [no task]

  std::array<Promise<int>, 6> promises;
  const Future<int> promised = promises[0].GetFuture();
  // Prints promised: drover::Future [pending, waiting]
  const Future<int> coroutine = Await(promises[1].GetFuture());
  // Prints coroutine: drover::Future [pending, waiting,
  //     co_await at *tests/gdb/subjects.cc:AWAIT_LINE]
  const auto collected = drover::Collect(promises[5].GetFuture());
  // Prints collected: drover::Future [pending, waiting]
  const Future<int> returned = Await(drover::MakeReadyFuture(7));
  // Prints returned: drover::Future [ready] = {value = 7}

  // --- A pool whose only thread is stuck ---

  drover::FixedPool<> pool(1, {.name = "rpc"});
  const auto point = pool.Submit([] { return Point{1, 2}; }, {.name = "point"});
  // Prints point: drover::Future [ready, name "point"] =
  //     {value = {x = 1, y = 2}}
  const Future<int> job = pool.Submit(
      [&] { return Await(promises[2].GetFuture()); }, {.name = "job"});
  // Prints job: drover::Future [pending, waiting, name "job",
  //     co_await at *tests/gdb/subjects.cc:AWAIT_LINE]
  const Future<int> resumed =
      pool.Submit([&] { return Await(promises[3].GetFuture()); });
  // Prints resumed: drover::Future [pending, queued,
  //     co_await at *tests/gdb/subjects.cc:AWAIT_LINE]
  const Future<int> relay =
      pool.Submit([&] { return promises[4].GetFuture(); });
  // Prints relay: drover::Future [pending, waiting]

  std::latch started(3);
  std::latch never(1);
  const auto stick = [&] {
    started.count_down();
    never.wait();
  };
  Future<void> running = pool.Submit(stick, {.name = "stuck"});
  // Prints running: drover::Future [pending, running, name "stuck"]
  const auto queued =
      pool.Submit(Small(), {.name = std::string("a\033[2J\0\xff\\", 8)});
  // Prints queued: drover::Future [pending, queued,
  //     name "a\033[2J\000\377\\"]
  Future<void> dropped = pool.Submit(Small());
  dropped.Cancel();
  // Prints dropped: drover::Future [ready, error kCancelled]
  const auto accented = pool.Submit(Small(), {.name = "café %s {0}"});
  // Prints accented: drover::Future [pending, queued, name "café %s {0}"]
  Promise<void> input;
  const auto then = input.GetFuture().Then(
      pool, Small(), {.name = "a name too long to be stored inline"});
  // Prints then: drover::Future [pending, waiting,
  //     name "a name too long to be stored inline"]
  // Prints pool: drover::FixedPool [name "rpc", running, threads 1,
  //     queued 2, suspended 3]
  const drover::Executor handle = pool;
  // Prints handle: drover::Executor [name "rpc", running, threads 1,
  //     queued 2, suspended 3]

  // --- Other executors ---

  drover::WorkStealingPool<> stealing(1, {.name = "steal"});
  Future<void> cancelled = stealing.Submit([&] {
    // These go to the worker's own queue, which is counted apart.
    stealing.Execute(Small()).IgnoreError();
    stealing.Execute(Small()).IgnoreError();
    stick();
  });
  // Prints cancelled: drover::Future [pending, running, cancelled]
  // Prints stealing: drover::WorkStealingPool [name "steal", shutting down,
  //     threads 1, queued 2, suspended 0]

  drover::ScheduledPool<> timers(1, {.name = "timers"});
  timers.Execute(stick).IgnoreError();
  const auto timer = timers.Schedule(absl::Hours(1), Small());
  // Prints timer: drover::Future [pending, waiting]
  // Prints timers: drover::ScheduledPool [name "timers", running, threads 1,
  //     queued 1, suspended 0]

  drover::FixedPool<> paused(1);
  paused.Pause();
  paused.Execute(Small()).IgnoreError();
  paused.Execute(Small(), {.name = "back"}).IgnoreError();
  // Prints paused: drover::FixedPool [name "drover", paused, threads 1,
  //     queued 0, suspended 0]

  drover::FixedPool<> ended(1);
  ended.Shutdown();
  ended.AwaitTermination(absl::InfiniteDuration()).IgnoreError();
  // Prints ended: drover::FixedPool [name "drover", terminated, threads 0,
  //     queued 0, suspended 0]

  const drover::Strand strand(paused);
  [[maybe_unused]] const drover::Executor& serial = strand;
  // Prints serial: *: drover::Executor [not a pool: StrandCore]

  // --- Tasks ---

  const Task empty;
  // Prints empty: drover::Task [empty]
  Task moved_task = Small();
  // Prints moved_task: drover::Task [empty]
  const Task small = std::move(moved_task);
  // Prints small: drover::Task [callable (anonymous namespace)::Small]
  const Task large = Large();
  // Prints large: drover::Task [callable (anonymous namespace)::Large]
  const Task lambda = [] {};
  // Prints lambda: drover::Task [callable main::*]
  Task tagged = Small();
  drover::internal::TaskAccess::MarkPosted(tagged);
  // Prints tagged: drover::Task [callable (anonymous namespace)::Small]
  std::vector<Task> queue = paused.TakeQueued();
  const Task handed_back = std::move(queue.back());
  // Prints handed_back: drover::Task [pending, handed back, name "back"]

  // --- Objects that are not initialised ---

  const Garbage<Future<int>> wild(0x5a5a5a58);
  // Prints wild.object: drover::Future <uninitialised or destroyed>
  const Garbage<Future<int>> stray(reinterpret_cast<uintptr_t>(&small));
  // Prints stray.object: drover::Future <uninitialised or destroyed>
  const Garbage<Task> wild_task(UINTPTR_MAX);
  // Prints wild_task.object: drover::Task <uninitialised or destroyed>
  const Garbage<drover::FixedPool<>> zeroed(0);
  // Prints zeroed.object: drover::FixedPool <uninitialised or destroyed>

  started.wait();
  promises[3].Set(1);
  cancelled.Cancel();
  stealing.Shutdown();
  ExpectStats(pool, 2, 3);
  ExpectStats(stealing, 2, 0);
  ExpectStats(timers, 1, 0);
  std::raise(SIGTRAP);
  std::_Exit(0);  // The pools' destructors would wait for the stuck tasks.
}

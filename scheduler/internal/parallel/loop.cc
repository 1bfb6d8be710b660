#include "drover/scheduler/internal/parallel/loop.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/join.h"

namespace drover::internal {

namespace {

// Where to end a piece that should have about `size` items from `begin` on.
// Large pieces end on round numbers, which keeps arrays aligned for vector
// instructions and their cache lines to one thread.
uint64_t CutAfter(uint64_t begin, uint64_t size) {
  constexpr uint64_t kRound = 64;
  return size < 4 * kRound ? begin + size : (begin + size) / kRound * kRound;
}

}  // namespace

void ChunkSizer::Record(uint64_t items) {
  // A chunk should take long enough to hide its overhead, but not so long that
  // threads wait for the last chunk or are slow to notice an error.
  constexpr uint64_t kTargetNanos = 20'000;
  const Nanos now = Now();
  const auto took = static_cast<uint64_t>(now - std::exchange(last_, now));
  size_ = std::clamp<uint64_t>(items * kTargetNanos / (took + 1), 1,
                               std::min(4 * size_, limit_));
}

struct Loop::Pass {
  uint64_t count;
  uint64_t chunk_limit;
  Chunk chunk;
};

struct alignas(kFalseSharingRange) Loop::Stripe {
  Atomic<uint64_t> next{0};
  uint64_t end = 0;
};

Loop::Loop(ExecutorCore& executor, const std::stop_token& stop)
    : executor_(executor),
      parallelism_(executor.parallelism()),
      stop_(stop),
      shutdown_(executor.stop_token()) {}

absl::Status Loop::Run(const Executor& executor, const std::stop_token& stop,
                       absl::FunctionRef<void(Loop&)> algorithm) {
  ExecutorCore& core = *CoreOf(executor);
  const auto run = [&] {
    Loop loop(core, stop);
    loop.Update(CatchAsStatus([&] { algorithm(loop); }));
    return std::move(loop.error_);
  };
  if (this_thread.executor == &core) return run();
  if (core.takes_guests()) return core.RunAsGuest(run);
  if (RunScope::FindExecutor(&core) != nullptr) return run();

  // The body must not overlap this executor's other tasks, so the loop runs as
  // one task. The callbacks cancel that task, so that a stop request need not
  // wait until it reaches the front of the queue.
  Future<void> done = executor.Submit(run);
  const auto cancel = [&done] { done.Cancel(); };
  const std::stop_callback on_stop(stop, cancel);
  const std::stop_callback on_shutdown(core.stop_token(), cancel);
  AwaitBorrower(done);
  return done.Get();
}

void Loop::ForChunks(uint64_t count, Chunk chunk) {
  if (count == 0) return;
  // Later items may cost far more than those timed so far, so a chunk is
  // limited to a small share of the range.
  const uint64_t share = count / (32 * static_cast<uint64_t>(parallelism_));
  const Pass pass = {
      count, std::clamp<uint64_t>(share, 1, ChunkSizer::kLargest), chunk};
  if (this_fork_join_worker != nullptr && this_thread.executor == &executor_) {
    ChunkSizer sizer(pass.chunk_limit);
    SplitWithJoin(pass, 0, count, sizer);
  } else {
    SplitIntoStripes(pass);
  }
}

void Loop::SplitWithJoin(const Pass& pass, uint64_t begin, uint64_t end,
                         ChunkSizer& sizer) {
  if (ShouldStop()) return;
  if (end - begin <= sizer.size()) {
    Update(pass.chunk(begin, end));
    return sizer.Record(end - begin);
  }
  const uint64_t middle = CutAfter(begin, (end - begin) / 2);
  const ForkJoinWorker* const owner = this_fork_join_worker;
  Join([&] { SplitWithJoin(pass, begin, middle, sizer); },
       [&] {
         if (this_fork_join_worker == owner) {
           return SplitWithJoin(pass, middle, end, sizer);
         }
         ChunkSizer thiefs_sizer(pass.chunk_limit);
         SplitWithJoin(pass, middle, end, thiefs_sizer);
       });
}

void Loop::SplitIntoStripes(const Pass& pass) {
  const auto threads = static_cast<size_t>(
      std::min(pass.count, static_cast<uint64_t>(parallelism_)));
  std::vector<Stripe> stripes(threads);
  for (size_t i = 1; i < threads; ++i) {
    stripes[i - 1].end = CutAfter(0, pass.count / threads * i);
    stripes[i].next.store(stripes[i - 1].end, std::memory_order_relaxed);
  }
  stripes.back().end = pass.count;
  const auto work = [&] {
    // Each worker starts with the stripe of its own index. A caller from
    // outside the pool starts with the last, since the first belongs to worker
    // 0.
    const size_t own =
        this_worker != nullptr && this_thread.executor == &executor_
            ? static_cast<size_t>(this_worker->index)
            : threads - 1;
    for (size_t i = 0; i < threads; ++i) {
      Drain(pass, stripes[(own + i) % threads]);
    }
  };

  // The helpers are tasks that let other workers join in. This thread can do
  // the whole loop alone, so it is no error if one is refused or dropped. A
  // helper that has not started by the end has nothing left to do. If this
  // thread is a worker it runs that helper anyway, so that the statistics do
  // not count it as cancelled.
  std::vector<Ref<FutureCore>> helpers;
  const absl::Cleanup await_helpers = [&] {
    for (const Ref<FutureCore>& helper : helpers) {
      if (this_thread.executor == &executor_) executor_.RunAwaited(*helper);
      helper->Cancel();
      WaitUntilReady(*helper, OnSerialOrder::kOvertake).IgnoreError();
    }
  };
  helpers.reserve(threads - 1);
  while (helpers.size() < threads - 1) {
    helpers.push_back(TakeCore(SubmitBy(SubmitMode::kProbe, executor_,
                                        executor_.NewMetadata(), work)));
    // A helper that is already ready was refused or has finished the loop, so
    // more would be of no use.
    if (helpers.back()->IsReady()) break;
  }
  work();
}

void Loop::Drain(const Pass& pass, Stripe& stripe) {
  uint64_t begin = stripe.next.load(std::memory_order_relaxed);
  if (begin == stripe.end) return;
  // Each stripe gets a new sizer, since the cost of items may differ widely
  // between stripes.
  ChunkSizer sizer(pass.chunk_limit);
  while (begin < stripe.end && !ShouldStop()) {
    const uint64_t end =
        CutAfter(begin, std::min(sizer.size(), stripe.end - begin));
    if (stripe.next.compare_exchange_weak(begin, end,
                                          std::memory_order_relaxed)) {
      Update(pass.chunk(begin, end));
      sizer.Record(end - begin);
      begin = stripe.next.load(std::memory_order_relaxed);
    }
  }
}

void Loop::Update(absl::Status status) {
  if (!status.ok() && !failed_.exchange(true)) error_ = std::move(status);
}

bool Loop::ShouldStop() {
  if (failed()) return true;
  if (!stop_.stop_requested() && !shutdown_.stop_requested()) return false;
  Update(absl::CancelledError("stopped on request"));
  return true;
}

}  // namespace drover::internal

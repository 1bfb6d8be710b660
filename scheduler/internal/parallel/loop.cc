#include "drover/scheduler/internal/parallel/loop.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/future/dependency_waiter.h"
#include "drover/runtime/internal/sync/spinner.h"
#include "drover/runtime/internal/sync/sync.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/pool/worker.h"
#include "drover/scheduler/join.h"

namespace drover::internal {

namespace {

// A loop that should take less than this is not worth small chunks.
constexpr Nanos kShortLoop = 200'000;

// Roughly what it costs to bring in a worker that is spinning, and one that
// sleeps.
constexpr Nanos kHelpFromSpinner = 3'000;
constexpr Nanos kHelpFromSleeper = 15'000;

// Whether a loop of that length is quicker on the calling thread alone. Workers
// spin between loops that follow each other closely, so those are worth sharing
// even if the first has to wake them.
bool IsQuickerAlone(Nanos predicted) {
  if (predicted < kHelpFromSpinner) return true;
  if (predicted >= kHelpFromSleeper) return false;
  static constinit thread_local Nanos previous_start = 0;
  const Nanos now = Now();
  return now - std::exchange(previous_start, now) > Spinner::kLimit;
}

// How much longer than its helpers the caller of a very short loop works. They
// start late and their end is seen late, by an amount that depends on the
// machine. So each such loop moves this towards where nobody waits.
constinit thread_local Nanos head_start = kHelpFromSpinner / 2;

void AdjustHeadStart(bool had_to_wait) {
  constexpr Nanos kStep = 32;
  head_start = std::clamp(head_start + (had_to_wait ? kStep : -kStep), kStep,
                          2 * kHelpFromSpinner);
}

// The first chunk of a very short loop. Reading the clock takes as long as
// hundreds of light items, so such a loop has one small chunk to check the
// guess, and then a few large ones.
uint64_t SmallChunk(uint64_t count) { return count / 256 + 1; }

// Where to end a piece that should have about `size` items from `begin` on.
// Large pieces end on round numbers, which keeps arrays aligned for vector
// instructions and their cache lines to one thread.
uint64_t CutAfter(uint64_t begin, uint64_t size) {
  constexpr uint64_t kRound = 64;
  return size < 4 * kRound ? begin + size : (begin + size) / kRound * kRound;
}

}  // namespace

Nanos ItemCost::Predict(uint64_t items) const {
  const uint64_t each = picoseconds_.load(std::memory_order_relaxed);
  return each == 0 || items > UINT32_MAX
             ? kNever
             : static_cast<Nanos>(each * items / 1000);
}

void ItemCost::Record(Nanos time, uint64_t items) {
  const uint64_t each = static_cast<uint64_t>(time) * 1000 / items + 1;
  const uint32_t now = each > UINT32_MAX ? 0 : static_cast<uint32_t>(each);
  // Small changes are ignored, so that threads which call one site can all keep
  // the cache line.
  const uint32_t before = picoseconds_.load(std::memory_order_relaxed);
  if (std::max(now, before) - std::min(now, before) > before / 4) {
    picoseconds_.store(now, std::memory_order_relaxed);
  }
}

void ChunkSizer::Record(uint64_t items) {
  // A chunk should take long enough to hide its overhead, but not so long that
  // threads wait for the last chunk or are slow to notice an error.
  constexpr uint64_t kTargetNanos = 20'000;
  const Nanos now = Now();
  const auto took = static_cast<uint64_t>(now - std::exchange(last_, now));
  size_ = std::clamp<uint64_t>(items * kTargetNanos / (took + 1), 1,
                               std::min(growth_ * size_, limit_));
  if (first_end_ == kNever) {
    first_end_ = now;
  } else {
    timed_items_ += items;
  }
}

struct Loop::Pass {
  ChunkSizer NewSizer() const {
    return ChunkSizer(chunk_limit, growth, first_chunk);
  }

  void RecordCost(const ChunkSizer& sizer) const {
    if (cost != nullptr) sizer.AddTo(*cost, weight);
  }

  uint64_t count;
  Chunk chunk;
  ItemCost* cost;
  uint64_t weight;
  uint64_t chunk_limit = 1;
  uint64_t growth = 4;
  uint64_t first_chunk = 1;
  uint64_t callers_lead = 0;  // How many more items its stripe has.
};

struct alignas(kFalseSharingRange) Loop::Stripe {
  Atomic<uint64_t> next{0};
  uint64_t end = 0;
};

Loop::Loop(ExecutorCore& executor, const std::stop_token& stop)
    : executor_(executor),
      callers_metadata_(RunScope::CurrentMetadata()),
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

void Loop::ForChunks(uint64_t count, Chunk chunk, ItemCost* cost,
                     uint64_t weight) {
  if (count == 0) return;
  const auto threads = static_cast<uint64_t>(parallelism_);
  Pass pass = {count, chunk, cost, weight};
  const Nanos predicted =
      cost != nullptr ? cost->Predict(count * weight) : kNever;
  uint64_t begin = 0;
  // Were a few items to run alone and prove long, much of the speed-up would be
  // lost. So a loop of few items always calls for help first.
  if (count * weight >= 64 * threads && IsQuickerAlone(predicted)) {
    begin = RunAlone(pass, /*limit=*/2 * (predicted + kHelpFromSpinner));
    if (begin == count) return;
  }
  // Later items may cost far more than those timed so far, so a chunk is
  // limited to a small share of the range, unless the whole loop should be
  // short.
  const bool is_short = begin == 0 && predicted < kShortLoop;
  pass.chunk_limit = std::clamp<uint64_t>(
      count / ((is_short ? 2 : 32) * threads), 1, ChunkSizer::kLargest);
  if (is_short) pass.growth = 32;
  if (is_short && predicted < kHelpFromSleeper) {
    pass.first_chunk = SmallChunk(count);
    pass.growth = 128;
    // The steal of a Join's branch would take much of such a loop's time.
    const Nanos lead = std::min(head_start, predicted / 2);
    pass.callers_lead = count * static_cast<uint64_t>(lead) /
                        static_cast<uint64_t>(predicted + 1);
    SplitIntoStripes(pass, begin);
  } else if (this_fork_join_worker != nullptr &&
             this_thread.executor == &executor_) {
    ChunkSizer sizer = pass.NewSizer();
    SplitWithJoin(pass, begin, count, sizer);
    pass.RecordCost(sizer);
  } else {
    SplitIntoStripes(pass, begin);
  }
}

// Runs items on this thread until they have taken `limit`. Returns how many it
// has run.
uint64_t Loop::RunAlone(const Pass& pass, Nanos limit) {
  // After the small chunk come quarters, of which the last needs no timing.
  const Nanos start = Now();
  Nanos elapsed = 0;
  uint64_t begin = 0;
  for (uint64_t size = SmallChunk(pass.count); elapsed < limit && !ShouldStop();
       size = pass.count / 4 + 1) {
    const uint64_t end = pass.count - begin <= size + size / 8
                             ? pass.count
                             : CutAfter(begin, size);
    Update(pass.chunk(begin, end));
    if (end == pass.count) {
      if (begin > 0) pass.cost->Record(elapsed, begin * pass.weight);
      return end;
    }
    elapsed = Now() - start;
    // A first chunk that is far too slow shows the guess wrong at once.
    if (std::exchange(begin, end) == 0 && elapsed > limit / 16) break;
  }
  if (begin > 0) pass.cost->Record(elapsed, begin * pass.weight);
  return begin;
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
         ChunkSizer thiefs_sizer = pass.NewSizer();
         SplitWithJoin(pass, middle, end, thiefs_sizer);
       });
}

void Loop::SplitIntoStripes(const Pass& pass, uint64_t begin) {
  const uint64_t count = pass.count - begin;
  const auto threads =
      static_cast<size_t>(std::min(count, static_cast<uint64_t>(parallelism_)));
  // Each worker starts with the stripe of its own index. A caller from outside
  // the pool starts with the last, since the first belongs to worker 0.
  const auto own_stripe = [threads, &executor = executor_] {
    return this_worker != nullptr && this_thread.executor == &executor
               ? static_cast<size_t>(this_worker->index) % threads
               : threads - 1;
  };
  const size_t callers = own_stripe();
  // An aligned allocation would take a good part of a short loop's overhead.
  std::array<Stripe, 8> few;
  std::vector<Stripe> many(threads > few.size() ? threads : 0);
  const std::span stripes(many.empty() ? few.data() : many.data(), threads);
  const uint64_t share = (count - pass.callers_lead) / threads;
  for (size_t i = 0; i < threads; ++i) {
    const uint64_t size =
        share * (i + 1) + (i >= callers ? pass.callers_lead : 0);
    const uint64_t first = i == 0 ? begin : stripes[i - 1].end;
    stripes[i].next.store(first, std::memory_order_relaxed);
    // Rounding a cut down could put it before the one that precedes it.
    stripes[i].end = std::max(first, CutAfter(begin, size));
  }
  stripes.back().end = pass.count;
  // A helper gets copies, which reach it with its task. Each reference to the
  // caller's stack would cost it another cache miss.
  const auto work_from = [this, pass, threads,
                          all = stripes.data()](size_t first) {
    for (size_t i = 0; i < threads; ++i) {
      Drain(pass, all[(first + i) % threads], /*record_cost=*/i == 0);
    }
  };
  const auto help = [work_from, own_stripe, callers] {
    const size_t own = own_stripe();
    work_from(own == callers ? own + 1 : own);
  };

  // The helpers are tasks that let other workers join in. This thread can do
  // the whole loop alone, so it is no error if one is refused or dropped. A
  // helper that has not started by the end has nothing left to do. If this
  // thread is a worker it runs that helper anyway, so that the statistics do
  // not count it as cancelled.
  FutureCore::Inputs helpers;
  const absl::Cleanup await_helpers = [&] {
    for (const Ref<FutureCore>& helper : helpers) {
      if (this_thread.executor == &executor_) executor_.RunAwaited(*helper);
      // A helper that has started is nearly always in its last chunk.
      const auto ended = [&] { return helper->IsReady(); };
      if (helper->word().Load().claimed() &&
          this_thread.spinner.SpinUntil(ended))
        continue;
      helper->Cancel();
      WaitUntilReady(*helper, OnSerialOrder::kOvertake).IgnoreError();
    }
  };
  helpers.reserve(threads - 1);
  while (helpers.size() < threads - 1) {
    helpers.push_back(TakeCore(SubmitBy(SubmitMode::kProbe, executor_,
                                        executor_.NewMetadata(), help)));
    // A helper that is already ready was refused or has finished the loop, so
    // more would be of no use.
    if (helpers.back()->IsReady()) break;
  }
  if (pass.callers_lead == 0 || helpers.empty()) return work_from(callers);
  Drain(pass, stripes[callers], /*record_cost=*/true);
  const FutureWord::Snapshot helper = helpers.front()->word().Load();
  if (helper.claimed()) AdjustHeadStart(/*had_to_wait=*/!helper.ready());
  // A helper that has run has emptied every stripe.
  if (!helper.ready() || !helpers.front()->status().ok()) work_from(callers);
}

void Loop::Drain(const Pass& pass, Stripe& stripe, bool record_cost) {
  uint64_t begin = stripe.next.load(std::memory_order_relaxed);
  if (begin == stripe.end) return;
  // Each stripe gets a new sizer, since the cost of items may differ widely
  // between stripes.
  ChunkSizer sizer = pass.NewSizer();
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
  if (record_cost) pass.RecordCost(sizer);
}

void Loop::Update(absl::Status status) {
  if (status.ok()) return;
  if (!failed_.exchange(true)) {
    error_ = std::move(status);
  } else if (!absl::IsCancelled(status)) {
    SinkFor(&executor_, callers_metadata_)->Report(status);
  }
}

bool Loop::ShouldStop() {
  if (failed()) return true;
  if (!stop_.stop_requested() && !shutdown_.stop_requested()) return false;
  Update(absl::CancelledError("stopped on request"));
  return true;
}

}  // namespace drover::internal

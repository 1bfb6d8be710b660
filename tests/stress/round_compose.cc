// Round: the actions that are built on top of tasks, futures and timers.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/stress/round.h"

namespace drover::stress {
namespace {

void Succeed() {}
absl::Status Err() { return absl::UnknownError(""); }

Future<void> Hop(Executor executor, auto body) {
  co_await ResumeOn(executor);
  const absl::Status ran = co_await executor.Submit(std::move(body));
  co_await ReturnIfError(ran);
}

}  // namespace

void Round::Compose(Ledger::Entry& entry, Random& random,
                    std::vector<Pending>& pending, int depth) {
  ++may_be_withheld_;
  unlisted_ += 3;
  // Timers are not for the pool's workers, who may outlast the pool object.
  const int kind =
      Roll(random, subject_.timers != nullptr && depth == 0 ? 14 : 9);
  if (kind == 0) return Loop(entry, random);
  if (kind >= 12) return Repeat(entry, random);
  pending.push_back(
      {kind < 9 ? Combine(entry, random, depth) : Delay(entry, random), &entry,
       /*direct=*/false});
}

Future<void> Round::Combine(Ledger::Entry& entry, Random& random, int depth) {
  const int way = Roll(random, 8);
  auto body = Body(entry, random, way == 0 ? kMaxDepth : depth);
  const auto submit = [&] { return executor_.Submit(std::move(body)); };
  switch (way) {
    case 0:
      return strand_.Submit([this, body = std::move(body)] {
        const int before = strand_runs_;
        body();
        if (strand_runs_++ != before) Fail("two tasks of a strand overlapped");
      });
    case 1:
      return WhenAll(submit(), executor_.Submit(Succeed))
          .Then(executor_, [](auto results) { return std::get<0>(results); });
    case 2:
      return WhenAny(executor_.Submit([] { return false; }),
                     executor_.Submit([body = std::move(body)] {
                       body();
                       return true;
                     }))
          .Then(executor_,
                [](bool won) { return won ? absl::OkStatus() : Err(); });
    case 3: {
      std::vector<Future<void>> inputs;
      inputs.push_back(submit());
      inputs.push_back(executor_.Submit(Succeed));
      return std::move(InCompletionOrder(std::move(inputs))[random() % 2])
          .Then(executor_, [](const Completion<void>& done) {
            return done.index == 0 ? done.result : Err();
          });
    }
    case 4:
      return executor_.Submit(Err).Recover(
          executor_, [body = std::move(body)](const absl::Status&) { body(); });
    case 5:
      return executor_.Submit([this, body = std::move(body)]() mutable {
        return executor_.Submit(std::move(body));
      });
    case 6: {
      Promise<void> never;
      Future<void> loser = never.GetFuture();
      loser.Cancel();
      return WhenAny(std::move(loser), submit());
    }
    default:
      return Hop(executor_, std::move(body));
  }
}

Future<void> Round::Delay(Ledger::Entry& entry, Random& random) {
  const Timers& timers = *subject_.timers;
  const absl::Duration brief = absl::Microseconds(Roll(random, 30));
  auto body = Body(entry, random, /*depth=*/0);
  switch (Roll(random, 3)) {
    case 0:
      return WithTimeout(timers, executor_.Submit(std::move(body)), brief);
    case 1:
      return timers.Schedule(brief, RunOn(executor_, std::move(body)));
    default:
      unlisted_ += 3;
      return Retry(timers, {.max_attempts = 2, .backoff = brief},
                   [this, body = std::move(body), first = true]() mutable {
                     return std::exchange(first, false)
                                ? executor_.Submit(Err)
                                : executor_.Submit(std::move(body));
                   });
  }
}

void Round::Repeat(Ledger::Entry& entry, Random& random) {
  const Timers& timers = *subject_.timers;
  const auto start = [&](auto task) {
    const absl::Duration period = absl::Microseconds(1 + Roll(random, 5));
    const TimerOptions options = {
        .missed_ticks = static_cast<MissedTicks>(Roll(random, 3)),
        .jitter = absl::Microseconds(Roll(random, 3)),
        .on_error = static_cast<OnError>(Roll(random, 2))};
    return Roll(random, 2) == 0 ? timers.ScheduleAtFixedRate(
                                      {}, period, std::move(task), options)
                                : timers.ScheduleWithFixedDelay(
                                      {}, period, std::move(task), options);
  };
  int runs = 0;  // Not atomic, since runs do not overlap.
  const bool returns_future = Roll(random, 2) == 0;
  Future<void> beat =
      returns_future ? start([this, &runs, stub = Ledger::Stub(entry)] {
        ++runs;
        return executor_.Submit([&runs] { ++runs; });
      })
                     : start([&runs, stub = Ledger::Stub(entry)] { ++runs; });
  timers.Reschedule(beat, absl::Microseconds(Roll(random, 5)));
  beat.WaitFor(absl::Microseconds(Roll(random, 20)));
  beat.Cancel();
  if (beat.Get().ok() || !entry.destroyed()) {
    Fail("a periodic task outlived its future");
  }
  unlisted_ += runs;
  if (returns_future) unlisted_ += runs;  // Its tasks may have been refused.
}

void Round::Loop(Ledger::Entry& entry, Random& random) {
  std::vector<int> visits(random() % 700);
  // The loop's helper tasks have no entries, and there are at most this many.
  unlisted_ += std::min(std::ssize(visits), std::ptrdiff_t{64});
  const absl::Status status = ParallelFor(
      executor_, visits, [stub = Ledger::Stub(entry)](int& count) { ++count; });
  for (const int count : visits) {
    if (count > 1 || (status.ok() && count == 0)) {
      Fail("a loop did not visit each item once");
    }
  }
}

}  // namespace drover::stress

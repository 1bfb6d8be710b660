// The rows about timers. A contender is a type with:
//
//   explicit Timers(int threads);
//   Handle Schedule(std::chrono::nanoseconds delay, F f);
//   static bool Cancel(Handle& handle);  // Whether that kept `f` from running.
//   void Settle();                       // Waits for work that Cancel left.

#ifndef DROVER_BENCH_ROWS_TIMER_ROWS_H_
#define DROVER_BENCH_ROWS_TIMER_ROWS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <random>
#include <string>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

struct TimerCost {
  double nanos;
  double bytes;
  int64_t uncancelled;
};

template <class Timers>
TimerCost ScheduleAndCancel(Timers& timers, int64_t count) {
  const auto schedule = [&](int64_t nanos) {
    return timers.Schedule(std::chrono::nanoseconds(nanos), [] {});
  };
  std::mt19937_64 random(1);
  std::uniform_int_distribution<int64_t> delay(10'000'000'000, 60'000'000'000);
  std::vector<int64_t> delays(static_cast<size_t>(count));
  for (int64_t& nanos : delays) nanos = delay(random);
  const double heap_before = HeapBytes();
  std::vector<decltype(schedule(0))> handles;
  handles.reserve(static_cast<size_t>(count));

  const Stopwatch scheduling;
  for (const int64_t nanos : delays) handles.push_back(schedule(nanos));
  const double nanos = scheduling.nanos();
  const double bytes = HeapBytes() - heap_before;

  const Stopwatch cancelling;
  int64_t uncancelled = 0;
  for (auto& handle : handles) uncancelled += Timers::Cancel(handle) ? 0 : 1;
  handles.clear();
  timers.Settle();
  const auto n = static_cast<double>(count);
  return {(nanos + cancelling.nanos()) / n, bytes / n, uncancelled};
}

template <class Timers, double TimerCost::* kFigure>
Figure TimerCostRow(const Config& config) {
  Timers timers(config.threads);
  ScheduleAndCancel(timers, 100);
  const TimerCost cost = ScheduleAndCancel(timers, config.Scaled(1'000'000));
  return Checked(cost.*kFigure, cost.uncancelled, 0);
}

template <class Timers>
Figure LatenessRow(const Config& config) {
  Timers timers(config.threads);
  std::vector<double> micros;
  int64_t early = 0;
  for (int64_t i = 0; i < config.Scaled(150); ++i) {
    std::promise<double> promise;
    std::future<double> started = promise.get_future();
    const Stopwatch watch;
    const auto handle =
        timers.Schedule(std::chrono::milliseconds(1),
                        [&watch, promise = std::move(promise)]() mutable {
                          promise.set_value(watch.nanos());
                        });
    micros.push_back(started.get() / 1e3 - 1e3);
    early += micros.back() < 0 ? 1 : 0;
  }
  return Checked(Median(micros), early, 0);
}

template <class Timers>
bool EnterTimerCosts(const std::string& name, Side side) {
  Entries().insert(
      Entries().end(),
      {{"timers", name, side, TimerCostRow<Timers, &TimerCost::nanos>},
       {"timer_bytes", name, side, TimerCostRow<Timers, &TimerCost::bytes>}});
  return true;
}

template <class Timers>
bool EnterTimers(const std::string& name, Side side) {
  Entries().push_back({"timer_lateness", name, side, LatenessRow<Timers>});
  return EnterTimerCosts<Timers>(name, side);
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_TIMER_ROWS_H_

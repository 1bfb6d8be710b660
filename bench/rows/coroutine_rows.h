// The rows about coroutines. A contender is a type with these members, each of
// which runs coroutines that do something `times` times, and returns how often
// they did:
//
//   explicit Coroutines(int threads);
//   int64_t AwaitReady(int64_t times);  // Await a child that never suspends.
//   int64_t PingPong(int64_t times);    // Send a number, and get it back.
//   int64_t Yield(int coroutines, int64_t times);  // Each lets others go
//   first.

#ifndef DROVER_BENCH_ROWS_COROUTINE_ROWS_H_
#define DROVER_BENCH_ROWS_COROUTINE_ROWS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"
#include "bench/rows/fork_join_rows.h"

namespace drover::bench {

template <class Coroutines, auto kWork>
Figure CoroutineRow(const Config& config) {
  Coroutines coroutines(config.threads);
  std::invoke(kWork, coroutines, 100);
  const int64_t times = 8 * config.Scaled(12'500);
  const Stopwatch watch;
  const int64_t done = std::invoke(kWork, coroutines, times);
  return Checked(watch.nanos() / static_cast<double>(times), done, times);
}

template <class Coroutines, int kCount>
int64_t YieldTogether(Coroutines& coroutines, int64_t times) {
  return coroutines.Yield(kCount, times / kCount);
}

// These need the members Fib(n) and Skynet(leaves), which fork coroutines.
template <class Coroutines>
Figure ForkingFibRow(const Config& config) {
  Coroutines coroutines(config.threads);
  coroutines.Fib(config.smoke ? 10 : 22);
  const Stopwatch watch;
  const int64_t result = coroutines.Fib(config.smoke ? 20 : 27);
  return Checked(watch.nanos() / 1e6, result, config.smoke ? 6'765 : 196'418);
}

template <class Coroutines>
Figure ForkingSkynetRow(const Config& config) {
  Coroutines coroutines(config.threads);
  coroutines.Fib(config.smoke ? 10 : 22);
  const int64_t leaves = SkynetLeaves(config);
  const Stopwatch watch;
  const int64_t sum = coroutines.Skynet(leaves);
  return Checked(watch.nanos() / 1e6, sum, leaves * (leaves - 1) / 2);
}

template <class C>
bool EnterCoroutines(const std::string& name, Side side) {
  Entries().insert(
      Entries().end(),
      {{"await_ready", name, side, CoroutineRow<C, &C::AwaitReady>},
       {"yield", name, side, CoroutineRow<C, &YieldTogether<C, 1>>},
       {"yield_8", name, side, CoroutineRow<C, &YieldTogether<C, 8>>},
       {"ping_pong", name, side, CoroutineRow<C, &C::PingPong>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_COROUTINE_ROWS_H_

// The rows about coroutines. A contender is a type with these members, each of
// which runs coroutines that do something `times` times, and returns how often
// they did:
//
//   explicit Coroutines(int threads);
//   int64_t AwaitReady(int64_t times);  // Await a child that never suspends.
//   int64_t Yield(int64_t times);       // Go through the executor's queue.
//   int64_t PingPong(int64_t times);    // Pass a number to another, and get it
//   back.

#ifndef DROVER_BENCH_ROWS_COROUTINE_ROWS_H_
#define DROVER_BENCH_ROWS_COROUTINE_ROWS_H_

#include <cstdint>
#include <string>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

template <class Coroutines, int64_t (Coroutines::*kWork)(int64_t)>
Figure CoroutineRow(const Config& config) {
  Coroutines coroutines(config.threads);
  (coroutines.*kWork)(100);
  const int64_t times = config.Scaled(100'000);
  const Stopwatch watch;
  const int64_t done = (coroutines.*kWork)(times);
  return Checked(watch.nanos() / static_cast<double>(times), done, times);
}

template <class C>
bool EnterCoroutines(const std::string& name, Side side) {
  Entries().insert(
      Entries().end(),
      {{"await_ready", name, side, CoroutineRow<C, &C::AwaitReady>},
       {"yield", name, side, CoroutineRow<C, &C::Yield>},
       {"ping_pong", name, side, CoroutineRow<C, &C::PingPong>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_COROUTINE_ROWS_H_

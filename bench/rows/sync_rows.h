// The rows about channels and semaphores. A contender is a type with:
//
//   explicit Sync(int threads);
//
//   // Runs `pairs` coroutines that each send the numbers from 1 to `items`
//   // through one channel of kChannelCapacity, and as many that each receive
//   // `items` numbers. Returns the sum of what they received.
//   int64_t Pass(int pairs, int64_t items);
//
//   // Runs one coroutine that takes and returns a permit `times` times.
//   // Returns how often it held one.
//   int64_t Acquire(int64_t times);

#ifndef DROVER_BENCH_ROWS_SYNC_ROWS_H_
#define DROVER_BENCH_ROWS_SYNC_ROWS_H_

#include <cstdint>
#include <string>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

inline constexpr int kChannelCapacity = 64;

template <class Sync, int kPairs>
Figure ChannelRow(const Config& config) {
  Sync sync(config.threads);
  sync.Pass(kPairs, 100);
  const int64_t items = config.Scaled(200'000) / kPairs;
  const Stopwatch watch;
  const int64_t sum = sync.Pass(kPairs, items);
  return Checked(watch.nanos() / static_cast<double>(kPairs * items), sum,
                 kPairs * items * (items + 1) / 2);
}

template <class Sync>
Figure SemaphoreRow(const Config& config) {
  Sync sync(config.threads);
  sync.Acquire(100);
  const int64_t times = config.Scaled(500'000);
  const Stopwatch watch;
  const int64_t held = sync.Acquire(times);
  return Checked(watch.nanos() / static_cast<double>(times), held, times);
}

template <class Sync>
bool EnterSync(const std::string& name, Side side) {
  Entries().insert(Entries().end(),
                   {{"channel_1_1", name, side, ChannelRow<Sync, 1>},
                    {"channel_4_4", name, side, ChannelRow<Sync, 4>},
                    {"semaphore", name, side, SemaphoreRow<Sync>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_SYNC_ROWS_H_

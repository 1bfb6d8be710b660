// Measures how long a million timers that come due hold up another one.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "drover/drover.h"

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

// Returns the longest time, in ms, by which a 1 ms ticker missed its period
// while `timers` came due at random over `spread`.
double WorstPause(int timers, std::chrono::nanoseconds spread) {
  std::atomic<int> fired = 0;
  drover::ScheduledPool<> pool(2);
  const Clock::time_point first = Clock::now() + std::chrono::seconds(1);
  std::minstd_rand random(std::random_device{}());
  std::uniform_int_distribution<int64_t> offset(0, spread.count());
  std::vector<drover::Future<void>> crowd(static_cast<size_t>(timers));
  for (drover::Future<void>& timer : crowd) {
    timer = pool.ScheduleAt(first + std::chrono::nanoseconds(offset(random)),
                            [&fired] { ++fired; });
  }

  Clock::time_point last = Clock::now();
  Milliseconds longest(1);
  drover::Future<void> ticker = pool.ScheduleAtFixedRate(
      absl::ZeroDuration(), absl::Milliseconds(1), [&] {
        const Clock::time_point now = Clock::now();
        longest = std::max<Milliseconds>(longest, now - last);
        last = now;
      });
  std::this_thread::sleep_until(first + spread);
  for (drover::Future<void>& timer : crowd) timer.Get().IgnoreError();
  ticker.Cancel();
  ticker.Get().IgnoreError();
  if (fired != timers) std::abort();
  return longest.count() - 1;
}

}  // namespace

int main() {
  constexpr int kRounds = 5;
  struct Row {
    int timers;
    int spread_ms;
    std::vector<double> pauses = {};
  };
  std::vector<Row> rows = {
      {0, 1'000}, {1'000'000, 2'000}, {1'000'000, 500}, {1'000'000, 0}};
  for (int round = 0; round < kRounds; ++round) {
    for (Row& row : rows) {
      row.pauses.push_back(
          WorstPause(row.timers, std::chrono::milliseconds(row.spread_ms)));
    }
  }
  for (Row& row : rows) {
    std::ranges::sort(row.pauses);
    absl::PrintF("%7d timers over %4d ms: worst pause %.1f ms (%.1f to %.1f)\n",
                 row.timers, row.spread_ms, row.pauses[kRounds / 2],
                 row.pauses.front(), row.pauses.back());
  }
}

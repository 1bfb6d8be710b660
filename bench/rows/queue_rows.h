// The rows about bare queues. A contender is a type with:
//
//   explicit Queue(int64_t capacity);
//   bool TryPush(int64_t&& item);
//   std::optional<int64_t> TryPop();

#ifndef DROVER_BENCH_ROWS_QUEUE_ROWS_H_
#define DROVER_BENCH_ROWS_QUEUE_ROWS_H_

#include <atomic>
#include <barrier>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

// Producers and consumers are pinned, and take the CPUs in turn. One that finds
// the queue full or empty yields.
template <class Queue, int kPairs>
Figure QueueRow(const Config& config) {
  const int64_t each = config.Scaled(400'000) / kPairs;
  const std::vector<int> cpus = UsableCpus();
  Queue queue(1024);
  std::atomic<int64_t> total{0};
  // The barrier restarts the clock before it releases any thread.
  Stopwatch watch;
  std::barrier pinned(2 * kPairs, [&watch]() noexcept { watch = Stopwatch(); });

  const auto produce = [&] {
    for (int64_t i = 1; i <= each; ++i) {
      while (!queue.TryPush(int64_t{i})) std::this_thread::yield();
    }
  };
  const auto consume = [&] {
    int64_t sum = 0;
    for (int64_t i = 0; i < each; ++i) {
      std::optional<int64_t> item;
      while (!(item = queue.TryPop())) std::this_thread::yield();
      sum += *item;
    }
    total += sum;
  };

  std::vector<std::jthread> threads;
  threads.reserve(size_t{2} * kPairs);
  for (int i = 0; i < 2 * kPairs; ++i) {
    threads.emplace_back([&, i] {
      Pin(cpus, i);
      pinned.arrive_and_wait();
      i < kPairs ? produce() : consume();
    });
  }
  threads.clear();
  return Checked(watch.nanos() / static_cast<double>(each * kPairs), total,
                 kPairs * each * (each + 1) / 2);
}

template <class Queue>
bool EnterQueue(const std::string& name, Side side) {
  Entries().insert(Entries().end(),
                   {{"queue_1_1", name, side, QueueRow<Queue, 1>},
                    {"queue_2_2", name, side, QueueRow<Queue, 2>},
                    {"queue_4_4", name, side, QueueRow<Queue, 4>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_QUEUE_ROWS_H_

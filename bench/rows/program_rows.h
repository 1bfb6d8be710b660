// The rows that look like real programs. A contender is a type as in
// pool_rows.h, and may also have:
//
//   void ExecuteFromTask(F f);     // If that is better than Execute there.
//   int64_t Chain(int64_t links);  // Adds 1 to 0 in that many continuations.

#ifndef DROVER_BENCH_ROWS_PROGRAM_ROWS_H_
#define DROVER_BENCH_ROWS_PROGRAM_ROWS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"
#include "bench/rows/pool_rows.h"

namespace drover::bench {

// 40 ms of computing for each CPU, in tasks of that many microseconds.
template <class Pool>
Figure WorkRow(const Config& config, int workers, int micros) {
  const int64_t tasks =
      config.Scaled(int64_t{40'000} * config.threads / micros);
  TaskCounter counter;
  Burn(0);
  Pool pool(workers);
  WarmUp(pool);
  const Stopwatch watch;
  for (int64_t i = 0; i < tasks; ++i) {
    pool.Execute([&counter, micros] {
      Burn(1e3 * micros);
      counter.Add();
    });
  }
  const int64_t ran = counter.AwaitTotal(tasks);
  return Checked(watch.nanos() / 1e3 / static_cast<double>(tasks), ran, tasks);
}

// The root of a binary tree of `size` tasks.
template <class Pool>
struct TreeTask {
  void operator()() const {
    for (const int64_t part : {size / 2, (size - 1) / 2}) {
      if (part == 0) continue;
      const TreeTask child = {pool, counter, part};
      if constexpr (requires { pool->ExecuteFromTask(child); }) {
        pool->ExecuteFromTask(child);
      } else {
        pool->Execute(child);
      }
    }
    counter->Add();
  }

  Pool* pool;
  TaskCounter* counter;
  int64_t size;
};

template <class Pool>
Figure NestedRow(const Config& config) {
  const int64_t tasks = config.Scaled(200'000);
  TaskCounter counter;
  Pool pool(config.threads);
  const auto tree = [&](int64_t total) {
    pool.Execute(TreeTask<Pool>{&pool, &counter, tasks});
    return counter.AwaitTotal(total);
  };
  tree(tasks);
  const Stopwatch watch;
  const int64_t ran = tree(2 * tasks);
  return Checked(watch.nanos() / static_cast<double>(tasks), ran, 2 * tasks);
}

template <class Pool>
Figure ChainRow(const Config& config) {
  const int64_t links = config.Scaled(50'000);
  Pool pool(config.threads);
  pool.Chain(links);
  const Stopwatch watch;
  const int64_t result = pool.Chain(links);
  return Checked(watch.nanos() / static_cast<double>(links), result, links);
}

// The pool may have a thread for each task of a burst.
template <class Pool>
Figure BurstsRow(const Config& config) {
  constexpr int kBurst = 64;
  TaskCounter counter;
  Pool pool(kBurst);
  std::vector<double> millis;
  int64_t sent = 0;
  int64_t ran = 0;
  for (int64_t burst = 0; burst < config.Scaled(25); ++burst) {
    const Stopwatch watch;
    for (int i = 0; i < kBurst; ++i, ++sent) {
      pool.Execute([&counter] {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        counter.Add();
      });
    }
    ran = counter.AwaitTotal(sent);
    millis.push_back(watch.nanos() / 1e6);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return Checked(Median(millis), ran, sent);
}

// Every contender gets the same random arrivals.
template <class Pool>
Figure HalfLoadRow(const Config& config) {
  constexpr double kTaskNanos = 200'000;
  const int64_t tasks = config.Scaled(int64_t{600} * config.threads);
  std::vector<double> micros(static_cast<size_t>(tasks));
  std::mt19937_64 random(1);
  std::exponential_distribution<double> gap(config.threads / kTaskNanos / 2);
  TaskCounter counter;
  Burn(0);
  Pool pool(config.threads);
  WarmUp(pool);
  auto due = std::chrono::steady_clock::now();
  for (double& wait : micros) {
    due += std::chrono::nanoseconds(static_cast<int64_t>(gap(random)));
    std::this_thread::sleep_until(due);
    pool.Execute([&counter, &wait, watch = Stopwatch()] {
      wait = watch.nanos() / 1e3;
      Burn(kTaskNanos);
      counter.Add();
    });
  }
  const int64_t ran = counter.AwaitTotal(tasks);
  return Checked(Percentile(micros, 0.99), ran, tasks);
}

template <class Pool>
bool EnterWork(const std::string& name, Side side) {
  for (const int micros : kWorkMicros) {
    Entries().push_back(
        {WorkRowId(micros), name, side, [micros](const Config& c) {
           return WorkRow<Pool>(c, c.threads, micros);
         }});
  }
  return true;
}

template <class Pool>
bool EnterPrograms(const std::string& name, Side side) {
  EnterWork<Pool>(name, side);
  for (const int workers : SweptThreads()) {
    Entries().push_back(
        {ThreadsRowId(workers), name, side,
         [workers](const Config& c) { return WorkRow<Pool>(c, workers, 1); }});
  }
  Entries().insert(Entries().end(),
                   {{"nested", name, side, NestedRow<Pool>},
                    {"blocking_bursts", name, side, BurstsRow<Pool>},
                    {"half_load", name, side, HalfLoadRow<Pool>}});
  if constexpr (requires(Pool& pool) { pool.Chain(1); }) {
    Entries().push_back({"chain", name, side, ChainRow<Pool>});
  }
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_PROGRAM_ROWS_H_

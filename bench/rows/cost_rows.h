// The rows about what a pool costs to have. A contender is a type as in
// pool_rows.h. Those about memory each run in a new process and go by resident
// pages, so that it does not matter whose allocator is used.

#ifndef DROVER_BENCH_ROWS_COST_ROWS_H_
#define DROVER_BENCH_ROWS_COST_ROWS_H_

#include <malloc.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"
#include "bench/rows/pool_rows.h"
#include "bench/rows/program_rows.h"

namespace drover::bench {

template <class Pool>
Figure LifeRow(const Config& config) {
  const int64_t pools = config.Scaled(30);
  std::vector<double> micros;
  int64_t sum = 0;
  for (int64_t i = 0; i < pools; ++i) {
    const Stopwatch watch;
    {
      Pool pool(config.threads);
      auto future = SubmitEcho(pool, 1);
      sum += Pool::Get(future);
    }
    micros.push_back(watch.nanos() / 1e3);
  }
  return Checked(Median(micros), sum, pools);
}

// What a pool keeps, after `idle`, once it has run that many tasks, which come
// faster than it can run them.
template <class Pool>
Figure RetainedRow(const Config& config, int64_t tasks,
                   std::chrono::milliseconds idle) {
  TaskCounter counter;
  // Without this, the pool could live in pages that were free but resident.
  malloc_trim(0);
  const double before = ProcessBytes("RssAnon");
  const auto pool = std::make_unique<Pool>(config.threads);
  for (int64_t i = 0; i < tasks; ++i) {
    pool->Execute([&counter] {
      Opaque(Churn(Opaque(uint64_t{1}), 1'000));
      counter.Add();
    });
  }
  const int64_t ran = counter.AwaitTotal(tasks);
  std::this_thread::sleep_for(idle);
  malloc_trim(0);
  return Checked((ProcessBytes("RssAnon") - before) / 1024, ran, tasks);
}

// The peak memory of `row`, for each of its tasks.
inline Figure PeakOf(Figure (*row)(const Config&), const Config& config,
                     int64_t tasks) {
  const double before = ProcessBytes("VmRSS");
  const Figure figure = row(config);
  return figure.ok() ? Figure((ProcessBytes("VmHWM") - before) /
                              static_cast<double>(config.Scaled(tasks)))
                     : figure;
}

template <class Pool>
bool EnterCosts(const std::string& name, Side side) {
  const auto enter = [&](const char* row, Figure (*trial)(const Config&)) {
    Entries().push_back({row, name, side, trial});
  };
  enter("pool_life", LifeRow<Pool>);
  enter("idle_bytes", [](const Config& c) {
    return RetainedRow<Pool>(c, 16, std::chrono::milliseconds(20));
  });
  enter("after_burst_bytes", [](const Config& c) {
    return RetainedRow<Pool>(c, c.Scaled(300'000),
                             std::chrono::milliseconds(c.smoke ? 20 : 1'200));
  });
  enter("execute_bytes", [](const Config& c) {
    return PeakOf(
        [](const Config& same) {
          return ExecuteRow<Pool>(same, same.threads, 1);
        },
        c, 1'000'000);
  });
  enter("futures_bytes",
        [](const Config& c) { return PeakOf(FuturesRow<Pool>, c, 100'000); });
  return true;
}

// Every row that is about a pool.
template <class Pool>
bool EnterPoolEverywhere(const std::string& name, Side side) {
  return EnterPool<Pool>(name, side) && EnterPrograms<Pool>(name, side) &&
         EnterCosts<Pool>(name, side);
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_COST_ROWS_H_

// The rows about submitting tasks. A contender is a type with:
//
//   explicit Pool(int threads);
//   void Execute(F f);
//   Future Submit(F f);                // `f` returns int64_t.
//   static int64_t Get(Future& future);
//
// Each trial makes a pool, and warms it up before the clock starts.

#ifndef DROVER_BENCH_ROWS_POOL_ROWS_H_
#define DROVER_BENCH_ROWS_POOL_ROWS_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

// Each task has a closure of `kBytes`.
template <size_t kBytes = sizeof(void*), class Pool>
void ExecuteMany(Pool& pool, TaskCounter& counter, int64_t tasks) {
  std::array<TaskCounter*, kBytes / sizeof(void*)> captures;
  captures.fill(&counter);
  for (int64_t i = 0; i < tasks; ++i) {
    pool.Execute([captures] { captures.back()->Add(); });
  }
}

template <class Pool>
void WarmUp(Pool& pool) {
  TaskCounter counter;
  ExecuteMany(pool, counter, 2'000);
  counter.AwaitTotal(2'000);
}

template <class Pool, size_t kBytes = sizeof(void*)>
Figure ExecuteRow(const Config& config, int workers, int producers) {
  const int64_t each = config.Scaled(1'000'000) / producers;
  const int64_t tasks = each * producers;
  TaskCounter counter;
  Pool pool(workers);
  WarmUp(pool);
  const Stopwatch watch;
  {
    std::vector<std::jthread> others;
    others.reserve(static_cast<size_t>(producers));
    for (int i = 1; i < producers; ++i) {
      others.emplace_back([&] { ExecuteMany<kBytes>(pool, counter, each); });
    }
    ExecuteMany<kBytes>(pool, counter, each);
  }
  const int64_t ran = counter.AwaitTotal(tasks);
  return Checked(watch.nanos() / static_cast<double>(tasks), ran, tasks);
}

template <class Pool>
auto SubmitEcho(Pool& pool, int64_t value) {
  return pool.Submit([value] { return value; });
}

template <class Pool>
Figure FuturesRow(const Config& config) {
  const int64_t tasks = config.Scaled(100'000);
  Pool pool(config.threads);
  std::vector<decltype(SubmitEcho(pool, 0))> futures;
  int64_t sum = 0;
  const auto batch = [&] {
    for (int64_t i = 0; i < tasks; ++i) futures.push_back(SubmitEcho(pool, i));
    for (auto& future : futures) sum += Pool::Get(future);
    futures.clear();
  };
  batch();
  const Stopwatch watch;
  batch();
  return Checked(watch.nanos() / static_cast<double>(tasks), sum,
                 tasks * (tasks - 1));
}

template <class Pool>
Figure RoundTripRow(const Config& config, int64_t full_trips,
                    std::chrono::milliseconds pause) {
  const int64_t trips = config.Scaled(full_trips);
  Pool pool(config.threads);
  WarmUp(pool);
  std::vector<double> micros;
  int64_t sum = 0;
  for (int64_t i = 1; i <= trips; ++i) {
    std::this_thread::sleep_for(pause);
    const Stopwatch watch;
    {
      auto future = SubmitEcho(pool, i);
      sum += Pool::Get(future);
    }
    micros.push_back(watch.nanos() / 1e3);
  }
  return Checked(Median(micros), sum, trips * (trips + 1) / 2);
}

template <class Pool>
Figure TrickleRow(const Config& config) {
  const int64_t tasks = config.Scaled(150);
  TaskCounter counter;
  Pool pool(config.threads);
  WarmUp(pool);
  const double before = ProcessCpuNanos();
  for (int64_t i = 0; i < tasks; ++i) {
    ExecuteMany(pool, counter, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const int64_t ran = counter.AwaitTotal(tasks);
  return Checked(
      (ProcessCpuNanos() - before) / 1e3 / static_cast<double>(tasks), ran,
      tasks);
}

template <class Pool>
Figure IdleRow(const Config& config) {
  Pool pool(config.threads);
  WarmUp(pool);
  // The kernel accounts for a running thread's CPU time late, so let the pool
  // fall asleep first, and then give it one task.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const double before = ProcessCpuNanos();
  pool.Execute([] {});
  std::this_thread::sleep_for(std::chrono::milliseconds(config.Scaled(2'000)));
  const double millis = (ProcessCpuNanos() - before) / 1e6;
  auto still_alive = SubmitEcho(pool, 1);
  return Checked(millis, Pool::Get(still_alive), 1);
}

// Which of the rows a contender is entered in.
enum PoolRows : uint8_t {
  kOneWorkerRow = 1,
  kThroughputRows = 2,
  kRoundTripRow = 4,
  kQuietRows = 8,  // Those in which the pool mostly sleeps.
  kBusyRows = kOneWorkerRow | kThroughputRows | kRoundTripRow,
  kAllPoolRows = kBusyRows | kQuietRows,
};

template <class Pool, int kRows = kAllPoolRows>
bool EnterPool(const std::string& name, Side side) {
  using std::chrono_literals::operator""ms;
  const auto enter = [&](const char* row, Figure (*trial)(const Config&)) {
    Entries().push_back({row, name, side, trial});
  };
  if constexpr ((kRows & kOneWorkerRow) != 0) {
    enter("execute_1_worker",
          [](const Config& c) { return ExecuteRow<Pool>(c, 1, 1); });
  }
  if constexpr ((kRows & kThroughputRows) != 0) {
    enter("execute",
          [](const Config& c) { return ExecuteRow<Pool>(c, c.threads, 1); });
    enter("execute_2_producers",
          [](const Config& c) { return ExecuteRow<Pool>(c, c.threads, 2); });
    enter("futures", FuturesRow<Pool>);
  }
  if constexpr ((kRows & kRoundTripRow) != 0) {
    enter("round_trip",
          [](const Config& c) { return RoundTripRow<Pool>(c, 5'000, 0ms); });
  }
  if constexpr ((kRows & kQuietRows) != 0) {
    enter("round_trip_idle",
          [](const Config& c) { return RoundTripRow<Pool>(c, 60, 2ms); });
    enter("trickle_cpu", TrickleRow<Pool>);
    enter("idle_cpu", IdleRow<Pool>);
  }
  return true;
}

template <class Pool, size_t kBytes = sizeof(void*)>
bool EnterExecute(const char* row, const std::string& name, Side side) {
  Entries().push_back({row, name, side, [](const Config& c) {
                         return ExecuteRow<Pool, kBytes>(c, c.threads, 1);
                       }});
  return true;
}

template <class Pool>
bool EnterClosures(const std::string& name, Side side) {
  return EnterExecute<Pool, 64>("execute_64_bytes", name, side) &&
         EnterExecute<Pool, 200>("execute_200_bytes", name, side);
}

// For a peer that has no options for tasks, and so submits plain ones.
template <class Pool>
bool EnterAsPlainPeer(const std::string& name) {
  return EnterExecute<Pool>("execute_options", name, Side::kPeer);
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_POOL_ROWS_H_

// The rows about parallel algorithms. A contender is a type with:
//
//   explicit Runtime(int threads);
//   int64_t Run(F f);                // Calls `f` where it can call these:
//   void For(int64_t count, F f);    // f(0) to f(count - 1).
//   void Sort(std::vector<T>& items);
//
// and for the rows of EnterShortLoops, in place of Sort:
//
//   uint32_t Sum(const Keys& keys);

#ifndef DROVER_BENCH_ROWS_LOOP_ROWS_H_
#define DROVER_BENCH_ROWS_LOOP_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/harness/measure.h"
#include "bench/harness/row.h"

namespace drover::bench {

using Keys = std::vector<uint32_t>;

// The median time of `passes` loops, after one more to warm up.
template <class Runtime, class F>
double TimeLoops(const Config& config, int passes, int64_t count, F f) {
  Runtime runtime(config.threads);
  std::vector<double> millis;
  runtime.Run([&] {
    for (int pass = 0; pass <= passes; ++pass) {
      const Stopwatch watch;
      runtime.For(count, f);
      if (pass > 0) millis.push_back(watch.nanos() / 1e6);
    }
    return int64_t{0};
  });
  return Median(millis);
}

template <class Runtime>
Figure LightRow(const Config& config) {
  constexpr int kPasses = 20;
  Keys items(static_cast<size_t>(config.Scaled(10'000'000)));
  const double millis =
      TimeLoops<Runtime>(config, kPasses, std::ssize(items),
                         [data = items.data()](int64_t i) { data[i] += 1; });
  return Checked(millis, std::ranges::count(items, kPasses + 1),
                 std::ssize(items));
}

template <class Runtime>
Figure SkewedRow(const Config& config) {
  constexpr int kPasses = 3;
  const int64_t count = config.Scaled(10'000);
  std::vector<uint64_t> hashes(static_cast<size_t>(count));
  Keys visits(hashes.size());
  const double millis =
      TimeLoops<Runtime>(config, kPasses, count, [&](int64_t i) {
        const auto index = static_cast<size_t>(i);
        hashes[index] = Churn(hashes[index], i < count / 10 ? 10'000 : 100);
        ++visits[index];
      });
  return Checked(millis, std::ranges::count(visits, kPasses + 1), count);
}

inline uint32_t RandomKey(size_t i) {
  return static_cast<uint32_t>(Churn(i, 2));
}
inline uint32_t AscendingKey(size_t i) { return static_cast<uint32_t>(i); }
inline std::string RandomText(size_t i) { return std::to_string(Churn(i, 2)); }

template <class Runtime, auto kMakeItem, int64_t kItems>
Figure SortRow(const Config& config) {
  using Item = decltype(kMakeItem(0));
  std::vector<Item> items(static_cast<size_t>(config.Scaled(kItems)));
  for (size_t i = 0; i < items.size(); ++i) items[i] = kMakeItem(i);
  const auto fingerprint = [&] {
    int64_t sum = 0;
    for (const Item& item : items) {
      sum += static_cast<uint32_t>(Churn(std::hash<Item>()(item), 1));
    }
    return sum;
  };
  const int64_t expected = fingerprint();
  Runtime runtime(config.threads);
  const Stopwatch watch;
  runtime.Run([&] {
    runtime.Sort(items);
    return int64_t{0};
  });
  const double millis = watch.nanos() / 1e6;
  return Checked(millis, std::ranges::is_sorted(items) ? fingerprint() : -1,
                 expected);
}

// How many calls to time, of a loop over `count` items that are `gap_nanos`
// apart. The system may take some milliseconds to give a new thread a CPU of
// its own, so a trial lasts much longer than that.
inline int64_t CountCalls(const Config& config, int64_t count,
                          double gap_nanos) {
  return config.Scaled(count <= 100'000 && gap_nanos == 0 ? 10'000 : 1'000);
}

// The median time of a call of `loop`, in nanoseconds. Between two calls the
// thread computes for `gap_nanos`.
template <class Runtime, class Loop>
double TimeCalls(const Config& config, int64_t calls, double gap_nanos,
                 Loop loop) {
  Runtime runtime(config.threads);
  std::vector<double> nanos;
  runtime.Run([&] {
    for (int64_t call = 0; call < calls; ++call) {
      if (gap_nanos > 0) Burn(gap_nanos);
      const Stopwatch watch;
      loop(runtime);
      nanos.push_back(watch.nanos());
    }
    return int64_t{0};
  });
  return Median(nanos);
}

template <class Runtime>
Figure ShortForRow(const Config& config, int64_t count, double gap_nanos) {
  Keys items(static_cast<size_t>(count));
  const int64_t calls = CountCalls(config, count, gap_nanos);
  const double nanos =
      TimeCalls<Runtime>(config, calls, gap_nanos, [&](Runtime& runtime) {
        runtime.For(count, [data = items.data()](int64_t i) { data[i] += 1; });
      });
  return Checked(nanos, std::ranges::count(items, calls), count);
}

template <class Runtime>
Figure ReduceRow(const Config& config, int64_t count) {
  const Keys items(static_cast<size_t>(count), 1);
  int64_t total = 0;
  const int64_t calls = CountCalls(config, count, /*gap_nanos=*/0);
  const double nanos = TimeCalls<Runtime>(
      config, calls, /*gap_nanos=*/0,
      [&](Runtime& runtime) { total += runtime.Sum(items); });
  return Checked(nanos, total, count * calls);
}

template <class Runtime>
bool EnterSorts(const std::string& name, Side side) {
  Entries().insert(
      Entries().end(),
      {{"sort", name, side, SortRow<Runtime, RandomKey, 10'000'000>},
       {"sort_sorted", name, side, SortRow<Runtime, AscendingKey, 10'000'000>},
       {"sort_strings", name, side, SortRow<Runtime, RandomText, 500'000>}});
  return true;
}

template <class Runtime>
bool EnterLoops(const std::string& name, Side side) {
  Entries().insert(Entries().end(),
                   {{"for_light", name, side, LightRow<Runtime>},
                    {"for_skewed", name, side, SkewedRow<Runtime>}});
  return EnterSorts<Runtime>(name, side);
}

template <class Runtime>
bool EnterShortLoops(const std::string& name, Side side) {
  const auto enter_for = [&](const char* row, int64_t count, double gap_nanos) {
    Entries().push_back({row, name, side, [=](const Config& config) {
                           return ShortForRow<Runtime>(config, count,
                                                       gap_nanos);
                         }});
  };
  const auto enter_reduce = [&](const char* row, int64_t count) {
    Entries().push_back({row, name, side, [=](const Config& config) {
                           return ReduceRow<Runtime>(config, count);
                         }});
  };
  enter_for("for_1k", 1'000, 0);
  enter_for("for_10k", 10'000, 0);
  enter_for("for_100k", 100'000, 0);
  enter_for("for_100k_apart", 100'000, 100'000);
  enter_reduce("reduce_10k", 10'000);
  enter_reduce("reduce_1m", 1'000'000);
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_LOOP_ROWS_H_

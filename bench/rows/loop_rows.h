// The rows about parallel algorithms. A contender is a type with:
//
//   explicit Runtime(int threads);
//   int64_t Run(F f);                // Calls `f` where it can call these:
//   void For(int64_t count, F f);    // f(0) to f(count - 1).
//   void Sort(Keys& keys);

#ifndef DROVER_BENCH_ROWS_LOOP_ROWS_H_
#define DROVER_BENCH_ROWS_LOOP_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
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

template <class Runtime>
Figure SortRow(const Config& config) {
  Keys keys(static_cast<size_t>(config.Scaled(10'000'000)));
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = static_cast<uint32_t>(Churn(i, 2));
  }
  const auto fingerprint = [&] {
    return std::accumulate(keys.begin(), keys.end(), int64_t{0},
                           [](int64_t sum, uint32_t key) {
                             return sum + static_cast<uint32_t>(Churn(key, 1));
                           });
  };
  const int64_t expected = fingerprint();
  Runtime runtime(config.threads);
  const Stopwatch watch;
  runtime.Run([&] {
    runtime.Sort(keys);
    return int64_t{0};
  });
  const double millis = watch.nanos() / 1e6;
  return Checked(millis, std::ranges::is_sorted(keys) ? fingerprint() : -1,
                 expected);
}

template <class Runtime>
bool EnterLoops(const std::string& name, Side side) {
  Entries().insert(Entries().end(),
                   {{"for_light", name, side, LightRow<Runtime>},
                    {"for_skewed", name, side, SkewedRow<Runtime>},
                    {"sort", name, side, SortRow<Runtime>}});
  return true;
}

}  // namespace drover::bench

#endif  // DROVER_BENCH_ROWS_LOOP_ROWS_H_

// This is built with full optimisation for the processor at hand, so that the
// compiler vectorises loops and fuses multiplications with additions.

#include <cstddef>
#include <functional>
#include <random>
#include <vector>

#include "drover/drover.h"
#include "gtest/gtest.h"

namespace drover {
namespace {

TEST(ParallelReduce, RoundsAlikeWhereverItPauses) {
  // The cubes cancel in pairs, so the sum is nothing but rounding errors.
  std::vector<double> values(size_t{1024} * 976);
  std::mt19937 random(1);
  for (size_t i = 0; i < values.size(); i += 2) {
    values[i] = std::normal_distribution()(random);
    values[i + 1] = -values[i];
  }
  const auto sum = [&](const Executor& executor) {
    return ParallelReduce(executor, values, 0.0, std::plus<>(),
                          [](double x) { return x * x * x; })
        .value();
  };
  const double expected = sum(FixedPool<>(1));
  for (const int threads : {1, 2, 3}) {
    const FixedPool<> pool(threads);
    for (int i = 0; i < 10; ++i) ASSERT_EQ(sum(pool), expected);
  }
}

}  // namespace
}  // namespace drover

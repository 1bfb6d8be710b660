// A batch job: a set number of threads, and a future for each result.

#include <cstdint>
#include <iostream>
#include <vector>

#include "drover/drover.h"

int64_t CollatzSteps(int64_t n) {
  int64_t steps = 0;
  for (; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return steps;
}

int main() {
  drover::FixedPool<> pool(4);
  std::vector<drover::Future<int64_t>> results;
  for (int64_t n = 1; n <= 1000; ++n) {
    results.push_back(pool.Submit([n] { return CollatzSteps(n); }));
  }
  int64_t total = 0;
  for (drover::Future<int64_t>& result : results) total += result.Get().value();
  std::cout << total << " steps\n";
}

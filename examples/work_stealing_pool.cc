// A recursion that forks at every level, with no cutoff.

#include <cstdint>
#include <iostream>

#include "drover/drover.h"

// The routes from one corner of a grid to the other.
int64_t Routes(int right, int down) {
  if (right == 0 || down == 0) return 1;
  const auto [a, b] = drover::Join([=] { return Routes(right - 1, down); },
                                   [=] { return Routes(right, down - 1); });
  return a + b;
}

int main() {
  drover::WorkStealingPool<> pool;
  std::cout << pool.Submit([] { return Routes(10, 10); }).Get().value()
            << " routes\n";
}

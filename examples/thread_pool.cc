// A server's pool: it grows under a burst, and refuses what it cannot hold.

#include <iostream>
#include <latch>

#include "drover/drover.h"

int main() {
  std::latch backend_answers(1);
  drover::ThreadPool<drover::GrowFirst, drover::Abort> pool(
      {.name = "rpc",
       .core_threads = 2,
       .max_threads = 4,
       .queue_capacity = 6});
  int refused = 0;
  for (int request = 0; request < 12; ++request) {
    if (!pool.Execute([&] { backend_answers.wait(); }).ok()) ++refused;
  }
  std::cout << pool.Stats().threads << " threads, " << refused << " refused\n";
  backend_answers.count_down();
}

// A time-out that cancels a task, on one pool.

#include <iostream>
#include <stop_token>
#include <thread>

#include "drover/drover.h"

int main() {
  drover::ScheduledPool<> pool(2);
  drover::Future<const char*> search =
      pool.Submit([](const std::stop_token& stop) {
        while (!stop.stop_requested()) std::this_thread::yield();  // Searching.
        return "gave up";
      });
  drover::Future<void> timeout =
      pool.Schedule(absl::Milliseconds(20), [&] { search.Cancel(); });
  std::cout << search.Get().value_or("gave up") << "\n";
  return timeout.Get().ok() ? 0 : 1;
}

// Tasks that mostly wait: each gets a thread at once.

#include <chrono>
#include <iostream>
#include <thread>
#include <vector>

#include "drover/drover.h"

int main() {
  drover::CachedPool<> pool({.name = "fetch"});
  std::vector<drover::Future<int>> replies(20);
  for (drover::Future<int>& reply : replies) {
    reply = pool.Submit([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));  // A request.
      return 200;
    });
  }
  int good = 0;
  for (drover::Future<int>& reply : replies) good += reply.Get().ok() ? 1 : 0;
  std::cout << good << " replies\n";
}

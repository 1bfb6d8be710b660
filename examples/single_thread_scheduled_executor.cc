// A heartbeat and the tasks that read its state share a thread, so they need no
// lock.

#include <iostream>
#include <latch>

#include "drover/drover.h"

int main() {
  int beats = 0;
  std::latch three_beats(3);
  drover::SingleThreadScheduledExecutor<> loop;
  drover::Future<void> heartbeat = loop.ScheduleAtFixedRate(
      absl::ZeroDuration(), absl::Milliseconds(10), [&] {
        if (beats == 3) return;
        ++beats;
        three_beats.count_down();
      });
  three_beats.wait();
  heartbeat.Cancel();
  std::cout << loop.Submit([&] { return beats; }).Get().value() << " beats\n";
}

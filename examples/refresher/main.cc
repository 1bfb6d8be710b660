// Three refreshes against made-up backends, in real time but at a quicker pace.

#include <iostream>
#include <memory>
#include <string>

#include "examples/refresher/refresher.h"

int main() {
  drover::SingleThreadScheduledExecutor<> timers;
  const auto answers_after = [&](absl::Duration delay) {
    return [&timers, delay] {
      return timers.Schedule(delay, [] { return std::string("fresh"); });
    };
  };
  const auto fails_twice = [calls = std::make_shared<int>()] {
    return ++*calls % 3 == 0
               ? drover::MakeReadyFuture(std::string("fresh at last"))
               : drover::MakeFailedFuture<std::string>(
                     absl::UnavailableError("down"));
  };

  drover::Promise<void> enough;
  drover::Future<void> done = enough.GetFuture();
  int count = 0;
  drover::Future<void> job = refresh::KeepFresh(
      timers,
      {answers_after(absl::Milliseconds(1)), fails_twice,
       answers_after(absl::Hours(1))},
      [&](const refresh::Replies& replies) {
        std::cout << "refresh " << ++count << "\n";
        for (const auto& reply : replies) {
          std::cout << "  " << reply.value_or(reply.status().ToString())
                    << "\n";
        }
        if (count == 3) enough.Set();
      },
      {.period = absl::Milliseconds(300),
       .timeout = absl::Milliseconds(20),
       .retry = {.max_attempts = 5, .backoff = absl::Milliseconds(5)}});

  const bool finished = done.Get().ok();
  job.Cancel();
  return finished && absl::IsCancelled(job.Get()) ? 0 : 1;
}

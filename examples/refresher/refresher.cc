#include "examples/refresher/refresher.h"

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace refresh {

drover::Future<void> KeepFresh(const drover::ScheduledExecutor& timers,
                               std::vector<Backend> backends,
                               std::function<void(Replies)> publish,
                               const Pace& pace) {
  // The run lasts until its future is ready, so refreshes never overlap.
  auto refresh = [=, backends = std::move(backends),
                  publish = std::move(publish)] {
    std::vector<drover::Future<std::string>> fetches;
    fetches.reserve(backends.size());
    for (const Backend& backend : backends) {
      fetches.push_back(drover::Retry(timers, pace.retry, [=] {
        return drover::WithTimeout(timers, backend(), pace.timeout);
      }));
    }
    return drover::WhenAll(std::move(fetches)).Then(timers, publish);
  };
  return timers.ScheduleAtFixedRate(absl::ZeroDuration(), pace.period,
                                    std::move(refresh));
}

}  // namespace refresh

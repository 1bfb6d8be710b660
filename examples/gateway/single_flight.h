// Shares one fetch among all who ask for a key while that fetch is under way.
//
//   SingleFlight<Page> pages(pool);
//   drover::Future<Page> page = pages.Get(url, [url] { return Fetch(url); });
//
// Cancelling one caller's future does not disturb the others, and the fetch is
// cancelled when all of them are. Neither a value nor an error is kept once the
// fetch has ended. Every member is thread-safe.

#ifndef DROVER_EXAMPLES_GATEWAY_SINGLE_FLIGHT_H_
#define DROVER_EXAMPLES_GATEWAY_SINGLE_FLIGHT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "drover/drover.h"

namespace gateway {

template <class T>
class SingleFlight {
 public:
  using Fetch = std::function<drover::Future<T>()>;

  explicit SingleFlight(const drover::Executor& executor) : strand_(executor) {}

  // Joins the fetch of `key`, or starts one with `fetch`. That may outlive the
  // caller who starts it, so it must own what it uses.
  drover::Future<T> Get(std::string key, Fetch fetch) {
    return strand_.Submit(
        [this, key = std::move(key), fetch = std::move(fetch)] {
          if (auto joined = (*flights_)[key].result.Lock()) {
            return joined->GetFuture();
          }
          return Start(key, fetch).GetFuture();
        });
  }

  // How many keys are being fetched.
  drover::Future<size_t> size() const {
    return strand_.Submit([flights = flights_] { return flights->size(); });
  }

 private:
  struct Flight {
    uint64_t number = 0;
    // A strong reference would be a reader, and keep the fetch from ever being
    // cancelled.
    drover::WeakSharedFuture<T> result;
  };
  using Flights = std::map<std::string, Flight>;

  drover::SharedFuture<T> Start(const std::string& key, const Fetch& fetch) {
    const uint64_t number = ++started_;
    // Nothing waits for a cancelled fetch, so this shares the table instead of
    // borrowing it. By the time it runs, a newer fetch may have taken the key.
    const auto forget = [flights = flights_, key,
                         number](const absl::Status& /*status*/) {
      const auto found = flights->find(key);
      if (found != flights->end() && found->second.number == number) {
        flights->erase(found);
      }
      return drover::MakeReadyFuture();
    };
    // The fetch is a later task of the strand, so even one that fails at once
    // is in the table before `forget` looks for it.
    drover::SharedFuture<T> result =
        drover::Finally(strand_.Submit(fetch, {.name = "shared fetch"}), forget)
            .Share();
    (*flights_)[key] = {.number = number, .result = result};
    return result;
  }

  // Only tasks of the strand touch the members after it.
  const drover::Strand strand_;
  const std::shared_ptr<Flights> flights_ = std::make_shared<Flights>();
  uint64_t started_ = 0;
};

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_SINGLE_FLIGHT_H_

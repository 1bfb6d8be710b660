#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/rows/sync_rows.h"
#include "drover/drover.h"

namespace drover::bench {
namespace {

// With `kTryFirst`, these await only what they cannot do at once, as the faster
// of Asio's two contenders does.

template <bool kTryFirst>
Future<int64_t> SendAll(Channel<int64_t>& channel, int64_t items) {
  for (int64_t i = 1; i <= items; ++i) {
    if (kTryFirst && channel.TrySend(i).ok()) continue;
    co_await channel.Send(i);
  }
  co_return 0;
}

template <bool kTryFirst>
Future<int64_t> ReceiveAll(Channel<int64_t>& channel, int64_t items) {
  int64_t sum = 0;
  for (int64_t i = 0; i < items; ++i) {
    if constexpr (kTryFirst) {
      if (const absl::StatusOr<int64_t> item = channel.TryReceive();
          item.ok()) {
        sum += *item;
        continue;
      }
    }
    sum += *co_await channel.Receive();
  }
  co_return sum;
}

template <bool kTryFirst>
Future<int64_t> AcquireOften(int64_t times) {
  Semaphore semaphore(1);
  int64_t held = 0;
  for (int64_t i = 0; i < times; ++i) {
    if (kTryFirst && semaphore.TryAcquire()) {
      ++held;
      continue;
    }
    const auto permit = co_await semaphore.Acquire();
    held += permit.ok() ? 1 : 0;
  }
  co_return held;
}

template <class P, bool kTryFirst = false>
class Sync {
 public:
  explicit Sync(int threads) : pool_(threads) {}

  int64_t Pass(int pairs, int64_t items) {
    Channel<int64_t> channel(kChannelCapacity);
    std::vector<Future<int64_t>> jobs;
    for (int i = 0; i < pairs; ++i) {
      jobs.push_back(
          pool_.Submit([&] { return SendAll<kTryFirst>(channel, items); }));
      jobs.push_back(
          pool_.Submit([&] { return ReceiveAll<kTryFirst>(channel, items); }));
    }
    const std::vector<int64_t> sums = Collect(std::move(jobs)).Get().value();
    return std::reduce(sums.begin(), sums.end());
  }

  int64_t Acquire(int64_t times) {
    return pool_.Submit([=] { return AcquireOften<kTryFirst>(times); })
        .Get()
        .value();
  }

 private:
  P pool_;
};

const bool kEntered[] = {
    EnterSync<Sync<FixedPool<>>>("fixed", Side::kDrover),
    EnterSync<Sync<FixedPool<>, true>>("fixed, trying first", Side::kDrover),
    EnterSync<Sync<WorkStealingPool<>>>("stealing", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench

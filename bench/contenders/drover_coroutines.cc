#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/rows/coroutine_rows.h"
#include "bench/rows/fork_join_rows.h"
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

// Forks with Join, whose caller helps or waits as a oneTBB task_group's does.
class JoiningCoroutines {
 public:
  explicit JoiningCoroutines(int threads) : pool_(threads) {}

  int64_t Fib(int n) {
    return pool_.Submit([n] { return Fork(n); }).Get().value();
  }

  int64_t Skynet(int64_t leaves) {
    return pool_.Submit([leaves] { return ForkTen(0, leaves); }).Get().value();
  }

  static void Both(auto a, auto b) { Join(a, b); }

 private:
  static Future<int64_t> Fork(int n) {
    if (n < 2) co_return n;
    auto [first, second] =
        Join([n] { return Fork(n - 1); }, [n] { return Fork(n - 2); });
    const int64_t sum = *co_await first;
    co_return sum + *co_await second;
  }

  static Future<int64_t> ForkTen(int64_t first, int64_t leaves) {
    if (leaves == 1) co_return first;
    std::array<Future<int64_t>, 10> children;
    EachByBoth<JoiningCoroutines>(10, [&, each = leaves / 10](int i) {
      children[static_cast<size_t>(i)] = ForkTen(first + i * each, each);
    });
    int64_t sum = 0;
    for (Future<int64_t>& child : children) sum += *co_await child;
    co_return sum;
  }

  WorkStealingPool<> pool_;
};

class Coroutines {
 public:
  explicit Coroutines(int threads) : pool_(threads) {}

  int64_t AwaitReady(int64_t times) {
    return Run([times]() -> Future<int64_t> {
      int64_t done = 0;
      for (int64_t i = 0; i < times; ++i) done = *co_await Next(done);
      co_return done;
    });
  }

  int64_t Yield(int coroutines, int64_t times) {
    const auto yield = [this, times]() -> Future<int64_t> {
      int64_t done = 0;
      for (; done < times; ++done) co_await ResumeOn(executor_);
      co_return done;
    };
    std::vector<Future<int64_t>> jobs(static_cast<size_t>(coroutines));
    for (Future<int64_t>& job : jobs) job = pool_.Submit(yield);
    const std::vector<int64_t> counts = Collect(std::move(jobs)).Get().value();
    return std::reduce(counts.begin(), counts.end());
  }

  int64_t PingPong(int64_t times) {
    Channel<int64_t> there(1);
    Channel<int64_t> back(1);
    Future<void> echo = pool_.Submit([&]() -> Future<void> {
      for (int64_t i = 0; i < times; ++i) {
        const int64_t number = *co_await there.Receive();
        co_await back.Send(number + 1);
      }
    });
    const int64_t done = Run([&]() -> Future<int64_t> {
      int64_t number = 0;
      for (int64_t i = 0; i < times; ++i) {
        co_await there.Send(number);
        number = *co_await back.Receive();
      }
      co_return number;
    });
    return echo.Get().ok() ? done : -1;
  }

  int64_t Fib(int n) {
    return Run([this, n] { return Fork(n); });
  }

  int64_t Skynet(int64_t leaves) {
    return Run([this, leaves] { return ForkTen(0, leaves); });
  }

 private:
  int64_t Run(auto f) { return pool_.Submit(f).Get().value(); }

  static Future<int64_t> Next(int64_t number) { co_return number + 1; }

  Future<int64_t> Fork(int n) {
    if (n < 2) co_return n;
    Future<int64_t> first = pool_.Submit([this, n] { return Fork(n - 1); });
    const int64_t second = *co_await Fork(n - 2);
    co_return *co_await first + second;
  }

  Future<int64_t> ForkTen(int64_t first, int64_t leaves) {
    if (leaves == 1) co_return first;
    const int64_t each = leaves / 10;
    std::array<Future<int64_t>, 9> others;
    int64_t next = first;
    for (Future<int64_t>& other : others) {
      next += each;
      other = pool_.Submit([this, next, each] { return ForkTen(next, each); });
    }
    int64_t sum = *co_await ForkTen(first, each);
    for (Future<int64_t>& other : others) sum += *co_await other;
    co_return sum;
  }

  WorkStealingPool<> pool_;
  const Executor executor_ = pool_;
};

// The peers fork with a group of tasks, since none of those packaged has
// coroutines that do.
template <class C>
bool EnterForking(const char* name) {
  Entries().insert(
      Entries().end(),
      {{"group_fib", name, Side::kDrover, ForkingFibRow<C>},
       {"group_skynet", name, Side::kDrover, ForkingSkynetRow<C>}});
  return true;
}

const bool kEntered[] = {
    EnterForking<JoiningCoroutines>("coroutines, Join"),
    EnterForking<Coroutines>("coroutines, Submit"),
    EnterCoroutines<Coroutines>("stealing", Side::kDrover),
    EnterSync<Sync<FixedPool<>>>("fixed", Side::kDrover),
    EnterSync<Sync<FixedPool<>, true>>("fixed, trying first", Side::kDrover),
    EnterSync<Sync<WorkStealingPool<>>>("stealing", Side::kDrover),
};

}  // namespace
}  // namespace drover::bench

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <utility>
#include <vector>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/version.hpp>

#include "bench/rows/coroutine_rows.h"
#include "bench/rows/cost_rows.h"
#include "bench/rows/sync_rows.h"
#include "bench/rows/timer_rows.h"

namespace drover::bench {
namespace {

namespace asio = boost::asio;

class Asio {
  // The timer names the pool's own executor type, which is smaller and faster
  // than the default, type-erased one.
  using Timer = asio::steady_timer::rebind_executor<
      asio::thread_pool::executor_type>::other;

 public:
  explicit Asio(int threads) : pool_(static_cast<size_t>(threads)) {}

  void Execute(auto f) { asio::post(pool_, std::move(f)); }

  // With defer, `f` stays on the calling thread's own queue until the calling
  // task returns.
  void ExecuteFromTask(auto f) { asio::defer(pool_, std::move(f)); }

  std::future<int64_t> Submit(auto f) {
    std::packaged_task<int64_t()> task(f);
    std::future<int64_t> future = task.get_future();
    Execute([task = std::move(task)]() mutable { task(); });
    return future;
  }

  static int64_t Get(std::future<int64_t>& future) { return future.get(); }

  Timer Schedule(std::chrono::nanoseconds delay, auto f) {
    Timer timer(pool_.get_executor(), delay);
    timer.async_wait(
        [f = std::move(f)](boost::system::error_code error) mutable {
          if (!error) f();
        });
    return timer;
  }

  static bool Cancel(Timer& timer) { return timer.cancel() == 1; }

  // Cancelled handlers still run, and are queued ahead of this.
  void Settle() {
    Submit([] { return 0; }).get();
  }

 private:
  asio::thread_pool pool_;
};

// Asio has no semaphore, and its examples use a channel of one instead. One of
// them tries the operation before it awaits, since an await always goes through
// the executor. That is `kTryFirst`.
template <bool kTryFirst>
class AsioSync {
  using Executor = asio::thread_pool::executor_type;
  using Error = boost::system::error_code;
  using Channel =
      asio::experimental::concurrent_channel<Executor, void(Error, int64_t)>;
  using Job = asio::awaitable<int64_t, Executor>;
  static constexpr asio::use_awaitable_t<Executor> kAwait = {};

 public:
  explicit AsioSync(int threads) : pool_(static_cast<size_t>(threads)) {}

  int64_t Pass(int pairs, int64_t items) {
    Channel channel(pool_.get_executor(), kChannelCapacity);
    std::vector<std::future<int64_t>> jobs;
    for (int i = 0; i < pairs; ++i) {
      jobs.push_back(Spawn(SendAll(channel, items)));
      jobs.push_back(Spawn(ReceiveAll(channel, items)));
    }
    int64_t sum = 0;
    for (std::future<int64_t>& job : jobs) sum += job.get();
    return sum;
  }

  int64_t Acquire(int64_t times) {
    Channel permits(pool_.get_executor(), 1);
    return Spawn(AcquireOften(permits, times)).get();
  }

  int64_t AwaitReady(int64_t times) { return Spawn(AwaitOften(times)).get(); }

  int64_t Yield(int coroutines, int64_t times) {
    std::vector<std::future<int64_t>> jobs(static_cast<size_t>(coroutines));
    for (std::future<int64_t>& job : jobs) job = Spawn(YieldOften(times));
    int64_t done = 0;
    for (std::future<int64_t>& job : jobs) done += job.get();
    return done;
  }

  int64_t PingPong(int64_t times) {
    Channel there(pool_.get_executor(), 1);
    Channel back(pool_.get_executor(), 1);
    std::future<int64_t> echo = Spawn(Relay(there, back, times, 1));
    there.try_send(Error(), 0);
    const int64_t done = Spawn(Relay(back, there, times, 0)).get();
    echo.get();
    return done;
  }

 private:
  static Job Next(int64_t number) { co_return number + 1; }

  static Job AwaitOften(int64_t times) {
    int64_t done = 0;
    for (int64_t i = 0; i < times; ++i) done = co_await Next(done);
    co_return done;
  }

  static Job YieldOften(int64_t times) {
    const Executor executor = co_await asio::this_coro::executor;
    int64_t done = 0;
    for (; done < times; ++done) co_await asio::defer(executor, kAwait);
    co_return done;
  }

  static Job Relay(Channel& from, Channel& to, int64_t times, int64_t added) {
    int64_t number = 0;
    for (int64_t i = 0; i < times; ++i) {
      number = co_await from.async_receive(kAwait) + added;
      if (!to.try_send(Error(), number))
        co_await to.async_send(Error(), number, kAwait);
    }
    co_return number;
  }

  std::future<int64_t> Spawn(Job job) {
    return asio::co_spawn(pool_.get_executor(), std::move(job),
                          asio::use_future);
  }

  static Job SendAll(Channel& channel, int64_t items) {
    for (int64_t i = 1; i <= items; ++i) {
      if (kTryFirst && channel.try_send(Error(), i)) continue;
      co_await channel.async_send(Error(), i, kAwait);
    }
    co_return 0;
  }

  static Job ReceiveAll(Channel& channel, int64_t items) {
    int64_t sum = 0;
    const auto add = [&sum](Error /*error*/, int64_t item) { sum += item; };
    for (int64_t i = 0; i < items; ++i) {
      if (kTryFirst && channel.try_receive(add)) continue;
      sum += co_await channel.async_receive(kAwait);
    }
    co_return sum;
  }

  static Job AcquireOften(Channel& permits, int64_t times) {
    int64_t held = 0;
    for (int64_t i = 0; i < times; ++i) {
      if (!kTryFirst || !permits.try_send(Error(), 1)) {
        co_await permits.async_send(Error(), 1, kAwait);
      }
      permits.try_receive(
          [&held](Error /*error*/, int64_t one) { held += one; });
    }
    co_return held;
  }

  asio::thread_pool pool_;
};

const bool kEntered[] = {
    EnterCoroutines<AsioSync<true>>("Asio", Side::kPeer),
    EnterSync<AsioSync<false>>("Asio", Side::kPeer),
    EnterSync<AsioSync<true>>("Asio, trying first", Side::kPeer),
    EnterPoolEverywhere<Asio>("Asio", Side::kPeer),
    NoteVersion("Boost", BOOST_LIB_VERSION),
    EnterTimers<Asio>("Asio", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench

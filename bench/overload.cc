// How many replies are still in time when more is asked than can be served.
// docs/benchmarks.md has the results.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "bench/harness/measure.h"
#include "bench/harness/program.h"
#include "drover/drover.h"

ABSL_FLAG(absl::Duration, duration, absl::Seconds(3),
          "Of each load, from 10ms to 1m");
ABSL_FLAG(bool, check, false,
          "Fail unless Drover keeps 90% of its peak with flat memory");

namespace drover::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kThreads = 8;
constexpr std::chrono::milliseconds kHandler(5);
constexpr std::chrono::milliseconds kPatience(100);
constexpr double kCapacity = kThreads * 1000.0 / kHandler.count();

struct Request {
  void Handle(const std::atomic<bool>& over) {
    if (!over) std::this_thread::sleep_for(kHandler);
    in_time = !over && Clock::now() - sent <= kPatience;
    ++replies;
  }

  Clock::time_point sent;
  bool in_time = false;
  std::atomic<int> replies{0};
};

struct Shedding {
  static constexpr const char* kName = "Drover, shedding";

  void Send(Request& request, const std::atomic<bool>& over) {
    const auto turn_away = [&request](const absl::Status& /*why*/) {
      ++request.replies;
    };
    const absl::Status accepted =
        pool.Execute([&] { request.Handle(over); },
                     {.timeout = absl::FromChrono(kPatience - kHandler),
                      .on_drop = turn_away});
    if (!accepted.ok()) turn_away(accepted);
  }

  FixedPool<ShedByDelay, Abort> pool{kThreads};
};

struct Fifo {
  static constexpr const char* kName = "plain FIFO pool";

  void Send(Request& request, const std::atomic<bool>& over) {
    pool.Execute([&] { request.Handle(over); }).IgnoreError();
  }

  FixedPool<> pool{kThreads, {.queue_capacity = kUnbounded}};
};

struct Asio {
  static constexpr const char* kName = "Asio";

  ~Asio() { pool.join(); }

  void Send(Request& request, const std::atomic<bool>& over) {
    boost::asio::post(pool, [&] { request.Handle(over); });
  }

  boost::asio::thread_pool pool{kThreads};
};

struct Result {
  double in_time_per_second;
  // Heap bytes in use halfway through, above those in use at the start.
  double heap_at_half;
  double heap_at_end;
  bool one_reply_each;
};

// Requests arrive at random, whatever has become of earlier ones.
// `disturb(server, share)` is told how far along the load is.
template <class Server>
Result Load(double times_capacity, auto disturb) {
  const double seconds = absl::ToDoubleSeconds(absl::GetFlag(FLAGS_duration));
  std::vector<Request> requests(
      static_cast<size_t>(times_capacity * kCapacity * seconds));
  std::mt19937_64 random(1);
  std::exponential_distribution<double> gap(times_capacity * kCapacity);
  std::atomic<bool> over = false;
  Result result = {};
  std::chrono::duration<double> elapsed(0);
  {
    Server server;
    const double heap = HeapBytes();
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < requests.size(); ++i) {
      elapsed += std::chrono::duration<double>(gap(random));
      requests[i].sent =
          start + std::chrono::duration_cast<Clock::duration>(elapsed);
      std::this_thread::sleep_until(requests[i].sent);
      server.Send(requests[i], over);
      disturb(server,
              static_cast<double>(i) / static_cast<double>(requests.size()));
      if (i == requests.size() / 2) result.heap_at_half = HeapBytes() - heap;
    }
    result.heap_at_end = HeapBytes() - heap;
    std::this_thread::sleep_for(kPatience);
    over = true;  // Nobody is waiting any more.
  }
  result.in_time_per_second = static_cast<double>(std::ranges::count(
                                  requests, true, &Request::in_time)) /
                              elapsed.count();
  result.one_reply_each = std::ranges::all_of(
      requests, [](const Request& request) { return request.replies == 1; });
  return result;
}

template <class Server>
Result Measure(double load) {
  const Result result =
      Load<Server>(load, [](Server& /*server*/, double /*share*/) {});
  absl::PrintF("%4.1fx  %-18s %10.0f %13.0f %12.0f%s\n", load, Server::kName,
               result.in_time_per_second, result.heap_at_half / 1024,
               result.heap_at_end / 1024,
               result.one_reply_each ? "" : "  NOT ONE REPLY EACH");
  std::fflush(stdout);
  return result;
}

bool SurvivesResizeAndShutdown() {
  const auto disturb = [](Shedding& server, double share) {
    const int threads = share < 0.2 ? kThreads : share < 0.4 ? 2 : 4 * kThreads;
    if (share > 0.8) {
      server.pool.ShutdownNow();
    } else if (share > 0.79) {
      server.pool.Shutdown();
    } else if (server.pool.options().max_threads != threads) {
      server.pool.Reconfigure({.max_threads = threads}).IgnoreError();
    }
  };
  return Load<Shedding>(3, disturb).one_reply_each;
}

absl::Status Run() {
  if (absl::Status valid = InRange("duration", absl::GetFlag(FLAGS_duration),
                                   absl::Milliseconds(10), absl::Minutes(1));
      !valid.ok()) {
    return valid;
  }
  absl::PrintF(
      "%d threads, %d ms handlers, clients that give up after %d ms.\n\n"
      "load   server              in time/s  KiB half way   KiB at end\n",
      kThreads, kHandler.count(), kPatience.count());
  double peak = 0;
  double worst = kCapacity;
  bool flat = true;
  bool one_reply_each = true;
  for (const double load : {0.5, 1.0, 1.5, 2.0, 3.0, 5.0}) {
    const Result ours = Measure<Shedding>(load);
    for (const Result& result :
         {ours, Measure<Fifo>(load), Measure<Asio>(load)}) {
      peak = std::max(peak, result.in_time_per_second);
      one_reply_each &= result.one_reply_each;
    }
    if (load >= 1) worst = std::min(worst, ours.in_time_per_second);
    flat &= ours.heap_at_end - ours.heap_at_half < 128 * 1024;
  }
  one_reply_each &= SurvivesResizeAndShutdown();
  absl::PrintF(
      "\nFrom full load up, Drover keeps at least %.1f%% of the best figure "
      "above.\n"
      "Its memory is %s.\nThrough resizes and a shutdown too, %s.\n",
      100 * worst / peak, flat ? "flat" : "GROWING",
      one_reply_each ? "each request got one reply"
                     : "A REPLY WAS LOST OR DOUBLED");
  const bool missed =
      absl::GetFlag(FLAGS_check) && (worst <= 0.9 * peak || !flat);
  return one_reply_each && !missed ? absl::OkStatus()
                                   : absl::OutOfRangeError("a mark was missed");
}

}  // namespace
}  // namespace drover::bench

int main(int argc, char** argv) {
  return drover::bench::RunProgram(
      argc, argv, "loads three pools at 0.5 to 5 times their capacity",
      drover::bench::Run);
}

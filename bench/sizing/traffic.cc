#include "bench/sizing/traffic.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "bench/harness/measure.h"
#include "drover/runtime/coroutine.h"

namespace drover::bench {
namespace {

// Each load waits for the one before, so it pays in full for a cache miss.
void Walk(size_t bytes, int64_t visits) {
  struct alignas(64) Line {
    uint32_t next;
  };
  thread_local std::vector<Line> lines;
  thread_local uint32_t at = 0;
  if (lines.size() != bytes / sizeof(Line)) {
    std::vector<uint32_t> order(bytes / sizeof(Line));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::minstd_rand(1));
    lines.resize(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      lines[order[i]].next = order[(i + 1) % order.size()];
    }
    at = 0;
  }
  uint32_t line = at;
  for (; visits > 0; --visits) line = lines[line].next;
  at = line;
}

// Measured once, so that a task is the same work in every run.
double VisitsPerNano(const Workload& workload) {
  // The first call calibrates Burn, so make it while the machine is quiet.
  Burn(0);
  static std::map<size_t, double> known = {{0, 0}};
  const size_t bytes = workload.phases[0][0].working_set;
  if (!known.contains(bytes)) {
    known[bytes] = UnitsPerNano([bytes](int visits) { Walk(bytes, visits); });
  }
  return known[bytes];
}

}  // namespace

Traffic::Traffic(Pool& pool, Workload workload)
    : pool_(pool),
      workload_(std::move(workload)),
      visits_per_nano_(VisitsPerNano(workload_)) {
  for (int i = 0; i < workload_.clients; ++i) {
    if (workload_.as_coroutines) {
      RunClient();
    } else {
      Send(start_, /*again=*/true);
    }
  }
  if (workload_.rate > 0) {
    sender_ =
        std::jthread([this](const std::stop_token& stop) { SendAtRate(stop); });
  }
}

Traffic::~Traffic() {
  sender_.request_stop();
  pool_.ShutdownNow();
  pool_.AwaitTermination(absl::InfiniteDuration()).IgnoreError();
}

Service Traffic::Watch(absl::Duration duration) {
  refused_ = 0;
  const Nanos from = internal::Now();
  std::this_thread::sleep_for(absl::ToChronoNanoseconds(duration));
  const Nanos to = internal::Now();
  const auto refused = static_cast<double>(refused_);

  std::vector<double> waits;
  std::vector<double> latencies;
  for (Journal& journal : journals_) {
    const std::lock_guard lock(journal.mutex);
    for (const auto& [due, begin, end] : journal.records) {
      if (end < from || end >= to) continue;
      waits.push_back(static_cast<double>(begin - due) / 1e6);
      latencies.push_back(static_cast<double>(end - due) / 1e6);
    }
    journal.records.clear();
  }
  const double seconds = static_cast<double>(to - from) / 1e9;
  const auto ended = static_cast<double>(waits.size());
  return {ended / seconds, refused / std::max(ended + refused, 1.0),
          Percentile(waits, 0.99), Percentile(latencies, 0.5),
          Percentile(latencies, 0.99)};
}

void Traffic::SendAtRate(const std::stop_token& stop) {
  std::mt19937_64 random(2);
  std::exponential_distribution<double> gap(workload_.rate / 1e9);
  for (Nanos due = start_; !stop.stop_requested();) {
    // Sleep in short steps, so that a slow rate does not delay stopping.
    if (const Nanos early = due - internal::Now(); early > 0) {
      std::this_thread::sleep_for(
          std::chrono::nanoseconds(std::min<Nanos>(early, 50'000'000)));
      continue;
    }
    for (int i = 0; i < workload_.burst; ++i) Send(due, /*again=*/false);
    due += static_cast<Nanos>(
        workload_.burst > 1 ? workload_.burst / gap.lambda() : gap(random));
  }
}

void Traffic::CallBackend(absl::Duration wait) {
  const Backend& backend = workload_.backend;
  const Permit connection =
      backend.connections > 0 ? connections_.Acquire().Get().value() : Permit();
  const double callers = ++callers_;
  const double crowding =
      backend.capacity > 0 ? std::max(callers / backend.capacity, 1.0) : 1;
  std::this_thread::sleep_for(
      absl::ToChronoNanoseconds(wait * crowding * crowding));
  --callers_;
}

void Traffic::DoJob(Nanos due) {
  const Nanos begin = internal::Now();
  const auto phase = static_cast<size_t>(absl::Nanoseconds(begin - start_) /
                                         workload_.phase_length);
  const std::vector<Job>& jobs =
      workload_.phases[phase % workload_.phases.size()];
  const Job& job = jobs[Churn(static_cast<uint64_t>(begin), 1) % jobs.size()];
  const double nanos = absl::ToDoubleNanoseconds(job.cpu);
  if (job.working_set > 0) {
    Walk(job.working_set, static_cast<int64_t>(nanos * visits_per_nano_));
  } else {
    Burn(nanos);
  }
  CallBackend(job.wait);

  const Nanos end = internal::Now();
  Journal& journal =
      journals_[static_cast<size_t>(pool_.WorkerIndex().value_or(0)) %
                journals_.size()];
  const std::lock_guard lock(journal.mutex);
  journal.records.push_back({due, begin, end});
}

void Traffic::Send(Nanos due, bool again) {
  const auto run = [this, due, again] {
    DoJob(due);
    if (again) Send(internal::Now(), again);
  };
  if (!pool_.Execute(run).ok()) ++refused_;
}

// The destructor's ShutdownNow ends the loop.
Future<void> Traffic::RunClient() {
  for (;;) {
    const Nanos due = internal::Now();
    co_await ResumeOn(pool_);
    DoJob(due);
  }
}

}  // namespace drover::bench

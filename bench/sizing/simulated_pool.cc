#include "bench/sizing/simulated_pool.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/time/time.h"
#include "drover/runtime/histogram.h"

namespace drover::bench {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// A batch must be short beside the tuner's period, or it would look like many
// quick tasks. A backend that thrashes can stretch one a thousandfold.
int64_t BatchSizeFor(const SimulatedLoad& load) {
  const bool thrashes = load.before.thrashing > 0 || load.after.thrashing > 0;
  return std::llround(
      std::ceil((thrashes ? 0.001 : 0.01) / load.after.length()));
}

void Record(Histogram& histogram, double seconds, int64_t weight) {
  if (weight == 0) return;
  histogram.counts[Histogram::BucketOf(std::llround(seconds * 1e9))] += weight;
  histogram.sum += absl::Seconds(seconds * static_cast<double>(weight));
}

}  // namespace

SimulatedPool::SimulatedPool(const SimulatedLoad& load, int threads)
    : load_(load),
      batch_(BatchSizeFor(load)),
      dice_(load.seed * 1'000 + static_cast<uint64_t>(threads)),
      next_arrival_(load.rate > 0 ? 0 : kNever),
      threads_(threads) {
  for (int i = 0; i < load.clients; ++i) Submit();
}

void SimulatedPool::Resize(int threads) {
  threads_ = threads;
  StartQueued();
}

const Conditions& SimulatedPool::conditions() const {
  return now_ < load_.change_at ? load_.before : load_.after;
}

// The length of a stage, for a whole batch.
double SimulatedPool::Draw(double mean) {
  double factor = 1;
  if (load_.spread == SimulatedLoad::Spread::kExponential) {
    factor = dice_.Exponential();
  } else if (load_.spread == SimulatedLoad::Spread::kHeavyTail) {
    // One task in a hundred takes over eight times the mean.
    constexpr double kSigma = 1.25;
    factor = std::exp(kSigma * dice_.Normal() - kSigma * kSigma / 2);
  }
  const auto batch = static_cast<double>(batch_);
  return mean * batch * (1 + (factor - 1) / std::sqrt(batch)) / speed_;
}

// The share of a CPU that each computing task gets.
double SimulatedPool::CpuSpeed() const {
  const double cpus = load_.cpus * (1 - conditions().neighbours);
  return std::min(
      cpus / static_cast<double>(std::max<size_t>(computing_.size(), 1)), 1.0);
}

void SimulatedPool::PassTime(double until) {
  const double seconds = until - std::exchange(now_, until);
  const auto computing = static_cast<double>(computing_.size());
  const double on_cpu = computing * CpuSpeed();
  cpu_progress_ += CpuSpeed() * seconds;
  busy_time_ += running_ * seconds;
  cpu_time_ += on_cpu * seconds;
  cpu_wait_ += (computing - on_cpu) * seconds;
  idle_cpu_time_ +=
      (load_.cpus * (1 - conditions().neighbours) - on_cpu) * seconds;
}

void SimulatedPool::RunUntil(double time) {
  for (;;) {
    const double computed =
        computing_.empty()
            ? kNever
            : now_ + std::max(computing_.top().end - cpu_progress_, 0.0) /
                         CpuSpeed();
    const double unblocked = blocked_.empty() ? kNever : blocked_.top().end;
    const double next =
        std::min({computed, unblocked, next_arrival_, next_speed_change_});
    PassTime(std::min(next, time));
    if (next > time) return;
    if (next == next_speed_change_) {
      speed_ = std::exp(load_.noise * dice_.Normal());
      next_speed_change_ += 0.1;
    } else if (next == next_arrival_) {
      Submit();
      next_arrival_ +=
          dice_.Exponential() * static_cast<double>(batch_) / load_.rate;
    } else {
      Heap& heap = next == computed ? computing_ : blocked_;
      const Task task = heap.top();
      heap.pop();
      Advance(task);
    }
  }
}

// As in a real pool, fewer waits are timed while the queue is long.
void SimulatedPool::Submit() {
  totals_.stats.submitted += batch_;
  const bool is_sample = 16 * ++since_sample_ > std::ssize(queue_);
  queue_.push_back(
      {now_, is_sample ? batch_ * std::exchange(since_sample_, 0) : 0});
  StartQueued();
}

void SimulatedPool::StartQueued() {
  for (; running_ < threads_ && !queue_.empty(); queue_.pop_front()) {
    ++running_;
    if (idle_threads_.empty()) {
      idle_threads_.push_back(totals_.work_by_thread.size());
      totals_.work_by_thread.push_back(0);
    }
    const auto [since, weight] = queue_.front();
    Record(totals_.stats.queue_wait,
           (now_ - since) / static_cast<double>(batch_), weight);
    // Tasks that crowd the CPUs lose their caches to each other.
    const double crowding = 1 + 0.3 * (1 - CpuSpeed());
    computing_.push({cpu_progress_ + crowding * Draw(conditions().cpu), now_,
                     idle_threads_.back(), Stage::kComputing});
    idle_threads_.pop_back();
  }
}

void SimulatedPool::Advance(Task task) {
  if (task.stage == Stage::kComputing && conditions().delay > 0) {
    task.stage = Stage::kDelayed;
    task.end = now_ + Draw(conditions().delay);
    return blocked_.push(task);
  }
  if (task.stage != Stage::kCalling && conditions().call > 0) {
    awaiting_connection_.push_back(task);
  } else {
    if (task.stage == Stage::kCalling) --callers_;
    Finish(task);
  }
  for (; callers_ < conditions().connections && !awaiting_connection_.empty();
       awaiting_connection_.pop_front()) {
    Call(awaiting_connection_.front());
  }
}

void SimulatedPool::Call(Task task) {
  const Conditions& backend = conditions();
  ++callers_;
  const double slowdown =
      std::pow(std::max(callers_ / backend.capacity, 1.0), backend.thrashing) *
      (1 +
       backend.convoy * static_cast<double>(awaiting_connection_.size() - 1));
  const bool is_stalled =
      now_ < load_.change_at && now_ >= load_.change_at - load_.stall;
  task.stage = Stage::kCalling;
  task.end =
      (is_stalled ? load_.change_at : now_) + slowdown * Draw(backend.call);
  blocked_.push(task);
}

void SimulatedPool::Finish(const Task& task) {
  --running_;
  idle_threads_.push_back(task.thread);
  totals_.work_by_thread[task.thread] += batch_;
  totals_.stats.completed += batch_;
  Record(totals_.stats.run_time,
         (now_ - task.start) / static_cast<double>(batch_), batch_);
  load_.clients > 0 ? Submit() : StartQueued();
}

LoadSnapshot SimulatedPool::Snapshot() const {
  LoadSnapshot snapshot = totals_;
  snapshot.time = absl::Seconds(now_);
  snapshot.stats.threads = std::max(threads_, running_);
  snapshot.stats.active = running_;
  snapshot.stats.queued = std::ssize(queue_);
  snapshot.busy_time = absl::Seconds(busy_time_);
  snapshot.process_cpu_time = snapshot.cpu_time = absl::Seconds(cpu_time_);
  snapshot.has_cpu_wait = load_.has_cpu_wait;
  if (load_.has_cpu_wait) snapshot.cpu_wait = absl::Seconds(cpu_wait_);
  snapshot.cpus = load_.cpus;
  snapshot.idle_cpu_time = absl::Seconds(idle_cpu_time_);
  return snapshot;
}

}  // namespace drover::bench

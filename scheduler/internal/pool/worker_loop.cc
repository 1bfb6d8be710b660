#include "drover/scheduler/internal/pool/worker_loop.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/os/process.h"
#include "drover/runtime/internal/sync/backoff.h"
#include "drover/runtime/internal/task/thread_context.h"

namespace drover::internal {

namespace {

// Runs one piece of work, if there is any.
bool RunNext(Worker& worker, PoolShared& pool, PoolRunner& runner) {
  for (const auto& source : pool.sources) {
    if (source->RunNext(worker)) return true;
  }
  // A stealing source has tried the shared queue in its turn.
  return !pool.traits.steals && runner.RunFrom(worker, pool.run_queue);
}

// Retires `worker` if the pool is above its max_threads, and returns whether it
// did.
bool TryRetireSurplus(Worker& worker, PoolShared& pool) {
  const int max = pool.options.limits().max;
  return pool.threads.count() > max &&
         (worker.local == nullptr || worker.local->empty()) &&
         pool.threads.TryRetire(
             [max](const PoolCounts& counts) { return counts.threads > max; });
}

}  // namespace

void WorkerLoop::Run() {
  Start();
  // Unlike the members, these need not be loaded again after each task.
  Worker& worker = worker_;
  PoolShared& pool = pool_;
  for (int64_t streak = 1; !TryRetireSurplus(worker, pool);) {
    if (pool.pause.paused()) [[unlikely]] {
      WaitWhilePaused();
      continue;
    }
    worker.steps.Add(1);
    worker.over_bound = 0;
    if (RunNext(worker, pool, runner_)) {
      index_.Release();
      if (worker.migration_backoff.pending()) [[unlikely]] {
        worker.migration_backoff.StandAside(worker, pool);
      }
      if (++streak % ContentionBackoff::kWindow == 0) [[unlikely]] {
        contention_backoff_.Check(worker, pool, streak);
      }
      continue;
    }
    if (streak > 0) idle_since_ = kNever;
    pool.idle.StartSearching(worker.member);
    if (!Spin(std::exchange(streak, 0)) && !Park()) break;
  }
  Exit();
}

void WorkerLoop::Start() {
  this_thread.executor = &pool_.executor;
  this_worker = &worker_;
  BlockCache::OnWorkerStart();
  worker_.pool = &pool_;
  worker_.index_lease = &index_;
  worker_.thread_id = ThisThreadId();
  worker_.current_task.SetThread(worker_.index, worker_.thread_id);
  worker_.cpu_meter.Start();
  worker_.steps.Add(1);
  worker_.over_bound = 0;
  for (const auto& source : pool_.sources) source->OnThreadStart(worker_);

  // Workers that went to sleep while the pool had no thread to spare have no
  // alarm. With this thread it has one, so they must time their keep-alive.
  const int kept = pool_.options.threads_to_keep();
  if (pool_.threads.count() > kept && kept < pool_.options.limits().core) {
    pool_.idle.WakeAll();
  }
  if (!worker_.first_task) return pool_.idle.StartSearching(worker_.member);
  runner_.Run(worker_, worker_.first_task, /*room=*/true,
              {worker_.requested_at, 1});
  index_.Release();
}

void WorkerLoop::Exit() {
  for (const auto& source : pool_.sources) source->OnThreadExit(worker_);
  if (worker_.local != nullptr) worker_.local->queue().ReleaseSpare();
  BlockCache::OnWorkerExit();
  pool_.board.RemoveThisThread();
  worker_.cpu_meter.Stop(monitor_.measured());
  this_thread.executor = nullptr;
  this_worker = nullptr;
  // A producer may have counted on this worker, so it leaves as the last
  // searcher would, and wakes another if there is work.
  pool_.idle.StartSearching(worker_.member);
  pool_.StopSearching(worker_);
  // Other workers of a draining pool may have stayed for a task that it ran.
  if (!pool_.running()) pool_.idle.WakeAll();
}

void WorkerLoop::WaitWhilePaused() {
  pool_.StopSearching(worker_);
  worker_.cpu_meter.Sleep(Now());
  pool_.quiescence.OnSleep();
  pool_.pause.WaitWhilePaused();
  pool_.quiescence.OnWake();
  worker_.cpu_meter.Wake(Now());
  // As a searcher, it passes on whatever work it leaves, such as an alarm.
  pool_.idle.StartSearching(worker_.member);
}

bool WorkerLoop::Spin(int64_t streak) {
  constexpr int kCatchUpPause = 6;
  const bool was_running = pool_.running();
  // With a busy worker for each CPU, a spinner may be keeping one waiting.
  if (pool_.CountBusy() - pool_.options.blocked() >= pool_.cpus ||
      pool_.idle.searching() > std::max(2, pool_.cpus / 2) ||
      (!was_running && streak == 0)) {
    return false;
  }
  // Having caught up with a busy producer, let it get ahead again. Tasks then
  // cross between the cores in batches rather than a cache line at a time.
  if (streak > 2) Backoff::Pause(kCatchUpPause);
  return spinner_.SpinUntil(
      [&] { return pool_.HasWork() || pool_.running() != was_running; });
}

bool WorkerLoop::Park() {
  const bool draining = !pool_.running();
  const Nanos drain_check = draining ? monitor_.CheckDrain() : kNever;
  // A producer may be waiting for the workers' own queues to shrink.
  if (worker_.local != nullptr) pool_.room_freed.NotifyLine();
  const Nanos now = Now();
  idle_since_ = std::min(idle_since_, now);

  const auto has_work = [&] {
    return pool_.HasWork() ||
           pool_.threads.count() > pool_.options.limits().max;
  };
  bool retired = false;
  const auto plan_sleep = [&]() -> std::optional<Nanos> {
    worker_.parks.Add(1);
    pool_.run_queue.sampler().Restart();
    if (worker_.local != nullptr) worker_.local->sampler().Restart();
    if (!draining && !pool_.running()) return std::nullopt;
    const Nanos chores = std::min(drain_check, ReleaseSpareMemory(now));
    const Nanos alarm = SetAlarm();
    if (alarm != kNever) return std::min(alarm, chores);
    if (draining || NextExpiry() <= now) {
      retired = TryRetireIdle(/*first_source=*/0);
      if (retired) return std::nullopt;
      idle_since_ = now;
    }
    return std::min(NextExpiry(), chores);
  };
  if (worker_.local != nullptr) worker_.local->forks().ReleaseSpare();
  BlockCache::OnWorkerSleep(/*is_last=*/pool_.CountBusy() <= 0);
  worker_.cpu_meter.Sleep(now);
  pool_.quiescence.OnSleep();
  pool_.idle.Park(worker_.member, has_work, plan_sleep);
  pool_.quiescence.OnWake();
  worker_.cpu_meter.Wake(Now());
  for (const auto& source : pool_.sources) source->ClearAlarm(worker_);
  if (!retired) pool_.HelpToWake();
  return !retired;
}

Nanos WorkerLoop::SetAlarm() {
  Nanos alarm = kNever;
  for (const auto& source : pool_.sources) {
    alarm = std::min(alarm, source->SetAlarm(worker_));
  }
  return alarm;
}

Nanos WorkerLoop::NextExpiry() const {
  const int threads = pool_.threads.count();
  const bool surplus = threads > pool_.options.threads_to_keep() &&
                       (threads > 1 || jobs_.CountHolds() == 0);
  return surplus ? After(idle_since_, pool_.options.keep_alive()) : kNever;
}

// The queues keep the memory of a burst for a while, in case another follows.
// Frees it if that time is over, and otherwise returns when it will be. The
// memory of a small burst goes at once, since waking up to free it would cost
// more than allocating it again.
Nanos WorkerLoop::ReleaseSpareMemory(Nanos now) {
  constexpr Nanos kLongestKept = 1'000'000'000;
  const Nanos due =
      After(idle_since_, std::min(kLongestKept, pool_.options.keep_alive()));
  Nanos next = kNever;
  for (RunQueue* const run_queue : {&pool_.run_queue, worker_.local}) {
    if (run_queue == nullptr || !run_queue->queue().has_extra_spare()) continue;
    constexpr int64_t kSmallBurst = 4'096;
    const LockFreeQueue<Task>* const blocks = run_queue->queue().as_default();
    if (due <= now || !pool_.running() ||
        (blocks != nullptr && blocks->spare_items() <= kSmallBurst)) {
      run_queue->queue().ReleaseSpare();
    } else {
      next = due;
    }
  }
  return next;
}

// Retires the worker if the sources from `first_source` on can spare it, and
// the pool either has drained or is above the threads that it keeps.
//
// A draining pool lets its idle threads go, as the JDK's does. Once it has had
// to start one again it keeps them until all is done, or a job of many small
// loops would start a thread for each. The last worker to go idle sees that no
// other is busy, and wakes the rest as it leaves.
bool WorkerLoop::TryRetireIdle(size_t first_source) {
  if (first_source < pool_.sources.size()) {
    return pool_.sources[first_source]->IfWorkerIsSpare(
        [&] { return TryRetireIdle(first_source + 1); });
  }
  const int kept = pool_.options.threads_to_keep();
  return pool_.threads.TryRetire([&](const PoolCounts& counts) {
    if (counts.waiting() >= 0) return false;
    if (counts.threads > kept && counts.threads > 1) return true;
    const bool drained =
        counts.closed && (!pool_.threads.started_while_draining() ||
                          (counts.unfinished == 0 && pool_.CountBusy() <= 0));
    return (drained || counts.threads > kept) && jobs_.CountHolds() == 0;
  });
}

}  // namespace drover::internal

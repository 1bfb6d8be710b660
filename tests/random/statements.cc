// Interpreter: running the nodes that give no future.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/callable.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sleep_until.h"
#include "tests/random/sync_objects.h"

namespace drover::random_test {

void Interpreter::RunStatement(const Node& node, const Scope& scope) {
  switch (node.kind) {
    case Kind::kExecute:
    case Kind::kTryExecute:
    case Kind::kPost:
      return Execute(node, scope);
    case Kind::kLoop:
      return node.variant == Variant::kSort ? RunSort(node)
                                            : RunLoop(node, scope);
    case Kind::kJoin: {
      Scope inner = scope;
      inner.executor = kNoExecutor;  // Another worker may take a branch.
      const auto [left, right] =
          Join([&] { return RunPlain(node.inputs[0], inner); },
               [&] { return RunPlain(node.inputs[1], inner); });
      Read(node.inputs[0], left);
      return Read(node.inputs[1], right);
    }
    case Kind::kBlockingRegion: {
      const BlockingRegion region;
      return Read(node, RunPlain(node, scope));
    }
    case Kind::kPause:
      return node.micros == 0 ? std::this_thread::yield()
                              : absl::SleepFor(DelayOf(node));
    case Kind::kRendezvous: {
      // The wait is limited, because the other tasks may have been refused.
      const absl::Time limit = absl::Now() + absl::Milliseconds(3);
      at_rendezvous_.Add(1);
      return SleepUntil([&] {
        return at_rendezvous_.load() >= node.count || absl::Now() > limit;
      });
    }
    case Kind::kWorkerIndex: {
      const int pool = oracle_.program().BaseOf(node.executor);
      if (const std::optional<int> index =
              executors_.handle(pool).WorkerIndex()) {
        oracle_.UseWorkerIndex(node, pool, *index, DelayOf(node));
      }
      return;
    }
    case Kind::kTrySend:
      return static_cast<void>(channels_.TrySend(node, channels_.of(node)));
    case Kind::kTryReceive:
      return static_cast<void>(Channels::TryReceive(node, channels_.of(node)));
    case Kind::kClose:
      return channels_.of(node).Close();
    case Kind::kResize:
      return locks_.Resize(node);
    case Kind::kResumeOn:
    case Kind::kSleep:
    case Kind::kAwaitEvent:
    case Kind::kAwaitTask:
      return;  // RunCoroutine awaits these.
    default:
      Fail("interpreter", node, "is no statement");
  }
}

void Interpreter::Execute(const Node& node, Scope scope) {
  // Nothing can wait for such a task, or cancel it.
  scope.lender = nullptr;
  scope.cancel = nullptr;
  const Executor& executor = executors_.handle(node.executor);
  WithCallable(node, scope, node.executor, [&](auto callable) {
    TaskRecord& record = callable.capture.record();
    if (node.kind == Kind::kPost) {
      return oracle_.CheckPost(
          record, [&] { return executor.Post(std::move(callable)); });
    }
    TaskOptions options =
        node.options ? OptionsOf(callable.capture) : TaskOptions();
    absl::Status status;
    if (node.kind == Kind::kTryExecute) {
      Task task = std::move(callable);
      status = executor.TryExecute(task);
      if (!status.ok() && !task)
        Fail("one outcome", node, "lost a task that was refused");
    } else if (node.options) {
      status = executor.Execute(std::move(callable), std::move(options));
    } else {
      status = executor.Execute(std::move(callable));
    }
    (status.ok() ? record.accepted : record.refused).store(true);
  });
}

std::unique_ptr<OpenGroup> Interpreter::StartGroup(const Node& node,
                                                   Scope scope) {
  const bool collects = node.variant == Variant::kCollectErrors;
  // Any other group or scope is cancelled, if only by its first error.
  scope.cancel = oracle_.NewCancelScope(
      scope.cancel,
      /*marked=*/!collects && node.variant != Variant::kScopeDrained);
  auto group = std::make_unique<OpenGroup>();
  if (node.is_scope()) {
    group->scope.emplace(executors_.handle(node.executor));
  } else {
    group->tasks.emplace(
        executors_.handle(node.executor),
        TaskGroupOptions{
            .max_in_flight = node.count == 0 ? kUnbounded : node.count,
            .collect_errors = collects});
  }
  if (node.has_deadline()) {
    const ScheduledExecutor& timers = executors_.timers(node.timers);
    if (node.variant == Variant::kRescheduled)
      group->tasks->CancelAfter(timers, kForever);
    group->tasks->CancelAfter(timers, DelayOf(node));
  }
  for (const Node& task : node.inputs) {
    WithCallable(task, scope, node.executor, [&](auto callable) {
      const auto spawn = [&](auto... options) {
        if (group->tasks) {
          return group->tasks->Spawn(std::move(callable),
                                     std::move(options)...);
        }
        group->scope->Spawn(std::move(callable), std::move(options)...)
            .IgnoreError();
      };
      // A group's task that does not run calls on_drop, whatever the reason.
      callable.capture.record().accepted.store(true);
      task.options ? spawn(OptionsOf(callable.capture)) : spawn();
    });
  }
  return group;
}

void Interpreter::FinishGroup(const Node& node,
                              std::unique_ptr<OpenGroup> group) {
  if (group->scope) return FinishScope(node, *group->scope);
  switch (node.variant) {
    case Variant::kUnwaited:
      return;
    case Variant::kWhenDone:
      return Read(node, group->tasks->WhenDone().Get());
    case Variant::kCollectErrors:
      for (const absl::Status& error : group->tasks->WaitForAllErrors())
        Read(node, error);
      return;
    case Variant::kUnwound:
#ifdef __cpp_exceptions
      try {
        const std::unique_ptr<OpenGroup> unwound = std::move(group);
        throw std::runtime_error("leaving the scope of a group");
      } catch (const std::runtime_error&) {
        return;
      }
#endif
    case Variant::kCancelled:
      group->tasks->Cancel();
      [[fallthrough]];
    default:
      return Read(node, group->tasks->Wait());
  }
}

void Interpreter::FinishScope(const Node& node, AsyncScope& scope) {
  if (node.variant == Variant::kScopeLeft) return;
  if (node.variant == Variant::kScopeCancelled) scope.Cancel();
  Future<void> drained = scope.Drain();
  if (node.variant == Variant::kScopeTimed) {
    drained = WithTimeout(executors_.timers(node.timers), std::move(drained),
                          DelayOf(node));
  }
  if (drained.Get().ok() &&
      (scope.size() != 0 || node.variant == Variant::kScopeCancelled)) {
    Fail("scope", node, "drained although it had jobs or was cancelled");
  }
  if (scope.Spawn([] {}).ok()) Fail("scope", node, "took a job after Drain");
}

void Interpreter::RunLoop(const Node& node, Scope scope) {
  const Executor& executor = executors_.handle(node.executor);
  scope.executor = kNoExecutor;  // An item may run on the caller's thread.
  const std::stop_source stop;
  // `runs` has no atomics, so that ThreadSanitizer sees a loop that ends early.
  std::vector<int> runs(static_cast<size_t>(node.count));
  const auto item = [&](int64_t i) -> absl::StatusOr<int> {
    ++runs.at(static_cast<size_t>(i));
    if (node.variant == Variant::kCancelled)
      std::stop_source(stop).request_stop();
    const Result result = RunPlain(node, scope);
    if (!result.ok()) return result.status();
    return result->number();
  };

  absl::Status status;
  if (node.variant == Variant::kReduce) {
    const absl::StatusOr<int> sum =
        ParallelReduce(executor, 0, node.count, 0, std::plus<>(), item);
    if (sum.ok() && *sum != node.count * node.id)
      Fail("result", node, "gave a wrong sum");
    status = sum.status();
  } else if (node.variant == Variant::kTransform) {
    std::vector<int> items(runs.size());
    std::iota(items.begin(), items.end(), 0);
    status = ParallelTransform(executor, items, items, item);
    if (status.ok() &&
        std::count(items.begin(), items.end(), node.id) != node.count) {
      Fail("result", node, "gave a wrong output");
    }
  } else {
    status = ParallelFor(executor, 0, node.count, item, stop.get_token());
  }

  Read(node, status);
  for (const int count : runs) {
    if (count > 1 || (count == 0 && status.ok()))
      Fail("result", node, "repeated or skipped an item");
    if (node.ending != Ending::kValue && status.ok())
      Fail("error lost", node, "succeeded although an item failed");
  }
}

void Interpreter::RunSort(const Node& node) {
  std::vector<int> items(static_cast<size_t>(node.count) * 200);
  std::iota(items.rbegin(), items.rend(), 0);
  if (ParallelSort(executors_.handle(node.executor), items).ok() &&
      !std::is_sorted(items.begin(), items.end())) {
    Fail("result", node, "left its items unsorted");
  }
}

}  // namespace drover::random_test

// From an executor's template arguments to its ErasedPolicies.

#ifndef DROVER_SCHEDULER_INTERNAL_CONFIG_POLICY_SET_H_
#define DROVER_SCHEDULER_INTERNAL_CONFIG_POLICY_SET_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/policies/growth.h"
#include "drover/policies/internal/pick.h"
#include "drover/policies/keep_alive.h"
#include "drover/policies/rejection.h"
#include "drover/policies/shedding.h"
#include "drover/policies/thread_factory.h"
#include "drover/queues/lock_free_queue.h"
#include "drover/queues/queue.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/task.h"
#include "drover/runtime/task_info.h"
#include "drover/runtime/thread.h"
#include "drover/scheduler/internal/config/erased_policies.h"
#include "drover/scheduler/internal/config/preset.h"
#include "drover/scheduler/internal/pool/task_queue.h"
#include "drover/scheduler/pool_options.h"

namespace drover {
struct WithTimers;
}  // namespace drover

namespace drover::internal {

template <class P>
using IsQueue = std::bool_constant<Queue<P>>;
template <class P>
using IsRejection = std::bool_constant<RejectionPolicy<P>>;
template <class P>
using IsKeepAlive = std::bool_constant<KeepAlivePolicy<P>>;
template <class P>
using IsGrowth = std::bool_constant<GrowthPolicy<P>>;
template <class P>
using IsShedding = std::bool_constant<SheddingPolicy<P>>;
template <class P>
using IsFactory = std::bool_constant<ThreadFactory<P>>;

template <class P>
concept Policy = Queue<P> || RejectionPolicy<P> || KeepAlivePolicy<P> ||
                 GrowthPolicy<P> || SheddingPolicy<P> || ThreadFactory<P>;

// `Q::Settings`, or an empty type for a queue that has none.
template <class Q>
struct SettingsOf : std::type_identity<std::monostate> {};
template <QueueWithSettings Q>
struct SettingsOf<Q> : std::type_identity<typename Q::Settings> {};

// The policies of an executor of that preset with the template arguments `P`.
template <Preset kPreset, class... P>
class PolicySet {
  using TheQueue = typename Pick<IsQueue, LockFreeQueue<Task>, P...>::type;
  using Rejection = typename Pick<
      IsRejection,
      std::conditional_t<kPreset == Preset::kThreadPool, Abort, Block>,
      P...>::type;
  using KeepAlive = typename Pick<IsKeepAlive, KeepCore, P...>::type;
  using Growth = typename Pick<IsGrowth, QueueFirst, P...>::type;
  using Shedding = typename Pick<IsShedding, void, P...>::type;
  using Factory = typename Pick<IsFactory, DefaultThreadFactory, P...>::type;
  using QueueSettings = typename SettingsOf<TheQueue>::type;

  static_assert(
      ((Policy<P> || std::same_as<P, WithTimers>) && ...),
      "a template argument is not a queue, a rejection, keep-alive, "
      "growth or shedding policy, or a thread factory; if it is meant as one, "
      "check that its member is const and has the types of the concept");
  static_assert(
      !kIsAmong<WithTimers, P...> || TraitsOf(kPreset).steals,
      "WithTimers is only for a WorkStealingPool: the other pools with "
      "timers are the two scheduled executors");
  static_assert(kCountOf<IsQueue, P...> <= 1, "more than one queue");
  static_assert(kCountOf<IsRejection, P...> <= 1,
                "more than one rejection policy");
  static_assert(kCountOf<IsKeepAlive, P...> <= 1,
                "more than one keep-alive policy");
  static_assert(kCountOf<IsGrowth, P...> <= 1, "more than one growth policy");
  static_assert(kCountOf<IsShedding, P...> <= 1,
                "more than one shedding policy");
  static_assert(kCountOf<IsFactory, P...> <= 1, "more than one thread factory");
  static_assert(std::same_as<typename TheQueue::value_type, Task>,
                "a pool's queue must hold drover::Task");
  static_assert(!std::same_as<Rejection, CallerRuns> ||
                    !TraitsOf(kPreset).serial,
                "CallerRuns would run tasks of a single-thread executor out of "
                "order and side by side");
  static_assert(!std::same_as<Rejection, CallerRuns> ||
                    TraitsOf(kPreset).serial || !TraitsOf(kPreset).has_timers,
                "CallerRuns would run a timer before it is due");
  static_assert(kCountOf<IsGrowth, P...> == 0 || TraitsOf(kPreset).elastic,
                "this executor has one size, so it takes no growth policy");

 public:
  static constexpr bool kValid = true;  // Naming this runs the checks above.

  // `given` are instances of those policies that have state, and the queue's
  // settings.
  template <class... Given>
  static ErasedPolicies Make(Given... given) {
    static_assert((kIsAmong<Given, QueueSettings, P...> && ...),
                  "a policy that is passed to the constructor must also be a "
                  "template argument");
    static_assert(kCountOf<IsQueue, Given...> == 0,
                  "a pool constructs its queue itself: pass it the queue's "
                  "Settings");
    ErasedPolicies policies = Outline(PickInstance<KeepAlive>(given...));
    policies.make_queue = [settings = PickInstance<QueueSettings>(given...)](
                              int64_t capacity) -> std::unique_ptr<TaskQueue> {
      if constexpr (QueueWithSettings<TheQueue>) {
        return std::make_unique<TaskQueueOf<TheQueue>>(capacity, settings);
      } else {
        static_cast<void>(settings);
        return std::make_unique<TaskQueueOf<TheQueue>>(capacity);
      }
    };
    policies.blocks = std::same_as<Rejection, Block>;
    policies.on_full =
        [policy = PickInstance<Rejection>(given...)](Overflow& overflow) {
          return CatchAsStatus([&] { return policy.OnFull(overflow); });
        };
    policies.should_grow =
        [policy = PickInstance<Growth>(given...)](const Pressure& pressure) {
          return policy.ShouldGrow(pressure);
        };
    policies.start_thread = [factory = PickInstance<Factory>(given...)](
                                ThreadSpec spec, Thread::Body body) {
      absl::StatusOr<Thread> thread;
      const absl::Status thrown = CatchAsStatus(
          [&] { thread = factory.Start(std::move(spec), std::move(body)); });
      return thrown.ok() ? std::move(thread) : thrown;
    };
    if constexpr (!std::is_void_v<Shedding>) {
      // NOLINTNEXTLINE(modernize-make-shared): that would move the policy.
      const std::shared_ptr<Shedding> policy(
          new Shedding(PickInstance<Shedding>(given...)));
      if constexpr (ShedsByRunTime<Shedding>) {
        policies.note_run = [policy](const TimedRun& run) {
          policy->NoteRun(run);
        };
      }
      policies.should_shed = [policy](absl::Duration waited, absl::Duration now,
                                      [[maybe_unused]] const TaskInfo& task) {
        bool shed = false;
        const absl::Status thrown = CatchAsStatus([&] {
          if constexpr (ShedsByTask<Shedding>) {
            shed = policy->ShouldShed(waited, now, task);
          } else {
            shed = policy->ShouldShed(waited, now);
          }
        });
        return thrown.ok() ? absl::StatusOr<bool>(shed) : thrown;
      };
    }
    return policies;
  }

  static absl::Status Validate(const PoolOptions& options) {
    using Known = std::conditional_t<std::is_default_constructible_v<KeepAlive>,
                                     KeepAlive, KeepCore>;
    return Outline(Known()).Resolve(options).status();
  }

 private:
  template <class Keeper>
  static ErasedPolicies Outline(Keeper keeper) {
    return {
        .preset = kPreset,
        .queue_grows = TheQueue::kGrows,
        .threads_to_keep =
            [policy = std::move(keeper)](int core, int max) {
              return policy.ThreadsToKeep(core, max);
            },
    };
  }
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_POLICY_SET_H_

// A future that a body of a ParallelJob has returned, and its listener.

#ifndef DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_CHILD_H_
#define DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_CHILD_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/internal/base/block_cache.h"
#include "drover/runtime/internal/base/intrusive_list.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/task/outcome.h"

namespace drover::internal {

class ParallelJobCore;

struct DiscardValue {
  template <class T>
  void operator()(T&& /*value*/) const {}
};

// A future that a ParallelJobCore waits for: a child or a lane.
struct JobPart : ListLink<JobPart> {
  explicit JobPart(Ref<FutureCore> part) : future(std::move(part)) {}

  const Ref<FutureCore> future;
  uint64_t number = 0;  // Counts the parts from 1, as they are added.
};

class Child : public JobPart, public Listener, public Recycled {
 public:
  using JobPart::JobPart;
  virtual ~Child() = default;

  void OnReady(FutureCore& input) final;

  ParallelJobCore* job = nullptr;

 private:
  virtual void DeliverResult() = 0;
};

// ParallelJob::Call describes `Keep` and `Done`.
template <class T, class Keep, class Done>
class TypedChild final : public Child {
  static_assert(
      std::is_trivially_destructible_v<Keep> &&
          std::is_trivially_destructible_v<Done>,
      "`keep` and `done` may outlive the job, so they must own nothing");

 public:
  TypedChild(Ref<FutureCore> returned, Keep keep, Done done)
      : Child(std::move(returned)), keep_(keep), done_(done) {}

  static absl::Status TakeResult(FutureCore& ready,
                                 [[maybe_unused]] Keep& keep) {
    if (!ready.status().ok()) return ToNamedStatus(ready.TakeOutcome());
    if constexpr (std::is_void_v<T> || std::is_same_v<Keep, DiscardValue>) {
      ready.DiscardResult();
      return absl::OkStatus();
    } else {
      ready.TakeSink();  // The value counts as read.
      absl::Status thrown =
          CatchAsStatus([&] { keep(*std::move(ValueIn<T>(ready))); });
      ready.DiscardResultSilently();
      return thrown;
    }
  }

 private:
  void DeliverResult() override { done_(TakeResult(*future, keep_)); }

  Keep keep_;
  Done done_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_PARALLEL_JOB_CHILD_H_

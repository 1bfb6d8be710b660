// The base of a job that works on several threads at once, as a TaskGraph's run
// and a pipeline do. Everything in flow/ is written with this and the other
// public headers. docs/extending.md has an example.
//
// The job is admitted once, as a task, which makes the first call of Work. From
// then on its executor calls Work, on up to parallelism() threads at a time,
// and can refuse none of those calls. They have the job's name, priority and
// context, and a worker that waits for the job makes them itself. The job ends
// when no call of Work is due or under way, and no body that Call has started
// is still going on.

#ifndef DROVER_RUNTIME_PARALLEL_JOB_H_
#define DROVER_RUNTIME_PARALLEL_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/future.h"
#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_state.h"
#include "drover/runtime/internal/future/value_storage.h"
#include "drover/runtime/internal/parallel_job/child.h"
#include "drover/runtime/internal/parallel_job/parallel_job_core.h"
#include "drover/runtime/task_options.h"

namespace drover::extension {

// Whether `F` can be called with `Args`, and perhaps a std::stop_token.
template <class F, class... Args>
concept TaskBody = internal::TaskBody<F, Args...>;

// The value that such a body gives in the end, out of any StatusOr and Future.
template <class F, class... Args>
using BodyValue =
    typename internal::ValueFor<internal::ValueOf<F, Args...>>::type;

// Whether the body returns a Future.
template <class F, class... Args>
concept AsyncBody = internal::IsFuture<internal::ValueOf<F, Args...>>;

class ParallelJob {
 public:
  // For Call: treats the body's value as one that nobody has read.
  using Discard = internal::DiscardValue;

  ParallelJob(const ParallelJob&) = delete;
  ParallelJob& operator=(const ParallelJob&) = delete;
  virtual ~ParallelJob() = default;

  // Submits `job`, which is destroyed before the future is ready, whether or
  // not it has run. The result is the first error given to Fail, or else
  // kCancelled if the job was stopped. `parallelism` must be at least 1, and
  // counts as at most 1,024.
  static Future<void> Submit(const Executor& executor,
                             std::unique_ptr<ParallelJob> job, int parallelism,
                             TaskOptions options);

  // Calls the task body `f` with `args`, and gives its value, if any, to
  // `keep`. Returns its status, or what it or `keep` threw.
  //
  // But if `f` returns a future that is not ready, this returns nothing. The
  // job then waits for that future, and cancels it if the job stops. The thread
  // that makes it ready calls `keep`, and then `done` with the status, and a
  // call of Work follows.
  template <class F, class Keep, class Done, class... Args>
  std::optional<absl::Status> Call(F& f, Keep keep, [[maybe_unused]] Done done,
                                   Args&&... args) {
    const auto token = [this] { return core_->stop_token(); };
    if constexpr (AsyncBody<F, Args...>) {
      using Child = internal::TypedChild<BodyValue<F, Args...>, Keep, Done>;
      internal::Ref<internal::FutureCore> future;
      absl::Status status = internal::InvokeBody(
          f, token,
          [&future](auto returned) { future = TakeCore(std::move(returned)); },
          std::forward<Args>(args)...);
      if (!future) return status;
      if (future->IsReady()) return Child::TakeResult(*future, keep);
      core_->Await(*new Child(std::move(future), keep, done));
      return std::nullopt;
    } else {
      return internal::InvokeBody(f, token, keep, std::forward<Args>(args)...);
    }
  }

 protected:
  ParallelJob() = default;

  // Called once the job is admitted, before the first call of Work.
  virtual void Start() {}

  // Does work that is ready. It should return when there is none, when
  // stopped(), and, after calling Wake, when its TimeSlice has ended. `lane` is
  // below parallelism(), and no two calls have the same one at once.
  virtual void Work(int lane) = 0;

  // Called last, if Start was. It must not Call a body that returns a future.
  virtual void Finish() {}

  // The rest may be called on any thread, from Start until Finish has returned.

  // Makes sure that a call of Work starts after this call, at once if fewer
  // than parallelism() are under way. The work must have been published under a
  // lock that Work takes, or a LockedCount that it reads. A call of Work that
  // leaves some should call this too.
  //
  // Hold no lock when you call it, since some executors call Work at once. It
  // does not keep the job from ending, and does nothing once that has begun.
  void Wake() { core_->Wake(); }

  // Makes `error` the job's result. If it has one already, `error` goes to the
  // executor's error handler. A kCancelled from a job that is stopped is no
  // error, and is dropped.
  void Fail(absl::Status error) { core_->RecordError(std::move(error)); }

  // Triggers the bodies' stop token, and cancels the futures that they have
  // returned. Cancelling the job's future does the same.
  void Stop() { core_->Stop(); }
  bool stopped() const { return core_->stopped(); }

  int parallelism() const { return core_->parallelism(); }

  // The executor's clock, which may be virtual, in nanoseconds.
  int64_t Now() const { return core_->Clock(); }

  // Tells a long call of Work when to let the executor's other tasks run: after
  // a few milliseconds, or at once in virtual time.
  using TimeSlice = internal::TimeSlice;
  TimeSlice BeginTimeSlice() const { return core_->BeginTimeSlice(); }

 private:
  friend class internal::ParallelJobCore;

  internal::ParallelJobCore* core_ = nullptr;
};

}  // namespace drover::extension

#endif  // DROVER_RUNTIME_PARALLEL_JOB_H_

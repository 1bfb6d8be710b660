#ifndef DROVER_SCHEDULER_INTERNAL_STEALING_JOIN_FRAME_H_
#define DROVER_SCHEDULER_INTERNAL_STEALING_JOIN_FRAME_H_

#include <exception>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "drover/runtime/internal/base/invoke.h"
#include "drover/runtime/internal/os/compiler.h"
#include "drover/runtime/internal/task/outcome.h"
#include "drover/runtime/internal/task/thread_context.h"
#include "drover/scheduler/internal/stealing/fork_join_worker.h"

namespace drover::internal {

// What calling `F` gives, with std::monostate for void.
template <class F>
using BranchResult =
    std::conditional_t<std::is_void_v<std::invoke_result_t<F&>>, std::monostate,
                       std::remove_cvref_t<std::invoke_result_t<F&>>>;

template <class F>
DROVER_ALWAYS_INLINE BranchResult<F> CallBranch(F& f) {
  if constexpr (std::is_void_v<std::invoke_result_t<F&>>) {
    f();
    return {};
  } else {
    return f();
  }
}

// A Branch with storage for its result or exception. The storage is written
// only by Run, so it costs nothing when the joiner calls the branch directly.
template <class F>
class JoinFrame final : public Branch {
 public:
  using Result = BranchResult<F>;

  explicit JoinFrame(F& f) : Branch(&Run), f_(f) {}
  ~JoinFrame() {}  // NOLINT(modernize-use-equals-default): the union.

  static void Run(Branch& branch) {
    auto& frame = static_cast<JoinFrame&>(branch);
#ifdef __cpp_exceptions
    try {
      ::new (&frame.outcome_)
          Outcome(std::in_place_index<0>, CallBranch(frame.f_));
    } catch (...) {
      ::new (&frame.outcome_)
          Outcome(std::in_place_index<1>, std::current_exception());
    }
#else
    ::new (&frame.outcome_)
        Outcome(std::in_place_index<0>, CallBranch(frame.f_));
#endif
  }

  // Exactly one of Take and Discard must follow Run, to destroy the outcome.
  // The first rethrows an exception, and the second reports it.
  DROVER_NOINLINE Result Take() {
    Outcome outcome = TakeOutcome();
    if (outcome.index() == 1) std::rethrow_exception(*std::get_if<1>(&outcome));
    return std::move(*std::get_if<0>(&outcome));
  }
  DROVER_NOINLINE void Discard() {
    const Outcome outcome = TakeOutcome();
    if (outcome.index() == 0) return;
    SinkFor(RunScope::CurrentExecutor(), RunScope::CurrentMetadata())
        ->Report(CatchAsStatus(
            [&] { std::rethrow_exception(*std::get_if<1>(&outcome)); }));
  }

 private:
  using Outcome = std::variant<Result, std::exception_ptr>;

  Outcome TakeOutcome() {
    Outcome outcome = std::move(outcome_);
    std::destroy_at(&outcome_);
    return outcome;
  }

  F& f_;
  union {
    Outcome outcome_;
  };
};

// Calls `first` while `frame` can be stolen at `place`, if it was pushed. If
// `first` throws, this runs the frame's branch or waits for its thief before
// rethrowing, since unwinding would destroy the stack that the branch uses.
template <class A, class B>
DROVER_ALWAYS_INLINE BranchResult<A> CallFirst(
    A& first, [[maybe_unused]] JoinFrame<B>& frame,
    [[maybe_unused]] ForkJoinWorker* fork_join,
    [[maybe_unused]] ForkJoinWorker::Place place) {
#ifdef __cpp_exceptions
  try {
    return CallBranch(first);
  } catch (...) {
    if (!place || fork_join->Reclaim(place)) {
      JoinFrame<B>::Run(frame);
    } else {
      fork_join->Await(frame);
    }
    frame.Discard();
    throw;
  }
#else
  return CallBranch(first);
#endif
}

template <class A, class B>
DROVER_ALWAYS_INLINE std::tuple<BranchResult<A>, BranchResult<B>> JoinAll(
    A& first, B& second) {
  JoinFrame<B> frame(second);
  ForkJoinWorker* fork_join = this_fork_join_worker;
  BranchContextPtr context;
  if (fork_join == nullptr) [[unlikely]] {
    fork_join = this_fork_join_worker_with_context;
    if (fork_join != nullptr) context = fork_join->CaptureContext(frame);
  }
  const auto place =
      fork_join != nullptr ? fork_join->Fork(frame) : ForkJoinWorker::Place();
  BranchResult<A> result = CallFirst(first, frame, fork_join, place);
  if (!place || fork_join->Reclaim(place)) [[likely]] {
    return {std::move(result), CallBranch(second)};
  }
  fork_join->Await(frame);
  return {std::move(result), frame.Take()};
}

// Joins three or more branches, by treating all but the first as one branch.
// Whichever worker runs that one forks the rest in the same way.
template <class A, class B, class C, class... Rest>
std::tuple<BranchResult<A>, BranchResult<B>, BranchResult<C>,
           BranchResult<Rest>...>
JoinAll(A& first, B& second, C& third, Rest&... rest) {
  auto others = [&] { return JoinAll(second, third, rest...); };
  auto [result, results] = JoinAll(first, others);
  return std::tuple_cat(std::tuple<BranchResult<A>>(std::move(result)),
                        std::move(results));
}

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_STEALING_JOIN_FRAME_H_

#ifndef DROVER_RUNTIME_INTERNAL_TASK_SUBMIT_MODE_H_
#define DROVER_RUNTIME_INTERNAL_TASK_SUBMIT_MODE_H_

#include <cstdint>

namespace drover::internal {

// How a new task reaches an executor. A job that resumes is not submitted at
// all: see ExecutorCore::Resume.
//
//                    | If it is full  | May wait | May be | A refused task
//                    |                | or evict | shed   |
//   kExecute         | The policy     | Yes      | Yes    | Is dropped
//   kTry             | Refuses        | No       | Yes    | Stays
//   kTryOrDrop       | Refuses        | No       | Yes    | Is dropped
//   kProbe           | Refuses        | No       | Yes    | Is not counted
//   kContinuation    | The policy     | No       | No     | Is dropped
//   kOwnContinuation | The policy     | No       | No     | Is dropped
//   kPost            | Goes over      | No       | No     | Is dropped
enum class SubmitMode : uint8_t {
  kExecute,
  kTry,
  kTryOrDrop,
  // The library offers work that the caller can also do by itself, such as a
  // share of a parallel loop. So a refusal is not counted as a rejection.
  kProbe,
  // The caller has just settled a future, and is submitting its continuation.
  // If it waited for room, two full pools whose tasks continue on each other
  // would deadlock.
  kContinuation,
  // A continuation that one of the executor's own tasks asked for. A pool that
  // is draining still takes it, since that task's job may need it to finish.
  kOwnContinuation,
  // The mode of Executor::Post. A pool that is draining still takes the task.
  kPost,
};

constexpr bool IsTakenWhileDraining(SubmitMode mode) {
  return mode == SubmitMode::kOwnContinuation || mode == SubmitMode::kPost;
}

constexpr bool IsContinuation(SubmitMode mode) {
  return mode == SubmitMode::kContinuation ||
         mode == SubmitMode::kOwnContinuation;
}

constexpr bool MeetsRejectionPolicy(SubmitMode mode) {
  return mode == SubmitMode::kExecute || IsContinuation(mode);
}

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_SUBMIT_MODE_H_

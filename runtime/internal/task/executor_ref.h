#ifndef DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_REF_H_
#define DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_REF_H_

#include "drover/runtime/internal/base/standard.h"

namespace drover::internal {

class ExecutorCore;

// A reference to an executor, for objects that its workers make and destroy
// very often. The workers would contend for the executor's count. So each keeps
// some of the references that it is given back, and hands them out again.
class ExecutorRef {
 public:
  // While this lives, the calling thread keeps references to `executor`.
  class Cache {
   public:
    explicit Cache(ExecutorCore& executor);
    Cache(const Cache&) = delete;
    Cache& operator=(const Cache&) = delete;
    ~Cache();

   private:
    friend class ExecutorRef;

    ExecutorCore& executor_;
    int kept_ = 0;
  };

  explicit ExecutorRef(ExecutorCore& executor);
  ExecutorRef(const ExecutorRef& other) : ExecutorRef(other.executor_) {}
  ExecutorRef& operator=(const ExecutorRef&) = delete;
  ~ExecutorRef();

  ExecutorCore* get() const { return &executor_; }
  ExecutorCore* operator->() const { return &executor_; }
  ExecutorCore& operator*() const { return executor_; }

 private:
  ExecutorCore& executor_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_TASK_EXECUTOR_REF_H_

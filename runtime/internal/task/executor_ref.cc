#include "drover/runtime/internal/task/executor_ref.h"

#include "drover/runtime/internal/task/executor_core.h"

namespace drover::internal {
namespace {

constinit thread_local ExecutorRef::Cache* this_reference_cache = nullptr;

}  // namespace

ExecutorRef::Cache::Cache(ExecutorCore& executor) : executor_(executor) {
  this_reference_cache = this;
}

ExecutorRef::Cache::~Cache() {
  this_reference_cache = nullptr;
  for (; kept_ > 0; --kept_) executor_.DropRef();
}

ExecutorRef::ExecutorRef(ExecutorCore& executor) : executor_(executor) {
  Cache* const cache = this_reference_cache;
  if (cache != nullptr && &cache->executor_ == &executor && cache->kept_ > 0) {
    --cache->kept_;
  } else {
    executor.AddRef();
  }
}

ExecutorRef::~ExecutorRef() {
  constexpr int kMostKept = 256;
  Cache* const cache = this_reference_cache;
  if (cache != nullptr && &cache->executor_ == &executor_ &&
      cache->kept_ < kMostKept) {
    ++cache->kept_;
  } else {
    executor_.DropRef();
  }
}

}  // namespace drover::internal

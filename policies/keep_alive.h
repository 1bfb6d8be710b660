// Which threads a pool lets go once they have been idle for its keep-alive.
//
// A policy of your own says how many to keep, whatever their idleness. It is
// asked when the pool is made and when it is reconfigured.
//
//   struct KeepOne {
//     int ThreadsToKeep(int core_threads, int max_threads) const { return 1; }
//   };

#ifndef DROVER_POLICIES_KEEP_ALIVE_H_
#define DROVER_POLICIES_KEEP_ALIVE_H_

#include "drover/runtime/internal/base/standard.h"

#include <concepts>

namespace drover {

template <class P>
concept KeepAlivePolicy = requires(const P& policy, int core, int max) {
  { policy.ThreadsToKeep(core, max) } -> std::same_as<int>;
};

// Idle threads exit until core_threads are left.
struct KeepCore {
  int ThreadsToKeep(int core_threads, int /*max_threads*/) const {
    return core_threads;
  }
};

// An idle pool shrinks to no threads at all.
struct ExpireAll {
  int ThreadsToKeep(int /*core_threads*/, int /*max_threads*/) const {
    return 0;
  }
};

// A thread stays until the pool shuts down or its max is lowered.
struct KeepAll {
  int ThreadsToKeep(int /*core_threads*/, int max_threads) const {
    return max_threads;
  }
};

}  // namespace drover

#endif  // DROVER_POLICIES_KEEP_ALIVE_H_

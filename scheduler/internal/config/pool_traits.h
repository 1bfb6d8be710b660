#ifndef DROVER_SCHEDULER_INTERNAL_CONFIG_POOL_TRAITS_H_
#define DROVER_SCHEDULER_INTERNAL_CONFIG_POOL_TRAITS_H_

namespace drover::internal {

// What the engine has to know about the kind of pool that it is.
struct PoolTraits {
  bool serial = false;   // The pool has one thread, and promises an order.
  bool elastic = false;  // Its core_threads and max_threads may differ.
  bool steals = false;   // Its workers have queues of their own.
  bool has_timers = false;
};

}  // namespace drover::internal

#endif  // DROVER_SCHEDULER_INTERNAL_CONFIG_POOL_TRAITS_H_

// Runs callables in parallel, for about the cost of calling them.
//
//   int64_t Sum(const Node* node) {
//     if (node == nullptr) return 0;
//     auto [left, right] = drover::Join([&] { return Sum(node->left); },
//                                       [&] { return Sum(node->right); });
//     return left + node->value + right;
//   }
//   pool.Submit([&] { return Sum(root); }).Get();

#ifndef DROVER_SCHEDULER_JOIN_H_
#define DROVER_SCHEDULER_JOIN_H_

#include <type_traits>

#include "drover/runtime/internal/os/compiler.h"
#include "drover/scheduler/internal/stealing/join_frame.h"

namespace drover {

// Calls each of two or more branches once, and returns when all have finished:
// nothing if all return void, or else a std::tuple of their results, with
// std::monostate for void. The branches may borrow the caller's locals.
//
// On a worker of a WorkStealingPool, idle workers take branches at once. No
// cutoff is needed, as one that nobody takes is called directly. Anywhere else,
// and while 256 branches on this worker are already waiting to be stolen, they
// run in order on this thread.
//
// If branches throw, all still run, and the leftmost exception propagates. The
// others go to the error handler.
//
// Branches are part of the task that calls Join, and run in its context: a pool
// never counts, refuses or hands them back. While it waits for one, the caller
// runs nothing but that branch's descendants.
template <class... Branches>
DROVER_ALWAYS_INLINE auto Join(Branches&&... branches) {
  static_assert(sizeof...(Branches) >= 2, "Join() needs at least two branches");
  static_assert((std::is_invocable_v<Branches&> && ...),
                "Join() needs callables that take no arguments");
  if constexpr ((std::is_void_v<std::invoke_result_t<Branches&>> && ...)) {
    internal::JoinAll(branches...);
  } else {
    return internal::JoinAll(branches...);
  }
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_JOIN_H_

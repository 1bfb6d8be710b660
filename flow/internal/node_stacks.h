#ifndef DROVER_FLOW_INTERNAL_NODE_STACKS_H_
#define DROVER_FLOW_INTERNAL_NODE_STACKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "drover/flow/graph_options.h"
#include "drover/flow/internal/graph_plan.h"
#include "drover/runtime/extension.h"

namespace drover::flow_internal {

// The ready nodes of a run in which any may start next. Each lane has a stack,
// so lanes share no cache line until one runs out and steals. A lane takes its
// latest node first, since that one's inputs are in the cache. Push and Pop are
// thread-safe.
class NodeStacks {
 public:
  // Starts a run with `roots`, the first of which is popped first.
  void Reset(int lanes, std::span<const Index> roots);

  void Push(int lane, Index node) {
    Stack& own = StackOf(lane);
    extension::LockedCount::Lock size(own.size);
    own.nodes.push_back(node);
    ++size.value;
  }

  Popped Pop(int lane);

 private:
  struct alignas(2 * extension::kCacheLine) Stack {
    extension::LockedCount size;  // Its lock guards the rest.
    std::vector<Index> nodes;
    uint16_t first_victim = 0;
  };

  // The number of stacks is a power of two. Beyond a limit, lanes share them.
  Stack& StackOf(int lane) {
    return stacks_[static_cast<size_t>(lane) & (stacks_.size() - 1)];
  }

  static Index Steal(Stack& victim, Stack& own);

  std::vector<Stack> stacks_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_NODE_STACKS_H_

#include "drover/flow/internal/node_stacks.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

namespace drover::flow_internal {

using Lock = extension::LockedCount::Lock;

void NodeStacks::Reset(int lanes, std::span<const Index> roots) {
  constexpr int kMaxStacks = 256;
  const size_t count =
      std::bit_ceil(static_cast<size_t>(std::min(lanes, kMaxStacks)));
  if (count != stacks_.size()) stacks_ = std::vector<Stack>(count);
  for (Stack& stack : stacks_) {
    Lock size(stack.size);
    stack.nodes.clear();
    if (&stack == &stacks_.front())
      stack.nodes.assign(roots.rbegin(), roots.rend());
    size.value = std::ssize(stack.nodes);
  }
}

Popped NodeStacks::Pop(int lane) {
  Stack& own = StackOf(lane);
  uint16_t first = 0;
  {
    Lock size(own.size);
    if (size.value > 0) {
      --size.value;
      const Index node = own.nodes.back();
      own.nodes.pop_back();
      // Even if this stack is empty now, the caller may have been woken for a
      // node in another.
      return {node, true};
    }
    // Each search starts somewhere else, so that thieves do not pick one
    // victim.
    constexpr uint16_t kStride = 37;
    first = own.first_victim += kStride;
  }
  for (int offset = 0; offset < std::ssize(stacks_); ++offset) {
    Stack& victim = StackOf(lane + first + offset);
    if (victim.size.IsSurelyZero()) continue;
    const Index node = Steal(victim, own);
    if (node != kNone) return {node, true};
  }
  return {};
}

// Moves the older half of the victim's nodes, and returns one of them. It holds
// one lock at a time, or lanes would wait for each other in long chains. No
// other lane can find the nodes in between, so the caller must wake one.
Index NodeStacks::Steal(Stack& victim, Stack& own) {
  std::vector<Index> older;
  Index node = kNone;
  {
    Lock size(victim.size);
    if (size.value == 0) return kNone;
    const auto last = victim.nodes.begin() + (std::ssize(victim.nodes) - 1) / 2;
    node = *last;
    older.assign(victim.nodes.begin(), last);
    victim.nodes.erase(victim.nodes.begin(), last + 1);
    size.value = std::ssize(victim.nodes);
  }
  if (!older.empty()) {
    Lock size(own.size);
    own.nodes.insert(own.nodes.end(), older.begin(), older.end());
    size.value = std::ssize(own.nodes);
  }
  return node;
}

}  // namespace drover::flow_internal

#include "drover/flow/internal/node_stacks.h"

#include <algorithm>
#include <bit>
#include <cstddef>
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
  }
  for (int offset = 1; offset < std::ssize(stacks_); ++offset) {
    Stack& victim = StackOf(lane + offset);
    if (victim.size.IsSurelyZero()) continue;
    const Index node = Steal(victim, own);
    if (node != kNone) return {node, true};
  }
  return {};
}

// Moves the older half of the victim's nodes, and returns one of them.
Index NodeStacks::Steal(Stack& victim, Stack& own) {
  // Thieves lock in one order, so that two cannot wait for each other.
  Stack& first = *std::min(&victim, &own);
  Stack& second = *std::max(&victim, &own);
  Lock first_size(first.size);
  Lock second_size(second.size);
  if (victim.nodes.empty()) return kNone;
  const auto last = victim.nodes.begin() + (std::ssize(victim.nodes) - 1) / 2;
  const Index node = *last;
  own.nodes.insert(own.nodes.end(), victim.nodes.begin(), last);
  victim.nodes.erase(victim.nodes.begin(), last + 1);
  first_size.value = std::ssize(first.nodes);
  second_size.value = std::ssize(second.nodes);
  return node;
}

}  // namespace drover::flow_internal

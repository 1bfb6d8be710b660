#include "drover/flow/internal/node_stacks.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <iterator>
#include <mutex>
#include <span>
#include <vector>

namespace drover::flow_internal {

void NodeStacks::Reset(int lanes, std::span<const Index> roots) {
  constexpr int kMaxStacks = 256;
  const size_t count =
      std::bit_ceil(static_cast<size_t>(std::min(lanes, kMaxStacks)));
  if (count != stacks_.size()) stacks_ = std::vector<Stack>(count);
  for (Stack& stack : stacks_) stack.nodes.clear();
  stacks_.front().nodes.assign(roots.rbegin(), roots.rend());
}

Popped NodeStacks::Pop(int lane) {
  Stack& own = StackOf(lane);
  {
    const std::lock_guard lock(own.lock);
    if (!own.nodes.empty()) {
      const Index node = own.nodes.back();
      own.nodes.pop_back();
      // Even if this stack is empty now, the caller may have been woken for a
      // node in another.
      return {node, true};
    }
  }
  for (int offset = 1; offset < std::ssize(stacks_); ++offset) {
    const Index node = Steal(StackOf(lane + offset), own);
    if (node != kNone) return {node, true};
  }
  return {};
}

// Moves the older half of the victim's nodes, and returns one of them.
Index NodeStacks::Steal(Stack& victim, Stack& own) {
  // Thieves lock in one order, so that two cannot wait for each other.
  const std::lock_guard first(std::min(&victim, &own)->lock);
  const std::lock_guard second(std::max(&victim, &own)->lock);
  if (victim.nodes.empty()) return kNone;
  const auto last = victim.nodes.begin() + (std::ssize(victim.nodes) - 1) / 2;
  const Index node = *last;
  own.nodes.insert(own.nodes.end(), victim.nodes.begin(), last);
  victim.nodes.erase(victim.nodes.begin(), last + 1);
  return node;
}

}  // namespace drover::flow_internal

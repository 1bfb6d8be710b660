#include "drover/runtime/internal/dump/await_graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace drover::internal {
namespace {

// Returns the unfinished futures that `future` is waiting for.
FutureCore::Dependencies InputsOf(FutureCore& future,
                                  const Description& description) {
  FutureCore::Dependencies inputs;
  if (future.IsReady() || description.settling) return inputs;
  if (description.holder) inputs.push_back({description.holder});
  for (uint64_t cursor = 0; future.ListDependencies(inputs, cursor);) {
  }
  const auto is_ready = [](const Dependency& input) {
    return input.future->IsReady();
  };
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), is_ready),
               inputs.end());
  return inputs;
}

}  // namespace

AwaitGraph::AwaitGraph(const FutureCore::Inputs& roots) {
  for (const Ref<FutureCore>& root : roots) Add(root);
  for (Index index = 0; index < nodes_.size(); ++index) Expand(index);

  // Cutting a cycle that has gone may uncover another, so repeat until all
  // hold.
  for (bool cut = true; cut;) {
    MarkDeadlocked();
    cycles_ = FindCycles();
    cut = false;
    for (const Cycle& cycle : cycles_) {
      for (size_t i = 0; i < cycle.size(); ++i) {
        if (StillWaits(cycle[i], cycle[(i + 1) % cycle.size()])) continue;
        nodes_[cycle[i]].inputs.clear();
        cut = true;
      }
    }
  }
}

AwaitGraph::Index AwaitGraph::Add(const Ref<FutureCore>& future) {
  const auto [entry, is_new] = index_of_.emplace(future.get(), nodes_.size());
  if (is_new) nodes_.push_back({future});
  return entry->second;
}

void AwaitGraph::Expand(Index index) {
  FutureCore& future = *nodes_[index].future;
  nodes_[index].description = future.Describe();
  for (const Dependency& input : InputsOf(future, nodes_[index].description)) {
    const Index added = Add(input.future);
    nodes_[index].inputs.push_back(added);
    if (input.need != Need::kRequired) nodes_[index].needs_all = false;
  }
}

// A node with no inputs can end, and so can one when enough of its inputs can.
// If it then cancels its other inputs, those can end too. What is left over is
// deadlocked.
void AwaitGraph::MarkDeadlocked() {
  std::vector<std::vector<Index>> waiters(size());
  std::vector<size_t> missing(size());
  std::vector<Index> can_end;
  for (Index index = 0; index < size(); ++index) {
    Node& node = nodes_[index];
    node.deadlocked = !node.inputs.empty();
    if (!node.deadlocked) can_end.push_back(index);
    missing[index] = node.needs_all ? node.inputs.size() : 1;
    for (const Index input : node.inputs) waiters[input].push_back(index);
  }
  while (!can_end.empty()) {
    const Index ending = can_end.back();
    can_end.pop_back();
    for (const Index waiter : waiters[ending]) {
      if (!nodes_[waiter].deadlocked || --missing[waiter] > 0) continue;
      nodes_[waiter].deadlocked = false;
      can_end.push_back(waiter);
      if (!nodes_[waiter].needs_all) MarkCancellable(waiter, can_end);
    }
  }
}

// Cancelling follows inputs, but does not pass from a lock to its holder.
void AwaitGraph::MarkCancellable(Index root, std::vector<Index>& can_end) {
  for (std::vector<Index> stack = {root}; !stack.empty();) {
    const Node& node = nodes_[stack.back()];
    stack.pop_back();
    if (node.description.holder) continue;
    for (const Index input : node.inputs) {
      if (!std::exchange(nodes_[input].deadlocked, false)) continue;
      can_end.push_back(input);
      stack.push_back(input);
    }
  }
}

// Every deadlocked node has a deadlocked input, so following those leads to a
// cycle.
std::vector<AwaitGraph::Cycle> AwaitGraph::FindCycles() const {
  const auto is_deadlocked = [this](Index index) {
    return nodes_[index].deadlocked;
  };
  std::vector<Cycle> cycles;
  std::vector<bool> seen(size());
  for (Index start = 0; start < size(); ++start) {
    if (!is_deadlocked(start)) continue;
    Cycle path;
    Index next = start;
    while (!seen[next]) {
      seen[next] = true;
      path.push_back(next);
      next = *std::ranges::find_if(nodes_[next].inputs, is_deadlocked);
    }
    // This leaves nothing if the path has run into an earlier one.
    path.erase(path.begin(), std::ranges::find(path, next));
    if (!path.empty()) cycles.push_back(std::move(path));
  }
  return cycles;
}

bool AwaitGraph::StillWaits(Index waiter, Index input) const {
  FutureCore& future = *nodes_[waiter].future;
  return std::ranges::any_of(
      InputsOf(future, future.Describe()), [&](const Dependency& each) {
        return each.future.get() == nodes_[input].future.get();
      });
}

}  // namespace drover::internal

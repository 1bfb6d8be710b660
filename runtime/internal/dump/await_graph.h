// A copy of what some futures are waiting for, and of the deadlocks in that.
//
// The futures go on changing while they are copied, so the copy may have a
// cycle that never existed. Each cycle is therefore looked at a second time. A
// future never returns to an earlier wait, so if every edge is still there, all
// of them were there together.

#ifndef DROVER_RUNTIME_INTERNAL_DUMP_AWAIT_GRAPH_H_
#define DROVER_RUNTIME_INTERNAL_DUMP_AWAIT_GRAPH_H_

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "drover/runtime/internal/base/ref.h"
#include "drover/runtime/internal/future/future_core.h"

namespace drover::internal {

class AwaitGraph {
 public:
  using Index = size_t;

  // A cycle's nodes each wait for the next, and the last for the first.
  using Cycle = std::vector<Index>;

  struct Node {
    Ref<FutureCore> future;
    Description description = {};
    // The unfinished futures that it waits for. If the description has a
    // holder, that is the only one.
    std::vector<Index> inputs = {};
    bool needs_all = true;  // Otherwise any one input may be enough.
    bool deadlocked = false;
  };

  // Node `i` is that of `roots[i]`. The roots must be distinct.
  explicit AwaitGraph(const FutureCore::Inputs& roots);

  const Node& operator[](Index index) const { return nodes_[index]; }
  size_t size() const { return nodes_.size(); }

  // No two of these share a node.
  const std::vector<Cycle>& cycles() const { return cycles_; }

 private:
  Index Add(const Ref<FutureCore>& future);
  void Expand(Index index);

  void MarkDeadlocked();
  void MarkCancellable(Index root, std::vector<Index>& can_end);
  std::vector<Cycle> FindCycles() const;
  bool StillWaits(Index waiter, Index input) const;

  std::vector<Node> nodes_;
  std::unordered_map<FutureCore*, Index> index_of_;
  std::vector<Cycle> cycles_;
};

}  // namespace drover::internal

#endif  // DROVER_RUNTIME_INTERNAL_DUMP_AWAIT_GRAPH_H_

#ifndef DROVER_FLOW_INTERNAL_RANKED_NODES_H_
#define DROVER_FLOW_INTERNAL_RANKED_NODES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "drover/flow/graph_options.h"
#include "drover/flow/internal/graph_plan.h"
#include "drover/runtime/extension.h"

namespace drover::flow_internal {

// The ready nodes of a run in which it matters which starts next, because nodes
// have ranks or kinds have limits. Push, Pop and Release are thread-safe, and
// allocate nothing.
class RankedNodes {
 public:
  // For a graph whose nodes have those `kinds`, which may be kNone.
  void Configure(std::vector<Index> kinds, std::span<const int64_t> limits);
  bool has_kinds() const { return !kinds_.empty(); }

  // Starts a run with `roots`. The node with the highest of `ranks()` comes
  // first. Those may be empty, and a tie goes to the node that was added first.
  void Reset(std::span<const Index> roots);
  std::vector<int64_t>& ranks() { return ranks_; }

  void Push(Index node);
  Popped Pop();

  // Frees the place that `node`, which has ended, took in its kind.
  void Release(Index node);

 private:
  struct Kind {
    int64_t limit = 0;
    int64_t running = 0;
    std::vector<Index> held;  // A heap of the nodes that found the kind full.
  };

  void PushHeap(std::vector<Index>& heap, Index node) const;
  Index PopHeap(std::vector<Index>& heap) const;
  bool StartsLater(Index a, Index b) const;

  std::vector<int64_t> ranks_;
  std::vector<Index> kind_of_;

  alignas(extension::kCacheLine) extension::SpinLock lock_;
  std::vector<Index> ready_;  // A heap.
  std::vector<Kind> kinds_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_RANKED_NODES_H_

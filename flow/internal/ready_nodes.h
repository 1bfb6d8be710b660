#ifndef DROVER_FLOW_INTERNAL_READY_NODES_H_
#define DROVER_FLOW_INTERNAL_READY_NODES_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "drover/flow/graph_options.h"

namespace drover::flow_internal {

inline constexpr Index kNone = std::numeric_limits<Index>::max();

// The nodes whose predecessors have all succeeded, and which have not started.
// It decides which starts next, and keeps each kind within its limit. Not
// thread-safe.
class ReadyNodes {
 public:
  // For a graph whose nodes have those `kinds`. Afterwards nothing allocates.
  void Configure(std::vector<Index> kinds, std::span<const int64_t> limits);

  // Starts a run with `roots`. If `ranks()` is empty, the latest node comes
  // first, since its inputs are in the cache. Otherwise that of the highest
  // rank does.
  void Reset(std::span<const Index> roots);
  std::vector<int64_t>& ranks() { return ranks_; }

  bool has_kind(Index node) const {
    return !kinds_.empty() && kind_of_[node] != kNone;
  }

  // Whether `node` may start without passing through here.
  bool may_bypass(Index node) const {
    return ranks_.empty() && !has_kind(node);
  }

  // If this is false, Pop may still find that the limits let nothing start.
  bool empty() const { return ready_.empty(); }

  void Push(Index node);

  // Returns the node to start, or kNone.
  Index Pop();

  // Frees the place of `node`, which has a kind and has ended.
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

  std::vector<Index>
      ready_;  // A heap if there are ranks, and otherwise a stack.
  std::vector<int64_t> ranks_;
  std::vector<Index> kind_of_;
  std::vector<Kind> kinds_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_READY_NODES_H_

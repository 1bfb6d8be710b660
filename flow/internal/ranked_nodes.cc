#include "drover/flow/internal/ranked_nodes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace drover::flow_internal {

void RankedNodes::Configure(std::vector<Index> kinds,
                            std::span<const int64_t> limits) {
  kind_of_ = std::move(kinds);
  ready_.reserve(kind_of_.size());
  std::vector<size_t> counts(limits.size());
  for (const Index kind : kind_of_) {
    if (kind != kNone) ++counts[kind];
  }
  kinds_.resize(limits.size());
  for (size_t i = 0; i < limits.size(); ++i) {
    kinds_[i].limit = limits[i];
    kinds_[i].held.reserve(counts[i]);
  }
}

void RankedNodes::Reset(std::span<const Index> roots) {
  for (Kind& kind : kinds_) {
    kind.running = 0;
    kind.held.clear();
  }
  ready_.clear();
  for (const Index root : roots) PushHeap(ready_, root);
}

void RankedNodes::Push(Index node) {
  const std::lock_guard lock(lock_);
  PushHeap(ready_, node);
}

Popped RankedNodes::Pop() {
  const std::lock_guard lock(lock_);
  while (!ready_.empty()) {
    const Index node = PopHeap(ready_);
    if (kind_of_[node] != kNone) {
      Kind& kind = kinds_[kind_of_[node]];
      if (kind.running == kind.limit) {
        PushHeap(kind.held, node);
        continue;
      }
      ++kind.running;
    }
    return {node, !ready_.empty()};
  }
  return {};
}

void RankedNodes::Release(Index node) {
  if (kind_of_[node] == kNone) return;
  const std::lock_guard lock(lock_);
  Kind& kind = kinds_[kind_of_[node]];
  --kind.running;
  if (!kind.held.empty()) PushHeap(ready_, PopHeap(kind.held));
}

void RankedNodes::PushHeap(std::vector<Index>& heap, Index node) const {
  heap.push_back(node);
  std::ranges::push_heap(heap,
                         std::bind_front(&RankedNodes::StartsLater, this));
}

Index RankedNodes::PopHeap(std::vector<Index>& heap) const {
  std::ranges::pop_heap(heap, std::bind_front(&RankedNodes::StartsLater, this));
  const Index node = heap.back();
  heap.pop_back();
  return node;
}

bool RankedNodes::StartsLater(Index a, Index b) const {
  if (ranks_.empty() || ranks_[a] == ranks_[b]) return a > b;
  return ranks_[a] < ranks_[b];
}

}  // namespace drover::flow_internal

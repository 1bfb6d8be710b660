#include "drover/flow/internal/ready_nodes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace drover::flow_internal {

void ReadyNodes::Configure(std::vector<Index> kinds,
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

void ReadyNodes::Reset(std::span<const Index> roots) {
  for (Kind& kind : kinds_) {
    kind.running = 0;
    kind.held.clear();
  }
  ready_.assign(roots.rbegin(), roots.rend());
  if (ranks_.empty()) return;
  std::ranges::make_heap(ready_,
                         std::bind_front(&ReadyNodes::StartsLater, this));
}

void ReadyNodes::Push(Index node) {
  ranks_.empty() ? ready_.push_back(node) : PushHeap(ready_, node);
}

Index ReadyNodes::Pop() {
  while (!ready_.empty()) {
    const Index node = ranks_.empty() ? ready_.back() : PopHeap(ready_);
    if (ranks_.empty()) ready_.pop_back();
    if (!has_kind(node)) return node;
    Kind& kind = kinds_[kind_of_[node]];
    if (kind.running < kind.limit) {
      ++kind.running;
      return node;
    }
    PushHeap(kind.held, node);
  }
  return kNone;
}

void ReadyNodes::Release(Index node) {
  Kind& kind = kinds_[kind_of_[node]];
  --kind.running;
  if (!kind.held.empty()) Push(PopHeap(kind.held));
}

void ReadyNodes::PushHeap(std::vector<Index>& heap, Index node) const {
  heap.push_back(node);
  std::ranges::push_heap(heap, std::bind_front(&ReadyNodes::StartsLater, this));
}

Index ReadyNodes::PopHeap(std::vector<Index>& heap) const {
  std::ranges::pop_heap(heap, std::bind_front(&ReadyNodes::StartsLater, this));
  const Index node = heap.back();
  heap.pop_back();
  return node;
}

// Nodes of one rank start in the order in which they were added.
bool ReadyNodes::StartsLater(Index a, Index b) const {
  if (ranks_.empty() || ranks_[a] == ranks_[b]) return a > b;
  return ranks_[a] < ranks_[b];
}

}  // namespace drover::flow_internal

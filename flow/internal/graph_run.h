// One run of a TaskGraph.
//
// The thread that ends a node counts itself at its successors. It goes on with
// one of those that are now ready, and shares the rest through ReadyNodes. So a
// chain takes no lock, and no node takes stack from another.

#ifndef DROVER_FLOW_INTERNAL_GRAPH_RUN_H_
#define DROVER_FLOW_INTERNAL_GRAPH_RUN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "drover/flow/graph_options.h"
#include "drover/flow/internal/graph_data.h"
#include "drover/runtime/extension.h"
#include "drover/runtime/parallel_job.h"

namespace drover::flow_internal {

class GraphRun final : public extension::ParallelJob {
 public:
  GraphRun(std::shared_ptr<GraphData> graph, const GraphOptions& options);
  ~GraphRun() override;

  // Takes the graph for this run, and brings its plan up to date. Fails if
  // another run has it, or it has a cycle.
  absl::Status Prepare();

  // Called when a node that returned a future has ended.
  void OnEndedLater(Index node, const absl::Status& status);

 private:
  void Start() override;
  void Work(int lane) override;
  void Finish() override;

  bool CountPredecessor(Index node);
  void Rank();
  void Push(int lane, Index node);

  // Both return a successor that the caller must run or push, or kNone.
  Index RunNode(int lane, Index node);
  Index EndNode(int lane, Index node, const absl::Status& status);

  void OnFailed(Index node, const absl::Status& error);

  const std::shared_ptr<GraphData> graph_;
  RunState& state_;
  const bool keep_going_;
  const bool longest_path_first_;
  const bool timed_;
  bool has_graph_ = false;
  bool uses_counts_ = false;  // Whether any node has several predecessors.
  bool ranked_ = false;       // Whether the ready nodes are in `state_.ranked`.
  extension::Atomic<bool> failed_{false};  // Whether any node has.
  int64_t started_at_ = 0;
};

// A type of its own, so that all nodes share what is instantiated with it.
struct EndedLater {
  void operator()(const absl::Status& status) const {
    run->OnEndedLater(node, status);
  }

  GraphRun* run;
  Index node;
};

template <class F>
NodeBody MakeBody(F&& f) {
  return [body = std::decay_t<F>(std::forward<F>(f))](GraphRun& run,
                                                      Index node) mutable {
    return run.Call(body, GraphRun::Discard(), EndedLater{&run, node});
  };
}

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_GRAPH_RUN_H_

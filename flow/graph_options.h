// What can be said about a node of a TaskGraph, and about one run.

#ifndef DROVER_FLOW_GRAPH_OPTIONS_H_
#define DROVER_FLOW_GRAPH_OPTIONS_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "drover/runtime/task_options.h"

namespace drover {

class TaskGraph;

namespace flow_internal {

using Index = uint32_t;

// Refers to one of a graph's nodes or kinds. A default one refers to none.
template <class Tag>
class Handle {
 public:
  Handle() = default;

  // Counts from zero, in the order of adding.
  Index index() const { return index_; }

  friend bool operator==(Handle, Handle) = default;

 private:
  friend class drover::TaskGraph;

  Handle(uint32_t graph, Index index) : graph_(graph), index_(index) {}

  uint32_t graph_ = 0;
  Index index_ = 0;
};

}  // namespace flow_internal

// TaskGraph also calls these Node and Kind.
using GraphNode = flow_internal::Handle<struct GraphNodeTag>;
using GraphKind = flow_internal::Handle<struct GraphKindTag>;

// What became of a node of a TaskGraph in one run.
enum class NodeState : uint8_t {
  kNotRun,
  kSucceeded,
  kFailed,
  kCancelled,  // It had started, and gave kCancelled when the run was stopped.
};

struct NodeOptions {
  // From TaskGraph::AddKind, to limit how many such nodes run at once.
  GraphKind kind = {};

  // How long the node is expected to take, for `longest_path_first`. By default
  // it is what the node took when it was last timed, or else next to nothing.
  std::optional<absl::Duration> cost = std::nullopt;
};

struct GraphOptions {
  // Whether an error spares the nodes that do not depend on the failed one.
  bool keep_going = false;

  // Of the nodes that are ready, starts the one with the costliest path ahead
  // of it. It implies `record_times`.
  bool longest_path_first = false;

  // Times each node, for TaskGraph::Times. That takes two reads of the clock.
  bool record_times = false;

  // How many threads the run may use at once. By default it is the executor's
  // parallelism(). A node that has returned a future uses none.
  std::optional<int> parallelism = std::nullopt;

  // For the task by which the run is admitted.
  TaskOptions task = {};
};

}  // namespace drover

#endif  // DROVER_FLOW_GRAPH_OPTIONS_H_

// Writing a graph in Graphviz's DOT language.

#ifndef DROVER_FLOW_INTERNAL_DOT_H_
#define DROVER_FLOW_INTERNAL_DOT_H_

#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "drover/flow/graph_options.h"
#include "drover/flow/internal/graph_plan.h"

namespace drover::flow_internal {

struct DotNode {
  absl::string_view name;
  NodeState state;
  std::optional<absl::Duration> duration = std::nullopt;
  bool critical = false;
};

std::string WriteDot(std::span<const DotNode> nodes,
                     std::span<const Edge> edges);

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_DOT_H_

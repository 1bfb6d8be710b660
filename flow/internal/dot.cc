#include "drover/flow/internal/dot.h"

#include <cstddef>
#include <span>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace drover::flow_internal {
namespace {

// DOT's quoted strings take C's escapes for quotes, backslashes and new lines.
// Graphviz also expands HTML entities in a label.
std::string EscapeLabel(absl::string_view text) {
  return absl::StrReplaceAll(absl::Utf8SafeCEscape(text), {{"&", "&amp;"}});
}

}  // namespace

std::string WriteDot(std::span<const DotNode> nodes,
                     std::span<const Edge> edges) {
  std::string dot = "digraph {\n  node [shape=box];\n";
  for (size_t index = 0; index < nodes.size(); ++index) {
    const DotNode& node = nodes[index];
    std::string label =
        node.name.empty() ? absl::StrCat("#", index) : EscapeLabel(node.name);
    if (node.duration) {
      absl::StrAppend(&label, "\\n", absl::FormatDuration(*node.duration));
    }
    absl::StrAppend(&dot, "  ", index, " [label=\"", label, "\"",
                    node.state == NodeState::kFailed ? ", color=red" : "",
                    node.critical ? ", style=bold" : "", "];\n");
  }
  for (const Edge& edge : edges) {
    absl::StrAppend(&dot, "  ", edge.before, " -> ", edge.after, ";\n");
  }
  return dot + "}\n";
}

}  // namespace drover::flow_internal

#ifndef DROVER_FLOW_NODE_STATE_H_
#define DROVER_FLOW_NODE_STATE_H_

#include <cstdint>

namespace drover {

// What became of a node of a TaskGraph in one run.
enum class NodeState : uint8_t {
  kNotRun,
  kSucceeded,
  kFailed,
  kCancelled,  // It had started, and gave kCancelled when the run was stopped.
};

}  // namespace drover

#endif  // DROVER_FLOW_NODE_STATE_H_

// Checks one run of a graph or a pipeline against docs/flow.md.
//
// A part is a vertex or a stage, numbered as the inputs of the run's node are.
// A stage is called once for each item, and a vertex once, for item 0. Like the
// rest of the oracle, these checks do not order the threads.

#ifndef DROVER_TESTS_RANDOM_FLOW_RECORD_H_
#define DROVER_TESTS_RANDOM_FLOW_RECORD_H_

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "drover/drover.h"
#include "tests/random/arena.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {

// An item of a pipeline.
struct Parcel {
  int index;
  std::unique_ptr<Capture> capture;
};

class FlowRecord {
 public:
  // The run has the first `parts` inputs of `node`. It must be submitted in the
  // calling thread's present context.
  FlowRecord(Oracle& oracle, const Node& node, const Scope& scope,
             size_t parts);

  const Node& node() const { return node_; }
  const Node& part(int index) const {
    return node_.inputs[static_cast<size_t>(index)];
  }

  // The options for the run's task.
  TaskOptions NewTaskOptions();

  // Returns the next item, which borrows from `source`.
  Parcel NewParcel(const Lifetime& source);
  int parcels() const { return static_cast<int>(parcels_.size()); }

  void CheckReport(const PipelineReport& report);

  // Call this once the run's future is ready, whether or not it is read.
  void OnReady();

  // These too need a ready future. `vertices` is in the order of the parts.
  void CheckResult(const absl::Status& status) const;
  void CheckStates(const TaskGraph& graph,
                   const std::vector<GraphNode>& vertices) const;

 private:
  friend class FlowCall;
  friend class FlowThread;

  enum State {
    kNotCalled,
    kUnderWay,
    kSucceeded,
    kFailed,
    kHandedOver,  // It gave Drover a future whose result the test cannot see.
  };

  struct Call {
    // The body borrows from this. It counts as destroyed once Drover has done
    // something that must wait for the end of the call.
    Lifetime lifetime = {nullptr, "call", nullptr};
    Relaxed<State> state = kNotCalled;
    // This is no atomic, so that ThreadSanitizer sees a later call that is not
    // ordered after this one.
    bool ended = false;
  };

  // Calls of which only so many may be under way: a stage's, or a kind's.
  struct Limited {
    Relaxed<int> under_way = 0;
    Relaxed<Call*> latest = nullptr;
  };

  bool is_graph() const { return node_.kind == Kind::kGraph; }
  size_t IndexOf(int index, int item) const {
    const int position = item * parts_ + index;
    return static_cast<size_t>(position);
  }
  State StateOf(int index, int item) const {
    return calls_[IndexOf(index, item)].state.load();
  }
  Limited& LimitedOf(int index) {
    return limited_[static_cast<size_t>(is_graph() ? part(index).flow.kind
                                                   : index)];
  }

  // Whether a run that succeeds makes that call.
  bool IsDue(int index, int item) const;

  Call& BeginCall(int index, int item);
  void CheckOrder(int index, int item);
  void CheckInFlight() const;
  void CheckCause(const absl::Status& error) const;

  // Fails `check` for part `caller` unless that call has succeeded.
  void Require(int index, int item, const char* check, int caller);

  Oracle& oracle_;
  const Node& node_;
  const int parts_;
  CancelScope& cancel_;
  Scope scope_;
  std::vector<Call> calls_;
  std::array<Limited, kStages> limited_;
  static_assert(kGraphKinds <= kStages);
  std::vector<const Lifetime*> parcels_;  // Only the source adds to this.
  TaskRecord* task_ = nullptr;            // Null if the node has no options.
  Relaxed<int> threads_ = 0;
  Relaxed<int> reports_ = 0;
  Relaxed<bool> started_ = false;
  Relaxed<bool> ready_ = false;
};

// Lives for as long as a call of a part lasts, as far as the test can see. The
// call has failed unless it is told otherwise.
class FlowCall {
 public:
  // The body will borrow from `lender`.
  FlowCall(FlowRecord& run, int index, int item, const Lifetime& lender);
  FlowCall(const FlowCall&) = delete;
  FlowCall& operator=(const FlowCall&) = delete;
  ~FlowCall();

  // The scope for the part's body.
  Scope scope() const;

  void OnSuccess() { outcome_ = FlowRecord::kSucceeded; }
  void OnHandOver() { outcome_ = FlowRecord::kHandedOver; }

 private:
  FlowRecord& run_;
  const int index_;
  FlowRecord::Call& call_;
  FlowRecord::State outcome_ = FlowRecord::kFailed;
};

// Lives while a thread is in the callable of a part, and checks `parallelism`.
class FlowThread {
 public:
  explicit FlowThread(FlowRecord& run);
  FlowThread(const FlowThread&) = delete;
  FlowThread& operator=(const FlowThread&) = delete;
  ~FlowThread() { run_.threads_.Add(-1); }

 private:
  FlowRecord& run_;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_FLOW_RECORD_H_

#include "tests/random/flow_record.h"

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "drover/drover.h"
#include "tests/random/callable.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {

// --- FlowRecord ---

FlowRecord::FlowRecord(Oracle& oracle, const Node& node, const Scope& scope,
                       size_t parts)
    : oracle_(oracle),
      node_(node),
      parts_(static_cast<int>(parts)),
      cancel_(*oracle.NewCancelScope(scope.cancel)),
      scope_(scope),
      calls_(parts * static_cast<size_t>(node.count + 1)) {
  scope_.cancel = &cancel_;
  scope_.executor = node.executor;
  scope_.context = ThisThread().context;
}

TaskOptions FlowRecord::NewTaskOptions() {
  if (!node_.options) return {};
  const Capture capture(oracle_, node_, Scope());
  task_ = &capture.record();
  return OptionsOf(capture);
}

Parcel FlowRecord::NewParcel(const Lifetime& source) {
  Parcel parcel = {parcels(), std::make_unique<Capture>(
                                  oracle_, node_, Scope{.lender = &source})};
  parcels_.push_back(&parcel.capture->record().captures);
  return parcel;
}

bool FlowRecord::IsDue(int index, int item) const {
  if (is_graph() || index == 0) return true;
  return item < node_.count && !Has(part(index - 1).flow.drops, item) &&
         IsDue(index - 1, item);
}

FlowRecord::Call& FlowRecord::BeginCall(int index, int item) {
  const Node& called = part(index);
  if (ready_.load())
    Fail("flow ended", called, "was called after the run's future was ready");
  if (index >= parts_ || item > node_.count || !IsDue(index, item))
    Fail("flow call", called, absl::StrCat("must not get item ", item));
  Call& call = calls_[IndexOf(index, item)];
  if (call.state.exchange(kUnderWay) != kNotCalled)
    Fail("flow call", called, absl::StrCat("got item ", item, " twice"));
  started_.store(true);
  if (task_ != nullptr) task_->runs.store(1);

  const int limit =
      is_graph() ? called.flow.kind : called.flow.order != Order::kParallel;
  Limited& limited = LimitedOf(index);
  if (limited.under_way.Add(1) >= limit && limit != 0) {
    Fail(is_graph() ? "kind limit" : "stage exclusion", called,
         absl::StrCat("exceeds the limit of ", limit, " at once"));
  }
  if (Call* const previous =
          limit == 1 ? limited.latest.exchange(&call) : nullptr) {
    if (!previous->ended) Fail("flow call", called, "overlaps an earlier call");
    previous->lifetime.destroyed.store(true);
  }
  CheckOrder(index, item);
  if (!is_graph() && index == 0) CheckInFlight();
  return call;
}

void FlowRecord::CheckOrder(int index, int item) {
  const Flow& flow = part(index).flow;
  for (int before = 0; before < index; ++before) {
    if (Has(flow.after, before)) Require(before, 0, "edge order", index);
  }
  if (!is_graph() && index > 0) Require(index - 1, item, "stage order", index);
  if (flow.order != Order::kInOrder) return;
  for (int before = 0; before < item; ++before) {
    if (IsDue(index, before)) Require(index, before, "item order", index);
  }
}

void FlowRecord::Require(int index, int item, const char* check, int caller) {
  Call& call = calls_[IndexOf(index, item)];
  const State state = call.state.load();
  if (!call.ended || state == kFailed ||
      (state == kHandedOver && part(index).ending != Ending::kValue)) {
    Fail(check, part(caller),
         absl::StrCat("was called before ", NameOf(part(index)),
                      " had succeeded with item ", item));
  }
  call.lifetime.destroyed.store(true);
}

void FlowRecord::CheckInFlight() const {
  const Flow& flow = node_.flow;
  const int limit =
      flow.max_in_flight != 0 ? flow.max_in_flight : 4 * flow.parallelism;
  int alive = 0;
  for (const Lifetime* const parcel : parcels_)
    alive += parcel->destroyed.load() ? 0 : 1;
  if (limit != 0 && alive >= limit) {
    Fail("max_in_flight", node_,
         absl::StrCat("called its source with ", alive, " items alive"));
  }
}

void FlowRecord::CheckReport(const PipelineReport& report) {
  if (reports_.Add(1) != 0 || ready_.load() || report.stages.size() != kStages)
    Fail("flow report", node_, "reported twice, late or with wrong stages");
  for (int index = 1; index < kStages; ++index) {
    int calls = 0;
    for (int item = 0; item < node_.count; ++item)
      calls += StateOf(index, item) == kNotCalled ? 0 : 1;
    if (report.stages[static_cast<size_t>(index)].items != calls)
      Fail("flow report", part(index), "has a wrong count of items");
  }
}

void FlowRecord::OnReady() {
  ready_.store(true);
  for (Call& call : calls_) {
    if (call.state.load() != kNotCalled && !call.ended)
      Fail("flow ended", node_, "was ready while a call was under way");
    call.lifetime.destroyed.store(true);
  }
  for (const Lifetime* const parcel : parcels_) {
    if (!parcel->destroyed.load())
      Fail("flow ended", node_, "was ready while an item was alive");
  }
  if (!is_graph() && node_.flow.timed && started_.load() &&
      reports_.load() == 0)
    Fail("flow report", node_, "started, and made no report");
}

void FlowRecord::CheckResult(const absl::Status& status) const {
  if (absl::IsDataLoss(status) &&
      !absl::StartsWith(status.message(),
                        is_graph() ? "node \"Vertex#" : "stage \"Stage#") &&
      !absl::StartsWith(status.message(), "source")) {
    Fail("error unnamed", node_, "gave " + status.ToString());
  }
  if (!status.ok()) return CheckCause(status);
  for (int item = 0; item <= node_.count; ++item) {
    for (int index = 0; index < parts_; ++index) {
      const State state = StateOf(index, item);
      if (IsDue(index, item) && (state == kNotCalled || state == kFailed))
        Fail("result", part(index), "did not succeed, but its run did");
    }
  }
}

void FlowRecord::CheckCause(const absl::Status& error) const {
  if (oracle_.any_stopped()) return;
  for (const Call& call : calls_) {
    const State state = call.state.load();
    if (state == kFailed || state == kHandedOver) return;
  }
  // With no failed call, the run can only have been cancelled or not admitted.
  const bool possible =
      started_.load()
          ? absl::IsCancelled(error) && cancel_.MayBeCancelled()
          : !absl::IsUnknown(error) && !absl::IsInvalidArgument(error) &&
                !absl::StrContains(error.message(), "previous run");
  if (!possible) Fail("result", node_, "had no cause for " + error.ToString());
}

void FlowRecord::CheckStates(const TaskGraph& graph,
                             const std::vector<GraphNode>& vertices) const {
  const bool never_stopped =
      started_.load() && !cancel_.MayBeCancelled() && !oracle_.any_stopped();
  int succeeded = 0;
  for (int index = 0; index < parts_; ++index) {
    const NodeState told = graph.state(vertices[static_cast<size_t>(index)]);
    const State seen = StateOf(index, 0);
    // A coroutine that is cancelled as it returns may still give kCancelled.
    if ((told == NodeState::kNotRun) != (seen == kNotCalled) ||
        (told == NodeState::kSucceeded && seen == kFailed) ||
        (told == NodeState::kFailed && seen == kSucceeded)) {
      Fail("node state", part(index), "has a state that is not what it did");
    }
    const bool due = (part(index).flow.after & ~succeeded) == 0;
    if (due ? never_stopped && seen == kNotCalled : seen != kNotCalled)
      Fail("node state", part(index), due ? "was skipped" : "was not skipped");
    if (told == NodeState::kSucceeded) succeeded |= 1 << index;
  }
}

// --- FlowCall and FlowThread ---

FlowCall::FlowCall(FlowRecord& run, int index, int item, const Lifetime& lender)
    : run_(run), index_(index), call_(run.BeginCall(index, item)) {
  call_.lifetime.node = &run.part(index);
  call_.lifetime.lender = &lender;
}

FlowCall::~FlowCall() {
  if (outcome_ != FlowRecord::kSucceeded && !run_.node_.flow.keep_going)
    run_.cancel_.marked.store(true);
  call_.ended = true;
  call_.state.store(outcome_);
  run_.LimitedOf(index_).under_way.Add(-1);
}

Scope FlowCall::scope() const {
  Scope scope = run_.scope_;
  scope.lender = &call_.lifetime;
  return scope;
}

FlowThread::FlowThread(FlowRecord& run) : run_(run) {
  const int limit = run.node_.flow.parallelism;
  if (run.threads_.Add(1) >= limit && limit != 0)
    Fail("parallelism", run.node_, "uses too many threads");
}

}  // namespace drover::random_test

// Interpreter: graphs and pipelines.

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "drover/drover.h"
#include "tests/random/callable.h"
#include "tests/random/flow_record.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/value.h"

namespace drover::random_test {

// The types here are not in an unnamed namespace, because g++ warns when the
// frame of a coroutine holds such a type.

// What the callable of a vertex or a stage captures, and the ways to call it.
// `input` is null for a vertex and for the source.
struct FlowPart {
  using Output = std::optional<Parcel>;

  // Runs a plain body.
  absl::StatusOr<Output> Run(FlowRecord& run, Parcel* input) const {
    const FlowThread thread(run);
    const int item = ItemOf(run, input);
    FlowCall call(run, index, item, LenderOf(input));
    if (!Has(capture.node().flow.skips, item)) {
      const Result result = interpreter->RunPlain(capture.node(), call.scope());
      if (!result.ok()) return result.status();
    }
    call.OnSuccess();
    return OutputOf(run, input);
  }

  // Runs a body of any form in a coroutine, which sees how and when it ends.
  // `T` is Output, or void for the last stage.
  template <class T>
  Future<T> Start(FlowRecord& run, Parcel* input) const {
    const FlowThread thread(run);
    return Await<T>(run, input);
  }

  template <class T>
  Future<T> Await(FlowRecord& run, Parcel* input) const {
    const Node& node = capture.node();
    const int item = ItemOf(run, input);
    FlowCall call(run, index, item, LenderOf(input));
    if (!Has(node.flow.skips, item)) {
      const Scope scope = call.scope();
      Future<Value> body = interpreter->RunForFuture(node, scope);
      const Result result = co_await body;
      interpreter->Read(node, result);
      // The body's error has been read, so the run gets one of its own.
      absl::Status status = result.status();
      if (absl::IsCancelled(status)) {
        status = absl::CancelledError();
      } else if (!status.ok()) {
        status = interpreter->oracle().NewError(node, scope.error_may_vanish);
      }
      co_await ReturnIfError(status);
    }
    call.OnSuccess();
    if constexpr (!std::is_void_v<T>) co_return OutputOf(run, input);
  }

  // Gives the graph the body's own future, which any thread may make ready.
  Future<Value> HandOver(FlowRecord& run) const {
    const FlowThread thread(run);
    FlowCall call(run, index, /*item=*/0, LenderOf(nullptr));
    Future<Value> body =
        interpreter->RunForFuture(capture.node(), call.scope());
    call.OnHandOver();
    return body;
  }

  static int ItemOf(const FlowRecord& run, const Parcel* input) {
    if (input == nullptr) return run.parcels();
    if (input->capture == nullptr)
      Fail("flow call", run.node(), "gave a stage an item that was moved from");
    return input->index;
  }

  // A stage borrows its item, which in turn borrows from the source.
  const Lifetime& LenderOf(const Parcel* input) const {
    capture.OnRun();
    return (input != nullptr ? *input->capture : capture).record().captures;
  }

  Output OutputOf(FlowRecord& run, Parcel* input) const {
    if (input == nullptr) {
      if (run.parcels() == run.node().count) return std::nullopt;
      return run.NewParcel(capture.record().captures);
    }
    if (Has(capture.node().flow.drops, input->index)) return std::nullopt;
    return std::move(*input);
  }

  Interpreter* interpreter;
  int index;
  Capture capture;
};

// The TaskGraph of a kGraph node.
class BuiltGraph {
 public:
  BuiltGraph(Interpreter& interpreter, const Node& node, const Scope& scope)
      : interpreter_(interpreter), node_(node), scope_(scope) {}

  // Adds vertices until there are `count`. Each call finds its run in `*run`.
  void Grow(size_t count, FlowRecord* const* run) {
    while (vertices_.size() < count) Add(node_.inputs[vertices_.size()], run);
  }

  Future<void> Run(FlowRecord& run) {
    const Flow& flow = node_.flow;
    GraphOptions options = {.keep_going = flow.keep_going,
                            .longest_path_first = flow.longest_path_first,
                            .record_times = flow.timed,
                            .task = run.NewTaskOptions()};
    if (flow.parallelism != 0) options.parallelism = flow.parallelism;
    return graph_.Run(interpreter_.executors().handle(node_.executor),
                      std::move(options));
  }

  void CheckStates(const FlowRecord& run) const {
    run.CheckStates(graph_, vertices_);
  }

 private:
  void Add(const Node& vertex, FlowRecord* const* run) {
    const int index = static_cast<int>(vertices_.size());
    while (std::ssize(kinds_) <= vertex.flow.kind)
      kinds_.push_back(graph_.AddKind(std::ssize(kinds_)));
    NodeOptions options = {.kind =
                               kinds_[static_cast<size_t>(vertex.flow.kind)]};
    if (vertex.micros != 0) options.cost = DelayOf(vertex);
    FlowPart part = {&interpreter_, index,
                     Capture(interpreter_.oracle(), vertex, scope_)};
    const auto add = [&](auto body) {
      vertices_.push_back(graph_.Add(NameOf(vertex), std::move(body), options));
    };
    if (vertex.variant == Variant::kAwaited) {
      add([run, part = std::move(part)] {
        return part.Start<void>(**run, nullptr);
      });
    } else if (vertex.form == Form::kPlain) {
      add([run, part = std::move(part)] {
        return part.Run(**run, nullptr).status();
      });
    } else {
      add([run, part = std::move(part)] { return part.HandOver(**run); });
    }
    for (int before = 0; before < index; ++before) {
      if (Has(vertex.flow.after, before))
        graph_.AddEdge(vertices_[static_cast<size_t>(before)],
                       vertices_.back());
    }
  }

  Interpreter& interpreter_;
  const Node& node_;
  const Scope scope_;
  TaskGraph graph_;
  std::vector<GraphKind> kinds_ = {GraphKind()};
  std::vector<GraphNode> vertices_;
};

// Checks a run whose future is ready. It does so when it is destroyed, because
// that is all that a cancelled coroutine does after its co_await.
struct ReadyCheck {
  ~ReadyCheck() {
    run->OnReady();
    if (graph != nullptr) graph->CheckStates(*run);
  }

  FlowRecord* run;
  const BuiltGraph* graph;  // Null for a pipeline.
};

FlowRecord& Interpreter::NewFlowRecord(const Node& node, const Scope& scope,
                                       size_t parts) {
  return flows_.Add([&] { return FlowRecord(oracle_, node, scope, parts); });
}

Future<void> Interpreter::StartFlow(const Node& node, const Scope& scope) {
  const TaskContext context(oracle_, scope);
  FlowRecord& run = NewFlowRecord(node, scope, node.inputs.size());
  if (node.kind == Kind::kPipeline) return StartPipeline(run, scope);
  // The graph is destroyed while its run goes on.
  BuiltGraph graph(*this, node, scope);
  graph.Grow(node.inputs.size(), &current_runs_.Add([&] { return &run; }));
  return graph.Run(run);
}

Future<Value> Interpreter::AwaitFlow(const Node& node, Scope scope,
                                     Capture capture) {
  // A parameter lives as long as the frame, which may outlast the lender.
  const Capture own_capture = std::move(capture);
  const bool is_graph = node.kind == Kind::kGraph;
  const int runs = node.variant == Variant::kRerun ? 3 : 1;
  const size_t all = node.inputs.size();
  FlowRecord* run = nullptr;
  BuiltGraph graph(*this, node, scope);
  for (int i = 0; i < runs && !MustNotSubmit(scope); ++i) {
    const size_t parts = runs > 1 && i == 0 && all > 0 ? all - 1 : all;
    Future<void> future;
    {
      const TaskContext context(oracle_, scope);
      run = &NewFlowRecord(node, scope, parts);
      if (is_graph) graph.Grow(parts, &run);
      future = is_graph ? graph.Run(*run) : StartPipeline(*run, scope);
    }
    if (is_graph) graph.Grow(all, &run);
    const ReadyCheck check = {run, is_graph ? &graph : nullptr};
    const absl::Status status = co_await future;
    Read(node, status);
    run->CheckResult(status);
  }
  co_return node.id;
}

Future<void> Interpreter::StartPipeline(FlowRecord& run, const Scope& scope) {
  const Node& node = run.node();
  PipelineOptions options = {.task = run.NewTaskOptions()};
  if (node.flow.parallelism != 0) options.parallelism = node.flow.parallelism;
  if (node.flow.max_in_flight != 0)
    options.max_in_flight = node.flow.max_in_flight;
  if (node.flow.timed) {
    options.on_report = [&run](const PipelineReport& report) {
      run.CheckReport(report);
    };
  }
  const auto new_part = [&](int index) {
    return FlowPart{this, index, Capture(oracle_, run.part(index), scope)};
  };
  const auto stage = [&](int index, auto body) {
    const Node& part = run.part(index);
    if (part.flow.order == Order::kParallel)
      return Parallel(std::move(body), NameOf(part));
    return part.flow.order == Order::kInOrder
               ? InOrder(std::move(body), NameOf(part))
               : Serial(std::move(body), NameOf(part));
  };
  return RunPipeline(
      executors_.handle(node.executor), std::move(options),
      [&run, part = new_part(0)] {
        return part.Start<FlowPart::Output>(run, nullptr);
      },
      stage(1, [&run, part = new_part(1)](
                   Parcel input) { return part.Run(run, &input); }),
      stage(2,
            [&run, part = new_part(2)](Parcel& input) {
              return part.Start<FlowPart::Output>(run, &input);
            }),
      stage(3, [&run, part = new_part(3)](Parcel& input) {
        return part.Start<void>(run, &input);
      }));
}

}  // namespace drover::random_test

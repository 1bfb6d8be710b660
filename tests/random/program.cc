#include "tests/random/program.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

namespace drover::random_test {
namespace {

// The rows are in the order of Kind.
std::array<Traits, kKinds> MakeTraits() {
  using enum Traits::Role;
  using enum Traits::Field;
  using enum Variant;
  return {{
      {"Ready", kFuture, 2, kEnding},
      {"Promise", kFuture, 3, kMicros | kEnding, {kAbandoned}},
      {"Submit", kFuture, 20, kExecutor | kOptions | kTask},
      {"Schedule",
       kFuture,
       4,
       kTimers | kMicros | kOptions | kTask,
       {kRescheduled, kEndless}},
      {"RunOn", kFuture, 1, kExecutor | kTimers | kMicros | kTask},
      {"Periodic",
       kFuture,
       2,
       kTimers | kMicros | kCount | kTask,
       {kFixedDelay, kEndless}},
      {"Call", kFuture, 8, kSteps | kEnding | kCalled},
      {"Then", kFuture, 5, kExecutor | kOptions | kTask, {}, 1, 1},
      {"ThenResult", kFuture, 2, kExecutor | kOptions | kTask, {}, 1, 1},
      {"Recover", kFuture, 2, kExecutor | kOptions | kTask, {}, 1, 1},
      {"WhenAll", kFuture, 5, kExecutor, {kViaThen, kNested, kCollect}, 0, 3},
      {"WhenAny", kFuture, 3, 0, {}, 1, 3},
      {"InCompletionOrder", kFuture, 2, 0, {}, 0, 3},
      {"WithTimeout", kFuture, 3, kTimers | kMicros, {kEndless}, 1, 1},
      {"Retry", kFuture, 2, kTimers | kMicros | kCount, {}, 1, 1},
      {"OnReady", kFuture, 4, 0, {kMarkedRunning, kViaCoroutine}, 1, 1},
      {"PassOn", kFuture, 2, 0, {}, 1, 1},
      {"Share", kFuture, 3, kExecutor | kCount, {kCancelled}, 1, 1},
      {"Finally", kFuture, 4, kSteps | kEnding | kCalled, {}, 1, 1},
      {"Send",
       kFuture,
       6,
       kObject | kMicros,
       {kTimed, kTimed, kCancelled, kUnwaited, kOrphaned}},
      {"Receive", kFuture, 12, kObject | kMicros, {kDefault, kOrphaned}},
      {"Hold",
       kFuture,
       8,
       kObject | kMicros | kSteps | kEnding | kCalled,
       {kTimed, kTimed, kTried, kRaced, kCancelled, kUnwaited, kOrphaned}},
      {"Graph",
       kFuture,
       8,
       kExecutor | kOptions,
       {kAwaited, kRerun},
       0,
       6,
       Kind::kVertex},
      {"Pipeline",
       kFuture,
       6,
       kExecutor | kOptions | kCount,
       {kAwaited},
       kStages,
       kStages,
       Kind::kStage},

      {"Execute", kStatement, 6, kExecutor | kOptions | kTask},
      {"TryExecute", kStatement, 2, kExecutor | kTask},
      {"Post", kStatement, 5, kExecutor | kTask},
      {"Group",
       kStatement,
       9,
       kExecutor | kCount | kMicros,
       {kCollectErrors, kCancelled, kUnwound, kUnwaited, kWhenDone, kDeadline,
        kRescheduled, kScopeDrained, kScopeTimed, kScopeCancelled, kScopeLeft},
       0,
       4,
       Kind::kSpawn},
      {"Loop",
       kStatement,
       5,
       kExecutor | kCount | kSteps | kEnding,
       {kTransform, kReduce, kSort, kCancelled}},
      {"Join", kStatement, 3, 0, {}, 2, 2, Kind::kBranch},
      {"BlockingRegion", kStatement, 2, kSteps},
      {"Pause", kStatement, 8, kMicros},
      {"Rendezvous", kStatement, 0, kCount},
      {"WorkerIndex", kStatement, 4, kExecutor | kMicros},
      {"ResumeOn", kStatement, 12, kSuspends | kExecutor},
      {"Sleep", kStatement, 6, kSuspends | kTimers | kMicros, {kEndless}},
      {"AwaitEvent",
       kStatement,
       8,
       kSuspends | kMicros,
       {kAbandoned, kEndless}},
      {"AwaitTask", kStatement, 5, kSuspends, {}, 1, 1},
      {"TrySend", kStatement, 4, kObject},
      {"TryReceive", kStatement, 2, kObject},
      {"Close", kStatement, 1, kObject},
      {"Resize", kStatement, 2, kCount | kMicros},

      {"Thread", kPart, 0, kSteps},
      {"Spawn", kPart, 0, kOptions | kTask},
      {"Branch", kPart, 0, kSteps},
      {"Vertex", kPart, 0, kMicros | kTask, {kAwaited}},
      {"Stage", kPart, 0, kTask},
  }};
}

// These are in the order of their enums.
constexpr std::array kVariantNames = {"",
                                      " endless",
                                      " abandoned",
                                      " rescheduled",
                                      " fixed_delay",
                                      " via_then",
                                      " nested",
                                      " collect",
                                      " collect_errors",
                                      " cancelled",
                                      " unwound",
                                      " unwaited",
                                      " when_done",
                                      " transform",
                                      " reduce",
                                      " sort",
                                      " marked_running",
                                      " via_coroutine",
                                      " timed",
                                      " tried",
                                      " raced",
                                      " orphaned",
                                      " awaited",
                                      " rerun",
                                      " deadline",
                                      " scope_drained",
                                      " scope_timed",
                                      " scope_cancelled",
                                      " scope_left"};
constexpr std::array kFormNames = {"", " returns_future", " coroutine"};
constexpr std::array kOrderNames = {"", " in_order", " serial"};
constexpr std::array kEndingNames = {"", " fails", " throws"};
constexpr std::array kUseNames = {"drop ",  "detach ",     "get ",
                                  "await ", "bare await ", "return "};
constexpr std::array kCancelNames = {"", "cancel", "cancel twice",
                                     "race to cancel"};
constexpr std::array kPriorityNames = {"high", "normal", "low"};
constexpr std::array kActionNames = {"dump the jobs of all, such as",
                                     "resize",
                                     "await the idleness of",
                                     "pause",
                                     "pause and empty",
                                     "take and drop the tasks of",
                                     "take and run the tasks of",
                                     "shut down",
                                     "drain",
                                     "pause and drain",
                                     "destroy",
                                     "destroy from its own task",
                                     "ShutdownNow and drop the tasks of",
                                     "ShutdownNow and run the tasks of",
                                     "ShutdownNow and keep the tasks of",
                                     "stop",
                                     "crowd"};

const char* Lookup(const auto& names, auto value) {
  return names.at(static_cast<size_t>(value));
}

// Returns nothing for zero, which is each number's default.
std::string Number(const char* name, int value) {
  return value == 0 ? "" : absl::StrCat(" ", name, "=", value);
}

std::string Describe(const Size& size) {
  return absl::StrCat(" threads=", size.core_threads, "..", size.max_threads,
                      " capacity=", size.capacity);
}

std::string Describe(const ExecutorSpec& spec) {
  if (spec.is == ExecutorSpec::kManual) return "ManualExecutor";
  if (spec.is == ExecutorSpec::kEventLoop) {
    return absl::StrCat("EventLoop threads=", spec.size.max_threads,
                        Number("capacity", spec.size.capacity));
  }
  if (spec.is == ExecutorSpec::kStrand) {
    return absl::StrCat("Strand on=e", spec.under,
                        " capacity=", spec.size.capacity);
  }
  return absl::StrCat(spec.type.Describe(), Describe(spec.size),
                      Number("spares", spec.max_spare_threads),
                      Number("max_timers", spec.max_timers),
                      Number("keep_alive_us", spec.keep_alive_micros));
}

std::string DescribeSet(const char* name, int set) {
  std::string text;
  for (int i = 0; set >> i != 0; ++i) {
    if (Has(set, i)) absl::StrAppend(&text, text.empty() ? "" : ",", i);
  }
  return text.empty() ? "" : absl::StrCat(" ", name, "=", text);
}

std::string Describe(const Flow& flow) {
  return absl::StrCat(
      Number("parallelism", flow.parallelism),
      Number("max_in_flight", flow.max_in_flight),
      flow.keep_going ? " keep_going" : "",
      flow.longest_path_first ? " longest_path_first" : "",
      flow.timed ? " timed" : "", DescribeSet("after", flow.after),
      Number("kind", flow.kind), Lookup(kOrderNames, flow.order),
      DescribeSet("skips", flow.skips), DescribeSet("drops", flow.drops));
}

std::string Describe(const Node& node) {
  const Traits& traits = TraitsOf(node.kind);
  std::string text = NameOf(node) + Lookup(kVariantNames, node.variant);
  if (traits.has(Traits::kExecutor))
    absl::StrAppend(&text, " on=e", node.executor);
  if (traits.has(Traits::kTimers) || node.has_time_limit())
    absl::StrAppend(&text, " timers=e", node.timers);
  absl::StrAppend(&text, Number("us", node.micros), Number("count", node.count),
                  Describe(node.flow));
  if (node.options) {
    absl::StrAppend(
        &text, " priority=", Lookup(kPriorityNames, node.options->priority),
        Number("timeout_us", node.options->timeout_micros),
        Number("max_wait_us", node.options->max_wait_micros));
  }
  absl::StrAppend(&text, Lookup(kFormNames, node.form),
                  Lookup(kEndingNames, node.ending),
                  node.borrows ? " borrows" : "");
  return text;
}

std::string DescribeUse(const Node& step) {
  std::string text = step.deferred ? "at the end, " : "";
  if (TraitsOf(step.kind).role != Traits::kFuture) return text;
  if (step.cancel != Cancel::kNo) {
    absl::StrAppend(&text, Lookup(kCancelNames, step.cancel),
                    Number("after_us", step.cancel_micros), " and ");
  }
  return text + Lookup(kUseNames, step.use);
}

void Print(const Node& node, const std::string& prefix, size_t depth,
           std::string& text) {
  absl::StrAppend(&text, std::string(2 * depth, ' '), prefix, Describe(node),
                  "\n");
  for (const Node& input : node.inputs) Print(input, "of ", depth + 1, text);
  for (const Node& step : node.steps)
    Print(step, DescribeUse(step), depth + 1, text);
}

void VisitAll(std::vector<Node>& nodes, absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : nodes) {
    visit(node);
    VisitAll(node.inputs, visit);
    VisitAll(node.steps, visit);
  }
}

bool AnyIs(const std::vector<Node>& nodes, Kind kind) {
  return std::any_of(nodes.begin(), nodes.end(), [kind](const Node& node) {
    return node.kind == kind || AnyIs(node.inputs, kind) ||
           AnyIs(node.steps, kind);
  });
}

}  // namespace

const Traits& TraitsOf(Kind kind) {
  static const auto* const kTraits =
      new std::array<Traits, kKinds>(MakeTraits());
  return (*kTraits)[static_cast<size_t>(kind)];
}

int Program::BaseOf(int index) const {
  while (executor(index).is == ExecutorSpec::kStrand)
    index = executor(index).under;
  return index;
}

bool Program::MayRunInCaller(int index) const {
  const ExecutorSpec& base = executor(BaseOf(index));
  return base.is == ExecutorSpec::kPool &&
         base.type.rejection == PoolType::kCallerRuns;
}

void ForEachNode(Program& program, absl::FunctionRef<void(Node&)> visit) {
  VisitAll(program.threads, visit);
}

bool Contains(const Program& program, Kind kind) {
  return AnyIs(program.threads, kind);
}

std::string NameOf(const Node& node) {
  return absl::StrCat(TraitsOf(node.kind).name, "#", node.id);
}

std::string ToString(const Program& program) {
  std::string text = program.context_hooks ? "with context hooks\n" : "";
  if (program.adaptive_semaphore) text += "with an adaptive semaphore\n";
  for (int i = 0; i < program.executor_count(); ++i) {
    absl::StrAppend(&text, "e", i, " = ", Describe(program.executor(i)), "\n");
  }
  for (const Node& thread : program.threads) Print(thread, "", 0, text);
  for (const Disturbance& disturbance : program.disturbances) {
    absl::StrAppend(
        &text, "after ", disturbance.after_steps, " steps, ",
        Lookup(kActionNames, disturbance.action), " e", disturbance.pool,
        disturbance.action == Disturbance::kResize ? Describe(disturbance.size)
                                                   : "",
        "\n");
  }
  return text;
}

}  // namespace drover::random_test

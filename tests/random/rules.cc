#include "tests/random/rules.h"

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <set>
#include <utility>
#include <vector>

#include "tests/random/program.h"

namespace drover::random_test {
namespace {

// --- Form ---

void FixSize(const PoolType& type, Size& size) {
  if (type.serial()) size.max_threads = 1;
  size.core_threads = type.elastic()
                          ? std::min(size.core_threads, size.max_threads)
                          : size.max_threads;
}

void FixExecutors(Program& program) {
  for (ExecutorSpec& spec : program.executors) {
    if (spec.is == ExecutorSpec::kManual) program.context_hooks = false;
    if (spec.is == ExecutorSpec::kStrand)
      spec.size.capacity = std::max(spec.size.capacity, 1);
    if (spec.is == ExecutorSpec::kEventLoop)
      spec = {.is = spec.is, .size = spec.size};
    FixSize(spec.type, spec.size);
    if (spec.serial()) spec.max_spare_threads = 0;
    if (spec.type.pool != PoolType::kThreadPool ||
        spec.type.queue != PoolType::kLockFree) {
      spec.type.sheds = false;
    }
    // An endless timer could hold the slot that its canceller is waiting for.
    if (!spec.has_timers() || spec.type.rejection == PoolType::kBlock)
      spec.max_timers = 0;
  }
}

void FixDisturbances(Program& program) {
  std::erase_if(program.disturbances, [&](const Disturbance& disturbance) {
    if (disturbance.action == Disturbance::kDump) return false;
    return program.executor(disturbance.pool).is !=
           (disturbance.is_for_loop() ? ExecutorSpec::kEventLoop
                                      : ExecutorSpec::kPool);
  });
  std::set<int> watched;
  for (Disturbance& disturbance : program.disturbances) {
    // Pauses do not nest, and a pause changes what AwaitIdle waits for.
    if ((disturbance.pauses() ||
         disturbance.action == Disturbance::kAwaitIdle) &&
        !watched.insert(disturbance.pool).second) {
      disturbance.action = Disturbance::kTakeAndDrop;
    }
    if (disturbance.action == Disturbance::kStopAndKeep &&
        (Contains(program, Kind::kAwaitTask) ||
         Contains(program, Kind::kFinally))) {
      disturbance.action = Disturbance::kStopAndDrop;
    }
    const ExecutorSpec& spec = program.executor(disturbance.pool);
    FixSize(spec.type, disturbance.size);
    if (spec.type.queue == PoolType::kRing)
      disturbance.size.capacity = spec.size.capacity;
  }
}

// Points `node` at an executor with timers. Returns false if there is none.
bool FindTimers(const Program& program, Node& node) {
  for (int i = 0; i < program.executor_count(); ++i) {
    if (program.executor(node.timers).has_timers()) return true;
    node.timers = (node.timers + 1) % program.executor_count();
  }
  return false;
}

void FixParts(Node& flow) {
  const int items = (1 << flow.count) - 1;
  for (int i = 0; Node& part : flow.inputs) {
    part.flow.after &= (1 << i) - 1;
    part.flow.skips &= 2 * items + 1;  // The source has one more call.
    part.flow.drops &= i == 0 || i == kStages - 1 ? 0 : items;
    if (part.kind == Kind::kStage && i == 0) part.flow.order = Order::kInOrder;
    if (part.kind == Kind::kStage && i == 1) part.form = Form::kPlain;
    ++i;
  }
}

// The future of a graph or a pipeline has no value, so a coroutine must stand
// between it and whatever needs one.
void GiveValue(Node& node) {
  if (node.is_flow() && node.variant == Variant::kDefault)
    node.variant = Variant::kAwaited;
}

void FixForm(const Program& program, Node& node) {
  if (TraitsOf(node.kind).has(Traits::kTimers) && !FindTimers(program, node))
    node = Node();
  if (node.has_time_limit() && !FindTimers(program, node))
    node.variant = Variant::kDefault;
  const Traits& traits = TraitsOf(node.kind);

  std::erase_if(node.inputs, [&](const Node& input) {
    return traits.input_kind ? input.kind != *traits.input_kind
                             : TraitsOf(input.kind).role != Traits::kFuture;
  });
  while (std::ssize(node.inputs) < traits.min_inputs) {
    node.inputs.push_back({.kind = traits.input_kind.value_or(Kind::kReady)});
  }
  for (Node& input : node.inputs) {
    input.borrows = false;
    GiveValue(input);
  }
  if (node.is_flow()) FixParts(node);

  if (traits.has(Traits::kCalled)) node.form = Form::kCoroutine;
  if (node.is_scope()) node.count = 0;
  if (node.kind == Kind::kRetry) node.count = std::max(node.count, 1);
  if (node.variant == Variant::kSort) {
    node.steps.clear();
    node.ending = Ending::kValue;
  }
  std::erase_if(node.steps, [&](const Node& step) {
    const bool suspends = TraitsOf(step.kind).has(Traits::kSuspends);
    return TraitsOf(step.kind).role == Traits::kPart ||
           (suspends && node.form != Form::kCoroutine);
  });
}

void FixUse(const Node& body, Node& step) {
  if (TraitsOf(step.kind).role != Traits::kFuture) {
    step.use = Use::kDrop;
    step.cancel = Cancel::kNo;
    step.borrows = false;
    if (step.kind != Kind::kGroup || step.variant == Variant::kUnwound)
      step.deferred = false;
    return;
  }
  const bool awaits = step.use == Use::kAwait || step.use == Use::kAwaitBare;
  if (body.form == Form::kReturnsFuture && &step == &body.steps.back()) {
    step.use = Use::kReturn;
    GiveValue(step);
    step.deferred = false;
  } else if (step.use == Use::kReturn ||
             (awaits && body.form != Form::kCoroutine)) {
    step.use = Use::kGet;
  }
  // Drover could not see that a worker is waiting to join the racing threads.
  if (step.cancel == Cancel::kRaced &&
      (body.kind != Kind::kThread || step.use != Use::kGet)) {
    step.cancel = Cancel::kOnce;
  }
}

// --- Waiting, cancelling and borrowing ---

// Whether a send, a receive or a hold waits until another node, or the partner
// thread of the channels, ends the wait.
bool WaitsWithoutLimit(const Node& node) {
  return node.variant == Variant::kDefault || node.variant == Variant::kRaced;
}

// `held` is the last lock that the ancestors of `nodes` may hold, or -1.
void OrderLocks(std::vector<Node>& nodes, int held) {
  for (Node& node : nodes) {
    const bool holds = node.kind == Kind::kHold;
    if (holds && node.count <= held && WaitsWithoutLimit(node))
      node.variant = Variant::kTried;
    OrderLocks(node.inputs, held);
    OrderLocks(node.steps, holds ? std::max(held, node.count) : held);
  }
}

using ExecutorSet = std::bitset<16>;

// This member of a set of needs is no executor. It says that some of the others
// are needed in a way that Drover cannot see.
constexpr size_t kUnseen = 15;

// Where a piece of code runs.
struct Place {
  // The executors whose thread or turn the code may be holding.
  ExecutorSet holds = {};
  // The executor that the code is a task of, if that is certain.
  int executor = kNoExecutor;
  bool may_block = true;
};

// Each Check function mends a subtree and returns the executors that it needs.
// `doomed` says that a cancellation is sure to reach the node.
class WaitRules {
 public:
  explicit WaitRules(const Program& program) : program_(program) {}

  ExecutorSet CheckBody(Node& body, Place place, bool doomed) const {
    ExecutorSet needs;
    std::vector<ExecutorSet> step_needs;
    std::vector<Place> places;
    size_t last_move = 0;
    for (Node& step : body.steps) {
      FixUse(body, step);
      const bool passes_on =
          step.kind == Kind::kSleep || step.kind == Kind::kAwaitEvent ||
          step.use == Use::kAwait || step.use == Use::kAwaitBare ||
          step.use == Use::kReturn;
      step_needs.push_back(
          Check(step, place,
                !step.deferred &&
                    (step.cancel != Cancel::kNo || (doomed && passes_on))));
      needs |= step_needs.back();
      if (step.kind == Kind::kResumeOn) {
        place = TaskOf(step.executor);
        last_move = places.size();
      }
      places.push_back(place);
    }

    for (size_t i = 0; i < body.steps.size(); ++i) {
      Node& step = body.steps[i];
      // A coroutine may end at any co_await, and its groups then wait there.
      if (step.kind == Kind::kGroup && i < last_move) step.deferred = false;
      const Place& user = step.deferred ? place : places[i];
      if (Blocks(step) && !MayBlockFor(user, step_needs[i])) {
        if (!WaitsForOwnTurn(user, step)) RemoveWait(body, step);
        step.borrows = false;
      }
      if (!MayBorrow(step)) step.borrows = false;
      if (step.use == Use::kReturn) body.ending = Ending::kValue;
    }
    return needs;
  }

 private:
  ExecutorSet Check(Node& node, const Place& place, bool doomed) const {
    const Traits& traits = TraitsOf(node.kind);
    if (node.variant == Variant::kEndless && node.kind != Kind::kWithTimeout &&
        !doomed) {
      node.variant = Variant::kDefault;
    }
    ExecutorSet needs;
    if (traits.has(Traits::kExecutor)) needs |= Under(node.executor);
    if (traits.has(Traits::kTimers) || node.has_time_limit())
      needs |= Under(node.timers);

    Place inner = place;
    bool inputs_doomed = doomed;
    switch (node.kind) {
      case Kind::kWorkerIndex:
        return {};
      case Kind::kSchedule:
        return needs | CheckBody(node, TaskOf(node.timers), doomed);
      case Kind::kPeriodic:
        // The coroutine that converts its result goes on where it was called.
        return needs | place.holds |
               CheckBody(node, TaskOf(node.timers), false);
      case Kind::kCall:
        return place.holds | CheckBody(node, CoroutineAt(place), doomed);
      case Kind::kReceive:
        return needs.set(kUnseen, !doomed && WaitsWithoutLimit(node));
      case Kind::kSend:
      case Kind::kHold:
        needs.set(kUnseen, !doomed && WaitsWithoutLimit(node));
        return needs | place.holds |
               CheckBody(node, CoroutineAt(place), doomed);
      case Kind::kFinally:
        return place.holds | Check(node.inputs[0], place, doomed) |
               CheckBody(node, CoroutineAt(place), false);
      case Kind::kBlockingRegion:
        return CheckBody(node, place, false);
      case Kind::kBranch:
        inner.executor = kNoExecutor;
        return CheckBody(node, inner, false);
      case Kind::kLoop:
        // The items run on the caller's thread or on the executor's.
        inner = {
            .holds = place.holds | needs,
            .may_block = place.may_block && TaskOf(node.executor).may_block};
        return needs | CheckBody(node, inner, false);
      case Kind::kSpawn:
      case Kind::kVertex:
      case Kind::kStage:
        return CheckBody(node, place, doomed);
      case Kind::kGraph:
      case Kind::kPipeline:
        inner = TaskOf(node.executor);
        // The coroutine that awaits the run goes on where it was called.
        if (node.variant != Variant::kDefault) needs |= place.holds;
        break;
      case Kind::kGroup:
        inner = TaskOf(node.executor);
        inputs_doomed =
            node.has_deadline() || (node.count == 0 && !node.deferred &&
                                    (node.variant == Variant::kCancelled ||
                                     node.variant == Variant::kUnwound ||
                                     node.variant > Variant::kScopeDrained));
        break;
      case Kind::kWithTimeout:
        inputs_doomed = doomed || node.variant != Variant::kEndless;
        break;
      case Kind::kOnReady:
        needs.set(kUnseen);
        inputs_doomed = doomed && node.variant != Variant::kViaCoroutine;
        break;
      case Kind::kAwaitTask:
        needs.set(kUnseen);
        inputs_doomed = false;
        break;
      case Kind::kRetry:
        inner = CoroutineAt(place);
        [[fallthrough]];
      case Kind::kPassOn:
      case Kind::kShare:
      case Kind::kWhenAll:
      case Kind::kInCompletionOrder:
        // Each of these involves a coroutine, which goes on where it was
        // called.
        needs |= place.holds;
        break;
      default:
        break;
    }
    for (Node& input : node.inputs) needs |= Check(input, inner, inputs_doomed);
    if (traits.has(Traits::kSteps))
      needs |= CheckBody(node, TaskOf(node.executor), doomed);
    return needs;
  }

  // Returns `executor` together with those that it runs on.
  ExecutorSet Under(int executor) const {
    ExecutorSet set = IsStrand(executor)
                          ? Under(program_.executor(executor).under)
                          : ExecutorSet();
    return set.set(static_cast<size_t>(executor));
  }

  bool IsStrand(int executor) const {
    return program_.executor(executor).is == ExecutorSpec::kStrand;
  }

  Place TaskOf(int executor) const {
    return {Under(executor), executor, !program_.MayRunInCaller(executor)};
  }

  static Place CoroutineAt(Place caller) {
    if (caller.executor == kNoExecutor) caller.may_block = false;
    return caller;
  }

  static bool Blocks(const Node& step) {
    return step.kind == Kind::kGroup || step.kind == Kind::kLoop ||
           step.use == Use::kGet;
  }

  bool MayBlockFor(const Place& place, const ExecutorSet& needs) const {
    if (needs[kUnseen] && place.holds.any()) return false;
    for (int held = 0; held < program_.executor_count(); ++held) {
      for (int needed = 0; needed < program_.executor_count(); ++needed) {
        if (place.holds[static_cast<size_t>(held)] &&
            needs[static_cast<size_t>(needed)] &&
            !MayHoldWhileBlockedFor(held, needed)) {
          return false;
        }
      }
    }
    return place.may_block;
  }

  bool MayHoldWhileBlockedFor(int held, int needed) const {
    // Any thread might have the turn of such a strand, and be waiting for room.
    if (IsStrand(needed) && program_.MayRunInCaller(needed)) return false;
    if (IsStrand(held) != IsStrand(needed)) return true;
    return program_.executor(held).serial() ? needed > held : needed >= held;
  }

  // Whether `step` waits only for simple tasks of the strand or single-thread
  // executor that it is on. Get refuses to, and the other waits run them.
  static bool WaitsForOwnTurn(const Place& place, const Node& step) {
    const auto is_simple = [](const Node& task) {
      return task.form == Form::kPlain && task.steps.empty();
    };
    return place.may_block && step.executor == place.executor &&
           (step.kind == Kind::kSubmit || step.kind == Kind::kGroup ||
            step.kind == Kind::kLoop ||
            (step.is_flow() && step.variant == Variant::kDefault)) &&
           is_simple(step) &&
           std::all_of(step.inputs.begin(), step.inputs.end(), is_simple);
  }

  static void RemoveWait(const Node& body, Node& step) {
    if (step.use == Use::kGet) {
      step.use = body.form == Form::kCoroutine ? Use::kAwait : Use::kDrop;
    } else {
      step = {.kind = Kind::kPause};
    }
  }

  static bool MayBorrow(const Node& step) {
    if (step.use == Use::kDrop || step.use == Use::kDetach) return false;
    return step.cancel == Cancel::kNo || OutlastsItsTasks(step);
  }

  const Program& program_;
};

void NumberNodes(std::vector<Node>& nodes, int& next) {
  for (Node& node : nodes) {
    node.id = next++;
    NumberNodes(node.inputs, next);
    NumberNodes(node.steps, next);
    node.last_id = next - 1;
  }
}

}  // namespace

bool OutlastsItsTasks(const Node& node) {
  return node.kind == Kind::kFinally ? OutlastsItsTasks(node.inputs[0])
                                     : node.inputs.empty() || node.is_flow();
}

void MakeLegal(Program& program) {
  FixExecutors(program);
  std::erase_if(program.threads,
                [](const Node& node) { return node.kind != Kind::kThread; });
  ForEachNode(program, [&](Node& node) { FixForm(program, node); });
  FixDisturbances(program);
  OrderLocks(program.threads, /*held=*/-1);
  const WaitRules rules(program);
  for (Node& thread : program.threads) rules.CheckBody(thread, Place(), false);
  int next = 0;
  NumberNodes(program.threads, next);
}

}  // namespace drover::random_test

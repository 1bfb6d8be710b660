#include "tests/random/generator.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "tests/random/program.h"
#include "tests/random/rules.h"
#include "tests/stress/subjects.h"

namespace drover::random_test {
namespace {

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Program Generate() && {
    // Each program leaves out some kinds, so that the others meet more often.
    for (size_t kind = 0; kind < weights_.size(); ++kind) {
      weights_[kind] = OneIn(3) ? 0 : TraitsOf(static_cast<Kind>(kind)).weight;
    }
    ++weights_[static_cast<size_t>(Kind::kSubmit)];
    cancel_odds_ = OneOf({3, 8, 1000});
    error_odds_ = OneOf({3, 8, 1000});
    usual_object_ = Below(kObjects);
    graph_kinds_ = Between(1, kGraphKinds);
    program_.context_hooks = OneIn(2);
    AddExecutors();

    const int nodes = OneOf({6, 15, 40, 80});
    const int threads = Between(1, 3);
    for (int i = 0; i < threads; ++i) {
      program_.threads.push_back(
          NewNode(Kind::kThread, AnyExecutor(), nodes / threads));
    }
    if (OneIn(4)) AddThreadThatMakesAllWorkersWait();
    for (int i = OneOf({0, 0, 1, 1, 2, 4}); i > 0; --i) {
      const int pool = program_.BaseOf(AnyExecutor());
      program_.disturbances.push_back(
          {.action = PickAction(program_.executor(pool)),
           .pool = pool,
           .after_steps = Below(nodes),
           .size = NewSize()});
    }
    if (OneIn(3)) {
      program_.disturbances.push_back(
          {.action = Disturbance::kDump, .after_steps = Below(nodes / 2)});
    }
    MakeLegal(program_);
    program_.adaptive_semaphore = OneIn(4);
    return std::move(program_);
  }

 private:
  static constexpr int kMaxItems = 8;

  int Below(int limit) { return stress::Roll(random_, limit); }
  int Between(int low, int high) { return low + Below(high - low + 1); }
  bool OneIn(int odds) { return Below(odds) == 0; }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  int AnyExecutor() { return Below(program_.executor_count()); }
  int Micros() { return OneOf({0, 1, 20, 100, 400}); }

  Size NewSize() {
    return {.core_threads = Below(3),
            .max_threads = OneOf({1, 1, 2, 2, 3, 4}),
            .capacity = OneOf({0, 1, 2, 4, 100})};
  }

  Disturbance::Action PickAction(const ExecutorSpec& spec) {
    using enum Disturbance::Action;
    if (spec.is == ExecutorSpec::kEventLoop)
      return OneOf({kStopLoop, kCrowdLoop});
    if (OneIn(5)) return kResize;
    return static_cast<Disturbance::Action>(Between(kAwaitIdle, kStopAndKeep));
  }

  void AddExecutors() {
    // The ManualExecutor comes first, so that no pool's worker blocks for it.
    if (OneIn(10)) program_.executors.push_back({.is = ExecutorSpec::kManual});
    const int pools = Between(1, 3);
    const bool all_block = OneIn(3);
    const bool needs_timers = !OneIn(3);
    for (int i = 1; i <= pools; ++i) {
      const bool gives_timers = needs_timers && i == pools && i > 1;
      if (!gives_timers && OneIn(4)) {
        program_.executors.push_back(
            {.is = ExecutorSpec::kEventLoop, .size = NewSize()});
        continue;
      }
      PoolType type = PoolType::Pick(random_);
      while (gives_timers && !type.scheduled()) type = PoolType::Pick(random_);
      if (OneIn(16)) {
        type = {.pool = PoolType::kThreadPool,
                .rejection = type.rejection,
                .sheds = true};
      }
      if (all_block) type.rejection = PoolType::kBlock;
      program_.executors.push_back(
          {.size = NewSize(),
           .type = type,
           .max_spare_threads = OneOf({0, 1, 8}),
           .max_timers = OneOf({0, 0, 1, 3}),
           .keep_alive_micros = OneOf({0, 0, 1, 100})});
    }
    for (int i = OneOf({0, 0, 1, 2}); i > 0; --i) {
      program_.executors.push_back({.is = ExecutorSpec::kStrand,
                                    .size = {.capacity = OneOf({1, 100, 100})},
                                    .under = AnyExecutor()});
    }
  }

  // Gives each worker of one pool a task that meets the others and then blocks.
  void AddThreadThatMakesAllWorkersWait() {
    const int pool = program_.BaseOf(AnyExecutor());
    ExecutorSpec& spec = program_.executors[static_cast<size_t>(pool)];
    spec.size.core_threads = spec.size.max_threads;
    const int workers = spec.serial() ? 1 : spec.size.max_threads;
    Node thread = {.kind = Kind::kThread};
    for (int i = 0; i < workers; ++i) {
      Node task = {.kind = Kind::kSubmit,
                   .executor = pool,
                   .use = Use::kGet,
                   .deferred = true};
      task.steps.push_back({.kind = Kind::kRendezvous, .count = workers});
      const Kind kind = OneIn(2) ? OneOf({Kind::kGroup, Kind::kLoop,
                                          Kind::kGraph, Kind::kPipeline})
                                 : PickKind(true, false);
      task.steps.push_back(NewStep(kind, Form::kPlain, pool, Between(2, 8)));
      task.steps.back().use = Use::kGet;
      thread.steps.push_back(std::move(task));
    }
    program_.threads.push_back(std::move(thread));
  }

  Kind PickKind(bool needs_future, bool in_coroutine) {
    Kind picked = Kind::kSubmit;
    int total = 0;
    for (size_t i = 0; i < weights_.size(); ++i) {
      const Kind kind = static_cast<Kind>(i);
      if (weights_[i] == 0) continue;
      if (needs_future && TraitsOf(kind).role != Traits::kFuture) continue;
      if (!in_coroutine && TraitsOf(kind).has(Traits::kSuspends)) continue;
      total += weights_[i];
      if (Below(total) < weights_[i]) picked = kind;
    }
    return picked;
  }

  // Returns a subtree of about `budget` nodes. It prefers the executor `near`,
  // since the rules forbid most blocking waits for the others.
  Node NewNode(Kind kind, int near, int budget) {
    const Traits& traits = TraitsOf(kind);
    Node node = {.kind = kind};
    if (!traits.variants.empty() && OneIn(2)) {
      node.variant = traits.variants[random_() % traits.variants.size()];
    }
    if (traits.has(Traits::kExecutor)) {
      if (OneIn(kind == Kind::kWorkerIndex ? 10 : 3)) near = AnyExecutor();
      node.executor = near;
    }
    if (traits.has(Traits::kTimers) || node.has_time_limit())
      node.timers = OneIn(2) ? near : AnyExecutor();
    if (traits.has(Traits::kMicros)) node.micros = Micros();
    if (traits.has(Traits::kCount)) node.count = Below(4);
    if (traits.has(Traits::kObject))
      node.count = OneIn(4) ? Below(kObjects) : usual_object_;
    if (kind == Kind::kLoop && budget < 4 && OneIn(2)) node.count = 12;
    if (kind == Kind::kPipeline && OneIn(2)) node.count = kMaxItems;
    node.flow = NewFlow(kind);
    if (traits.has(Traits::kOptions) && OneIn(3)) {
      node.options = Options{.priority = static_cast<Priority>(Below(3)),
                             .timeout_micros = OneIn(3) ? Micros() : 0,
                             .max_wait_micros = OneIn(3) ? Micros() : 0};
    }
    if (traits.has(Traits::kForm)) {
      node.form = OneOf({Form::kPlain, Form::kPlain, Form::kReturnsFuture,
                         Form::kCoroutine, Form::kCoroutine});
    }
    if (traits.has(Traits::kCalled)) node.form = Form::kCoroutine;
    if (traits.has(Traits::kEnding) && OneIn(error_odds_)) {
      node.ending = OneOf({Ending::kError, Ending::kError, Ending::kThrow});
    }
    AddChildren(node, near, budget - 1);
    if ((kind == Kind::kVertex || kind == Kind::kStage) &&
        node.form != Form::kPlain && OneIn(4)) {
      AddEndlessTail(node, near);
    }
    return node;
  }

  // rules.cc removes the members of a set that do not exist.
  int AnySet() { return Below(1 << kMaxItems); }
  int SmallSet() {
    const int set = AnySet();
    return set & AnySet();
  }

  Flow NewFlow(Kind kind) {
    switch (kind) {
      case Kind::kGraph:
        return {.parallelism = OneOf({0, 0, 1, 2, 5}),
                .keep_going = OneIn(2),
                .longest_path_first = OneIn(4),
                .timed = OneIn(4)};
      case Kind::kPipeline:
        return {.parallelism = OneOf({0, 0, 1, 2, 5}),
                .max_in_flight = Below(5),
                .timed = OneIn(3)};
      case Kind::kVertex:
        return {.after = OneIn(2) ? AnySet() : SmallSet(),
                .kind = OneIn(3) ? 0 : Below(graph_kinds_)};
      case Kind::kStage:
        // A body that fails does so at the first item that it does not skip.
        return {.order = static_cast<Order>(Below(3)),
                .skips = OneIn(4) ? 0 : ~SmallSet(),
                .drops = OneIn(3) ? SmallSet() : 0};
      default:
        return {};
    }
  }

  // Makes `part` give its run a future that only cancelling ends, and take long
  // enough over it that the run may be cancelled first.
  void AddEndlessTail(Node& part, int near) {
    part.steps.push_back({.kind = Kind::kPause, .micros = Micros()});
    part.steps.push_back({.kind = Kind::kSchedule,
                          .variant = Variant::kEndless,
                          .timers = near,
                          .use = Use::kAwait,
                          .borrows = true});
  }

  void AddChildren(Node& node, int near, int budget) {
    const Traits& traits = TraitsOf(node.kind);
    const int inputs = budget > 0 || node.is_flow()
                           ? Between(traits.min_inputs, traits.max_inputs)
                           : 0;
    // A graph or a pipeline has many parts, and no body of its own.
    const int share = node.is_flow()
                          ? (budget + inputs / 2) / std::max(inputs, 1)
                          : budget / (inputs + 1);
    for (int i = 0; i < inputs; ++i) {
      const Kind kind =
          traits.input_kind ? *traits.input_kind : PickKind(true, false);
      node.inputs.push_back(NewNode(kind, near, share + 1));
      budget -= share;
    }
    while (traits.has(Traits::kSteps) && budget > 0) {
      const Kind kind = PickKind(false, node.form == Form::kCoroutine);
      const bool is_leaf =
          !TraitsOf(kind).has(Traits::kSteps) && TraitsOf(kind).max_inputs == 0;
      const int size = is_leaf ? 1 : Between(1, budget);
      node.steps.push_back(NewStep(kind, node.form, near, size));
      if (kind == Kind::kResumeOn) near = node.steps.back().executor;
      budget -= size;
    }
  }

  Node NewStep(Kind kind, Form body, int near, int budget) {
    Node step = NewNode(kind, near, budget);
    if (OneIn(5)) {
      step.use = OneOf({Use::kDrop, Use::kDrop, Use::kDetach});
    } else if (body == Form::kCoroutine) {
      step.use = OneOf(
          {Use::kAwait, Use::kAwait, Use::kAwait, Use::kAwaitBare, Use::kGet});
    } else {
      step.use = Use::kGet;
    }
    if (OneIn(cancel_odds_) || (step.is_flow() && OneIn(8))) {
      step.cancel = OneOf({Cancel::kOnce, Cancel::kTwice, Cancel::kRaced});
      step.cancel_micros = Micros();
    }
    step.deferred = OneIn(3);
    step.borrows = true;
    return step;
  }

  stress::Random random_;
  Program program_;
  std::array<int, kKinds> weights_ = {};
  int cancel_odds_ = 1;
  int error_odds_ = 1;
  int graph_kinds_ = 1;
  int usual_object_ = 0;  // Most nodes use one channel or lock, so they meet.
};

}  // namespace

Program Generate(uint64_t seed) { return Generator(seed).Generate(); }

}  // namespace drover::random_test

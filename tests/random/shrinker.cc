#include "tests/random/shrinker.h"

#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/random/program.h"
#include "tests/random/rules.h"

namespace drover::random_test {
namespace {

// An edit changes element `i` of a list of siblings.
using NodeEdit = void (*)(std::vector<Node>& nodes, size_t i);

void EraseAt(auto& list, size_t i) {
  list.erase(list.begin() + static_cast<ptrdiff_t>(i));
}

// Puts `children` in the place of their parent, which is `nodes[i]`.
void Hoist(std::vector<Node>& nodes, size_t i, std::vector<Node> children) {
  EraseAt(nodes, i);
  nodes.insert(nodes.begin() + static_cast<ptrdiff_t>(i), children.begin(),
               children.end());
}

// The edits that remove the most come first.
constexpr auto kNodeEdits = std::to_array<NodeEdit>({
    [](std::vector<Node>& nodes, size_t i) { EraseAt(nodes, i); },
    [](std::vector<Node>& nodes, size_t i) { Hoist(nodes, i, nodes[i].steps); },
    [](std::vector<Node>& nodes, size_t i) {
      for (Node& input : nodes[i].inputs) {
        input.use = nodes[i].use;
        input.cancel = nodes[i].cancel;
        input.borrows = nodes[i].borrows;
      }
      Hoist(nodes, i, nodes[i].inputs);
    },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].cancel = Cancel::kNo; },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].options.reset(); },
    [](std::vector<Node>& nodes, size_t i) {
      nodes[i].variant = Variant::kDefault;
    },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].form = Form::kPlain; },
    [](std::vector<Node>& nodes, size_t i) {
      nodes[i].ending = Ending::kValue;
    },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].deferred = false; },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].borrows = false; },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].micros = 0; },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].count = 0; },
    [](std::vector<Node>& nodes, size_t i) { nodes[i].flow = {}; },
});

constexpr auto kExecutorEdits = std::to_array<void (*)(ExecutorSpec&)>({
    [](ExecutorSpec& spec) {
      if (spec.is == ExecutorSpec::kEventLoop) spec.is = ExecutorSpec::kPool;
    },
    [](ExecutorSpec& spec) { spec.type = {.rejection = spec.type.rejection}; },
    [](ExecutorSpec& spec) { spec.type.queue = PoolType::kLockFree; },
    [](ExecutorSpec& spec) { spec.type.rejection = PoolType::kAbort; },
    [](ExecutorSpec& spec) { spec.size.capacity = Size().capacity; },
    [](ExecutorSpec& spec) { spec.size.max_threads = 1; },
    [](ExecutorSpec& spec) { spec.max_spare_threads = 0; },
    [](ExecutorSpec& spec) { spec.max_timers = 0; },
    [](ExecutorSpec& spec) { spec.keep_alive_micros = 0; },
});

// Applies `edit` to the node numbered `id`. Returns false if there is none.
bool EditNode(std::vector<Node>& nodes, int id, NodeEdit edit) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].id == id) {
      edit(nodes, i);
      return true;
    }
    if (EditNode(nodes[i].inputs, id, edit) ||
        EditNode(nodes[i].steps, id, edit))
      return true;
  }
  return false;
}

// What used the executor then uses the one under it, or else the first.
void RemoveExecutor(Program& program, int removed) {
  const int heir = program.executor(removed).under;
  const auto renumber = [=](int& index) {
    index = index == removed ? heir : index - (index > removed ? 1 : 0);
  };
  EraseAt(program.executors, static_cast<size_t>(removed));
  for (ExecutorSpec& spec : program.executors) renumber(spec.under);
  for (Disturbance& disturbance : program.disturbances)
    renumber(disturbance.pool);
  ForEachNode(program, [&](Node& node) {
    renumber(node.executor);
    renumber(node.timers);
  });
}

class Shrinker {
 public:
  Shrinker(Program program, absl::FunctionRef<bool(const Program&)> still_fails,
           absl::Time deadline)
      : best_(std::move(program)),
        still_fails_(still_fails),
        deadline_(deadline),
        tried_({ToString(best_)}) {}

  Program Shrink() && {
    do {
      improved_ = false;
      RemoveSurroundings();
      for (const NodeEdit edit : kNodeEdits) EditEachNode(edit);
      SimplifyExecutors();
    } while (improved_);
    return std::move(best_);
  }

 private:
  // Makes `candidate` the best program if it is a new one that still fails.
  bool Try(Program candidate) {
    if (absl::Now() > deadline_) return false;
    MakeLegal(candidate);
    if (!tried_.insert(ToString(candidate)).second || !still_fails_(candidate))
      return false;
    best_ = std::move(candidate);
    improved_ = true;
    return true;
  }

  bool TryEdit(absl::FunctionRef<void(Program&)> edit) {
    Program candidate = best_;
    edit(candidate);
    return Try(std::move(candidate));
  }

  void RemoveSurroundings() {
    for (size_t i = best_.disturbances.size(); i-- > 0;) {
      TryEdit([i](Program& program) { EraseAt(program.disturbances, i); });
    }
    TryEdit([](Program& program) { program.context_hooks = false; });
    TryEdit([](Program& program) { program.adaptive_semaphore = false; });
  }

  void EditEachNode(NodeEdit edit) {
    for (int id = 0;;) {
      Program candidate = best_;
      if (!EditNode(candidate.threads, id, edit)) return;
      // After an edit is kept, another node may have this number.
      if (!Try(std::move(candidate))) ++id;
    }
  }

  void SimplifyExecutors() {
    for (int i = best_.executor_count() - 1; i >= 0; --i) {
      const bool needed_first =
          i == 0 && (best_.executor_count() == 1 ||
                     best_.executor(1).is == ExecutorSpec::kStrand);
      if (!needed_first)
        TryEdit([i](Program& program) { RemoveExecutor(program, i); });
    }
    for (size_t i = 0; i < best_.executors.size(); ++i) {
      for (const auto edit : kExecutorEdits) {
        TryEdit([=](Program& program) { edit(program.executors[i]); });
      }
    }
  }

  Program best_;
  const absl::FunctionRef<bool(const Program&)> still_fails_;
  const absl::Time deadline_;
  std::set<std::string> tried_;
  bool improved_ = false;
};

}  // namespace

Program Shrink(Program program,
               absl::FunctionRef<bool(const Program&)> still_fails,
               absl::Duration limit) {
  return Shrinker(std::move(program), still_fails, absl::Now() + limit)
      .Shrink();
}

}  // namespace drover::random_test

// The stealing deque, with shallow and deep items.

#include <array>

#include "drover/queues/stealing_deque.h"
#include "drover/scheduler/internal/pool/idle_set.h"
#include "tests/model/model.h"

namespace drover::model {
namespace {

struct Job {
  void Run() { runs.Set(runs.Get() + 1); }

  Cell runs;
};

// Every job runs once, and its thief sees what its owner wrote.
template <int64_t kShallow>
struct OnceEach : Model<OnceEach<kShallow>, 3> {
  void thread(unsigned index) {
    if (index > 0) {
      for (int i = 0; i < 3; ++i) {
        if (Job* const job = deque.Steal()) job->Run();
      }
      return;
    }
    for (Job& job : jobs) {
      job.runs.Set(0);
      if (!deque.Push(&job)) job.Run();
      if (rl::rand(4) == 0) PopOne();
    }
    while (PopOne()) {
    }
  }

  bool PopOne() {
    Job* const job = deque.Pop();
    if (job != nullptr) job->Run();
    return job != nullptr;
  }

  void after() {
    for (const Job& job : jobs) RL_ASSERT(job.runs.Get() == 1);
  }

  StealingDeque<Job, 4> deque{kShallow};
  std::array<Job, 6> jobs;
};

// The owner forks and never comes back, so the thief must not sleep through any
// push, fenced or not. If it does, the model deadlocks.
struct NoSleepThroughAPush : Model<NoSleepThroughAPush, 2> {
  void thread(unsigned index) {
    if (index == 0) {
      for (Job& job : jobs) {
        RL_ASSERT(deque.Push(&job));
        if (idle.WantsWorker()) idle.WakeOne();
      }
      return;
    }
    idle.StartSearching(thief);
    for (size_t stolen = 0; stolen < jobs.size();) {
      if (deque.Steal() != nullptr) {
        ++stolen;
      } else {
        idle.Park(
            thief, [&] { return !deque.empty(); },
            [] { return internal::kNever; });
      }
    }
  }

  StealingDeque<Job, 4> deque{/*shallow=*/1};
  std::array<Job, 3> jobs;
  internal::IdleSet idle;
  internal::IdleSet::Member thief;
};

void CheckAll() {
  Check<OnceEach<4>>("shallow items",
                     {{Fault::kRelax, "store", "Push"},
                      {Fault::kRelax, "store", "PopAt"},
                      {Fault::kSkipCompare, "rmw", "PopLast"}});
  Check<OnceEach<1>>("deep items", {{Fault::kSkip, "heavy fence"},
                                    {Fault::kSkipCompare, "rmw", "StealIf"}});
  Check<NoSleepThroughAPush>(
      "pushes and sleep",
      {{Fault::kSkip, "heavy fence"}, {Fault::kRelax, "load", "empty"}});
}

}  // namespace
}  // namespace drover::model

int main() {
  drover::model::CheckAll();
  return drover::model::failures;
}

// Each line with a comment must fail to compile, with that message alone.

#include "drover/drover.h"

namespace drover {

struct ThrowingMove {
  ThrowingMove(const ThrowingMove&);
};

void Misuse() {
  sizeof(ThreadPool<int>);           // expect: is not a queue, a rejection
  sizeof(ThreadPool<Abort, Block>);  // expect: more than one rejection policy
  sizeof(ThreadPool<KeepAll, KeepAll>);  // expect: more than one keep-alive
  sizeof(ThreadPool<GrowFirst, QueueFirst>);  // expect: more than one growth
  sizeof(ThreadPool<MutexQueue<Task>, RingQueue<Task>>);  // expect: one queue
  sizeof(ThreadPool<MutexQueue<int>>);       // expect: must hold drover::Task
  sizeof(SingleThreadExecutor<CallerRuns>);  // expect: out of order
  sizeof(ScheduledPool<CallerRuns>);         // expect: before it is due
  sizeof(WorkStealingPool<WithTimers, CallerRuns>);  // expect: it is due
  sizeof(FixedPool<WithTimers>);         // expect: only for a WorkStealingPool
  sizeof(FixedPool<GrowFirst>);          // expect: takes no growth policy
  ThreadPool<>(PoolOptions(), Block());  // expect: also be a template argument
  sizeof(SharedFuture<Permit>);          // expect: a copy of the value
  sizeof(Channel<ThrowingMove>);         // expect: whose move throws
  FixedPool<> pool;
  pool.Execute([](int) {});         // expect: Execute() needs a callable
  TaskGraph().Add("", [](int) {});  // expect: a node needs a callable
  const auto ints = [] { return std::optional(1); };
  const auto to_int = Parallel([](int item) { return item; });
  const auto sink = Serial([](int) {});
  const auto of_text = Serial([](const char*) {});
  RunPipeline(pool, {}, ints, of_text);     // expect: must take the item
  RunPipeline(pool, {}, ints, sink, sink);  // expect: give an item to the next
  RunPipeline(pool, {}, ints, to_int);      // expect: since it would be lost
  RunPipeline(pool, {}, ints, [](int) {});  // expect: each wrapped in Parallel
  RunPipeline(pool, {}, [] { return 1; }, sink);  // expect: source must take
  Future<int> future;
  future.Then(pool, [](int) {});      // expect: Then() uses the future up
  future.Recover(pool, [](auto) {});  // expect: Recover() uses the future up
  future.OnReady([](auto) {});        // expect: OnReady() uses the future up
  pool.TryExecute([] {});             // expect: needs a named Task
}

}  // namespace drover

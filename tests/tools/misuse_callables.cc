// Each line with a comment must fail to compile, with that message among
// others.

#include "drover/drover.h"

namespace drover {

void Misuse(ScheduledPool<>& pool, Future<int> future) {
  pool.Submit([](int) {});              // expect: Submit() needs a callable
  pool.Schedule({}, [](int) {});        // expect: Schedule() needs a callable
  std::move(future).Then(pool, [] {});  // expect: takes the future's value
  TaskGroup(pool).Spawn([](int) {});    // expect: Spawn() needs a callable
  Join([](int) {}, [] {});              // expect: take no arguments
  ParallelFor(pool, 0, 1, [] {});       // expect: takes an index
  Retry(pool, {}, [](int) {});          // expect: Retry() needs a callable
  Future<int>().OnReady([] {});         // expect: takes the future's StatusOr
  const auto job = [](auto) { return Future<void>(); };
  Future<int>().OnReady(job);  // expect: would destroy the callable's captures

  std::vector<int> v;
  const auto no_value = [](auto) {};
  const std::plus<> add;
  ParallelTransform(pool, v, v, no_value);  // expect: callable that returns a
  ParallelReduce(pool, 0, 1, 0, add, no_value);  // expect: `map` that returns
  ParallelReduce(pool, v, 0, add, [] {});  // expect: `map` that takes an item
  ParallelSort(pool, v, no_value);         // expect: takes two items

  std::vector<bool> bits;
  ParallelFor(pool, bits, [](auto&&) {});  // expect: use a std::vector<char>
  Future<absl::Status> status;             // expect: a Future of a Status
}

}  // namespace drover

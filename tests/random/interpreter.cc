#include "tests/random/interpreter.h"

#include <cstddef>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/sleep_until.h"
#include "tests/random/value.h"

namespace drover::random_test {

absl::Duration DelayOf(const Node& node) {
  return node.variant == Variant::kEndless ? kForever
                                           : absl::Microseconds(node.micros);
}

bool MustNotSubmit(const Scope& scope) {
  return scope.worker_may_wait && ThisThread().worker_of == kNoExecutor;
}

void Interpreter::Read(const Node& source, const Value& value) {
  if (value.is_item()) return value.Settle(Item::kReceived);
  oracle_.OnRead(source, value.number());
}

void Interpreter::Read(const Node& source, const Result& result) {
  if (result.ok()) return Read(source, *result);
  oracle_.OnRead(source, result.status());
}

void Interpreter::Read(const Node& source,
                       const absl::StatusOr<Results>& results) {
  if (!results.ok()) return oracle_.OnRead(source, results.status());
  if (results->size() != source.inputs.size())
    Fail("result", source, "gave too few or too many results");
  for (size_t i = 0; i < results->size(); ++i)
    Read(source.inputs[i], (*results)[i]);
}

void Interpreter::KeepThread(std::jthread thread) {
  const std::lock_guard lock(mutex_);
  kept_threads_.push_back(std::move(thread));
}

void Interpreter::RunProgram() {
  std::vector<std::jthread> disturbers;
  for (const Disturbance& disturbance : oracle_.program().disturbances) {
    disturbers.emplace_back([this, &disturbance](const std::stop_token& stop) {
      SleepUntil([&] {
        return oracle_.steps() >= disturbance.after_steps ||
               stop.stop_requested();
      });
      executors_.Apply(disturbance);
      while (disturbance.action == Disturbance::kDump &&
             !stop.stop_requested()) {
        absl::SleepFor(absl::Microseconds(10));
        executors_.Apply(disturbance);
      }
    });
  }
  std::vector<std::jthread> threads;
  for (const Node& thread : oracle_.program().threads) {
    threads.emplace_back([this, &thread] {
      ThisThread().context = oracle_.NewContext();
      Read(thread, RunPlain(thread, {.context = ThisThread().context}));
    });
  }
  threads.clear();
  for (std::jthread& disturber : disturbers) disturber.request_stop();
  disturbers.clear();

  // A job whose future was dropped has ended when its captures are destroyed.
  SleepUntil([&] { return oracle_.AllDestroyed(); });
  channels_.Close();
  {
    const std::lock_guard lock(mutex_);
    threads.swap(kept_threads_);
  }
  threads.clear();
  executors_.Finish();
  channels_.Finish();
  locks_.Finish();
  oracle_.Finish();
}

void Run(const Program& program, absl::Duration hang_limit) {
  Interpreter(program, hang_limit).RunProgram();
}

}  // namespace drover::random_test

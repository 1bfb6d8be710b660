#include "drover/flow/internal/pipeline_run.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "drover/flow/internal/annotate.h"
#include "drover/runtime/promise.h"

namespace drover::flow_internal {
namespace {

bool HasLaterTurn(const Slot* a, const Slot* b) { return a->turn > b->turn; }

std::string DefaultName(size_t stage) {
  return stage == 0 ? "source" : absl::StrCat("stage ", stage);
}

}  // namespace

Future<void> PipelineRun::Submit(const Executor& executor,
                                 PipelineOptions options,
                                 std::unique_ptr<PipelineRun> run) {
  if (options.max_in_flight && *options.max_in_flight < 1) {
    return MakeFailedFuture<void>(absl::InvalidArgumentError(
        absl::StrCat("a pipeline's max_in_flight (", *options.max_in_flight,
                     ") must be at least 1")));
  }
  const int parallelism = options.parallelism.value_or(executor.parallelism());
  run->max_in_flight_ =
      options.max_in_flight.value_or(int64_t{4} * parallelism);
  run->on_report_ = std::move(options.on_report);
  return ParallelJob::Submit(executor, std::move(run), parallelism,
                             std::move(options.task));
}

void PipelineRun::AddStage(StageInfo info) {
  orders_.push_back(info.order);
  gates_.emplace_back();
  stages_.emplace_back(std::move(info));
}

bool PipelineRun::is_serial(size_t stage) const {
  return orders_[stage] != Order::kParallel;
}

void PipelineRun::Start() {
  if (on_report_) started_at_ = Now();
}

// --- Running stages ---

void PipelineRun::Work(int /*lane*/) {
  const TimeSlice slice = BeginTimeSlice();
  bool yield = false;
  for (Slot* slot = nullptr; !stopped();) {
    std::unique_lock lock(lock_);
    if (slot != nullptr) slot = Advance(*slot);
    if (yield && slot != nullptr) PushReady(*std::exchange(slot, nullptr));
    if (!yield && slot == nullptr) slot = TakeWork();
    const bool more = ready_ != nullptr || CanCallSource();
    lock.unlock();
    if (more) Wake();
    if (slot == nullptr) return;
    if (!RunStages(*slot)) slot = nullptr;
    yield = slice.ended();
  }
}

// Runs the slot's stage, and the next ones for as long as that needs no lock.
// Returns false if a call goes on without this thread.
bool PipelineRun::RunStages(Slot& slot) {
  for (;; ++slot.stage) {
    if (!slot.called && (slot.has_item || slot.stage == 0)) {
      const std::optional<absl::Status> status =
          on_report_ ? TimeCall(slot) : CallStage(slot);
      if (!status) return false;
      EndCall(slot, *status);
    }
    if (std::exchange(slot.called, false)) slot.has_item = TakeOutput(slot);
    const size_t next = slot.stage + 1;
    if (next == orders_.size() || is_serial(slot.stage) || is_serial(next) ||
        stopped()) {
      return true;
    }
  }
}

std::optional<absl::Status> PipelineRun::TimeCall(Slot& slot) {
  const int64_t calling = ++calling_;
  for (int64_t most = most_calling_;
       most < calling && !most_calling_.compare_exchange_weak(most, calling);) {
  }
  // If the call returns a future, another thread may have the slot afterwards.
  StageState& stage = stages_[slot.stage];
  const int64_t start = slot.call_started_at = Now();
  std::optional<absl::Status> status = CallStage(slot);
  stage.on_thread.fetch_add(Now() - start, std::memory_order_relaxed);
  --calling_;
  return status;
}

void PipelineRun::EndCall(Slot& slot, const absl::Status& status) {
  slot.called = true;
  if (on_report_) {
    StageState& stage = stages_[slot.stage];
    stage.busy.fetch_add(Now() - slot.call_started_at,
                         std::memory_order_relaxed);
    stage.items.fetch_add(1, std::memory_order_relaxed);
  }
  if (status.ok()) return;
  const std::string& name = stages_[slot.stage].info.name;
  Fail(Annotate(status, name.empty() ? DefaultName(slot.stage)
                                     : absl::StrCat("stage \"", name, "\"")));
  Stop();
}

// This may be on any thread, so it leaves the item to a call of Work.
void PipelineRun::OnEndedLater(Slot& slot, const absl::Status& status) {
  EndCall(slot, status);
  const std::lock_guard lock(lock_);
  PushReady(slot);
}

// --- Moving slots ---

// Moves `slot` on from the stage that it has finished. Returns it if it can run
// the next one now, and otherwise null.
Slot* PipelineRun::Advance(Slot& slot) {
  const bool source_ended = slot.stage == 0 && !slot.has_item;
  if (!source_ended) Leave(slot);
  if (source_ended || ++slot.stage == orders_.size()) {
    --in_flight_;
    slot.next = std::exchange(free_, &slot);
    return nullptr;
  }
  return TryEnter(slot) ? &slot : nullptr;
}

void PipelineRun::Leave(const Slot& slot) {
  if (slot.stage == 0) {
    source_is_free_ = true;
    ++next_sequence_;
  } else if (is_serial(slot.stage)) {
    Gate& gate = gates_[slot.stage];
    ++gate.turn;
    if (gate.waiting.empty() || gate.waiting.front()->turn != gate.turn) return;
    std::ranges::pop_heap(gate.waiting, HasLaterTurn);
    PushReady(*gate.waiting.back());
    gate.waiting.pop_back();
  }
}

bool PipelineRun::TryEnter(Slot& slot) {
  if (!is_serial(slot.stage)) return true;
  Gate& gate = gates_[slot.stage];
  slot.turn =
      orders_[slot.stage] == Order::kInOrder ? slot.sequence : gate.arrivals++;
  if (slot.turn == gate.turn) return true;
  gate.waiting.push_back(&slot);
  std::ranges::push_heap(gate.waiting, HasLaterTurn);
  return false;
}

// Items that are under way come before new ones.
Slot* PipelineRun::TakeWork() {
  if (ready_ != nullptr) return std::exchange(ready_, ready_->next);
  if (!CanCallSource()) return nullptr;
  Slot* const slot = free_ != nullptr ? std::exchange(free_, free_->next)
                                      : slots_.emplace_back(NewSlot()).get();
  source_is_free_ = false;
  ++in_flight_;
  slot->stage = 0;
  slot->sequence = next_sequence_;
  return slot;
}

bool PipelineRun::CanCallSource() const {
  return source_is_free_ && in_flight_ < max_in_flight_;
}

void PipelineRun::PushReady(Slot& slot) {
  slot.next = nullptr;
  (ready_ != nullptr ? last_ready_->next : ready_) = &slot;
  last_ready_ = &slot;
}

// --- The end ---

void PipelineRun::Finish() {
  DestroySlots();
  if (!on_report_) return;
  const PipelineReport report = MakeReport();
  Fail(*Call(on_report_, Discard(), nullptr, report));
}

PipelineReport PipelineRun::MakeReport() const {
  PipelineReport report;
  report.elapsed = absl::Nanoseconds(Now() - started_at_);
  for (size_t i = 0; i < stages_.size(); ++i) {
    const StageState& stage = stages_[i];
    // How long the stage would take if no other held it up.
    const absl::Duration least = absl::Nanoseconds(
        is_serial(i) ? stage.busy.load()
                     : std::max(stage.busy / max_in_flight_,
                                stage.on_thread / most_calling_));
    const absl::Duration busy = absl::Nanoseconds(stage.busy.load());
    report.stages.push_back({
        .name = stage.info.name.empty() ? DefaultName(i) : stage.info.name,
        // The source's last call gives no item.
        .items =
            i == 0 ? static_cast<int64_t>(next_sequence_) : stage.items.load(),
        .busy = busy,
        .utilization = least > absl::ZeroDuration()
                           ? absl::FDivDuration(least, report.elapsed)
                           : 0,
    });
    if (report.stages[i].utilization >
        report.stages[report.bottleneck].utilization) {
      report.bottleneck = i;
    }
  }
  return report;
}

}  // namespace drover::flow_internal

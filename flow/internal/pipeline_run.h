// The scheduling of a pipeline, which knows nothing of its types.
//
// A slot carries one item through all the stages, and then goes back to the
// source, which is stage 0. There are at most max_in_flight slots. A thread
// takes its slot as far as it can, so that the item stays in its cache. A slot
// whose item is dropped still takes its turn in each stage, to keep the order.
//
// Invariant: a slot is in one place: in a thread's hands, in a call that has
// returned a future, waiting for a serial stage, in `ready_`, or in `free_`. In
// the first two and in `ready_` it holds its stage, if that is serial.

#ifndef DROVER_FLOW_INTERNAL_PIPELINE_RUN_H_
#define DROVER_FLOW_INTERNAL_PIPELINE_RUN_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "drover/flow/pipeline_options.h"
#include "drover/runtime/executor.h"
#include "drover/runtime/extension.h"
#include "drover/runtime/future.h"
#include "drover/runtime/parallel_job.h"

namespace drover::flow_internal {

enum class Order : uint8_t { kParallel, kInOrder, kSerial };

struct StageInfo {
  Order order;
  std::string name;
};

// TypedPipeline adds the item.
struct alignas(extension::kCacheLine) Slot {
  virtual ~Slot() = default;

  size_t stage = 0;
  uint64_t sequence = 0;  // Counts the source's calls.
  uint64_t turn = 0;    // Its place in the serial stage that it is waiting for.
  bool called = false;  // Whether its stage's call has ended.
  bool has_item = false;
  int64_t call_started_at = 0;
  Slot* next = nullptr;  // In `ready_` or `free_`.
};

class PipelineRun : public extension::ParallelJob {
 public:
  static Future<void> Submit(const Executor& executor, PipelineOptions options,
                             std::unique_ptr<PipelineRun> run);

 protected:
  // For ParallelJob::Call.
  struct EndedLater {
    void operator()(const absl::Status& status) const {
      run->OnEndedLater(*slot, status);
    }

    PipelineRun* run;
    Slot* slot;
  };

  void AddStage(StageInfo info);

  // Destroys the items. The derived class does that before its stages go, since
  // items may refer to them.
  void DestroySlots() { slots_.clear(); }

 private:
  struct StageState {
    explicit StageState(StageInfo given) : info(std::move(given)) {}

    const StageInfo info;
    // For the report.
    extension::Atomic<int64_t> items{0};
    extension::Atomic<int64_t> busy{0};
    extension::Atomic<int64_t> on_thread{0};  // `busy`, less the futures' time.
  };

  // A serial stage's queue. Slots enter in the order of their turns.
  struct Gate {
    uint64_t turn = 0;           // That of the slot that is inside, or is next.
    uint64_t arrivals = 0;       // Gives the turns of a Serial stage.
    std::vector<Slot*> waiting;  // A heap, with the earliest turn first.
  };

  virtual std::unique_ptr<Slot> NewSlot() = 0;

  // Calls the slot's stage, and returns as ParallelJob::Call does.
  virtual std::optional<absl::Status> CallStage(Slot& slot) = 0;

  // Destroys the input of the slot's stage, and returns whether it has an
  // output.
  virtual bool TakeOutput(Slot& slot) = 0;

  void Start() override;
  void Work(int lane) override;
  void Finish() override;

  bool RunStages(Slot& slot);
  std::optional<absl::Status> TimeCall(Slot& slot);
  void EndCall(Slot& slot, const absl::Status& status);
  void OnEndedLater(Slot& slot, const absl::Status& status);
  bool is_serial(size_t stage) const;

  // These need `lock_`.
  Slot* Advance(Slot& slot);
  void Leave(const Slot& slot);
  bool TryEnter(Slot& slot);
  Slot* TakeWork();
  bool CanCallSource() const;
  void PushReady(Slot& slot);

  PipelineReport MakeReport() const;

  std::deque<StageState> stages_;
  std::vector<Order> orders_;
  int64_t max_in_flight_ = 0;
  absl::AnyInvocable<void(const PipelineReport&)> on_report_;
  int64_t started_at_ = 0;
  // For the report: how many threads are in a stage, and the most that have
  // been.
  extension::Atomic<int64_t> calling_{0};
  extension::Atomic<int64_t> most_calling_{1};

  alignas(extension::kCacheLine) extension::SpinLock lock_;
  bool source_is_free_ = true;  // It stays false once the source has ended.
  int64_t in_flight_ = 0;
  uint64_t next_sequence_ = 0;
  // The slots that can go on, first in, first out.
  Slot* ready_ = nullptr;
  Slot* last_ready_ = nullptr;
  Slot* free_ = nullptr;
  std::vector<Gate> gates_;  // By stage.
  std::vector<std::unique_ptr<Slot>> slots_;
};

}  // namespace drover::flow_internal

#endif  // DROVER_FLOW_INTERNAL_PIPELINE_RUN_H_

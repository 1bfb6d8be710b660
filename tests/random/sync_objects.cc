#include "tests/random/sync_objects.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/value.h"

namespace drover::random_test {

// --- Channels ---

std::unique_ptr<Channel<Value>> NewOwnChannel(Item::Fate fate) {
  ChannelOptions<Value> options;
  options.on_drop = [fate](Value item, const absl::Status& /*why*/) {
    item.Settle(fate);
  };
  return std::make_unique<Channel<Value>>(0, std::move(options));
}

Channels::Channels(const Program& program) {
  for (const int capacity : std::array<int, kObjects>{0, 1, 2, 5}) {
    ChannelOptions<Value> options;
    options.on_drop = [this](Value item, const absl::Status& /*why*/) {
      item.Settle(fate_of_dropped_.load());
    };
    channels_.emplace_back(capacity, std::move(options));
  }
  if (!Contains(program, Kind::kSend) && !Contains(program, Kind::kReceive))
    return;
  partner_ = std::jthread([this](const std::stop_token& stop) {
    // The items refer to these nodes, which are not part of the program, so
    // a failure calls their sender TrySend#-1.
    static const auto* const kNodes = new std::array<Node, kObjects>{
        {{.kind = Kind::kTrySend, .id = -1, .count = 0},
         {.kind = Kind::kTrySend, .id = -1, .count = 1},
         {.kind = Kind::kTrySend, .id = -1, .count = 2},
         {.kind = Kind::kTrySend, .id = -1, .count = 3}}};
    while (!stop.stop_requested()) {
      absl::SleepFor(absl::Microseconds(150));
      for (const Node& node : *kNodes) {
        CheckSize(of(node));
        if (!TryReceive(node, of(node))) TrySend(node, of(node));
      }
    }
  });
}

Item& Channels::NewItem(const Node& sender) {
  return items_.Add([&] { return Item{&sender}; });
}

Future<Value> Channels::Receive(const Node& node) {
  receives_.Add(1);
  return of(node).Receive();
}

bool Channels::TrySend(const Node& node, Channel<Value>& channel) {
  Item& item = NewItem(node);
  Value value(item);
  const absl::Status status = channel.TrySend(std::move(value));
  item.verdict.store(status.ok() ? Item::kSent : Item::kNotSent);
  if (status.ok()) return true;
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused item is not moved from.
  value.Settle(Item::kKeptBySender);
  if (!absl::IsResourceExhausted(status) &&
      !(absl::IsFailedPrecondition(status) && channel.closed())) {
    Fail("send", node, "got " + status.ToString());
  }
  return false;
}

bool Channels::TryReceive(const Node& node, Channel<Value>& channel) {
  const absl::StatusOr<Value> value = channel.TryReceive();
  if (value.ok()) {
    value->Settle(Item::kReceived);
  } else if (!absl::IsUnavailable(value.status()) &&
             !(absl::IsOutOfRange(value.status()) && channel.closed())) {
    Fail("receive", node, "got " + value.status().ToString());
  }
  return value.ok();
}

void Channels::CheckSize(const Channel<Value>& channel) const {
  const int64_t size = channel.size();
  if (size > channel.capacity() + receives_.load()) {
    Fail("capacity", absl::StrCat("a channel for ", channel.capacity(),
                                  " items has ", size));
  }
}

void Channels::Close() {
  partner_ = std::jthread();
  for (Channel<Value>& channel : channels_) {
    CheckSize(channel);
    channel.Close();
  }
}

void Channels::Finish() {
  fate_of_dropped_.store(Item::kLeftOver);
  channels_.clear();
  items_.ForEach([](const Item& item) {
    const Item::Fate fate = item.fate.load();
    if (fate == Item::kUnderWay)
      Fail("item lost", *item.sender, "had its item leaked");
    const bool sent = fate == Item::kReceived || fate == Item::kLeftOver;
    if (item.verdict.load() == (sent ? Item::kNotSent : Item::kSent)) {
      Fail("send", *item.sender,
           sent ? "failed, but its item was sent"
                : "succeeded, but its item was not sent");
    }
  });
}

// --- Locks ---

Locks::Locks(const Program& program) {
  if (!program.adaptive_semaphore) return;
  // The tuning ends after a few steps, since a timer that went on for ever
  // would hide a deadlock from the simulation.
  adaptive_.emplace(
      tuning_timers_.emplace(1), 1,
      TunerOptions{.ceiling = 2, .period = absl::Milliseconds(100)},
      [this, steps = 0](const TunerDecision&) mutable {
        if (++steps == 4) tuning_timers_->Shutdown();
      });
}

Future<Permit> Locks::Acquire(const Node& node) {
  const auto lock = static_cast<size_t>(node.count);
  return lock < kSemaphores ? semaphore(lock).Acquire()
                            : mutexes_.at(lock - kSemaphores).Acquire();
}

std::optional<Permit> Locks::TryAcquire(const Node& node) {
  const auto lock = static_cast<size_t>(node.count);
  return lock < kSemaphores ? semaphore(lock).TryAcquire()
                            : mutexes_.at(lock - kSemaphores).TryAcquire();
}

Locks::Holding::Holding(Locks& locks, const Node& node)
    : locks_(locks), lock_(static_cast<size_t>(node.count)) {
  const int held = locks_.held_.at(lock_).Add(1) + 1;
  int permits = lock_ == 1 ? 2 : 1;
  for (int size = 2; lock_ == 0 && size < kObjects; ++size) {
    if (locks_.had_size_[static_cast<size_t>(size)].load()) permits = size;
  }
  if (held > permits)
    Fail("permits", node, absl::StrCat("holds permit ", held, " of ", permits));
  if (lock_ >= kSemaphores) ++locks_.guarded_[lock_ - kSemaphores];
}

Locks::Holding::~Holding() {
  if (lock_ >= kSemaphores) --locks_.guarded_[lock_ - kSemaphores];
  locks_.held_[lock_].Add(-1);
}

void Locks::Resize(const Node& node) {
  had_size_.at(static_cast<size_t>(node.count)).store(true);
  absl::Status status = semaphores_[0].Resize(node.count);
  if (node.count == 0) {
    absl::SleepFor(absl::Microseconds(node.micros));
    status.Update(semaphores_[0].Resize(1));
  }
  if (!status.ok()) Fail("permits", node, status.ToString());
}

void Locks::Finish() {
  if (tuning_timers_) {
    tuning_timers_->Shutdown();
    tuning_timers_->AwaitTermination(absl::InfiniteDuration()).IgnoreError();
  }
  // Resizing keeps any permit that is missing or spare, and gives a known size.
  for (size_t lock = 0; lock < kSemaphores; ++lock) {
    if (!semaphore(lock).Resize(2).ok() || semaphore(lock).available() != 2 ||
        semaphore(lock).waiting() != 0) {
      Fail("permits", "a semaphore did not get exactly its permits back");
    }
  }
  for (AsyncMutex& mutex : mutexes_) {
    const std::optional<Permit> lock = mutex.TryAcquire();
    if (!lock || mutex.TryAcquire())
      Fail("permits", "a mutex did not get exactly its lock back");
  }
}

}  // namespace drover::random_test

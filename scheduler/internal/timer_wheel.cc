#include "drover/scheduler/internal/timer_wheel.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "drover/runtime/internal/clock.h"

namespace drover::internal {

[[gnu::flatten]] void TimerWheel::Insert(TimerNode& node, Nanos now) {
  Advance(std::min(now, node.deadline_));
  node.deadline_ = std::clamp(node.deadline_, cursor_, kNever - 1);
  Link(node);
  ++size_;
}

void TimerWheel::Remove(TimerNode& node) {
  if (node.previous_ == node.next_) MarkEmpty(PlaceOf(node.deadline_));
  node.previous_->next_ = node.next_;
  node.next_->previous_ = node.previous_;
  node.next_ = nullptr;
  --size_;
}

TimerNode* TimerWheel::PopDue(Nanos now) {
  Advance(now);
  if (size_ == 0 || StartOf(First()) > now) return nullptr;
  TimerNode* const node = HeadOf(First()).next_;
  Remove(*node);
  return node;
}

void TimerWheel::ForEach(absl::FunctionRef<void(TimerNode&)> visit) {
  for (size_t level = 0; level < kLevels; ++level) {
    for (uint64_t slots = occupied_slots_[level]; slots != 0;
         slots &= slots - 1) {
      TimerNode& head =
          HeadOf({level, static_cast<size_t>(std::countr_zero(slots))});
      for (TimerNode* node = head.next_; node != &head;) {
        visit(*std::exchange(node, node->next_));
      }
    }
  }
}

TimerNode* TimerWheel::PopEarliest() {
  if (size_ == 0) return nullptr;
  // Moving the cursor ahead of the clock would delay later timers. But the
  // first timer in a slot that has its least deadline is the earliest.
  TimerNode& head = HeadOf(First());
  TimerNode* earliest = head.next_;
  for (TimerNode* node = earliest;
       node != &head && earliest->deadline_ != head.deadline_;
       node = node->next_) {
    if (node->deadline_ < earliest->deadline_) earliest = node;
  }
  head.deadline_ = earliest->deadline_;
  Remove(*earliest);
  return earliest;
}

TimerWheel::Place TimerWheel::PlaceOf(Nanos deadline) const {
  const auto differing = static_cast<uint64_t>(deadline ^ cursor_) | 1;
  const auto level =
      static_cast<size_t>(63 - std::countl_zero(differing)) / kDigitBits;
  return {level, static_cast<size_t>(deadline >> level * kDigitBits) % kSlots};
}

Nanos TimerWheel::StartOf(Place place) const {
  const size_t shift = place.level * kDigitBits;
  const auto digits = static_cast<uint64_t>(cursor_) >> shift;
  return static_cast<Nanos>((digits / kSlots * kSlots + place.slot) << shift);
}

void TimerWheel::Link(TimerNode& node) {
  const Place place = PlaceOf(node.deadline_);
  TimerNode& head = HeadOf(place);
  const uint64_t bit = uint64_t{1} << place.slot;
  if ((occupied_slots_[place.level] & bit) == 0) {
    occupied_slots_[place.level] |= bit;
    occupied_levels_ |= uint32_t{1} << place.level;
    head.previous_ = head.next_ = &head;
    head.deadline_ = kNever;
  }
  head.deadline_ = std::min(head.deadline_, node.deadline_);
  node.previous_ = head.previous_;
  node.next_ = &head;
  head.previous_ = head.previous_->next_ = &node;
}

void TimerWheel::MarkEmpty(Place place) {
  occupied_slots_[place.level] &= ~(uint64_t{1} << place.slot);
  if (occupied_slots_[place.level] == 0) {
    occupied_levels_ &= ~(uint32_t{1} << place.level);
  }
}

// Moves the cursor to `now`, or to the earliest deadline if that comes first.
void TimerWheel::Advance(Nanos now) {
  while (occupied_levels_ != 0) {
    const Place first = First();
    if (StartOf(first) > now) break;
    if (first.level == 0) return;
    TimerNode& head = HeadOf(first);
    cursor_ = std::min(now, head.deadline_);
    MarkEmpty(first);
    for (TimerNode* node = head.next_; node != &head;) {
      Link(*std::exchange(node, node->next_));
    }
  }
  cursor_ = std::clamp(now, cursor_, kNever - 1);
}

}  // namespace drover::internal

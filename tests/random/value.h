// The value of every node's future.

#ifndef DROVER_TESTS_RANDOM_VALUE_H_
#define DROVER_TESTS_RANDOM_VALUE_H_

#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tests/random/arena.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"

namespace drover::random_test {

// The record of one item of a channel.
struct Item {
  enum Fate {
    kUnderWay,
    kReceived,
    kLeftOver,  // It was sent, and outlasted the channel or went back to a
                // lender.
    kKeptBySender,
    kDropped,  // It went to on_drop because its send failed.
  };
  // What the sender was told, if it looked.
  enum Verdict { kUnknown, kSent, kNotSent };

  const Node* sender;
  Relaxed<Fate> fate = kUnderWay;
  Relaxed<Verdict> verdict = kUnknown;
};

// An item in a form that a SharedFuture can copy.
struct SharedItem {
  Item* record;
};

// The number of a node, or an item. One type serves for both, so that items
// pass through every combinator with no further instantiation of it. It is
// move-only, and what a move leaves is neither.
class Value {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Value(int number) : number_(number) {}
  explicit Value(Item& item) : item_(&item) {}

  Value(Value&& other) noexcept
      : number_(std::exchange(other.number_, kNoNumber)),
        item_(std::exchange(other.item_, nullptr)) {
    // A slow move lets the time-out of a send come while a receiver is taking
    // its item, which otherwise hardly ever happens.
    if (item_ != nullptr && item_->sender->variant == Variant::kTimed)
      absl::SleepFor(absl::Microseconds(20));
  }

  Value& operator=(Value&& other) noexcept {
    Value old(std::move(other));
    std::swap(number_, old.number_);
    std::swap(item_, old.item_);
    return *this;
  }

  ~Value() {
    if (item_ != nullptr && item_->fate.load() == Item::kUnderWay)
      Fail("item lost", *item_->sender, "had its item destroyed on the way");
  }

  int number() const { return number_; }
  bool is_item() const { return item_ != nullptr; }

  // Notes what became of the item, which may happen only once.
  void Settle(Item::Fate fate) const {
    if (item_ == nullptr) Fail("item lost", "an item had been moved from");
    if (item_->fate.exchange(fate) != Item::kUnderWay)
      Fail("item repeated", *item_->sender, "had its item given out twice");
  }

 private:
  static constexpr int kNoNumber = -1;

  int number_ = kNoNumber;
  Item* item_ = nullptr;
};

}  // namespace drover::random_test

#endif  // DROVER_TESTS_RANDOM_VALUE_H_

#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "drover/drover.h"
#include "tests/support/testing.h"
#include "tests/support/virtual_time.h"

namespace drover::testing {
namespace {

using Box = std::unique_ptr<int>;

Box NewBox(int value) { return std::make_unique<int>(value); }

class ChannelTest : public VirtualTime {
 protected:
  ChannelOptions<Box> Options() {
    return {.name = "jobs",
            .on_drop = [this](Box box, const absl::Status& /*why*/) {
              dropped_.Add(*box);
            }};
  }

  static void Put(Channel<Box>& channel, int value) {
    ASSERT_OK(channel.TrySend(NewBox(value)));
  }

  static std::vector<int> TakeAll(Channel<Box>& channel) {
    std::vector<int> values;
    for (absl::StatusOr<Box> box; (box = channel.TryReceive()).ok();)
      values.push_back(**box);
    return values;
  }

  Log<int> dropped_;
};

TEST_F(ChannelTest, SendersWaitForRoomInOrder) {
  Channel<Box> channel(1);
  EXPECT_OK(channel.Send(NewBox(1)).Get());
  Future<void> second = channel.Send(NewBox(2));
  channel.Send(NewBox(3));  // Dropping the future does not stop the send.
  Box refused = NewBox(4);
  EXPECT_EQ(CodeOf(channel.TrySend(std::move(refused))),
            Code::kResourceExhausted);
  EXPECT_NE(refused, nullptr);  // NOLINT(bugprone-use-after-move)
  EXPECT_FALSE(second.IsReady());
  EXPECT_EQ(channel.size(), 1);

  EXPECT_EQ(**channel.Receive().Get(), 1);
  EXPECT_TRUE(second.IsReady());
  EXPECT_THAT(TakeAll(channel), ElementsAre(2, 3));
  EXPECT_EQ(CodeOf(channel.TryReceive()), Code::kUnavailable);
}

TEST_F(ChannelTest, CapacityZeroHandsOver) {
  Channel<int> channel(0);
  EXPECT_EQ(CodeOf(channel.TrySend(1)), Code::kResourceExhausted);
  Future<void> sent = channel.Send(2);
  EXPECT_FALSE(sent.IsReady());
  EXPECT_EQ(*channel.TryReceive(), 2);
  EXPECT_OK(sent.Get());

  Future<int> first = channel.Receive();
  static_cast<void>(channel.Receive());  // A dropped receiver is gone.
  Future<int> second = channel.Receive();
  EXPECT_OK(channel.TrySend(3));
  EXPECT_OK(channel.TrySend(4));
  EXPECT_EQ(CodeOf(channel.TrySend(5)), Code::kResourceExhausted);
  EXPECT_EQ(*first.Get(), 3);
  EXPECT_EQ(*second.Get(), 4);
}

TEST_F(ChannelTest, CloseFailsSendersAndLeavesTheItems) {
  Channel<Box> channel(1, Options());
  Put(channel, 1);
  Future<void> waiting = channel.Send(NewBox(2));
  channel.Close();
  EXPECT_EQ(waiting.Get(),
            absl::FailedPreconditionError(R"(the channel "jobs" is closed)"));
  EXPECT_THAT(dropped_.items(), ElementsAre(2));

  Box late = NewBox(3);
  EXPECT_EQ(CodeOf(channel.Send(std::move(late)).Get()),
            Code::kFailedPrecondition);
  EXPECT_NE(late, nullptr);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(**channel.Receive().Get(), 1);
  EXPECT_EQ(CodeOf(channel.Receive().Get()), Code::kOutOfRange);
}

TEST_F(ChannelTest, OnlyAFailedSendIsReportedIfNobodyReadsIt) {
  Channel<int> channel(0);
  const auto use = [&]() -> Future<void> {
    co_await channel.Receive();
    co_await channel.Send(1);
  };
  ASSERT_OK(executor_.Execute(use));
  Advance(0);
  channel.Close();
  Advance(0);
  EXPECT_THAT(errors_.items(), ElementsAre(HasSubstr("a channel is closed")));
}

TEST_F(ChannelTest, CapacityBelowZeroIsAnError) {
  Channel<int> channel(-1);
  EXPECT_THAT(MessageOf(channel.Send(1).Get()),
              HasSubstr("the capacity (-1) is below zero"));
  EXPECT_EQ(CodeOf(channel.Receive().Get()), Code::kInvalidArgument);
  EXPECT_EQ(CodeOf(channel.TryReceive()), Code::kInvalidArgument);
}

TEST_F(ChannelTest, DestructionFailsWaitersAndDropsEveryItem) {
  std::optional<Channel<Box>> channel(std::in_place, 1, Options());
  Put(*channel, 1);
  Future<Box> unread = channel->Receive();
  Put(*channel, 2);
  Future<void> sender = channel->Send(NewBox(3));
  channel.reset();
  EXPECT_THAT(MessageOf(sender.Get()), HasSubstr("was destroyed"));
  unread = {};
  EXPECT_THAT(dropped_.items(), ElementsAre(3, 2, 1));

  channel.emplace(1);
  Future<Box> receiver = channel->Receive();
  channel.reset();
  EXPECT_EQ(CodeOf(receiver.Get()), Code::kFailedPrecondition);
}

TEST_F(ChannelTest, WokenReceiverMayDestroyTheChannel) {
  for (const bool close : {false, true}) {
    auto channel = std::make_unique<Channel<int>>(0);
    channel->Receive().OnReady(
        [&](const absl::StatusOr<int>& /*item*/) { channel.reset(); });
    Future<int> second = channel->Receive();
    close ? channel->Close() : channel->TrySend(1).IgnoreError();
    EXPECT_EQ(CodeOf(second.Get()),
              close ? Code::kOutOfRange : Code::kFailedPrecondition);
  }
}

Future<Box> PassOn(Future<Box> box) { co_return co_await box; }

Future<void> HoldAndWait(Future<Box> /*box*/, Future<int> other) {
  co_await other;
}

TEST_F(ChannelTest, UnreadItemsGoBackToTheFrontInOrder) {
  Channel<Box> channel(3);
  const auto next = [&] { return channel.Receive(); };
  const auto never = [&] { return After(1'000, 0); };
  const auto two = [&] {
    std::vector<Future<Box>> boxes(2);
    for (Future<Box>& box : boxes) box = next();
    return boxes;
  };
  const auto cancel = [&](auto future) {
    future.Cancel();
    Advance(0);
  };
  const std::vector<std::function<void()>> ways = {
      [&] { two(); },
      [&] { WhenAny(two()); },
      [&] { WhenAll(two()); },
      [&] { Collect(two()); },
      [&] { InCompletionOrder(two()); },
      [&] { WhenAll(MakeReadyFuture(), WhenAll(next(), next())); },
      [&] { Collect(MakeReadyFuture(), next(), MakeReadyFuture(true)); },
      [&] {
        Collect(next(), MakeFailedFuture<int>(Error("no"))).Get().IgnoreError();
      },
      [&] {
        EXPECT_EQ(**WhenAny(MakeReadyFuture(NewBox(0)), next()).Get(), 0);
      },
      [&] { cancel(WhenAll(next(), never())); },
      [&] { cancel(next().Then(executor_, [](Box /*box*/) {})); },
      [&] { cancel(HoldAndWait(next(), never())); },
      [&] { WithTimeout(executor_, next(), kForever); },
      [&] { PassOn(PassOn(next())); },
      [&] { Retry(executor_, {}, next); },
      [&] {
        Finally(next(), [](const absl::Status&) { return MakeReadyFuture(); });
      },
      [&] {
        executor_.Submit(next).Recover(
            executor_, [](const absl::Status&) { return Box(); });
      },
      [&] { executor_.Execute(next).IgnoreError(); },
  };
  for (size_t way = 0; way < ways.size(); ++way) {
    for (const int value : {1, 2, 3}) Put(channel, value);
    ways[way]();
    Advance(0);
    EXPECT_THAT(TakeAll(channel), ElementsAre(1, 2, 3)) << "way " << way;
  }
}

TEST_F(ChannelTest, ItemThatCodeHasGotStaysGone) {
  Channel<int> channel(9);
  for (int i = 0; i < 8; ++i) ASSERT_OK(channel.TrySend(i));
  const auto use = [&]() -> Future<int> {
    co_await channel.Receive();
    co_await WhenAll(channel.Receive());
    const SharedFuture<int> shared = channel.Receive().Share();
    const absl::StatusOr<int> copy = co_await shared;
    const absl::StatusOr<int> last = co_await channel.Receive();
    co_return *copy + *last;
  };
  use();
  channel.Receive().Then(executor_, [](int /*item*/) {});
  channel.Receive().OnReady([](const absl::StatusOr<int>& /*item*/) {});
  channel.Receive().Share().GetFuture();  // Nobody reads this one.
  Advance(0);
  EXPECT_EQ(channel.size(), 2);
  EXPECT_EQ(*channel.TryReceive(), 6);
}

TEST_F(ChannelTest, CoroutineCancelledAfterItsItemCameGivesItToTheNext) {
  Channel<Box> channel(0);
  Future<Box> first =
      executor_.Submit([&] { return PassOn(channel.Receive()); });
  Advance(0);
  Future<Box> second = channel.Receive();
  Put(channel, 1);
  first.Cancel();
  Advance(0);
  EXPECT_EQ(CodeOf(first.Get()), Code::kCancelled);
  EXPECT_EQ(**second.Get(), 1);
}

TEST_F(ChannelTest, TimedOutSendDropsItsItem) {
  Channel<Box> channel(0, Options());
  Future<void> sent =
      WithTimeout(executor_, channel.Send(NewBox(1)), absl::Seconds(1));
  Advance(1);
  EXPECT_EQ(CodeOf(sent.Get()), Code::kDeadlineExceeded);
  EXPECT_THAT(dropped_.items(), ElementsAre(1));
  EXPECT_THAT(TakeAll(channel), IsEmpty());
}

TEST(ChannelRace, TimeOutsOnBothSidesLoseRepeatAndReorderNothing) {
  for (const int capacity : {0, 2}) {
    ScheduledPool<> timers(1);
    Channel<int> channel(capacity);
    std::vector<int> sent(Reps(2'000));
    std::iota(sent.begin(), sent.end(), 0);
    const std::jthread sender([&] {
      for (const int item : sent) {
        while (!WithTimeout(timers, channel.Send(item), kNow).Get().ok()) {
        }
      }
      channel.Close();
    });
    std::vector<int> received;
    for (absl::StatusOr<int> item; CodeOf(item) != Code::kOutOfRange;) {
      item =
          WithTimeout(timers, channel.Receive(), absl::Microseconds(20)).Get();
      if (item.ok()) received.push_back(*item);
    }
    EXPECT_EQ(received, sent);
  }
}

TEST(ChannelClose, FailsEverySenderEvenIfTheFirstOneReceives) {
  Channel<int> channel(0);
  channel.Send(1).OnReady([&](const absl::Status& /*closed*/) {
    EXPECT_TRUE(absl::IsOutOfRange(channel.TryReceive().status()));
  });
  Future<void> second = channel.Send(2);
  channel.Close();
  EXPECT_TRUE(absl::IsFailedPrecondition(second.Get()));
}

}  // namespace
}  // namespace drover::testing

// Interpreter: the nodes that use a channel or a lock, share a future or clean
// up.

#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "drover/drover.h"
#include "drover/runtime/extension.h"
#include "tests/random/interpreter.h"
#include "tests/random/oracle.h"
#include "tests/random/program.h"
#include "tests/random/rules.h"
#include "tests/random/sync_objects.h"
#include "tests/random/value.h"

namespace drover::random_test {
namespace {

// Any number of readers may get a shared item, but then it must not go back.
Value ReadCopy(SharedItem copy) {
  Item* const item = copy.record;
  if (item->fate.exchange(Item::kReceived) == Item::kLeftOver)
    Fail("item repeated", *item->sender, "had its item read and given back");
  return item->sender->id;
}

// Stands in for a channel, whose items are move-only and so cannot be shared.
class ItemLender final : public extension::Lender<SharedItem> {
  void TakeBack(SharedItem&& item) override {
    Value(*item.record).Settle(Item::kLeftOver);
  }
};

// Whether the wait of a kOrphaned node is served before the destruction.
bool IsServed(const Node& node) { return node.count % 2 == 1; }

}  // namespace

void Interpreter::RunLater(const Node& node,
                           absl::AnyInvocable<void()> action) {
  KeepThread(
      std::jthread([&node, action = std::move(action),
                    capture = Capture(oracle_, node, Scope())]() mutable {
        absl::SleepFor(DelayOf(node));
        std::exchange(action, nullptr)();
      }));
}

Future<Value> Interpreter::PassOn(Future<Value> input) {
  co_return co_await input;
}

// --- Channel ---

Future<Value> Interpreter::StartReceive(const Node& node) {
  if (node.variant != Variant::kOrphaned) return channels_.Receive(node);
  std::unique_ptr<Channel<Value>> channel = NewOwnChannel(Item::kLeftOver);
  Future<Value> received = channel->Receive();
  RunLater(node, [this, &node, channel = std::move(channel)] {
    if (IsServed(node)) channels_.TrySend(node, *channel);
  });
  return received;
}

Future<void> Interpreter::StartSend(const Node& node, Value&& value) {
  if (node.variant != Variant::kOrphaned)
    return channels_.of(node).Send(std::move(value));
  std::unique_ptr<Channel<Value>> channel = NewOwnChannel(Item::kDropped);
  Future<void> sent = channel->Send(std::move(value));
  RunLater(node, [&node, channel = std::move(channel)] {
    if (IsServed(node)) Channels::TryReceive(node, *channel);
  });
  return sent;
}

Future<Value> Interpreter::Send(const Node& node, Capture /*capture*/) {
  Item& item = channels_.NewItem(node);
  Value value(item);
  Future<void> sent = StartSend(node, std::move(value));
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused item is not moved from.
  if (value.is_item()) value.Settle(Item::kKeptBySender);
  if (node.variant == Variant::kUnwaited) co_return node.id;
  if (node.variant == Variant::kTimed) {
    sent = WithTimeout(executors_.timers(node.timers), std::move(sent),
                       DelayOf(node));
  }
  if (node.variant == Variant::kCancelled) sent.Cancel();
  const absl::Status status = co_await sent;
  item.verdict.store(status.ok() ? Item::kSent : Item::kNotSent);
  if (!status.ok() && item.fate.load() == Item::kUnderWay)
    Fail("send", node, "failed before its item had gone to on_drop");
  co_return node.id;
}

// --- Semaphore and AsyncMutex ---

Future<Permit> Interpreter::StartAcquire(const Node& node) {
  if (node.variant == Variant::kOrphaned) {
    auto semaphore = std::make_unique<Semaphore>(1);
    std::optional<Permit> first = semaphore->TryAcquire();
    Future<Permit> asked = semaphore->Acquire();
    // One of the two permits outlives the semaphore.
    RunLater(node, [&node, semaphore = std::move(semaphore),
                    first = std::move(first)]() mutable {
      if (IsServed(node)) first.reset();
      semaphore.reset();
    });
    return asked;
  }
  Future<Permit> asked = locks_.Acquire(node);
  if (node.variant == Variant::kCancelled) asked.Cancel();
  if (node.variant == Variant::kTimed) {
    return WithTimeout(executors_.timers(node.timers), std::move(asked),
                       DelayOf(node));
  }
  if (node.variant == Variant::kRaced)
    return WhenAny(std::move(asked), locks_.Acquire(node));
  return asked;
}

Future<Value> Interpreter::Hold(const Node& node, Capture capture) {
  const bool orphaned = node.variant == Variant::kOrphaned;
  std::optional<Permit> permit;
  if (node.variant == Variant::kTried) {
    permit = locks_.TryAcquire(node);
  } else {
    Future<Permit> asked = StartAcquire(node);
    if (node.variant == Variant::kUnwaited) co_return node.id;
    absl::StatusOr<Permit> given = co_await asked;
    const bool must_succeed = node.variant == Variant::kDefault ||
                              node.variant == Variant::kRaced ||
                              (orphaned && IsServed(node));
    if (given.ok() ? orphaned && !IsServed(node) : must_succeed)
      Fail("permits", node, "got " + given.status().ToString());
    if (given.ok()) permit = *std::move(given);
  }
  if (!permit) co_return node.id;
  if (!*permit) Fail("permits", node, "got an empty permit");

  std::optional<Locks::Holding> holding;
  if (!orphaned) holding.emplace(locks_, node);
  Future<Value> body = Call(node, capture.OnRun());
  co_return co_await body;
}

// --- SharedFuture ---

Future<SharedItem> Interpreter::ConvertToItem(const Node& source,
                                              Future<Value> future) {
  const Result result = co_await future;
  if (!result.ok()) co_return result.status();
  Read(source, result);
  Future<SharedItem> item = extension::MakeLentFuture<SharedItem>(
      {&channels_.NewItem(source)}, std::make_unique<ItemLender>());
  co_return co_await item;
}

Future<Value> Interpreter::ReadShared(const Node& source,
                                      SharedFuture<SharedItem> shared,
                                      bool passes_error_on) {
  const absl::StatusOr<SharedItem> item = co_await shared;
  if (item.ok()) co_return ReadCopy(*item);
  if (passes_error_on) co_return item.status();
  Read(source, item.status());
  co_return source.id;
}

Future<Value> Interpreter::Share(const Node& node, Future<Value> input) {
  const Node& source = node.inputs[0];
  SharedFuture<SharedItem> shared =
      ConvertToItem(source, std::move(input)).Share();
  std::vector<Future<Value>> readers;
  readers.push_back(
      shared.GetFuture().Then(executors_.handle(node.executor), &ReadCopy));
  const WeakSharedFuture<SharedItem> weak = shared;
  for (int i = 0; i < node.count; ++i) {
    // This coroutine's copy is a reader, so the input cannot have been given
    // up.
    std::optional<SharedFuture<SharedItem>> copy = weak.Lock();
    if (!copy) Fail("shared", node, "was cancelled while it had a reader");
    // A reader that returns the error fails with a copy of its own, which is
    // reported if nobody reads it. So only one may, or the error would repeat.
    readers.push_back(
        ReadShared(source, *std::move(copy), /*passes_error_on=*/i == 0));
  }
  // These readers leave early, which must not disturb the others.
  if (node.variant == Variant::kCancelled) {
    shared.GetFuture().Cancel();
    shared.Cancel();
  }
  shared = SharedFuture<SharedItem>();

  Future<Results> all = WhenAll(std::move(readers));
  const absl::StatusOr<Results> results = co_await all;
  if (!results.ok()) co_return results.status();
  for (const Result& result : *results) Read(source, result);
  co_return node.id;
}

// --- Finally ---

Future<void> Interpreter::CleanUp(const Node& node, Scope scope) {
  Future<Value> body = Call(node, scope);
  const Result result = co_await body;
  const absl::Status& status = result.status();
  co_await ReturnIfError(status);
}

Future<Value> Interpreter::StartFinally(const Node& node, Scope scope) {
  // The work borrows from something that the clean-up destroys, which shows if
  // that starts too early. A cancelled combinator does not outlast its inputs,
  // so it borrows only where the rules let the whole node do so.
  std::optional<Capture> lender(std::in_place, oracle_, node, scope);
  Scope of_work = scope;
  if (scope.lender != nullptr || OutlastsItsTasks(node))
    of_work.lender = &lender->record().captures;
  Future<Value> work = StartAsValue(node.inputs[0], of_work);

  scope.cancel = nullptr;  // No cancellation may reach the clean-up.
  Capture capture(oracle_, node, scope);
  capture.record().accepted.store(true);
  return Finally(std::move(work), [this, &node, lender = std::move(lender),
                                   capture = std::move(capture)](
                                      const absl::Status& /*status*/) mutable {
    lender.reset();
    return CleanUp(node, capture.OnRun());
  });
}

}  // namespace drover::random_test

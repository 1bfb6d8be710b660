// Drover's executors as Asio's and the reverse, and each awaiting the other.

#include "drover/scheduler/asio.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "drover/drover.h"
#include "tests/support/testing.h"

namespace drover::testing {
namespace {

namespace asio = boost::asio;

static_assert(asio::execution::is_executor<AsioContext::executor_type>::value);

TEST(Asio, HandlersRunOnThePoolEvenWhenItIsFull) {
  Gate gate;
  Log<bool> on_worker;
  ThreadPool<CallerRuns> pool({.max_threads = 1, .queue_capacity = 0});
  AsioContext context(pool);
  Occupy(pool, gate, 1);
  const auto note = [&] { on_worker.Add(pool.WorkerIndex().has_value()); };

  asio::post(context, [note, owned = std::make_unique<int>()] { note(); });
  asio::dispatch(asio::any_io_executor(context.get_executor()), note);
  asio::post(asio::make_strand(context), note);
  asio::io_context io;
  asio::steady_timer timer(io, std::chrono::milliseconds(1));
  timer.async_wait(asio::bind_executor(
      context.get_executor(), [&](boost::system::error_code) { note(); }));
  io.run();
  EXPECT_THAT(on_worker.items(), IsEmpty());

  gate.Open();
  pool.Shutdown();
  ASSERT_OK(pool.AwaitTermination(kForever));
  EXPECT_THAT(on_worker.items(), ElementsAre(true, true, true, true));
}

TEST(Asio, HandlerIsNeverEvicted) {
  Errors errors;
  Gate gate;
  Gate ran;
  ThreadPool<DiscardOldest> pool(
      {.max_threads = 1, .queue_capacity = 1, .on_error = errors.Handler()});
  AsioContext context(pool);
  Occupy(pool, gate, 1);
  asio::post(context, [&] { ran.Open(); });
  EXPECT_EQ(CodeOf(pool.Execute(Nothing)), Code::kResourceExhausted);
  gate.Open();
  ran.Pass();
  EXPECT_THAT(errors.items(), IsEmpty());
}

TEST(Asio, HandlerThatIsRefusedAfterShutdownIsReported) {
  Errors errors;
  FixedPool<> pool(1, {.on_error = errors.Handler()});
  AsioContext context(pool);
  pool.Shutdown();
  asio::post(context, [] { ADD_FAILURE(); });
  EXPECT_THAT(errors.items(), ElementsAre(HasSubstr("is shut down")));
}

// An operation whose handler is posted to `context` only once Complete is
// called.
class PendingOperation {
 public:
  PendingOperation(AsioContext& context, Log<int>& handled) {
    timer_.async_wait(asio::bind_executor(
        context.get_executor(),
        [&handled](boost::system::error_code) { handled.Add(1); }));
  }

  void Complete() {
    timer_.cancel();
    io_.run();
  }

 private:
  asio::io_context io_;
  asio::steady_timer timer_{io_, std::chrono::hours(1)};
};

TEST(Asio, DrainWaitsForAPendingOperationAndItsHandler) {
  Log<int> handled;
  FixedPool<> pool(1);
  AsioContext context(pool);
  PendingOperation operation(context, handled);
  pool.Shutdown();
  EXPECT_EQ(CodeOf(pool.AwaitTermination(absl::Milliseconds(2))),
            Code::kDeadlineExceeded);
  operation.Complete();
  ASSERT_OK(pool.AwaitTermination(kForever));
  EXPECT_THAT(handled.items(), ElementsAre(1));
}

TEST(Asio, ContextsDestructorWaitsForAPendingOperationAndItsHandler) {
  Log<int> handled;
  FixedPool<> pool(1);
  auto context = std::make_unique<AsioContext>(pool);
  PendingOperation operation(*context, handled);
  const std::jthread destroyer = RunUntilBlocked([&] {
    context.reset();
    EXPECT_THAT(handled.items(), ElementsAre(1));
  });
  operation.Complete();
}

TEST(Asio, ContextsDestructorWaitsForTheHandlersOfAnAsioStrand) {
  Gate gate;
  Log<int> handled;
  FixedPool<> pool(1);
  auto context = std::make_unique<AsioContext>(pool);
  {
    const auto strand = asio::make_strand(*context);
    asio::post(strand, gate.Passer());
    gate.AwaitArrivals(1);
    asio::post(strand, handled.Adder(1));
  }
  const std::jthread destroyer = RunUntilBlocked([&] {
    context.reset();
    EXPECT_THAT(handled.items(), ElementsAre(1));
  });
  gate.Open();
}

TEST(Asio, ShutdownNowEndsTheWaitForAPendingOperation) {
  FixedPool<> pool(1);
  auto context = std::make_unique<AsioContext>(pool);
  // An operation that never ends has nothing but a tracked executor. This one
  // is never destroyed, since it must not touch the context afterwards.
  using Tracked = AsioContext::executor_type;
  union Operation {
    ~Operation() {}  // NOLINT(modernize-use-equals-default)
    Tracked executor;
  };
  const Operation operation = {asio::require(
      context->get_executor(), asio::execution::outstanding_work_t::tracked)};
  std::jthread destroyer = RunUntilBlocked([&] { context.reset(); });
  EXPECT_TRUE(pool.ShutdownNow().empty());
  destroyer.join();
  EXPECT_OK(pool.AwaitTermination(kForever));
}

TEST(Asio, FullStrandTakesHandlersInOrder) {
  Gate gate;
  Log<int> handled;
  FixedPool<> pool(2);
  const Strand strand(pool, 1);
  {
    AsioContext context(strand);
    Occupy(strand, gate, 1);
    EXPECT_OK(strand.Execute(handled.Adder(0)));
    EXPECT_EQ(CodeOf(strand.Execute(Nothing)), Code::kResourceExhausted);
    asio::post(context, handled.Adder(1));
    asio::post(context, handled.Adder(2));
    gate.Open();
  }
  EXPECT_THAT(handled.items(), ElementsAre(0, 1, 2));
}

TEST(Asio, ManualExecutorRunsHandlersWhenToldToOrWhenTheContextEnds) {
  Log<int> handled;
  ManualExecutor executor;
  {
    AsioContext context(executor);
    asio::post(context, handled.Adder(1));
    EXPECT_THAT(handled.items(), IsEmpty());
    executor.RunUntilIdle();
    EXPECT_THAT(handled.items(), ElementsAre(1));
    asio::post(context, handled.Adder(2));
  }
  EXPECT_THAT(handled.items(), ElementsAre(1, 2));
}

using Socket = asio::local::stream_protocol::socket;

struct SocketPair {
  explicit SocketPair(const asio::any_io_executor& executor)
      : near(executor), far(executor) {
    asio::local::connect_pair(near, far);
  }

  Socket near;
  Socket far;
};

// Reads four bytes into its own frame, and checks where it goes on.
Future<std::string> ReadWord(Executor executor, Socket& socket) {
  std::array<char, 4> word = {};
  Future<size_t> read =
      asio::async_read(socket, asio::buffer(word), kUseFuture);
  const absl::StatusOr<size_t> size = co_await read;
  EXPECT_TRUE(executor.IsCurrent());
  if (!size.ok()) co_return size.status();
  co_return std::string(word.data(), *size);
}

TEST(AsioFutures, CoroutineOnAPoolAwaitsASocket) {
  asio::thread_pool network(2);
  SocketPair sockets(network.get_executor());
  FixedPool<> pool(1);
  const auto read = [&] { return ReadWord(pool, sockets.near); };
  Future<std::string> word = pool.Submit(read);
  EXPECT_EQ(
      asio::async_write(sockets.far, asio::buffer("pingpo", 6), kUseFuture)
          .Get()
          .value(),
      6);
  EXPECT_EQ(word.Get().value(), "ping");
  sockets.far.close();
  EXPECT_EQ(CodeOf(pool.Submit(read).Get()), Code::kOutOfRange);
  EXPECT_EQ(
      CodeOf(sockets.near.async_write_some(asio::buffer("x", 1), kUseFuture)
                 .Get()),
      absl::ErrnoToStatusCode(EPIPE));
}

TEST(AsioFutures, CancelledCoroutineKeepsItsBufferUntilTheOperationHasEnded) {
  asio::io_context io;
  SocketPair sockets(io.get_executor());
  ManualExecutor executor;
  Future<std::string> word =
      executor.Submit([&] { return ReadWord(executor, sockets.near); });
  executor.RunUntilIdle();
  word.Cancel();
  executor.RunUntilIdle();
  EXPECT_FALSE(word.IsReady());
  io.run();
  EXPECT_EQ(CodeOf(word.Get()), Code::kCancelled);
}

TEST(AsioFutures, WhatATimeOutHasGivenUpOnMayBeDestroyedAtOnce) {
  asio::io_context io;
  ScheduledPool<> timers(1);
  {
    const auto sockets = std::make_unique<SocketPair>(io.get_executor());
    std::string buffer(100, ' ');
    Future<size_t> read =
        asio::async_read(sockets->near, asio::buffer(buffer), kUseFuture);
    EXPECT_EQ(CodeOf(WithTimeout(timers, std::move(read), kNow).Get()),
              Code::kDeadlineExceeded);
  }
  EXPECT_EQ(io.run(), 1);
}

TEST(AsioFutures, HandlerThatShutdownNowDropsEndsItsFuture) {
  Errors errors;
  FixedPool<> pool(1, {.on_error = errors.Handler()});
  AsioContext context(pool);
  asio::steady_timer timer(context, std::chrono::hours(1));
  Future<void> waited = timer.async_wait(kUseFuture);
  pool.ShutdownNow();
  timer.cancel();
  EXPECT_EQ(CodeOf(waited.Get()), Code::kCancelled);
}

TEST(AsioFutures, FutureMayOutliveTheContextThatWaitsForIt) {
  Promise<int> promise;
  bool destroyed = false;
  {
    asio::io_context io;
    AsyncGet(promise.GetFuture(),
             asio::bind_executor(
                 io, [held = OnDestruction([&] { destroyed = true; })](
                         const absl::StatusOr<int>&) { ADD_FAILURE(); }));
  }
  EXPECT_TRUE(destroyed);
  EXPECT_TRUE(promise.Set(1));
}

TEST(AsioFutures, CancellingRacesWithData) {
  asio::thread_pool network(2);
  FixedPool<> pool(1);
  for (int i = 0; i < Reps(400); ++i) {
    SocketPair sockets(network.get_executor());
    Future<std::string> word =
        pool.Submit([&] { return ReadWord(pool, sockets.near); });
    asio::write(sockets.far, asio::buffer("ping", i % 2 == 0 ? 2 : 4));
    SpinFor(int64_t{i} % 20 * 5'000);
    word.Cancel();
    const absl::StatusOr<std::string> result = word.Get();
    EXPECT_TRUE(absl::IsCancelled(result.status()) || result.value() == "ping");
  }
}

TEST(AsioFutures, EveryShapeOfHandlerGivesAFuture) {
  Future<void> abandoned;
  {
    asio::io_context io;
    SocketPair sockets(io.get_executor());
    sockets.far.close();
    char byte = 0;
    auto both = sockets.near.async_read_some(asio::buffer(&byte, 1),
                                             asio::as_tuple(kUseFuture));
    Future<void> posted = asio::post(io, kUseFuture);
    io.run();
    EXPECT_EQ(std::get<0>(both.Get().value()), asio::error::eof);
    EXPECT_OK(posted.Get());
    asio::steady_timer timer(io, std::chrono::hours(1));
    abandoned = timer.async_wait(kUseFuture);
  }
  EXPECT_EQ(CodeOf(abandoned.Get()), Code::kCancelled);
}

asio::awaitable<int> DoubleInAsio(Future<int> future) {
  auto get = AsyncGet(std::move(future), asio::use_awaitable);
  const absl::StatusOr<int> result = co_await std::move(get);
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  co_return 2 * *result;
}

TEST(AsioFutures, AsioCoroutineAwaitsAFutureAndPassesCancellationOn) {
  FixedPool<> pool(1);
  asio::io_context io;
  Promise<int> never;
  Future<int> doubled = asio::co_spawn(
      io, DoubleInAsio(pool.Submit([] { return 21; })), kUseFuture);
  Future<int> cancelled =
      asio::co_spawn(io, DoubleInAsio(never.GetFuture()), kUseFuture);
  io.poll();
  cancelled.Cancel();
  io.run();
  EXPECT_EQ(doubled.Get().value(), 42);
  EXPECT_THAT(MessageOf(cancelled.Get().status()), HasSubstr("CANCELLED"));
}

Future<bool> IsOnAfterReply(Executor executor, Future<void> reply) {
  const absl::Status status = co_await reply;
  co_return status.ok() && executor.IsCurrent();
}

TEST(FromAsio, RunDoesNotReturnWhileACoroutineIsSuspended) {
  asio::io_context io;
  const Executor executor = FromAsio(io.get_executor());
  Promise<void> reply;
  Future<void> replied = reply.GetFuture();
  Future<bool> job = executor.Submit(
      [&] { return IsOnAfterReply(executor, std::move(replied)); });
  io.poll();
  EXPECT_FALSE(io.stopped());
  const std::jthread replier([&] { reply.Set(); });
  io.run();
  EXPECT_TRUE(job.Get().value());
}

TEST(FromAsio, TasksOverlapOnlyIfAskedTo) {
  asio::thread_pool threads(2);
  int unguarded = 0;
  TaskGroup group(FromAsio(threads.get_executor()));
  for (int i = 0; i < 1'000; ++i) group.Spawn([&] { ++unguarded; });
  EXPECT_OK(group.Wait());
  EXPECT_EQ(unguarded, 1'000);

  Gate gate;
  Occupy(FromAsio(threads.get_executor(), 2), gate, 2);
  gate.Open();
  threads.join();
}

TEST(FromAsio, ExecutorAndItsJobsMayOutliveTheContext) {
  std::optional<asio::io_context> io(std::in_place);
  const Executor executor = FromAsio(io->get_executor());
  Promise<void> reply;
  Future<bool> job = executor.Submit(
      [&] { return IsOnAfterReply(executor, reply.GetFuture()); });
  io->poll();
  Future<void> queued = executor.Submit(Nothing);
  io.reset();
  reply.Set();
  EXPECT_EQ(CodeOf(queued.Get()), Code::kCancelled);
  EXPECT_THAT(MessageOf(job.Get().status()), HasSubstr("is destroyed"));
  EXPECT_EQ(CodeOf(executor.Execute(Nothing)), Code::kFailedPrecondition);
}

}  // namespace
}  // namespace drover::testing

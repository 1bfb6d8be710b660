// Drover's executors as Asio's.

#include "drover/scheduler/asio.h"

#include <chrono>
#include <memory>
#include <thread>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>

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

}  // namespace
}  // namespace drover::testing

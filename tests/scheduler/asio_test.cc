// Drover's executors as Asio's.

#include "drover/scheduler/asio.h"

#include <chrono>
#include <memory>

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

}  // namespace
}  // namespace drover::testing

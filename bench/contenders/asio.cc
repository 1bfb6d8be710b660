#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <utility>

#include <boost/asio/defer.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/version.hpp>

#include "bench/rows/cost_rows.h"
#include "bench/rows/timer_rows.h"

namespace drover::bench {
namespace {

namespace asio = boost::asio;

class Asio {
  // The timer names the pool's own executor type, which is smaller and faster
  // than the default, type-erased one.
  using Timer = asio::steady_timer::rebind_executor<
      asio::thread_pool::executor_type>::other;

 public:
  explicit Asio(int threads) : pool_(static_cast<size_t>(threads)) {}

  void Execute(auto f) { asio::post(pool_, std::move(f)); }

  // With defer, `f` stays on the calling thread's own queue until the calling
  // task returns.
  void ExecuteFromTask(auto f) { asio::defer(pool_, std::move(f)); }

  std::future<int64_t> Submit(auto f) {
    std::packaged_task<int64_t()> task(f);
    std::future<int64_t> future = task.get_future();
    Execute([task = std::move(task)]() mutable { task(); });
    return future;
  }

  static int64_t Get(std::future<int64_t>& future) { return future.get(); }

  Timer Schedule(std::chrono::nanoseconds delay, auto f) {
    Timer timer(pool_.get_executor(), delay);
    timer.async_wait(
        [f = std::move(f)](boost::system::error_code error) mutable {
          if (!error) f();
        });
    return timer;
  }

  static bool Cancel(Timer& timer) { return timer.cancel() == 1; }

  // Cancelled handlers still run, and are queued ahead of this.
  void Settle() {
    Submit([] { return 0; }).get();
  }

 private:
  asio::thread_pool pool_;
};

const bool kEntered[] = {
    EnterPoolEverywhere<Asio>("Asio", Side::kPeer),
    NoteVersion("Boost", BOOST_LIB_VERSION),
    EnterTimers<Asio>("Asio", Side::kPeer),
};

}  // namespace
}  // namespace drover::bench

// An HTTP server that stays useful under overload.
//
//   GET  /work?ms=N   holds a worker for N ms; 503 if it is refused or shed
//   GET  /health      goes ahead of all work
//   GET  /metrics     for Prometheus
//   POST /pool        retunes the pool, with a body such as max_threads=16
//
// On SIGTERM or SIGINT it answers what it has accepted, and exits.

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "drover/drover.h"
#include "examples/http/session.h"

ABSL_FLAG(std::string, address, "127.0.0.1",
          "Where to listen. Whoever can connect can retune the pool");
ABSL_FLAG(uint16_t, port, 8080, "0 picks a free one");
ABSL_FLAG(drover::PoolOptions, pool,
          (drover::PoolOptions{
              .name = "http", .max_threads = 8, .queue_capacity = 256}),
          "The pool for requests");

namespace server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// The I/O thread never waits for room. A full pool evicts its least urgent
// task, so a health check always gets in.
using RequestPool =
    drover::ThreadPool<drover::PriorityQueue, drover::DiscardOldest,
                       drover::ShedByDelay, drover::GrowFirst>;

class Server {
 public:
  Server(const tcp::endpoint& endpoint, drover::PoolOptions options)
      : acceptor_(io_, endpoint), pool_(std::move(options)) {}

  void Run() {
    signals_.async_wait(
        [this](error_code /*error*/, int /*signal*/) { Drain(); });
    Accept();
    std::cout << "listening on " << acceptor_.local_endpoint() << '\n'
              << std::flush;
    io_.run();
    // The last reply may be out before its task counts as completed.
    pool_.AwaitTermination(absl::InfiniteDuration()).IgnoreError();
    const drover::PoolStats stats = pool_.Stats();
    std::cout << "drained: " << stats.completed << " served, "
              << stats.submitted - stats.completed << " turned away\n";
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      // The process may be out of descriptors, for example. Accepting again at
      // once would spin, so pause first.
      if (error) {
        pause_.expires_after(std::chrono::milliseconds(50));
        return pause_.async_wait([this](error_code /*error*/) { Accept(); });
      }
      const auto session = std::make_shared<Session>(
          std::move(socket),
          [this](const Request& request, const Reply& reply) {
            Route(request, reply);
          });
      std::erase_if(sessions_, [](const auto& weak) { return weak.expired(); });
      sessions_.push_back(session);
      session->Read();
      Accept();
    });
  }

  void Drain() {
    acceptor_.close();
    pool_.Shutdown();
    for (const std::weak_ptr<Session>& weak : sessions_) {
      if (const auto session = weak.lock()) session->Drain();
    }
  }

  void Route(const Request& request, const Reply& reply) {
    absl::string_view target = request.target;
    if (target == "/metrics") {
      return reply(200, drover::PrometheusText({&pool_}));
    }
    if (target == "/pool" && request.post) return Retune(request.body, reply);
    if (target == "/health") {
      return Serve("health", drover::Priority::kHigh, 0, reply);
    }
    if (!absl::ConsumePrefix(&target, "/work?ms=")) {
      return reply(404, "no such page\n");
    }
    int millis = 0;
    if (!absl::SimpleAtoi(target, &millis) || millis < 0 || millis > 10'000) {
      return reply(400, "ms must be from 0 to 10000\n");
    }
    Serve("work", drover::Priority::kNormal, millis, reply);
  }

  // Exactly one of the three replies is sent.
  void Serve(const char* name, drover::Priority priority, int millis,
             const Reply& reply) {
    const auto turn_away = [reply](const absl::Status& why) {
      reply(503, absl::StrCat(why.message(), "\n"));
    };
    const absl::Status accepted = pool_.Execute(
        [reply, millis] {
          std::this_thread::sleep_for(std::chrono::milliseconds(millis));
          reply(200, "ok\n");
        },
        {.name = name, .priority = priority, .on_drop = turn_away});
    if (!accepted.ok()) turn_away(accepted);
  }

  void Retune(const std::string& text, const Reply& reply) {
    drover::PoolOptions change;
    std::string problem;
    if (AbslParseFlag(text, &change, &problem)) {
      problem = std::string(pool_.Reconfigure(change).message());
    }
    if (!problem.empty()) return reply(400, problem + "\n");
    reply(200, AbslUnparseFlag(pool_.options()) + "\n");
  }

  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{io_};
  std::vector<std::weak_ptr<Session>> sessions_;
  RequestPool pool_;
};

}  // namespace
}  // namespace server

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "serves /work?ms=N, /health, /metrics and POST /pool");
  absl::ParseCommandLine(argc, argv);
  const std::string address = absl::GetFlag(FLAGS_address);
  const uint16_t port = absl::GetFlag(FLAGS_port);
  try {
    server::Server({boost::asio::ip::make_address(address), port},
                   absl::GetFlag(FLAGS_pool))
        .Run();
  } catch (const std::exception& error) {
    std::cerr << "server: " << address << ":" << port << ": " << error.what()
              << '\n';
    return EXIT_FAILURE;
  }
}

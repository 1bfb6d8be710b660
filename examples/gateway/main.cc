// A gRPC gateway in front of three backends, which it starts itself unless it
// is given their addresses. gateway.h says what it does with a call, and
// README.md how to make one.
//
// On SIGUSR1 it prints what each call is waiting for. On SIGTERM or SIGINT it
// answers what it has accepted, and exits.

#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <list>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "examples/gateway/fake_backend.h"
#include "examples/gateway/gateway.h"
#include "examples/gateway/network.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"

ABSL_FLAG(uint16_t, port, 50051, "0 picks a free one");
ABSL_FLAG(std::string, catalog, "", "A backend's address, or empty for a fake");
ABSL_FLAG(std::string, stock, "", "A backend's address, or empty for a fake");
ABSL_FLAG(std::string, prices, "", "A backend's address, or empty for a fake");
ABSL_FLAG(absl::Duration, fake_delay, absl::Milliseconds(100),
          "How long a fake backend takes to answer");
ABSL_FLAG(uint16_t, max_calls, 256, "Calls beyond this many are refused");
ABSL_FLAG(uint16_t, max_stock_calls, 8, "The limit for the stock backend");
ABSL_FLAG(absl::Duration, timeout, absl::Seconds(30),
          "The longest that a call may take");
ABSL_FLAG(absl::Duration, grace, absl::Seconds(10),
          "How long calls may go on after SIGTERM");

namespace gateway {
namespace {

// Threads inherit the mask, so this must come before any is started.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&signals, each);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

int AwaitSignal(const sigset_t& signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  return signal;
}

FakeBackend::Lookup AnswerSlowly(const drover::ScheduledExecutor& timers,
                                 const char* fact) {
  return [timers, fact](const std::string& id, absl::Time /*deadline*/) {
    return timers.Schedule(absl::GetFlag(FLAGS_fake_delay), [fact, id] {
      return absl::StrCat("the ", fact, " of ", id);
    });
  };
}

absl::Status CheckFlags() {
  if (absl::GetFlag(FLAGS_max_calls) == 0) {
    return absl::InvalidArgumentError("--max_calls must be at least 1");
  }
  if (absl::GetFlag(FLAGS_max_stock_calls) == 0) {
    return absl::InvalidArgumentError("--max_stock_calls must be at least 1");
  }
  if (absl::GetFlag(FLAGS_timeout) <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("--timeout must be above 0");
  }
  return absl::OkStatus();
}

absl::Status Serve() {
  const sigset_t signals = BlockSignals();
  drover::ScheduledPool<> pool({.name = "gateway"});

  std::list<FakeBackend> fakes;
  const auto or_fake = [&](const std::string& address, const char* fact) {
    if (!address.empty()) return address;
    return fakes.emplace_back(AnswerSlowly(pool, fact)).address();
  };
  Gateway service(pool,
                  {.catalog = or_fake(absl::GetFlag(FLAGS_catalog), "name"),
                   .stock = or_fake(absl::GetFlag(FLAGS_stock), "stock"),
                   .prices = or_fake(absl::GetFlag(FLAGS_prices), "price"),
                   .max_calls = absl::GetFlag(FLAGS_max_calls),
                   .max_stock_calls = absl::GetFlag(FLAGS_max_stock_calls),
                   .timeout = absl::GetFlag(FLAGS_timeout)});
  const absl::StatusOr<Listener> listener =
      Listen(service, absl::GetFlag(FLAGS_port));
  if (!listener.ok()) return listener.status();
  std::cout << "listening on " << listener->address << '\n';

  while (AwaitSignal(signals) == SIGUSR1) {
    std::cout << "calls under way: " << service.calls() << '\n'
              << drover::DumpJobs(pool).ToString();
  }

  drover::Future<void> drained =
      drover::WithTimeout(pool, service.Drain(), absl::GetFlag(FLAGS_grace));
  std::cout << "draining\n";
  const bool in_time = drained.Get().ok();
  // This waits for the answers to be sent. Without a deadline, a caller that
  // does not read its answer could keep the process alive.
  listener->server->Shutdown(
      absl::ToChronoTime(absl::Now() + absl::Seconds(5)));
  std::cout << (in_time ? "drained\n" : "cancelled the remaining calls\n");
  return absl::OkStatus();
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("serves gateway.Shop/GetProduct over gRPC");
  absl::ParseCommandLine(argc, argv);
  // Reflection lets a client such as grpcurl do without the .proto file.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  std::cout << std::unitbuf;
  absl::Status status = gateway::CheckFlags();
  if (status.ok()) status = gateway::Serve();
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "gateway: " << status.message() << '\n';
  return EXIT_FAILURE;
}

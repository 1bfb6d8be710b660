// Drives the gateway with a real client. Each backend holds its calls until the
// test answers them, so the test decides the order of events.
//
// A call that the gateway answers twice crashes gRPC. One that it never answers
// hangs the test: in the client, or, if that has cancelled, in the server's
// destructor.

#include "examples/gateway/gateway.h"

#include <malloc.h>
#include <sys/types.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "examples/gateway/client_call.h"
#include "examples/gateway/fake_backend.h"
#include "examples/gateway/network.h"
#include "gtest/gtest.h"

namespace gateway {
namespace {

using Code = absl::StatusCode;
using Answer = drover::Future<Product>;

constexpr int kMaxCalls = 16;
constexpr int kMaxStockCalls = 4;
constexpr int kOverload = 3 * kMaxCalls;
constexpr absl::Duration kTimeout = absl::Hours(10);

Code CodeOf(Answer& answer) { return answer.Get().status().code(); }

int64_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// For the gateway's counts, whose changes nothing announces.
void AwaitTrue(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::yield();
}

// A call that has reached a backend.
struct HeldCall {
  void AwaitCancellation() const {
    drover::Promise<void> gate;
    drover::Future<void> opened = gate.GetFuture();
    const std::stop_callback open(reply.stop_token(), [&gate] { gate.Set(); });
    opened.Get().IgnoreError();
  }

  std::string id;
  absl::Time deadline;
  drover::Promise<std::string> reply;
};

class GatedBackend {
 public:
  const std::string& address() const { return backend_.address(); }
  int64_t waiting() const { return calls_.size(); }

  HeldCall Next() { return calls_.Receive().Get().value(); }
  void AnswerNext(const std::string& text) { Next().reply.Set(text); }

 private:
  drover::Channel<HeldCall> calls_{1000};
  FakeBackend backend_{[this](const std::string& id, absl::Time deadline) {
    HeldCall call = {.id = id, .deadline = deadline, .reply = {}};
    drover::Future<std::string> reply = call.reply.GetFuture();
    EXPECT_TRUE(calls_.TrySend(std::move(call)).ok());
    return reply;
  }};
};

// The three backends, and a client of the gateway in front of them.
class ShopTest : public testing::Test {
 protected:
  Answer Get(const std::string& id,
             absl::Time deadline = absl::InfiniteFuture()) {
    Key key;
    key.set_id(id);
    return Call(*shop_, &Shop::Stub::async::GetProduct, key, deadline);
  }

  std::array<HeldCall, 3> NextOfEach() {
    return {catalog_.Next(), stock_.Next(), prices_.Next()};
  }

  GatedBackend catalog_;
  GatedBackend stock_;
  GatedBackend prices_;
  std::unique_ptr<Shop::Stub> shop_;
};

// The gateway runs in this process, where the test can count what it holds.
class GatewayTest : public ShopTest {
 protected:
  void Start(absl::Duration timeout = kTimeout) {
    gateway_.emplace(pool_, GatewayOptions{.catalog = catalog_.address(),
                                           .stock = stock_.address(),
                                           .prices = prices_.address(),
                                           .max_calls = kMaxCalls,
                                           .max_stock_calls = kMaxStockCalls,
                                           .timeout = timeout});
    listener_ = Listen(*gateway_).value();
    shop_ = Shop::NewStub(Connect(listener_.address));
  }

  // A job or a fetch that has leaked makes this hang.
  void TearDown() override {
    AwaitCalls(0);
    AwaitTrue([this] {
      return gateway_->fetches().Get().value() == 0 &&
             pool_.Stats().suspended == 0;
    });
  }

  void AwaitCalls(int count) {
    AwaitTrue([this, count] { return gateway_->calls() == count; });
  }

  // Returns once the call waits for nothing but the catalog. It asks for the
  // name before the price, and fetches() takes its turn after that.
  Answer GetAllButName(const std::string& id,
                       absl::Time deadline = absl::InfiniteFuture()) {
    Answer answer = Get(id, deadline);
    stock_.AnswerNext("3");
    prices_.AnswerNext("$2");
    EXPECT_TRUE(gateway_->fetches().Get().ok());
    return answer;
  }

  // Makes `count` calls, each for a key that no call has had. Their codes go to
  // `answers_`, and a request on `stop` cancels them.
  void Send(int count, const std::stop_token& stop = {}) {
    for (int i = 0; i < count; ++i) {
      Get(absl::StrCat("product ", ++sent_))
          .OnReady(
              [this](const absl::StatusOr<Product>& product) {
                EXPECT_TRUE(answers_.TrySend(product.status().code()).ok());
              },
              stop);
    }
  }

  void ExpectAnswers(int count, Code code) {
    for (int i = 0; i < count; ++i) {
      EXPECT_EQ(answers_.Receive().Get().value(), code);
    }
  }

  void AnswerAllButStock(int count) {
    for (int i = 0; i < count; ++i) {
      catalog_.AnswerNext("Tea");
      prices_.AnswerNext("$2");
    }
  }

  // Makes calls that take every permit for the stock backend, which holds them.
  std::vector<HeldCall> StallStock() {
    Send(kMaxStockCalls);
    AnswerAllButStock(kMaxStockCalls);
    std::vector<HeldCall> stalled(kMaxStockCalls);
    for (HeldCall& call : stalled) call = stock_.Next();
    return stalled;
  }

  // After StallStock, makes three times as many calls as the gateway takes.
  // Half of those that it accepts wait in line for the stock backend until
  // their callers give up, and the others until another backend fails them.
  void OverloadWhileStalled() {
    constexpr int kHalf = (kMaxCalls - kMaxStockCalls) / 2;
    std::stop_source give_up;
    Send(kHalf, give_up.get_token());
    AnswerAllButStock(kHalf);
    Send(kOverload - kHalf);
    ExpectAnswers(kOverload - 2 * kHalf, Code::kResourceExhausted);

    give_up.request_stop();
    ExpectAnswers(kHalf, Code::kCancelled);

    // A failure cancels a fetch, so every fetch has to have arrived by then.
    std::array<HeldCall, kHalf> fetches;
    for (HeldCall& fetch : fetches) fetch = catalog_.Next();
    for (int i = 0; i < kHalf; ++i) {
      prices_.Next().reply.Set(absl::AbortedError("no price"));
    }
    ExpectAnswers(kHalf, Code::kAborted);
    for (const HeldCall& fetch : fetches) fetch.AwaitCancellation();
    AwaitCalls(kMaxStockCalls);
  }

  // The least that the heap holds after any of `rounds` overloads. A leak
  // raises that, and a buffer that gRPC is about to free does not.
  int64_t LeastHeapOver(int rounds) {
    int64_t least = std::numeric_limits<int64_t>::max();
    for (int i = 0; i < rounds; ++i) {
      OverloadWhileStalled();
      least = std::min(least, HeapInUse());
    }
    return least;
  }

  int sent_ = 0;
  drover::Channel<Code> answers_{kOverload};
  drover::FixedPool<> pool_{2};
  std::optional<Gateway> gateway_;
  Listener listener_;
};

TEST_F(GatewayTest, AsksAllThreeBackendsAtOnce) {
  Start();
  Answer answer = Get("tea");
  auto [name, stock, price] = NextOfEach();
  EXPECT_EQ(name.id + stock.id + price.id, "teateatea");
  name.reply.Set("Tea");
  stock.reply.Set("3");
  price.reply.Set("$2");
  const Product product = answer.Get().value();
  EXPECT_EQ(product.name(), "Tea");
  EXPECT_EQ(product.stock(), "3");
  EXPECT_EQ(product.price(), "$2");
}

TEST_F(GatewayTest, CallersDeadlineReachesAllButTheSharedFetch) {
  Start();
  const absl::Time now = absl::Now();
  Answer answer = Get("tea", now + absl::Hours(1));
  const auto hours_left = [now](const HeldCall& call) {
    return absl::ToDoubleHours(call.deadline - now);
  };
  const auto [name, stock, price] = NextOfEach();
  // gRPC rounds a deadline up at each hop.
  EXPECT_NEAR(hours_left(stock), 1, 0.2);
  EXPECT_NEAR(hours_left(price), 1, 0.2);
  EXPECT_NEAR(hours_left(name), absl::ToDoubleHours(kTimeout), 0.2);
  answer.Cancel();
  EXPECT_EQ(CodeOf(answer), Code::kCancelled);
}

TEST_F(GatewayTest, CallWithNoDeadlineGetsTheTimeout) {
  Start(absl::Milliseconds(20));
  Answer answer = Get("tea");
  EXPECT_EQ(CodeOf(answer), Code::kDeadlineExceeded);
}

TEST_F(GatewayTest, CancellationReachesEveryBackend) {
  Start();
  Answer answer = Get("tea");
  const std::array<HeldCall, 3> held = NextOfEach();
  answer.Cancel();
  for (const HeldCall& call : held) call.AwaitCancellation();
  EXPECT_EQ(CodeOf(answer), Code::kCancelled);
}

TEST_F(GatewayTest, FirstErrorCancelsTheOtherBackends) {
  Start();
  Answer answer = Get("tea");
  auto [name, stock, price] = NextOfEach();
  price.reply.Set(absl::NotFoundError("no price"));
  EXPECT_EQ(answer.Get().status(), absl::NotFoundError("no price"));
  name.AwaitCancellation();
  stock.AwaitCancellation();
}

TEST_F(GatewayTest, SharedFetchOutlivesTheCallerWhoStartedIt) {
  Start();
  Answer first = GetAllButName("tea");
  Answer second = GetAllButName("tea");
  Answer third = GetAllButName("tea");
  first.Cancel();
  EXPECT_EQ(CodeOf(first), Code::kCancelled);
  AwaitCalls(2);

  catalog_.AnswerNext("Tea");
  EXPECT_EQ(second.Get().value().name(), "Tea");
  EXPECT_EQ(third.Get().value().name(), "Tea");
  EXPECT_EQ(catalog_.waiting(), 0);
}

TEST_F(GatewayTest, CallerLeavesTheSharedFetchAtItsOwnDeadline) {
  Start();
  Answer patient = GetAllButName("tea");
  // A call may expire before it reaches the gateway, which would prove nothing.
  for (absl::Duration wait = absl::Milliseconds(20); prices_.waiting() == 0;
       wait *= 2) {
    Answer impatient = Get("tea", absl::Now() + wait);
    EXPECT_EQ(CodeOf(impatient), Code::kDeadlineExceeded);
  }
  AwaitCalls(1);

  catalog_.AnswerNext("Tea");
  EXPECT_EQ(patient.Get().value().name(), "Tea");
}

TEST_F(GatewayTest, FailedOrCancelledFetchIsNotJoined) {
  Start();
  Answer failed = GetAllButName("tea");
  catalog_.Next().reply.Set(absl::AbortedError("try again"));
  EXPECT_EQ(CodeOf(failed), Code::kAborted);

  Answer cancelled = GetAllButName("tea");
  const HeldCall fetch = catalog_.Next();
  cancelled.Cancel();
  fetch.AwaitCancellation();
  EXPECT_EQ(CodeOf(cancelled), Code::kCancelled);

  Answer fresh = GetAllButName("tea");
  catalog_.AnswerNext("Tea");
  EXPECT_EQ(fresh.Get().value().name(), "Tea");
}

TEST_F(GatewayTest, CallsInLineGoOnWhenTheStalledBackendRecovers) {
  Start();
  Send(kOverload);
  ExpectAnswers(kOverload - kMaxCalls, Code::kResourceExhausted);
  AnswerAllButStock(kMaxCalls);
  for (int done = 0; done < kMaxCalls; done += kMaxStockCalls) {
    std::array<HeldCall, kMaxStockCalls> open;
    for (HeldCall& call : open) call = stock_.Next();
    EXPECT_EQ(stock_.waiting(), 0);
    for (HeldCall& call : open) call.reply.Set("3");
    ExpectAnswers(kMaxStockCalls, Code::kOk);
  }
}

TEST_F(GatewayTest, OverloadWithAStalledBackendIsAnsweredInFlatMemory) {
  // An AsyncScope frees its ended jobs in batches, and a window spans a batch.
  constexpr int kWindow = 25;
  constexpr int kRounds = 100;
  // A leak of 28 bytes for each call, or 110 for each accepted one, is more.
  constexpr int64_t kNoise = 128 << 10;
  Start();
  std::vector<HeldCall> stalled = StallStock();

  LeastHeapOver(kWindow);  // gRPC's buffers and tables grow to their size.
  const int64_t before = LeastHeapOver(kWindow);
  LeastHeapOver(kRounds - kWindow);
  const int64_t growth = LeastHeapOver(kWindow) - before;
  RecordProperty("heap_growth", absl::StrCat(growth));
  EXPECT_LT(growth, kNoise);
  EXPECT_EQ(stock_.waiting(), 0) << "a call got past the limit";

  for (HeldCall& call : stalled) call.reply.Set("3");
  ExpectAnswers(kMaxStockCalls, Code::kOk);
}

// The gateway is the real program, in a process of its own.
class ProgramTest : public ShopTest {
 protected:
  void Launch(const std::string& flags) {
    const std::string command =
        "echo $$ && exec examples/gateway/gateway --port=0 --timeout=1h " +
        flags;
    // NOLINTNEXTLINE(bugprone-command-processor): the test wrote the command.
    output_ = popen(command.c_str(), "r");
    pid_ = std::stoi(ReadLine());
  }

  void Start(const std::string& flags) {
    Launch(flags);
    const std::string address(absl::StripPrefix(ReadLine(), "listening on "));
    ASSERT_TRUE(absl::StartsWith(address, "127.0.0.1:")) << address;
    shop_ = Shop::NewStub(Connect(address));
  }

  void StartWithGatedBackends(const std::string& flags) {
    Start(absl::StrCat("--catalog=", catalog_.address(),
                       " --stock=", stock_.address(),
                       " --prices=", prices_.address(), " ", flags));
  }

  void TearDown() override {
    if (output_ == nullptr) return;
    Signal(SIGKILL);
    AwaitExit();
  }

  std::string ReadLine() {
    std::string line;
    for (int c; (c = std::fgetc(output_)) != EOF && c != '\n';) {
      line.push_back(static_cast<char>(c));
    }
    return line;
  }

  // Returns false if the output ends with no such line.
  bool SkipPast(const std::string& line) {
    while (std::feof(output_) == 0) {
      if (ReadLine() == line) return true;
    }
    return false;
  }

  void Signal(int signal) const {
    if (pid_ > 0) kill(pid_, signal);
  }

  // Returns the exit code, or -1 if a signal ended the program.
  int AwaitExit() {
    const int status = pclose(std::exchange(output_, nullptr));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  std::FILE* output_ = nullptr;
  pid_t pid_ = 0;
};

TEST_F(ProgramTest, StartsItsOwnBackends) {
  ASSERT_NO_FATAL_FAILURE(Start("--fake_delay=0"));
  EXPECT_EQ(Get("tea").Get().value().price(), "the price of tea");
  Signal(SIGINT);
  EXPECT_EQ(ReadLine(), "draining");
  EXPECT_EQ(ReadLine(), "drained");
  EXPECT_EQ(AwaitExit(), 0);
}

TEST_F(ProgramTest, SaysWhyItCannotStart) {
  const std::string& taken = stock_.address();
  const std::array<std::pair<std::string, std::string>, 4> cases = {{
      {"--max_calls=0", "--max_calls must be at least 1"},
      {"--max_stock_calls=0", "--max_stock_calls must be at least 1"},
      {"--timeout=0", "--timeout must be above 0"},
      {"--port=" + taken.substr(taken.find(':') + 1),
       "cannot listen on " + taken},
  }};
  for (const auto& [flag, error] : cases) {
    Launch(flag + " 2>&1");
    EXPECT_TRUE(SkipPast("gateway: " + error)) << flag;
    EXPECT_EQ(AwaitExit(), 1) << flag;
  }
}

TEST_F(ProgramTest, SigtermFinishesAcceptedCallsAndRefusesNewOnes) {
  ASSERT_NO_FATAL_FAILURE(StartWithGatedBackends("--grace=1h"));
  Answer accepted = Get("tea");
  std::array<HeldCall, 3> held = NextOfEach();
  Signal(SIGUSR1);
  ASSERT_EQ(ReadLine(), "calls under way: 1");
  Signal(SIGTERM);
  ASSERT_TRUE(SkipPast("draining"));

  EXPECT_EQ(Get("milk").Get().status(),
            absl::UnavailableError("the server is shutting down"));
  for (HeldCall& call : held) call.reply.Set("done");
  EXPECT_EQ(CodeOf(accepted), Code::kOk);
  EXPECT_EQ(ReadLine(), "drained");
  EXPECT_EQ(AwaitExit(), 0);
}

TEST_F(ProgramTest, CallsThatOutlastTheGraceAreCancelledAndAnswered) {
  ASSERT_NO_FATAL_FAILURE(StartWithGatedBackends("--grace=0"));
  Answer stalled = Get("tea");
  const std::array<HeldCall, 3> held = NextOfEach();
  Signal(SIGTERM);
  EXPECT_EQ(stalled.Get().status(),
            absl::UnavailableError("the server is shutting down"));
  for (const HeldCall& call : held) call.AwaitCancellation();
  EXPECT_EQ(ReadLine(), "draining");
  EXPECT_EQ(ReadLine(), "cancelled the remaining calls");
  EXPECT_EQ(AwaitExit(), 0);
}

}  // namespace
}  // namespace gateway

// A backend that answers with a function, for the demonstration and the test.

#ifndef DROVER_EXAMPLES_GATEWAY_FAKE_BACKEND_H_
#define DROVER_EXAMPLES_GATEWAY_FAKE_BACKEND_H_

#include <functional>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "examples/gateway/network.h"
#include "examples/gateway/server_call.h"
#include "gateway.grpc.pb.h"

namespace gateway {

class FakeBackend final : public Backend::CallbackService {
 public:
  // This runs on gRPC's threads, so it must not wait. Its future is cancelled
  // if the call is.
  using Lookup = std::function<drover::Future<std::string>(
      const std::string& id, absl::Time deadline)>;

  // Listens on a free port until it is destroyed.
  explicit FakeBackend(Lookup lookup)
      : lookup_(std::move(lookup)), listener_(Listen(*this).value()) {}

  const std::string& address() const { return listener_.address; }

  grpc::ServerUnaryReactor* Get(grpc::CallbackServerContext* context,
                                const Key* key, Fact* fact) override {
    ServerCall call;
    grpc::ServerUnaryReactor* const reactor = call.reactor();
    const std::stop_token stop = call.stop_token();
    auto answer = [call = std::move(call),
                   fact](absl::StatusOr<std::string> text) mutable {
      if (text.ok()) fact->set_text(*text);
      call.Finish(text.status());
    };
    lookup_(key->id(), absl::FromChrono(context->deadline()))
        .OnReady(std::move(answer), stop);
    return reactor;
  }

 private:
  const Lookup lookup_;
  const Listener listener_;
};

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_FAKE_BACKEND_H_

// The duty to answer one unary call of gRPC's callback interface.
//
//   ServerCall call;
//   grpc::ServerUnaryReactor* const reactor = call.reactor();
//   pool.Execute([call = std::move(call)]() mutable { call.Finish(Work()); })
//       .IgnoreError();
//   return reactor;
//
// gRPC leaks a call that is never finished, and crashes on one that is finished
// twice. So a ServerCall has one owner, and finishes the call when it is
// destroyed if the owner has not. A job that is refused, dropped or cancelled
// therefore needs no code of its own to answer.

#ifndef DROVER_EXAMPLES_GATEWAY_SERVER_CALL_H_
#define DROVER_EXAMPLES_GATEWAY_SERVER_CALL_H_

#include <stop_token>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "grpcpp/support/server_callback.h"
#include "grpcpp/support/status.h"

namespace gateway {

class ServerCall {
 public:
  ServerCall() : reactor_(new Reactor) {}
  ServerCall(ServerCall&& other) noexcept
      : reactor_(std::exchange(other.reactor_, nullptr)) {}

  ~ServerCall() {
    if (reactor_ == nullptr) return;
    Finish(absl::UnavailableError("the server is shutting down"));
  }

  // What the service's method must return to gRPC.
  grpc::ServerUnaryReactor* reactor() const { return reactor_; }

  // Gets a stop request when the caller cancels, disconnects or runs out of
  // time.
  std::stop_token stop_token() const { return reactor_->stop.get_token(); }

  // Sends the answer. gRPC may then free the request and the reply at once, and
  // no member but the destructor may be called again.
  void Finish(const absl::Status& status) {
    // Abseil and gRPC number their codes alike.
    std::exchange(reactor_, nullptr)
        ->Finish({static_cast<grpc::StatusCode>(status.code()),
                  std::string(status.message())});
  }

 private:
  struct Reactor final : grpc::ServerUnaryReactor {
    void OnCancel() override { stop.request_stop(); }
    void OnDone() override { delete this; }

    std::stop_source stop;
  };

  Reactor* reactor_;
};

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_SERVER_CALL_H_

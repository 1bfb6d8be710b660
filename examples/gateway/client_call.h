// A unary call of gRPC's callback interface, as a future.
//
//   drover::Future<Fact> fact =
//       Call(*stub, &Backend::Stub::async::Get, key, deadline);

#ifndef DROVER_EXAMPLES_GATEWAY_CLIENT_CALL_H_
#define DROVER_EXAMPLES_GATEWAY_CLIENT_CALL_H_

#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "drover/runtime/future.h"
#include "drover/runtime/promise.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/status.h"

namespace gateway {

// Cancelling the future cancels the call at the server. The future is ready
// only when gRPC has ended the call, so a permit that is held until then counts
// the calls that are really open.
template <class Stub, class Async, class Request, class Reply>
drover::Future<Reply> Call(
    Stub& stub,
    void (Async::*method)(grpc::ClientContext*, const Request*, Reply*,
                          std::function<void(grpc::Status)>),
    const Request& request, absl::Time deadline) {
  struct State {
    Request request;
    Reply reply;
    grpc::ClientContext context;
    drover::Promise<Reply> promise;
    // This is last, so that it stops using `context` before that is destroyed.
    std::stop_callback<std::function<void()>> on_cancel{
        promise.stop_token(), [this] { context.TryCancel(); }};
  };
  const auto state = std::make_shared<State>();
  state->request = request;
  state->context.set_deadline(absl::ToChronoTime(deadline));
  state->promise.MarkRunning();
  drover::Future<Reply> future = state->promise.GetFuture();

  const auto on_done = [state](const grpc::Status& status) {
    if (status.ok()) {
      state->promise.Set(std::move(state->reply));
    } else {
      state->promise.Set(
          absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                       status.error_message()));
    }
  };
  (stub.async()->*method)(&state->context, &state->request, &state->reply,
                          on_done);
  return future;
}

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_CLIENT_CALL_H_

// How the example listens and connects. Nothing is encrypted or authenticated,
// so its servers listen on the loopback interface only.

#ifndef DROVER_EXAMPLES_GATEWAY_NETWORK_H_
#define DROVER_EXAMPLES_GATEWAY_NETWORK_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/grpcpp.h"

namespace gateway {

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;
};

// Serves `service`, which must outlive the result. Port 0 picks a free one.
inline absl::StatusOr<Listener> Listen(grpc::Service& service, int port = 0) {
  const auto address = [&port] { return absl::StrCat("127.0.0.1:", port); };
  const std::string wanted = address();
  grpc::ServerBuilder builder;
  // A second server on the same port would otherwise take half of the callers.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddListeningPort(wanted, grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  Listener listener = {.server = builder.BuildAndStart(), .address = address()};
  if (listener.server != nullptr) return listener;
  return absl::UnavailableError(absl::StrCat("cannot listen on ", wanted));
}

inline std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  // gRPC would otherwise send even loopback calls to $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_NETWORK_H_

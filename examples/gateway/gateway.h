// A gRPC service that asks three backends at once, and holds no thread while it
// waits for them.
//
//   catalog   Equal requests share one fetch.
//   stock     Only a few calls are open at a time, and the rest wait in line.
//   prices    Every request makes a call.
//
// A caller's deadline and cancellation reach the backends, except that a shared
// fetch goes on while another caller wants it. The first error cancels the
// other calls. Every member is thread-safe.

#ifndef DROVER_EXAMPLES_GATEWAY_GATEWAY_H_
#define DROVER_EXAMPLES_GATEWAY_GATEWAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "drover/drover.h"
#include "examples/gateway/single_flight.h"
#include "gateway.grpc.pb.h"

namespace gateway {

struct GatewayOptions {
  // The backends' addresses.
  std::string catalog;
  std::string stock;
  std::string prices;

  // Any call beyond this many gets RESOURCE_EXHAUSTED at once.
  int64_t max_calls;

  // The most calls that may be open at the stock backend. At least 1.
  int64_t max_stock_calls;

  // The longest that a call may take, however patient its caller is.
  absl::Duration timeout;
};

class Gateway final : public Shop::CallbackService {
 public:
  // gRPC's threads submit to `executor` and must not block, so its queue needs
  // room for a few tasks for each of `max_calls`.
  Gateway(const drover::Executor& executor, const GatewayOptions& options);

  grpc::ServerUnaryReactor* GetProduct(grpc::CallbackServerContext* context,
                                       const Key* key,
                                       Product* product) override;

  // Answers new calls with UNAVAILABLE. The future is ready when the accepted
  // calls have their answers, and cancelling it gives them UNAVAILABLE too.
  drover::Future<void> Drain() { return calls_.Drain(); }

  // How many calls, and how many shared fetches, are under way.
  int64_t calls() const { return calls_.size(); }
  drover::Future<size_t> fetches() const { return names_.size(); }

 private:
  drover::Future<void> Assemble(Key key, absl::Time deadline, Product* product);
  drover::Future<Fact> GetName(const Key& key);
  drover::Future<Fact> GetStock(Key key, absl::Time deadline);

  const drover::Executor executor_;
  const absl::Duration timeout_;
  const std::shared_ptr<Backend::Stub> catalog_;
  const std::unique_ptr<Backend::Stub> stock_;
  const std::unique_ptr<Backend::Stub> prices_;
  drover::Semaphore call_limit_;
  drover::Semaphore stock_limit_;
  SingleFlight<Fact> names_;
  // This is last, so that its jobs end before what they use is destroyed.
  drover::AsyncScope calls_;
};

}  // namespace gateway

#endif  // DROVER_EXAMPLES_GATEWAY_GATEWAY_H_

#include "examples/gateway/gateway.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "drover/drover.h"
#include "examples/gateway/client_call.h"
#include "examples/gateway/network.h"
#include "examples/gateway/server_call.h"

namespace gateway {
namespace {

drover::Future<Fact> Ask(Backend::Stub& backend, const Key& key,
                         absl::Time deadline) {
  return Call(backend, &Backend::Stub::async::Get, key, deadline);
}

}  // namespace

Gateway::Gateway(const drover::Executor& executor,
                 const GatewayOptions& options)
    : executor_(executor),
      timeout_(options.timeout),
      catalog_(Backend::NewStub(Connect(options.catalog))),
      stock_(Backend::NewStub(Connect(options.stock))),
      prices_(Backend::NewStub(Connect(options.prices))),
      call_limit_(options.max_calls, "calls"),
      stock_limit_(options.max_stock_calls, "stock"),
      names_(executor),
      calls_(executor) {}

grpc::ServerUnaryReactor* Gateway::GetProduct(
    grpc::CallbackServerContext* context, const Key* key, Product* product) {
  ServerCall call;
  grpc::ServerUnaryReactor* const reactor = call.reactor();

  // A suspended job takes no room in the executor's queue, so the queue's bound
  // would not keep calls from piling up behind a stalled backend.
  std::optional<drover::Permit> permit = call_limit_.TryAcquire();
  if (!permit) {
    call.Finish(absl::ResourceExhaustedError("too many calls are under way"));
    return reactor;
  }

  const absl::Time deadline =
      std::min(absl::FromChrono(context->deadline()), absl::Now() + timeout_);
  auto job = [=, this, call = std::move(call),
              permit = *std::move(permit)]() mutable -> drover::Future<void> {
    // The group lets the caller cancel the work while this job lives on to
    // answer. It also waits for the work, which writes to gRPC's `product`.
    drover::TaskGroup work(executor_, {.stop = call.stop_token()});
    work.Spawn([&] { return Assemble(*key, deadline, product); });
    const absl::Status status = co_await work.WhenDone();
    // A caller who has an answer must find room for its next call.
    permit.Release();
    call.Finish(status);
  };
  // If the scope refuses or cancels the job, the destructor of `call` answers.
  calls_.Spawn(std::move(job), {.name = "GetProduct"}).IgnoreError();
  return reactor;
}

drover::Future<void> Gateway::Assemble(Key key, absl::Time deadline,
                                       Product* product) {
  drover::Future<Fact> name = GetName(key);
  drover::Future<Fact> stock = GetStock(key, deadline);
  drover::Future<Fact> price = Ask(*prices_, key, deadline);
  const auto facts = co_await drover::Collect(name, stock, price);
  co_await drover::ReturnIfError(facts.status());
  product->set_name(std::get<0>(*facts).text());
  product->set_stock(std::get<1>(*facts).text());
  product->set_price(std::get<2>(*facts).text());
}

// With the deadline of whoever came first, one impatient caller would fail all
// who joined it. With no deadline, a stream of callers could keep a stalled
// fetch alive for ever. So the fetch gets the gateway's own time-out, and each
// caller stops waiting for it when gRPC cancels that caller.
drover::Future<Fact> Gateway::GetName(const Key& key) {
  return names_.Get(key.id(), [catalog = catalog_, key, timeout = timeout_] {
    return Ask(*catalog, key, absl::Now() + timeout);
  });
}

// The wait for a permit needs no timer. gRPC cancels a caller at its own
// deadline, and the calls ahead in line came earlier, so they time out earlier.
drover::Future<Fact> Gateway::GetStock(Key key, absl::Time deadline) {
  const absl::StatusOr<drover::Permit> permit = co_await stock_limit_.Acquire();
  if (!permit.ok()) co_return permit.status();
  co_return co_await Ask(*stock_, key, deadline);
}

}  // namespace gateway

// A Future as an Asio operation, so that Asio's coroutines can await one.
//
//   absl::StatusOr<Image> image = co_await
//   drover::AsyncGet(pool.Submit(Render));
//
// The handler takes what Get would give, and runs on its own executor. That
// executor's context has work until then, and destroys the handler if it is
// destroyed first. Cancelling the operation cancels the future.

#ifndef DROVER_SCHEDULER_ASIO_ASYNC_GET_H_
#define DROVER_SCHEDULER_ASIO_ASYNC_GET_H_

#include <memory>
#include <stop_token>
#include <utility>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/query.hpp>
#include <boost/asio/system_executor.hpp>

#include "drover/runtime/future.h"
#include "drover/scheduler/asio/context_bound.h"

namespace drover {
namespace asio_internal {

struct InitiateAsyncGet {
  template <class Handler, class T>
  void operator()(Handler handler, Future<T> future) const {
    namespace asio = boost::asio;
    const std::stop_source stop;
    if (auto slot = asio::get_associated_cancellation_slot(handler);
        slot.is_connected()) {
      slot.assign([source = stop](asio::cancellation_type type) mutable {
        // A cancelled task may have done part of its work.
        if (!!(type & asio::cancellation_type::terminal)) source.request_stop();
      });
    }
    const auto executor =
        asio::get_associated_executor(handler, asio::system_executor());
    std::pair waiting(
        asio::prefer(executor, asio::execution::outstanding_work_t::tracked),
        std::move(handler));
    auto on_ready =
        [bound = std::make_unique<ContextBound<decltype(waiting)>>(
             asio::query(executor, asio::execution::context),
             std::move(waiting))](typename Future<T>::Result result) {
          bound->With([&](auto& pair) {
            asio::post(pair.first, [complete = std::move(pair.second),
                                    ready = std::move(result)]() mutable {
              std::move(complete)(std::move(ready));
            });
          });
        };
    std::move(future).OnReady(std::move(on_ready), stop.get_token());
  }
};

}  // namespace asio_internal

template <class T, class Token = boost::asio::deferred_t>
auto AsyncGet(Future<T> future, Token&& token = {}) {
  return boost::asio::async_initiate<Token, void(typename Future<T>::Result)>(
      asio_internal::InitiateAsyncGet(), token, std::move(future));
}

}  // namespace drover

#endif  // DROVER_SCHEDULER_ASIO_ASYNC_GET_H_

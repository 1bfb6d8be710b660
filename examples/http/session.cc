#include "examples/http/session.h"

#include <chrono>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>

#include <boost/asio/post.hpp>

namespace server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::beast::error_code;

constexpr std::chrono::seconds kPatience(30);

}  // namespace

Session::Session(asio::ip::tcp::socket socket, Handler handler)
    : stream_(std::move(socket)), handler_(std::move(handler)) {}

void Session::Read() {
  request_ = {};
  reading_ = true;
  stream_.expires_after(kPatience);
  http::async_read(
      stream_, buffer_, request_,
      [this, self = shared_from_this()](error_code error, size_t /*bytes*/) {
        reading_ = false;
        if (error) return;
        // The I/O thread keeps running for as long as a reply is owed.
        const auto io = asio::prefer(stream_.get_executor(),
                                     asio::execution::outstanding_work.tracked);
        handler_({request_.method() == http::verb::post,
                  std::string(request_.target()), request_.body()},
                 [self, io](int status, std::string body) {
                   asio::post(io,
                              [self, status, body = std::move(body)]() mutable {
                                self->Write(status, std::move(body));
                              });
                 });
      });
}

void Session::Write(int status, std::string body) {
  response_ = {static_cast<http::status>(status), request_.version(),
               std::move(body)};
  response_.set(http::field::content_type, "text/plain; charset=utf-8");
  response_.keep_alive(request_.keep_alive() && !draining_);
  response_.prepare_payload();
  stream_.expires_after(kPatience);
  http::async_write(
      stream_, response_,
      [this, self = shared_from_this()](error_code error, size_t /*bytes*/) {
        if (!error && response_.keep_alive() && !draining_) Read();
      });
}

void Session::Drain() {
  draining_ = true;
  // A request that has arrived is still read. After it, the stream ends.
  error_code ignored;
  if (reading_) {
    std::ignore =
        stream_.socket().shutdown(asio::socket_base::shutdown_receive, ignored);
  }
}

}  // namespace server

// One HTTP connection. All of it runs on the I/O thread.

#ifndef DROVER_EXAMPLES_HTTP_SESSION_H_
#define DROVER_EXAMPLES_HTTP_SESSION_H_

#include <functional>
#include <memory>
#include <string>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>

namespace server {

struct Request {
  bool post;
  std::string target;
  std::string body;
};

// May be called on any thread, and must be called once.
using Reply = std::function<void(int status, std::string body)>;
using Handler = std::function<void(const Request&, const Reply&)>;

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(boost::asio::ip::tcp::socket socket, Handler handler);

  void Read();

  // Ends the connection, after the reply if one is owed.
  void Drain();

 private:
  void Write(int status, std::string body);

  boost::beast::tcp_stream stream_;
  const Handler handler_;
  boost::beast::flat_buffer buffer_;
  boost::beast::http::request<boost::beast::http::string_body> request_;
  boost::beast::http::response<boost::beast::http::string_body> response_;
  bool reading_ = false;
  bool draining_ = false;
};

}  // namespace server

#endif  // DROVER_EXAMPLES_HTTP_SESSION_H_

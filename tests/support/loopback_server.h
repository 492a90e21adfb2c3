#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <tests/support/loopback_port.h>

namespace composer::test {

/// Serves HTTP on a LoopbackPort, one request at a time.
class LoopbackServer {
 public:
  struct Request {
    std::string path;
    /// The request line and the headers.
    std::string head;
    std::string body;
  };
  /// Gives a whole response. After an empty one the server waits for the client to give up.
  using Handler = std::function<std::string(const Request&)>;
  /// By path. Any other path gets 404.
  using Responses = std::map<std::string, std::string>;

  static std::string ok(const std::string& body) {
    return fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
  }

  explicit LoopbackServer(Responses responses)
      : LoopbackServer(std::in_place, [all = std::move(responses)](const Request& request) {
          const auto found = all.find(request.path);
          return found != all.end() ? found->second : "HTTP/1.1 404 Not Found\r\n\r\n";
        }) {}

  static LoopbackServer with(Handler handler) { return {std::in_place, std::move(handler)}; }

  ~LoopbackServer() {
    ::shutdown(port_.socket.get(), SHUT_RDWR);
    thread_.join();
  }

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

 private:
  LoopbackServer(std::in_place_t /*tag*/, Handler handler) : handler_(std::move(handler)) {
    if (::listen(port_.socket.get(), 8) != 0) throw std::runtime_error("cannot listen on " + url());
    thread_ = std::thread([this] { serve(); });
  }

  void serve() {
    for (int client = 0; (client = ::accept(port_.socket.get(), nullptr, nullptr)) >= 0;
         ::close(client)) {
      const auto request = receive(client);
      if (!request) continue;
      ++requests_;
      const std::string response = handler_(*request);
      ::send(client, response.data(), response.size(), MSG_NOSIGNAL);
      if (response.empty()) receive(client);
    }
  }

  static std::optional<Request> receive(int client) {
    constexpr std::string_view gap = "\r\n\r\n";
    constexpr std::string_view length_header = "Content-Length: ";
    std::string text;
    const auto read_more = [&] {
      std::array<char, 4096> block{};
      const ssize_t count = ::recv(client, block.data(), block.size(), 0);
      if (count > 0) text.append(block.data(), count);
      return count > 0;
    };
    while (text.find(gap) == std::string::npos) {
      if (!read_more()) return std::nullopt;
    }
    const std::string head = text.substr(0, text.find(gap) + gap.size());
    const size_t header = head.find(length_header);
    const size_t length =
        header == std::string::npos ? 0 : std::stoul(head.substr(header + length_header.size()));
    while (text.size() < head.size() + length) {
      if (!read_more()) return std::nullopt;
    }
    const size_t start = head.find(' ') + 1;
    return Request{head.substr(start, head.find(' ', start) - start), head,
                   text.substr(head.size())};
  }

  Handler handler_;
  LoopbackPort port_;
  std::string url_ = fmt::format("http://127.0.0.1:{}", port_.number);
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace composer::test

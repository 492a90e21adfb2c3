#pragma once

#include <array>
#include <atomic>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace composer::test {

/// Serves fixed HTTP responses on a free port of 127.0.0.1, and 404 for any other path.
class LoopbackServer {
 public:
  /// Whole responses, by path. After an empty one the server waits for the client to give up.
  using Responses = std::map<std::string, std::string>;

  static std::string ok(const std::string& body) {
    return fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
  }

  explicit LoopbackServer(Responses responses)
      : responses_(std::move(responses)), listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_, generic, size) != 0 || ::listen(listener_, 8) != 0 ||
        ::getsockname(listener_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on the loopback interface");
    }
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }

  ~LoopbackServer() {
    ::shutdown(listener_, SHUT_RDWR);
    thread_.join();
    ::close(listener_);
  }

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

 private:
  void serve() {
    for (int client = 0; (client = ::accept(listener_, nullptr, nullptr)) >= 0; ::close(client)) {
      const auto found = responses_.find(requested_path(client));
      ++requests_;
      const std::string response =
          found != responses_.end() ? found->second : "HTTP/1.1 404 Not Found\r\n\r\n";
      ::send(client, response.data(), response.size(), MSG_NOSIGNAL);
      if (response.empty()) requested_path(client);
    }
  }

  static std::string requested_path(int client) {
    std::string request;
    std::array<char, 1024> block{};
    while (!request.ends_with("\r\n\r\n")) {
      const ssize_t count = ::recv(client, block.data(), block.size(), 0);
      if (count <= 0) return {};
      request.append(block.data(), count);
    }
    const size_t start = request.find(' ') + 1;
    return request.substr(start, request.find(' ', start) - start);
  }

  Responses responses_;
  int listener_;
  std::string url_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace composer::test

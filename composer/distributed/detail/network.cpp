#include <composer/distributed/detail/network.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

using namespace std::chrono_literals;
using Addresses = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

/// Null if the host is unknown.
Addresses resolve(const std::string& host, int port, int type = SOCK_STREAM) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = type};
  addrinfo* found = nullptr;
  const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  return {error == 0 ? found : nullptr, &::freeaddrinfo};
}

Descriptor socket_for(const addrinfo& address) {
  return Descriptor(::socket(address.ai_family, address.ai_socktype | SOCK_CLOEXEC, 0));
}

struct Name {
  std::string address;
  int port = 0;
};

std::optional<Name> name_of(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if ((address->sa_family != AF_INET && address->sa_family != AF_INET6) ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return std::nullopt;
  }
  return Name{host.data(), std::stoi(port.data())};
}

std::optional<Name> own_name(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  return ::getsockname(socket, address, &size) == 0 ? name_of(address, size) : std::nullopt;
}

Descriptor try_to_listen(const std::string& host, int port) {
  const Addresses address = resolve(host, port);
  if (!address) return Descriptor();
  Descriptor socket = socket_for(*address);
  constexpr int on = 1;
  constexpr int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (host == "::") ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  const bool listens = socket && ::bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 &&
                       ::listen(socket.get(), SOMAXCONN) == 0;
  return listens ? std::move(socket) : Descriptor();
}

bool accepts(const addrinfo& address) {
  const Descriptor socket = socket_for(address);
  const timeval patience{.tv_sec = 2};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return ::connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0;
}

}  // namespace

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

Descriptor listen_at(const std::string& address, int port) {
  Descriptor socket = try_to_listen(address.empty() ? "::" : address, port);
  if (!socket && address.empty()) socket = try_to_listen("0.0.0.0", port);
  if (!socket) {
    throw Error("cannot listen on port {}: {}; choose another with --master_port", port,
                system_reason());
  }
  return socket;
}

std::optional<int> port_of(int socket) {
  const auto name = own_name(socket);
  return name ? std::optional(name->port) : std::nullopt;
}

std::string await_listener(const std::string& host, int port, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (auto pause = 5ms;; pause = std::min(pause * 2, 500ms)) {
    // A cluster may publish the name only once that machine is up.
    const Addresses addresses = resolve(host, port);
    for (const addrinfo* each = addresses.get(); each != nullptr; each = each->ai_next) {
      if (accepts(*each)) return name_of(each->ai_addr, each->ai_addrlen).value().address;
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw RankError(
          "rank 0 was not found at {}:{} within dist_timeout ({}); "
          "check that it runs, and master_addr and master_port",
          host, port, addresses ? "nothing answers" : "the name is unknown");
    }
    std::this_thread::sleep_for(pause);
  }
}

std::string address_towards(const std::string& address) {
  // Connecting a datagram socket sends nothing.
  constexpr int any_port = 9;
  if (const Addresses target = resolve(address, any_port, SOCK_DGRAM)) {
    const Descriptor socket = socket_for(*target);
    if (::connect(socket.get(), target->ai_addr, target->ai_addrlen) == 0) {
      return own_name(socket.get()).value().address;
    }
  }
  throw Error("no interface leads to {}; name one in GLOO_SOCKET_IFNAME", address);
}

}  // namespace composer::detail

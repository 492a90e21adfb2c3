#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/error.h>

namespace composer::test {

/// Holds a free port of 127.0.0.1. Connections are refused until someone listens on the socket.
struct LoopbackPort {
  LoopbackPort() : socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(socket.get(), generic, size) != 0 ||
        ::getsockname(socket.get(), generic, &size) != 0) {
      throw Error("cannot bind to the loopback interface");
    }
    number = ntohs(address.sin_port);
  }

  detail::Descriptor socket;
  int number;
};

}  // namespace composer::test

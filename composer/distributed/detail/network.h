// The few socket calls that choose addresses for c10d. No data of a run goes through them.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <composer/base/detail/descriptor.h>

namespace composer::detail {

inline const std::string loopback_address = "127.0.0.1";

/// Whether a host name or numeric address says `this machine only` by itself.
bool is_loopback(const std::string& host);

/// Listens at a numeric address, or at all if it is empty. Port 0 picks a free one.
Descriptor listen_at(const std::string& address, int port);

/// The port that a socket is bound to. Nothing, if the descriptor is no such socket.
std::optional<int> port_of(int socket);

/// Waits until the port accepts connections, and returns the host's numeric address.
/// Throws RankError after the timeout.
std::string await_listener(const std::string& host, int port, std::chrono::milliseconds timeout);

/// This machine's address on the route to a numeric address.
std::string address_towards(const std::string& address);

}  // namespace composer::detail

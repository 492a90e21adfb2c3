// Ranks share a machine if they have the same host name.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <string>
#include <vector>

#include <unistd.h>

#include <composer/base/placement.h>

namespace composer::detail {

inline std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

/// `hosts` has each rank's.
inline Placement placement_among(const std::vector<std::string>& hosts, int rank) {
  const std::string& own = hosts.at(rank);
  Placement placement{.rank = rank, .world_size = static_cast<int>(hosts.size())};
  placement.local_rank = std::count(hosts.begin(), hosts.begin() + rank, own);
  placement.local_world_size = std::ranges::count(hosts, own);
  for (auto host = hosts.begin(); *host != own; ++host) {
    if (std::find(hosts.begin(), host, *host) == host) ++placement.node_rank;
  }
  return placement;
}

}  // namespace composer::detail

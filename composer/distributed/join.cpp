#include <composer/distributed/join.h>

#include <algorithm>
#include <array>
#include <climits>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <unistd.h>

#include <composer/distributed/detail/c10d_group.h>
#include <composer/distributed/detail/network.h>
#include <composer/distributed/detail/rendezvous.h>
#include <composer/distributed/detail/slurm.h>
#include <composer/distributed/detail/variables.h>
#include <composer/distributed/single_process.h>

namespace composer {
namespace {

using detail::integer_variable;
using detail::text_variable;

void check(const Placement& p) {
  if (p.rank < 0 || p.rank >= p.world_size || p.local_rank < 0 ||
      p.local_rank >= p.local_world_size || p.local_world_size > p.world_size) {
    throw ConfigError(
        "no process can be rank {} of {}, and {} of {} on its machine; correct RANK, WORLD_SIZE, "
        "LOCAL_RANK and LOCAL_WORLD_SIZE",
        p.rank, p.world_size, p.local_rank, p.local_world_size);
  }
}

std::string master_address(const JoinOptions& options, const Placement& placement) {
  for (const auto& address :
       {options.master_addr, text_variable("MASTER_ADDR"), detail::slurm_master_address()}) {
    if (address) return *address;
  }
  if (placement.local_world_size == placement.world_size) return detail::loopback_address;
  throw ConfigError("ranks on several machines need rank 0's address; set MASTER_ADDR");
}

int master_port(const JoinOptions& options) {
  auto port = options.master_port ? options.master_port : integer_variable("MASTER_PORT");
  if (!port) port = detail::slurm_master_port();
  if (!port || *port < 1 || *port > USHRT_MAX) {
    throw ConfigError("ranks need a port to meet at; set MASTER_PORT, from 1 to {}", USHRT_MAX);
  }
  return *port;
}

/// Ranks share a machine if they have the same host name.
Placement discover_placement(ProcessGroup& group) {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  std::vector<std::string> hosts = group.gather_text(name.data());
  Placement placement = group.placement();
  placement.local_rank = std::count(hosts.begin(), hosts.begin() + group.rank(), name.data());
  placement.local_world_size = std::count(hosts.begin(), hosts.end(), name.data());
  for (auto host = hosts.begin(); *host != name.data(); ++host) {
    if (std::find(hosts.begin(), host, *host) == host) ++placement.node_rank;
  }
  return placement;
}

}  // namespace

std::optional<Placement> placement_from_environment() {
  // RANK alone is too common a name to mean anything.
  if (!text_variable("RANK") || !text_variable("WORLD_SIZE")) return detail::slurm_placement();
  Placement placement{.rank = *integer_variable("RANK"),
                      .world_size = *integer_variable("WORLD_SIZE")};
  const int local_rank = integer_variable("LOCAL_RANK").value_or(0);
  const bool one_machine = detail::is_loopback(text_variable("MASTER_ADDR").value_or("localhost"));
  placement.local_world_size = integer_variable("LOCAL_WORLD_SIZE")
                                   .value_or(one_machine ? placement.world_size : local_rank + 1);
  const int per_machine = std::max(placement.local_world_size, 1);
  placement.local_rank = text_variable("LOCAL_RANK") ? local_rank : placement.rank % per_machine;
  placement.node_rank = integer_variable(text_variable("GROUP_RANK") ? "GROUP_RANK" : "NODE_RANK")
                            .value_or(placement.rank / per_machine);
  return placement;
}

std::shared_ptr<ProcessGroup> join_ranks(const JoinOptions& options) {
  const Placement placement =
      options.placement ? *options.placement : placement_from_environment().value_or(Placement{});
  check(placement);
  if (placement.world_size == 1) return std::make_shared<SingleProcess>();
  if (options.timeout.count() <= 0) throw ConfigError("the timeout for ranks must be above 0");

  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(options.timeout);
  const std::string address = master_address(options, placement);
  const int port = master_port(options);
  try {
    const auto [store, endpoint] = detail::meet(placement, address, port, timeout);
    auto group = std::make_shared<detail::C10dGroup>(
        placement,
        detail::connect_gloo(store, placement.rank, placement.world_size, endpoint, timeout),
        store);
    group->barrier();  // Rank 0 must not leave with the store while others still use it.
    return group;
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    std::throw_with_nested(RankError(
        "the ranks could not connect: one has left, is late, or is behind a firewall; see the "
        "output of rank 0"));
  }
}

std::shared_ptr<ProcessGroup> adopt_ranks(const c10::intrusive_ptr<c10d::ProcessGroup>& group) {
  if (!group || std::ranges::none_of(group->getDeviceTypes(), &c10::Device::is_cpu)) {
    throw ConfigError("the c10d group has no backend for CPU tensors; add Gloo to it");
  }
  return adopt_ranks(group->getBackend(c10::kCPU), group->getStore());
}

std::shared_ptr<ProcessGroup> adopt_ranks(const c10::intrusive_ptr<c10d::Backend>& backend,
                                          const c10::intrusive_ptr<c10d::Store>& store) {
  if (!backend) throw ConfigError("adopt_ranks was given no backend");
  if (backend->getSize() == 1) return std::make_shared<SingleProcess>();
  const auto unplaced = std::make_shared<detail::C10dGroup>(
      Placement{.rank = backend->getRank(), .world_size = backend->getSize()}, backend, store);
  return std::make_shared<detail::C10dGroup>(discover_placement(*unplaced), backend, store);
}

}  // namespace composer

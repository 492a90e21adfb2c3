#include <composer/distributed/join.h>

#include <algorithm>
#include <climits>

#include <c10/util/Logging.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <composer/distributed/detail/c10d_group.h>
#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/machines.h>
#include <composer/distributed/detail/master.h>
#include <composer/distributed/detail/network.h>
#include <composer/distributed/detail/rendezvous.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/distributed/detail/slurm.h>
#include <composer/distributed/detail/variables.h>

namespace composer {
namespace {

using detail::integer_variable;
using detail::text_variable;

/// c10d warns of whatever it then throws, and of every address that has no name.
class QuietC10d {
 public:
  QuietC10d() { FLAGS_caffe2_log_level = std::max(before_, c10::GLOG_FATAL); }
  ~QuietC10d() { FLAGS_caffe2_log_level = before_; }
  QuietC10d(const QuietC10d&) = delete;
  QuietC10d& operator=(const QuietC10d&) = delete;

 private:
  int before_ = FLAGS_caffe2_log_level;
};

void check(const Placement& p) {
  const int local_size = p.local_world_size == 0 ? p.world_size : p.local_world_size;
  if (p.rank < 0 || p.rank >= p.world_size || p.local_rank < 0 || p.local_rank >= local_size ||
      local_size > p.world_size) {
    throw ConfigError(
        "no process can be rank {} of {}, and {} of {} on its machine; correct RANK, WORLD_SIZE, "
        "LOCAL_RANK and LOCAL_WORLD_SIZE",
        p.rank, p.world_size, p.local_rank, p.local_world_size);
  }
}

std::string master_address(const JoinOptions& options, const Placement& placement) {
  if (options.master_addr) return *options.master_addr;
  if (const auto address = detail::master_address_from_environment()) return *address;
  if (placement.local_world_size == placement.world_size) return detail::loopback_address;
  throw ConfigError("ranks on several machines need rank 0's address; set MASTER_ADDR");
}

int master_port(const JoinOptions& options) {
  const auto port =
      options.master_port ? options.master_port : detail::master_port_from_environment();
  if (!port || *port < 1 || *port > USHRT_MAX) {
    throw ConfigError("ranks need a port to meet at; set MASTER_PORT, from 1 to {}", USHRT_MAX);
  }
  return *port;
}

std::shared_ptr<ProcessGroup> connect_ranks(const Placement& given, const std::string& address,
                                            int port, std::chrono::milliseconds timeout) {
  const auto [store, endpoint, placement] = detail::meet(given, address, port, timeout);
  auto group = std::make_shared<detail::C10dGroup>(
      placement,
      detail::connect_gloo(store, placement.rank, placement.world_size, endpoint, timeout), store);
  group->barrier();  // Rank 0 must not leave with the store while others still use it.
  return group;
}

}  // namespace

std::optional<Placement> placement_from_environment() {
  // RANK alone is too common a name to mean anything.
  if (!text_variable("RANK") || !text_variable("WORLD_SIZE")) return detail::slurm_placement();
  Placement placement{.rank = *integer_variable("RANK"),
                      .world_size = *integer_variable("WORLD_SIZE")};
  const bool one_machine = detail::is_loopback(text_variable("MASTER_ADDR").value_or("localhost"));
  placement.local_world_size =
      integer_variable("LOCAL_WORLD_SIZE").value_or(one_machine ? placement.world_size : 0);
  const int per_machine = std::max(placement.local_world_size, 1);
  placement.local_rank = integer_variable("LOCAL_RANK").value_or(placement.rank % per_machine);
  placement.node_rank = integer_variable(text_variable("GROUP_RANK") ? "GROUP_RANK" : "NODE_RANK")
                            .value_or(placement.rank / per_machine);
  return placement;
}

std::shared_ptr<ProcessGroup> join_ranks(const JoinOptions& options) {
  const Placement placement =
      options.placement ? *options.placement : placement_from_environment().value_or(Placement{});
  check(placement);
  if (placement.world_size == 1) return std::make_shared<detail::SingleProcess>();
  if (options.timeout.count() <= 0) {
    throw ConfigError("the timeout for ranks is {} s; make it more than 0",
                      options.timeout.count());
  }

  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(options.timeout);
  const std::string address = master_address(options, placement);
  const int port = master_port(options);
  const detail::RankTimeout late(
      "the ranks did not connect at {}:{} within dist_timeout: one is stopped or late, or another "
      "program listens there",
      address, port);
  const QuietC10d quiet;
  try {
    return detail::connect_within(timeout, late, [placement, address, port, timeout] {
      return connect_ranks(placement, address, port, timeout);
    });
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    std::throw_with_nested(RankError(
        "the ranks could not connect: one has left, is late, or is behind a firewall; see the "
        "output of {}",
        placement.rank == 0 ? "the other ranks" : "rank 0"));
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
  if (backend->getSize() == 1) return std::make_shared<detail::SingleProcess>();
  const auto unplaced = std::make_shared<detail::C10dGroup>(
      Placement{.rank = backend->getRank(), .world_size = backend->getSize()}, backend, store);
  const std::vector<std::string> hosts = unplaced->gather_text(detail::host_name());
  return std::make_shared<detail::C10dGroup>(detail::placement_among(hosts, unplaced->rank()),
                                             backend, store);
}

}  // namespace composer

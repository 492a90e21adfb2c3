#include <composer/distributed/detail/role.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/distributed/detail/master.h>
#include <composer/distributed/detail/variables.h>
#include <composer/distributed/join.h>

namespace composer::detail {
namespace {

/// Builds a topology, and remembers the variables that went into it, which may be strays.
class TopologyBuilder {
 public:
  template <class T>
  std::optional<T> choose(const std::optional<T>& option, const std::optional<T>& variable,
                          std::string_view name) {
    if (option) return option;
    if (variable) used_.push_back(fmt::format("{}={}", name, *variable));
    return variable;
  }

  /// The places of the machine's ranks. An error also names those variables.
  std::vector<Placement> places(const Topology& topology) const {
    try {
      return placements_of(topology);
    } catch (const ConfigError& error) {
      if (used_.empty()) throw;
      throw ConfigError(
          "the environment sets {}; unset what is not meant for this run. As it is, {}",
          fmt::join(used_, ", "), error.what());
    }
  }

 private:
  std::vector<std::string> used_;
};

Role role_at_top(const LaunchSettings& options, const Surroundings& surroundings,
                 std::optional<int> file_nproc) {
  const LaunchSettings& variables = surroundings.variables;
  TopologyBuilder builder;
  const auto nproc = options.nproc ? options.nproc : file_nproc;
  Topology topology{
      .nproc = builder.choose(nproc, variables.nproc, "LOCAL_WORLD_SIZE").value_or(1),
      .world_size = builder.choose(options.world_size, variables.world_size, "WORLD_SIZE"),
      .base_rank = builder.choose(options.base_rank, variables.base_rank, "BASE_RANK"),
      .node_rank = builder.choose(options.node_rank, variables.node_rank, "NODE_RANK"),
      .master_port = options.master_port};
  const int world_size = topology.world_size.value_or(topology.nproc);
  const bool one_machine = world_size <= topology.nproc;
  if (!one_machine) {
    topology.master_addr =
        builder.choose(options.master_addr, variables.master_addr, "MASTER_ADDR");
  }
  // Another launcher may hold its port itself, and one machine can pick a free one.
  if (!one_machine || (world_size > 1 && !surroundings.outer)) {
    topology.master_port =
        builder.choose(options.master_port, variables.master_port, "MASTER_PORT");
  }
  if (builder.places(topology).front().world_size == 1) return Alone{};
  return topology;
}

void check_agreement(const LaunchSettings& options, const Placement& placement) {
  const auto check = [](std::string_view name, std::optional<int> given, int actual) {
    if (!given || *given == actual) return;
    throw ConfigError(
        "--{} is {}, but the launcher that has started this process makes it {}; "
        "remove the option",
        name, *given, actual);
  };
  check("world_size", options.world_size, placement.world_size);
  check("node_rank", options.node_rank, placement.node_rank);
  check("base_rank", options.base_rank, placement.rank - placement.local_rank);
}

/// For one of several processes that another launcher has started.
Role role_below(const LaunchSettings& options, const Placement& outer,
                const LaunchSettings& variables) {
  const int nproc = options.nproc.value_or(1);
  if (nproc == 1) {
    check_agreement(options, outer);
    return outer;
  }
  if (outer.local_world_size > 1 || outer.local_rank > 0) {
    throw ConfigError(
        "this process is already one of several ranks on its machine; remove -n, or start one "
        "process on each machine");
  }
  TopologyBuilder builder;
  Topology topology{
      .nproc = nproc,
      .world_size = outer.world_size * std::clamp(nproc, 1, most_ranks_per_machine),
      .node_rank = outer.rank,
      .master_addr = builder.choose(options.master_addr, variables.master_addr, "MASTER_ADDR"),
      .master_port = builder.choose(options.master_port, variables.master_port, "MASTER_PORT")};
  check_agreement(options, builder.places(topology).front());
  return topology;
}

}  // namespace

Surroundings read_surroundings() {
  const std::optional<Placement> outer = placement_from_environment();
  if (outer && outer->world_size > 1) {
    return {outer,
            {.master_addr = master_address_from_environment(),
             .master_port = master_port_from_environment()}};
  }
  LaunchSettings variables{.master_addr = text_variable("MASTER_ADDR"),
                           .master_port = integer_variable("MASTER_PORT")};
  if (!outer || !text_variable("RANK")) {
    variables.nproc = integer_variable("LOCAL_WORLD_SIZE");
    variables.world_size = integer_variable("WORLD_SIZE");
    variables.base_rank = integer_variable("BASE_RANK");
    variables.node_rank = integer_variable("NODE_RANK");
  }
  return {outer, variables};
}

Role role_of(const LaunchSettings& options, const Surroundings& surroundings,
             std::optional<int> file_nproc) {
  // A launcher that starts a single process has made no plan to contradict.
  const auto& outer = surroundings.outer;
  return outer && outer->world_size > 1 ? role_below(options, *outer, surroundings.variables)
                                        : role_at_top(options, surroundings, file_nproc);
}

}  // namespace composer::detail

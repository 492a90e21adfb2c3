#include <climits>

#include <composer/base/error.h>
#include <composer/distributed/detail/launcher.h>

namespace composer::detail {

std::vector<Placement> placements_of(const Topology& topology) {
  const int nproc = topology.nproc;
  if (nproc < 1 || nproc > most_ranks_per_machine) {
    throw ConfigError("a machine cannot run {} ranks; give -n from 1 to {}", nproc,
                      most_ranks_per_machine);
  }
  const int world_size = topology.world_size.value_or(nproc);
  if (world_size < nproc) {
    throw ConfigError("world_size is {}, but this machine alone has {} ranks; raise it", world_size,
                      nproc);
  }
  if (const auto port = topology.master_port; port && (*port < 1 || *port > USHRT_MAX)) {
    throw ConfigError("master_port is {}; choose one from 1 to {}", *port, USHRT_MAX);
  }
  if (world_size > nproc) {
    if (!topology.master_addr || !topology.master_port) {
      throw ConfigError("several machines need --master_addr and --master_port, where rank 0 is");
    }
    if (!topology.base_rank && !topology.node_rank) {
      throw ConfigError("several machines need --node_rank or --base_rank, to tell them apart");
    }
    if (world_size % nproc != 0 && (!topology.base_rank || !topology.node_rank)) {
      throw ConfigError("the machines differ in their ranks; give --node_rank and --base_rank");
    }
  }

  const int node_rank = topology.node_rank.value_or(topology.base_rank.value_or(0) / nproc);
  const int64_t base = topology.base_rank ? *topology.base_rank : int64_t{node_rank} * nproc;
  if (node_rank < 0 || base < 0 || base + nproc > world_size || (base == 0) != (node_rank == 0)) {
    throw ConfigError(
        "machine {} cannot have ranks {} to {} of {}; correct node_rank, base_rank or world_size",
        node_rank, base, base + nproc - 1, world_size);
  }
  std::vector<Placement> placements(nproc);
  for (int local = 0; local < nproc; ++local) {
    placements[local] = {static_cast<int>(base) + local, world_size, local, nproc, node_rank};
  }
  return placements;
}

}  // namespace composer::detail

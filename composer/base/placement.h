#pragma once

namespace composer {

/// Where one process stands among those of a run.
struct Placement {
  int rank = 0;
  int world_size = 1;
  /// Among the processes of its machine.
  int local_rank = 0;
  int local_world_size = 1;
  /// Of its machine.
  int node_rank = 0;

  bool operator==(const Placement&) const = default;
};

}  // namespace composer

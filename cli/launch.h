#pragma once

#include <optional>
#include <string>
#include <vector>

#include <composer/cli/command_line.h>
#include <composer/distributed/join.h>
#include <composer/distributed/launcher.h>

namespace composer::cli {

/// A command's own options, with -n and the others that `Launch` reads.
std::vector<Option> with_launch_options(std::vector<Option> options);

/// What the options and the environment make of this process: the launcher of its machine's ranks,
/// one of those ranks, or the only process.
class Launch {
 public:
  explicit Launch(const CommandLine& line);

  /// The runs that our launcher has checked and handed to this rank. Empty in any other process.
  std::vector<RunHparams> handed_runs(const Registry& registry) const;
  /// The handed run, or else the command line's. Of several ranks only the first prints notices.
  /// Its `nproc` and -n are made to agree, and -n wins. Throws ConfigError for options that cannot
  /// work together.
  RunHparams load_run(const Registry& registry, const Words& more_overrides = {});

  /// Whether some launcher has started this process as a rank.
  bool is_rank() const { return placement_.has_value(); }
  /// Whether this is the process to print notices about the run.
  bool gives_notices() const;
  bool starts_ranks() const { return !is_rank() && world_size() > 1; }
  int world_size() const;
  bool is_verbose() const { return line_.has("verbose"); }

  /// Runs this process's command line in each rank, with `runs`. Returns the exit status.
  int start_ranks(const std::vector<RunHparams>& runs) const;
  JoinOptions join_options(const RunHparams& run) const;

  /// What `start_ranks` starts.
  Topology topology;

 private:
  void note_idle_options() const;
  void settle_nproc(RunHparams& run);
  RankOutput output_of(const Placement& placement, const RunHparams& run) const;

  const CommandLine& line_;
  std::optional<Placement> placement_;
};

}  // namespace composer::cli

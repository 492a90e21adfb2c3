#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <composer/cli/command_line.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/distributed/detail/role.h>
#include <composer/distributed/join.h>

namespace composer::cli {

/// A command's own options, with -n and the others that `Launch` reads.
std::vector<Option> with_launch_options(std::vector<Option> options);

/// This process's role: the launcher of its machine's ranks, one of those ranks, or the only
/// process. The file has a say in that, so load the run before asking.
class Launch {
 public:
  /// A command that only checks the run heeds the environment only if it has a launch option.
  enum class Intent : uint8_t { run, check };

  explicit Launch(const CommandLine& line, Intent intent = Intent::run);

  /// The command line's run with each set of overrides, or the runs that our launcher has handed
  /// to this rank. Their `nproc` and -n are made to agree, and -n wins. Throws ConfigError for
  /// options that cannot work together.
  std::vector<RunHparams> load_runs(const Registry& registry, const std::vector<Words>& overrides);
  RunHparams load_run(const Registry& registry) { return load_runs(registry, {Words()}).front(); }

  /// The same command, with `nproc` ranks on this machine and no others.
  Launch with_ranks(int nproc) const;

  /// Whether this is the process to print notices about the run.
  bool gives_notices() const;
  bool starts_ranks() const { return std::holds_alternative<detail::Topology>(role_); }
  /// Whether the run is this process and those that it starts.
  bool owns_all_ranks() const { return !is_rank() && world_size() == local_size(); }
  int world_size() const { return first_place().world_size; }
  bool is_verbose() const { return line_.has("verbose"); }

  /// Runs this process's command line in each rank, with `runs`. Returns the exit status.
  int start_ranks(const std::vector<RunHparams>& runs) const;
  JoinOptions join_options(const RunHparams& run) const;

 private:
  bool is_rank() const { return std::holds_alternative<Placement>(role_); }
  /// That of this process, or of the first that it starts.
  Placement first_place() const;
  int local_size() const { return first_place().local_world_size; }
  void note_idle_options(const RunHparams& run) const;
  void settle_nproc(RunHparams& run) const;
  detail::RankOutput output_of(const Placement& placement, const RunHparams& run) const;

  const CommandLine& line_;
  detail::LaunchSettings options_;
  detail::Surroundings surroundings_;
  /// The path of the runs that our launcher has resolved, in a rank that it has started.
  std::optional<std::string> handed_runs_;
  detail::Role role_;
};

}  // namespace composer::cli

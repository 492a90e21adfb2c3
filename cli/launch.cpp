#include <composer/cli/launch.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <sys/mman.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/files.h>
#include <composer/base/name_pattern.h>
#include <composer/cli/errors.h>
#include <composer/cli/stop_on_signal.h>
#include <composer/distributed/detail/slurm.h>
#include <composer/distributed/detail/variables.h>
#include <composer/hparams/dump.h>

namespace composer::cli {
namespace {

using detail::integer_variable;
using detail::text_variable;

/// The path of the resolved runs. A rank could not read them again from a pipe, say.
constexpr const char* runs_variable = "LAUNCHER_RUNS";

Words read_zero_terminated(const std::string& path) {
  constexpr int64_t max_bytes = 1 << 30;
  std::istringstream bytes(read_file(path, max_bytes));
  Words texts;
  for (std::string text; std::getline(bytes, text, '\0');) texts.push_back(text);
  return texts;
}

std::optional<int> flag_or(const CommandLine& line, const std::string& name,
                           std::optional<int> fallback) {
  return line.has(name) ? line.integer(name, 0) : fallback;
}

/// Composer's variables.
Topology topology_from_variables() {
  return {.nproc = integer_variable("LOCAL_WORLD_SIZE").value_or(1),
          .world_size = integer_variable("WORLD_SIZE"),
          .base_rank = integer_variable("BASE_RANK"),
          .node_rank = integer_variable("NODE_RANK"),
          .master_addr = text_variable("MASTER_ADDR"),
          .master_port = integer_variable("MASTER_PORT")};
}

/// For a process that another launcher has started, and that is to start `nproc` ranks itself.
Topology topology_below(const Placement& outer, int nproc) {
  if (outer.local_world_size > 1) {
    throw ConfigError(
        "this process is already one of {} ranks on its machine; remove -n, or start one process "
        "on each machine",
        outer.local_world_size);
  }
  if (outer.world_size == 1) return {};
  const auto address = text_variable("MASTER_ADDR");
  const auto port = integer_variable("MASTER_PORT");
  return {.world_size = outer.world_size * std::min(nproc, most_ranks_per_machine),
          .node_rank = outer.rank,
          .master_addr = address ? address : detail::slurm_master_address(),
          .master_port = port ? port : detail::slurm_master_port()};
}

}  // namespace

std::vector<Option> with_launch_options(std::vector<Option> options) {
  constexpr auto required = Option::Value::required;
  options.insert(
      options.end(),
      {{"nproc", "Ranks to start on this machine (1)", required, "N", 'n'},
       {"world_size", "Ranks on all machines together", required, "N"},
       {"node_rank", "This machine's number, from 0", required, "N"},
       {"base_rank", "This machine's first rank (node_rank times nproc)", required, "N"},
       {"master_addr", "The machine of rank 0", required, "HOST"},
       {"master_port", "The port at which the ranks meet", required, "PORT"},
       {"stdout", "Files for the output of a machine's later ranks", required, "NAME{rank}"},
       {"stderr", "The same for their errors", required, "NAME{rank}"}});
  return options;
}

Launch::Launch(const CommandLine& line) : line_(line) {
  const std::optional<Placement> outer = placement_from_environment();
  if (text_variable(runs_variable)) {
    placement_ = outer;
    return;
  }
  const int nproc = line.integer("nproc", 1);
  const bool is_placed = line.has("world_size") || line.has("node_rank") || line.has("base_rank");
  if (!outer || is_placed) {
    topology = topology_from_variables();
  } else if (nproc != 1) {
    topology = topology_below(*outer, nproc);
  } else if (outer->world_size > 1) {
    placement_ = outer;
  }
  topology.nproc = line.integer("nproc", topology.nproc);
  topology.world_size = flag_or(line, "world_size", topology.world_size);
  topology.base_rank = flag_or(line, "base_rank", topology.base_rank);
  topology.node_rank = flag_or(line, "node_rank", topology.node_rank);
  topology.master_port = flag_or(line, "master_port", topology.master_port);
  if (line.has("master_addr")) topology.master_addr = line.value("master_addr");
}

void Launch::note_idle_options() const {
  if (topology.nproc == 1 && (line_.has("stdout") || line_.has("stderr"))) {
    print_notice("--stdout and --stderr have no effect unless -n starts several ranks");
  }
  if (world_size() == 1 && (line_.has("master_addr") || line_.has("master_port"))) {
    print_notice("--master_addr and --master_port have no effect on a single rank");
  }
}

int Launch::world_size() const {
  return placement_ ? placement_->world_size : topology.world_size.value_or(topology.nproc);
}

bool Launch::gives_notices() const {
  return !text_variable(runs_variable) && (!placement_ || placement_->rank == 0);
}

std::vector<RunHparams> Launch::handed_runs(const Registry& registry) const {
  std::vector<RunHparams> runs;
  if (const auto path = text_variable(runs_variable); path && is_rank()) {
    for (const std::string& text : read_zero_terminated(*path)) {
      runs.push_back(load<RunHparams>(registry, {.text = text}).hparams);
    }
  }
  return runs;
}

RunHparams Launch::load_run(const Registry& registry, const Words& more_overrides) {
  if (auto runs = handed_runs(registry); !runs.empty()) return std::move(runs.front());
  RunHparams run = gives_notices()
                       ? line_.load_run(registry, more_overrides)
                       : load<RunHparams>(registry, line_.sources(more_overrides)).hparams;
  settle_nproc(run);
  for (const Placement& placement : placements_of(topology)) output_of(placement, {});
  if (gives_notices()) note_idle_options();
  return run;
}

void Launch::settle_nproc(RunHparams& run) {
  if (is_rank()) {
    if (run.nproc && *run.nproc != placement_->local_world_size && gives_notices()) {
      print_notice("nproc has no effect, since another launcher has started the ranks");
    }
  } else if (run.nproc && !line_.has("nproc")) {
    topology.nproc = *run.nproc;
  } else if (line_.has("nproc") || topology.nproc > 1) {
    run.nproc = topology.nproc;
  }
  // Machines may differ in it, and their runs must not.
  if (is_rank() || world_size() != topology.nproc) run.nproc.reset();
}

JoinOptions Launch::join_options(const RunHparams& run) const {
  return {.placement = placement_.value_or(Placement{}),
          .master_addr = topology.master_addr,
          .master_port = topology.master_port,
          .timeout = std::chrono::duration<double>(run.dist_timeout)};
}

RankOutput Launch::output_of(const Placement& placement, const RunHparams& run) const {
  const auto file = [&](const std::string& option) {
    const NameFields fields{run.trainer.run_name.value_or("run"), placement};
    const auto path = expand_home(fill_name(line_.value(option).value_or(""), fields));
    return placement.local_rank == 0 ? std::filesystem::path() : path;
  };
  return {file("stdout"), file("stderr")};
}

int Launch::start_ranks(const std::vector<RunHparams>& runs) const {
  const detail::Descriptor memory(::memfd_create("runs", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}", memory.get());
  std::string texts;
  for (const RunHparams& run : runs) texts += dump(run) + '\0';
  if (!(std::ofstream(path) << texts << std::flush)) {
    throw Error("cannot hand the run to its ranks: {}", system_reason());
  }
  Words command = read_zero_terminated("/proc/self/cmdline");
  command.front() = own_program();

  RankProcesses ranks({.command = std::move(command),
                       .topology = topology,
                       .variables = {{runs_variable, path}},
                       .inherited = {memory.get()},
                       .output = [&](const Placement& at) { return output_of(at, runs.front()); }});
  const StopOnSignal stop_on_signal(ranks);
  const std::optional<RankFailure> failure = ranks.wait().failure;
  if (!failure) return 0;
  // Ranks that the signal met before their first step are no news.
  if (!failure->message.empty() && failure->status != StopOnSignal::exit_status()) {
    print_error(failure->message);
  }
  return failure->status;
}

}  // namespace composer::cli

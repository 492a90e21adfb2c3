#include <composer/cli/launch.h>

#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <sys/mman.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/name_pattern.h>
#include <composer/cli/errors.h>
#include <composer/cli/stop_on_signal.h>
#include <composer/distributed/detail/variables.h>
#include <composer/hparams/dump.h>
#include <composer/run/load_run.h>

namespace composer::cli {
namespace {

/// The path of the resolved runs. A rank could not read them again from a pipe, say.
constexpr const char* runs_variable = "LAUNCHER_RUNS";

Words read_zero_terminated(const std::string& path) {
  constexpr int64_t max_bytes = 1 << 30;
  std::istringstream bytes(detail::read_file(path, max_bytes));
  Words texts;
  for (std::string text; std::getline(bytes, text, '\0');) texts.push_back(text);
  return texts;
}

detail::LaunchSettings settings_in(const CommandLine& line) {
  const auto number = [&](const std::string& name) {
    return line.has(name) ? std::optional(line.integer(name, 0)) : std::nullopt;
  };
  return {.nproc = number("nproc"),
          .world_size = number("world_size"),
          .base_rank = number("base_rank"),
          .node_rank = number("node_rank"),
          .master_addr = line.value("master_addr"),
          .master_port = number("master_port")};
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

Launch::Launch(const CommandLine& line, Intent intent) : line_(line), options_(settings_in(line)) {
  if (intent == Intent::check && options_ == detail::LaunchSettings{}) return;
  surroundings_ = detail::read_surroundings();
  if (surroundings_.outer) handed_runs_ = detail::text_variable(runs_variable);
}

std::vector<RunHparams> Launch::load_runs(const Registry& registry,
                                          const std::vector<Words>& overrides) {
  std::vector<RunHparams> runs;
  runs.reserve(overrides.size());
  if (handed_runs_) {
    // The options were for our launcher, which has applied them.
    role_ = surroundings_.outer.value();
    for (const std::string& text : read_zero_terminated(*handed_runs_)) {
      runs.push_back(composer::load_run({.text = text}, registry).hparams);
    }
    return runs;
  }
  for (const Words& words : overrides) {
    runs.push_back(runs.empty() && gives_notices()
                       ? line_.load_run(registry, words)
                       : composer::load_run(line_.sources(words), registry).hparams);
  }
  role_ = detail::role_of(options_, surroundings_, runs.front().nproc);
  output_of(first_place(), runs.front());  // Checks the patterns.
  if (gives_notices()) note_idle_options(runs.front());
  for (RunHparams& run : runs) settle_nproc(run);
  return runs;
}

Launch Launch::with_ranks(int nproc) const {
  Launch other = *this;
  other.options_ = {.nproc = nproc, .master_port = options_.master_port};
  other.role_ = detail::role_of(other.options_, {}, std::nullopt);
  return other;
}

bool Launch::gives_notices() const {
  const auto& outer = surroundings_.outer;
  return !handed_runs_ && (!outer || outer->rank == 0 || options_.nproc > 1);
}

Placement Launch::first_place() const {
  if (const auto* topology = std::get_if<detail::Topology>(&role_))
    return detail::placements_of(*topology).front();
  return is_rank() ? std::get<Placement>(role_) : Placement{};
}

void Launch::note_idle_options(const RunHparams& run) const {
  if ((is_rank() || local_size() == 1) && (line_.has("stdout") || line_.has("stderr"))) {
    print_notice("--stdout and --stderr have no effect unless -n starts several ranks");
  }
  if (world_size() == 1 && (options_.master_addr || options_.master_port)) {
    print_notice("--master_addr and --master_port have no effect on a single rank");
  } else if (world_size() == local_size() && options_.master_addr) {
    print_notice("--master_addr has no effect on one machine, whose ranks meet on loopback");
  }
  if (is_rank() && run.nproc && *run.nproc != local_size()) {
    print_notice("nproc has no effect, since another launcher has started the ranks");
  }
}

void Launch::settle_nproc(RunHparams& run) const {
  if (!owns_all_ranks()) {
    run.nproc.reset();  // Machines may differ in it, and their runs must not.
  } else if (options_.nproc || local_size() > 1) {
    run.nproc = local_size();
  }
}

JoinOptions Launch::join_options(const RunHparams& run) const {
  return {.placement = first_place(),
          .master_addr = options_.master_addr,
          .master_port = options_.master_port,
          .timeout = std::chrono::duration<double>(run.dist_timeout)};
}

detail::RankOutput Launch::output_of(const Placement& placement, const RunHparams& run) const {
  const auto file = [&](const std::string& option) {
    const auto named = [&](const std::string& run_name) {
      return fill_name(line_.value(option).value_or(""), {run_name, placement});
    };
    if (!run.trainer.run_name && named("one") != named("another")) {
      throw ConfigError(
          "--{} uses {{run_name}}, but its files are opened before the run is given a name; "
          "set run_name",
          option);
    }
    const auto path = detail::expand_home(named(run.trainer.run_name.value_or("")));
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
    throw Error("cannot hand the run to its ranks: {}", detail::system_reason());
  }
  Words command = read_zero_terminated("/proc/self/cmdline");
  command.front() = detail::own_program();

  detail::RankProcesses ranks(
      {.command = std::move(command),
       .topology = std::get<detail::Topology>(role_),
       .variables = {{runs_variable, path}},
       .inherited = {memory.get()},
       .output = [&](const Placement& at) { return output_of(at, runs.front()); }});
  const StopOnSignal stop_on_signal(ranks);
  const std::optional<detail::RankFailure> failure = ranks.wait().failure;
  if (!failure) return 0;
  // Ranks that the signal met before their first step are no news.
  if (!failure->message.empty() && failure->status != StopOnSignal::exit_status()) {
    print_error(failure->message);
  }
  return failure->status;
}

}  // namespace composer::cli

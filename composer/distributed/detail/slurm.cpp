#include <composer/distributed/detail/slurm.h>

#include <cstdio>
#include <initializer_list>
#include <sstream>

#include <composer/distributed/detail/variables.h>

namespace composer::detail {
namespace {

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto text = text_variable(name)) return text;
  }
  return std::nullopt;
}

/// Scripts and shells see the job's task count and SLURM_PROCID=0 too, but no other task runs.
bool is_script_or_shell() {
  constexpr int64_t first_special_step = 0xFFFF'FFF0;
  if (text_variable("SLURM_PTY_PORT")) return true;
  if (const auto step = integer_variable<int64_t>("SLURM_STEP_ID")) {
    return *step < 0 || *step >= first_special_step;
  }
  return text_variable("SLURM_JOB_ID") && !text_variable("SLURM_STEP_NUM_TASKS") &&
         integer_variable("SLURM_PROCID") == 0;
}

/// From counts such as `4(x2),3`.
int tasks_on(int node, const std::string& counts) {
  std::istringstream entries(counts);
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::istringstream words(entry);
    int tasks = 0;
    int nodes = 1;
    if (!(words >> tasks)) break;
    if (words.peek() == '(') words.ignore(2) >> nodes;
    if (node < nodes) return tasks;
    node -= nodes;
  }
  throw ConfigError("SLURM's tasks per node, '{}', leave out this node; start it with srun",
                    counts);
}

/// From a list such as `rack[2-3]n[01-04,09],spare`.
std::string first_host(std::string_view list) {
  std::string host;
  bool in_brackets = false;
  bool past_first = false;
  for (const char c : list) {
    if (c == '[' || c == ']') {
      in_brackets = c == '[';
      past_first = false;
    } else if (in_brackets && (c == ',' || c == '-')) {
      past_first = true;
    } else if (c == ',') {
      break;
    } else if (!past_first) {
      host += c;
    }
  }
  return host;
}

}  // namespace

std::optional<Placement> slurm_placement() {
  const auto rank = integer_variable("SLURM_PROCID");
  auto tasks = integer_variable("SLURM_STEP_NUM_TASKS");
  if (!tasks) tasks = integer_variable("SLURM_NTASKS");
  if (!rank || !tasks || is_script_or_shell()) return std::nullopt;

  Placement placement{.rank = *rank,
                      .world_size = *tasks,
                      .local_rank = integer_variable("SLURM_LOCALID").value_or(*rank),
                      .node_rank = integer_variable("SLURM_NODEID").value_or(0)};
  const auto counts = first_variable({"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"});
  const int nodes = std::max(integer_variable("SLURM_NNODES").value_or(1), 1);
  placement.local_world_size =
      counts ? tasks_on(placement.node_rank, *counts) : (*tasks + nodes - 1) / nodes;
  return placement;
}

std::optional<std::string> slurm_master_address() {
  const auto list = first_variable({"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"});
  return list ? std::optional(first_host(*list)) : std::nullopt;
}

std::optional<int> slurm_master_port() {
  const auto job = integer_variable<uint32_t>("SLURM_JOB_ID");
  if (!job) return std::nullopt;
  // Below the ports that the kernel gives to outgoing connections.
  constexpr int first_port = 20'000;
  constexpr int port_count = 9'973;
  constexpr int64_t ports_per_job = 64;
  const int64_t step = integer_variable<uint32_t>("SLURM_STEP_ID").value_or(0);
  return first_port + (((*job * ports_per_job) + step) % port_count);
}

}  // namespace composer::detail

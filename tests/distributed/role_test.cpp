#include <deque>

#include <composer/base/error.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/distributed/detail/role.h>

#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::detail::role_test {
namespace {

using Variables = std::vector<std::pair<const char*, const char*>>;

struct Case {
  Variables variables;
  LaunchSettings options;
  /// The role in words, or a part of the error.
  const char* expected;
  std::optional<int> file_nproc;
};

std::string outcome_of(const Case& given) {
  std::deque<test::ScopedVariable> scope;
  for (const auto& [name, value] : given.variables) scope.emplace_back(name, value);
  const Role role = role_of(given.options, read_surroundings(), given.file_nproc);
  if (const auto* place = std::get_if<Placement>(&role)) {
    return fmt::format("rank {} of {}", place->rank, place->world_size);
  }
  const auto* topology = std::get_if<Topology>(&role);
  if (topology == nullptr) return "alone";
  const std::vector<Placement> places = placements_of(*topology);
  return fmt::format("starts {}-{} of {} at {}:{}", places.front().rank, places.back().rank,
                     places.front().world_size, topology->master_addr.value_or("loopback"),
                     topology->master_port.value_or(0));
}

Variables torchrun(const char* rank, const char* world_size, const char* per_machine) {
  return {{"RANK", rank},
          {"WORLD_SIZE", world_size},
          {"LOCAL_WORLD_SIZE", per_machine},
          {"MASTER_ADDR", "m"},
          {"MASTER_PORT", "7"}};
}

Variables srun(const char* rank, const char* tasks) {
  return {{"SLURM_JOB_ID", "1"},   {"SLURM_STEP_ID", "0"},           {"SLURM_PROCID", rank},
          {"SLURM_NODEID", rank},  {"SLURM_LOCALID", "0"},           {"SLURM_NTASKS", tasks},
          {"SLURM_NNODES", tasks}, {"SLURM_STEP_NODELIST", "n[1-2]"}};
}

TEST_CASE("options, variables and the file give a process its role") {
  const Variables composers{{"LOCAL_WORLD_SIZE", "2"},
                            {"WORLD_SIZE", "4"},
                            {"NODE_RANK", "1"},
                            {"MASTER_ADDR", "m"},
                            {"MASTER_PORT", "7"}};
  const LaunchSettings second_machine{2, 4, {}, 1, "a", 9};
  for (const Case& each : std::vector<Case>{
           {{}, {}, "alone"},
           {{{"MASTER_PORT", "0"}}, {}, "alone"},
           {{}, {.nproc = 1}, "alone", 3},
           {{}, {.world_size = 3}, "starts 0-2 of 3 at loopback:0", 3},
           {{{"LOCAL_WORLD_SIZE", "2"}}, {}, "starts 0-2 of 3 at loopback:0", 3},
           {{}, second_machine, "starts 2-3 of 4 at a:9"},
           {composers, {}, "starts 2-3 of 4 at m:7"},
           {composers, {.node_rank = 0, .master_port = 9}, "starts 0-1 of 4 at m:9"},
           {torchrun("1", "2", "2"), {}, "rank 1 of 2", 3},
           {torchrun("1", "2", "2"),
            {.world_size = 2, .base_rank = 0, .node_rank = 0},
            "rank 1 of 2"},
           {torchrun("1", "2", "1"), {.nproc = 2, .world_size = 4}, "starts 2-3 of 4 at m:7"},
           {torchrun("0", "1", "1"), {.nproc = 2}, "starts 0-1 of 2 at loopback:0"},
           {srun("1", "2"), {.node_rank = 1}, "rank 1 of 2"},
           {srun("1", "2"), {.nproc = 3}, "starts 3-5 of 6 at n1:20064"},
           {srun("0", "1"), second_machine, "starts 2-3 of 4 at a:9"}}) {
    CHECK(outcome_of(each) == each.expected);
  }
}

TEST_CASE("options that contradict another launcher are refused, and stray variables are named") {
  for (const Case& each :
       std::vector<Case>{{srun("1", "2"), {.node_rank = 0}, "--node_rank is 0, but the launcher"},
                         {srun("1", "2"), {.nproc = 2, .base_rank = 1}, "makes it 2"},
                         {torchrun("1", "2", "2"), {.world_size = 4}, "--world_size is 4"},
                         {torchrun("1", "2", "2"), {.nproc = 2}, "remove -n"},
                         {{{"NODE_RANK", "1"}}, {}, "sets NODE_RANK=1;"},
                         {{{"WORLD_SIZE", "8"}}, {}, "sets WORLD_SIZE=8;"},
                         {{{"MASTER_PORT", "0"}}, {.nproc = 2}, "sets MASTER_PORT=0;"}}) {
    CHECK_FAILS(ConfigError, each.expected, outcome_of(each));
  }
}

}  // namespace
}  // namespace composer::detail::role_test

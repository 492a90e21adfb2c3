#include <chrono>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include <sys/socket.h>

#include <composer/base/error.h>
#include <composer/distributed/detail/machines.h>
#include <composer/distributed/detail/slurm.h>
#include <composer/distributed/join.h>

#include <tests/support/loopback_port.h>
#include <tests/support/ranks.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::join_test {
namespace {

using namespace std::chrono_literals;
using Variables = std::vector<std::pair<const char*, std::string>>;

/// The timeout also limits connecting to the store, which a loaded machine must manage.
constexpr auto time_to_connect = 500ms;

template <class Read>
auto with(const Variables& variables, const Read& read) {
  std::deque<ScopedVariable> scope;
  for (const auto& [name, value] : variables) scope.emplace_back(name, value);
  return read();
}

TEST_CASE("torchrun's and SLURM's variables place a process") {
  const auto place = [](const Variables& given) { return with(given, placement_from_environment); };
  CHECK(!place({{"RANK", "major"}}));
  CHECK(place({{"RANK", "5"},
               {"WORLD_SIZE", "8"},
               {"LOCAL_RANK", "1"},
               {"LOCAL_WORLD_SIZE", "4"},
               {"GROUP_RANK", "1"}}) == Placement{5, 8, 1, 4, 1});
  CHECK(place({{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "far"}}) ==
        Placement{1, 2, 0, 0, 1});
  CHECK_FAILS(ConfigError, "WORLD_SIZE is 'two'", place({{"RANK", "0"}, {"WORLD_SIZE", "two"}}));

  const ScopedVariable job("SLURM_JOB_ID", "4000000001");
  const ScopedVariable tasks("SLURM_NTASKS", "11");
  CHECK(place({{"SLURM_STEP_ID", "0"},
               {"SLURM_PROCID", "9"},
               {"SLURM_LOCALID", "1"},
               {"SLURM_NODEID", "2"},
               {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3"}}) == Placement{9, 11, 1, 3, 2});
  CHECK(!place({{"SLURM_PROCID", "0"}}));
  CHECK(!place({{"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", "4294967290"}}));
  CHECK(!place({{"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", "0"}, {"SLURM_PTY_PORT", "1"}}));

  const auto master = [](const char* list) {
    return with({{"SLURM_JOB_NODELIST", list}}, detail::slurm_master_address).value();
  };
  CHECK(master("gpu[007-012,20],spare") == "gpu007");
  CHECK(master("gpu-a,gpu-b") == "gpu-a");
  CHECK(master("r[2,4]-n[1-8].ib") == "r2-n1.ib");
  CHECK(with({{"SLURM_STEP_ID", "1"}}, detail::slurm_master_port) != detail::slurm_master_port());
}

TEST_CASE("a rank that never joins is named") {
  const auto join_as = [](int rank, int port, std::chrono::milliseconds timeout) {
    return join_ranks({Placement{rank, 3, rank, 3}, "localhost", port, timeout});
  };
  const int free_port = LoopbackPort().number;
  CHECK_FAILS(RankError, "ranks 1, 2 did not join", join_as(0, free_port, time_to_connect));
  const LoopbackPort refusing;
  CHECK_FAILS(RankError, "rank 0 was not found at 127.0.0.1", join_as(1, refusing.number, 50ms));
  CHECK_FAILS(ConfigError, "rank 3 of 3", join_as(3, refusing.number, 50ms));
}

TEST_CASE("joining ends even if the store's port accepts and stays silent") {
  // In a process of its own, since a thread stays behind, waiting at the port.
  on_ranks(1, [](const std::shared_ptr<ProcessGroup>& /*alone*/) {
    static const LoopbackPort silent;
    REQUIRE(::listen(silent.socket.get(), SOMAXCONN) == 0);
    CHECK_FAILS(RankError, "another program listens there",
                join_ranks({Placement{1, 2, 1, 2}, "localhost", silent.number, time_to_connect}));
  });
}

TEST_CASE("ranks count their machine's if nobody has, and all tell a differing world_size") {
  CHECK(detail::placement_among({"a", "b", "a", "c", "c"}, 4) == Placement{4, 5, 1, 2, 2});
  on_ranks(2, [](const std::shared_ptr<ProcessGroup>& world) {
    const int rank = world->rank();
    const auto join = [&](const Placement& placement) {
      const int port = world->max(rank == 0 ? LoopbackPort().number : 0);
      world->barrier();
      return join_ranks({placement, "127.0.1.1", port, 60s});
    };
    CHECK(join({rank, 2, 0, 0, rank})->placement() == world->placement());
    CHECK_FAILS(ConfigError, "rank 1 counts 3 ranks, and rank 0 2", join({rank, 2 + rank}));
  });
}

}  // namespace
}  // namespace composer::test::join_test

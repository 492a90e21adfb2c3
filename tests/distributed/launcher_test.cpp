#include <csignal>
#include <deque>
#include <future>
#include <thread>

#include <sys/wait.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>

#include <composer/base/detail/files.h>
#include <composer/distributed/detail/cpu_sharers.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/machines.h>
#include <composer/distributed/detail/rank_watch.h>
#include <composer/distributed/detail/slurm.h>

#include <tests/support/loopback_port.h>
#include <tests/support/ranks.h>
#include <tests/support/scoped_variable.h>

namespace composer::test::launcher_test {
namespace {

using namespace std::chrono_literals;
using Variables = std::vector<std::pair<const char*, std::string>>;

detail::LaunchOptions shell(int nproc, const std::string& script) {
  return {.command = {"/bin/sh", "-c", script}, .topology = {.nproc = nproc}};
}

template <class Read>
auto with(const Variables& variables, const Read& read) {
  std::deque<test::ScopedVariable> scope;
  for (const auto& [name, value] : variables) scope.emplace_back(name, value);
  return read();
}

TEST_CASE("ranks get Composer's variables, and files for their output") {
  const test::TemporaryFolder folder;
  detail::LaunchOptions options =
      shell(2,
            "echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $NODE_RANK "
            "$MASTER_ADDR $MASTER_PORT $OWN");
  options.topology = {
      .nproc = 2, .world_size = 6, .node_rank = 2, .master_addr = "m", .master_port = 7};
  options.variables = {{"OWN", "x"}};
  options.output = [&](const Placement& at) {
    return detail::RankOutput{folder / std::to_string(at.rank)};
  };
  CHECK(!detail::RankProcesses(options).wait().failure);
  CHECK(detail::read_file(folder / "5", 100) == "5 6 1 2 2 m 7 x\n");
}

TEST_CASE("a launcher ends the others after a failure, and all at its timeout") {
  const auto failure =
      detail::RankProcesses(shell(3, "[ $RANK = 1 ] && exit 3; exec sleep 600")).wait().failure;
  REQUIRE(failure);
  CHECK(failure->status == 3);
  CHECK(failure->message == "rank 1 has exited with status 3");
  CHECK(detail::RankProcesses(shell(1, "kill -SEGV $$")).wait().failure->status == 128 + SIGSEGV);

  const detail::LaunchResult late = detail::RankProcesses(shell(2, "exec sleep 600")).wait(10ms);
  CHECK(late.timed_out);
  CHECK(!late.failure);
  CHECK_FAILS(ConfigError, "cannot run /absent", detail::RankProcesses({.command = {"/absent"}}));
}

TEST_CASE("a rank whose status is lost has failed") {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  const auto failure = detail::RankProcesses(shell(1, "kill -KILL $$")).wait().failure;
  static_cast<void>(std::signal(SIGCHLD, before));
  REQUIRE(failure);
  CHECK(failure->message == doctest::Contains("SIGCHLD"));
}

TEST_CASE("a launcher's signal reaches ranks that are stopped") {
  detail::RankProcesses ranks(shell(1, "kill -STOP $$"));
  siginfo_t stopped{};
  REQUIRE(::waitid(P_ALL, 0, &stopped, WSTOPPED) == 0);
  ranks.signal(SIGTERM);
  const auto failure = ranks.wait(20s).failure;
  REQUIRE(failure);
  CHECK(failure->status == 128 + SIGTERM);
}

TEST_CASE("ranks use torchrun's store if they are to meet at its port") {
  const test::ScopedVariable agent("TORCHELASTIC_USE_AGENT_STORE", "True");
  const test::ScopedVariable agents_port("MASTER_PORT", "7");
  for (const int port : {7, 8}) {
    detail::LaunchOptions options = shell(1, "[ $TORCHELASTIC_USE_AGENT_STORE = True ]");
    options.topology = {.world_size = 2, .node_rank = 0, .master_addr = "m", .master_port = port};
    CHECK(detail::RankProcesses(options).wait().failure.has_value() == (port != 7));
  }
}

TEST_CASE("a topology that cannot work is refused") {
  const auto places = [](int nproc, std::optional<int> base, std::optional<int> node) {
    return detail::placements_of({nproc, 5, base, node, "master", 1234});
  };
  CHECK(places(2, 3, 1).back() == Placement{4, 5, 1, 2, 1});
  CHECK_FAILS(ConfigError, "--node_rank or --base_rank", places(1, {}, {}));
  CHECK_FAILS(ConfigError, "machines differ", places(2, {}, 1));
  CHECK_FAILS(ConfigError, "ranks 5 to 5 of 5", places(1, {}, 5));
  CHECK_FAILS(ConfigError, "this machine alone has 6", places(6, {}, {}));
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

  const test::ScopedVariable job("SLURM_JOB_ID", "4000000001");
  const test::ScopedVariable tasks("SLURM_NTASKS", "11");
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
  const auto join_as = [port = test::LoopbackPort().number](int rank) {
    return join_ranks({Placement{rank, 3, rank, 3}, "localhost", port, 50ms});
  };
  CHECK_FAILS(RankError, "ranks 1, 2 did not join", join_as(0));
  CHECK_FAILS(RankError, "rank 0 was not found at 127.0.0.1", join_as(1));
  CHECK_FAILS(ConfigError, "rank 3 of 3", join_as(3));
}

TEST_CASE("joining ends even if the store's port accepts and stays silent") {
  // In a process of its own, since a thread stays behind, waiting at the port.
  test::on_ranks(1, [](const std::shared_ptr<ProcessGroup>& /*alone*/) {
    static const test::LoopbackPort silent;
    REQUIRE(::listen(silent.socket.get(), SOMAXCONN) == 0);
    CHECK_FAILS(RankError, "another program listens there",
                join_ranks({Placement{1, 2, 1, 2}, "localhost", silent.number, 50ms}));
  });
}

TEST_CASE("ranks count their machine's if nobody has, and all tell a differing world_size") {
  CHECK(detail::placement_among({"a", "b", "a", "c", "c"}, 4) == Placement{4, 5, 1, 2, 2});
  test::on_ranks(2, [](const std::shared_ptr<ProcessGroup>& world) {
    const int rank = world->rank();
    const auto join = [&](const Placement& placement) {
      const int port = world->max(rank == 0 ? test::LoopbackPort().number : 0);
      world->barrier();
      return join_ranks({placement, "127.0.1.1", port, 20s});
    };
    CHECK(join({rank, 2, 0, 0, rank})->placement() == world->placement());
    CHECK_FAILS(ConfigError, "rank 1 counts 3 ranks, and rank 0 2", join({rank, 2 + rank}));
  });
}

TEST_CASE("ranks that are busy learn of the first cause, and one that is stuck is named") {
  test::on_ranks(3, [](const std::shared_ptr<ProcessGroup>& world) {
    const int rank = world->rank();
    for (const bool stuck : {false, true}) {
      const auto store =
          c10::make_intrusive<c10d::FileStore>(test::shared_folder() / std::to_string(stuck), -1);
      const auto gloo = detail::connect_gloo(store, rank, 3, {.address = "127.0.0.1"}, 60s);
      const auto group = adopt_ranks(gloo, store);
      std::promise<detail::RankFailure> told;
      detail::RankWatch watch(
          group, [&](const detail::RankFailure& cause, bool) { told.set_value(cause); });
      world->barrier();

      if (!stuck && rank == 1) watch.report(ConfigError("bad luck"), 2);
      if (stuck && rank != 1) {
        gloo->setTimeout(50ms);
        try {
          group->barrier();
        } catch (const RankError& error) {
          watch.report(error, 1);
        }
      }
      const detail::RankFailure cause = told.get_future().get();
      CHECK(cause.rank == 1);
      CHECK(cause.status == (stuck ? 1 : 2));
      CHECK(cause.message ==
            doctest::Contains(stuck ? "stuck in its own work" : "rank 1: bad luck"));
      world->barrier();
    }

    CHECK(detail::count_cpu_sharers(*world) == 3);
    cpu_set_t allowed;
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) == 1) return;
    // Rank 0 keeps the first CPU, and the others the rest.
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed) && (seen++ == 0) != (rank == 0)) CPU_CLR(cpu, &allowed);
    }
    ::sched_setaffinity(0, sizeof allowed, &allowed);
    CHECK(detail::count_cpu_sharers(*world) == (rank == 0 ? 1 : 2));
  });
}

TEST_CASE("a timeout is the cause, and not the connections that it closes") {
  test::on_ranks(2, [](const std::shared_ptr<ProcessGroup>& world) {
    const auto store = c10::make_intrusive<c10d::FileStore>(test::shared_folder() / "store", -1);
    const auto gloo = detail::connect_gloo(store, world->rank(), 2, {.address = "127.0.0.1"}, 60s);
    const auto group = adopt_ranks(gloo, store);
    detail::RankWatch watch(group, [](const detail::RankFailure&, bool) {});
    // Rank 1 turns up only after rank 0 has given up on it.
    world->barrier();
    if (world->rank() == 0) gloo->setTimeout(50ms);
    if (world->rank() == 1) world->barrier();
    std::string cause;
    try {
      group->barrier();
    } catch (const RankError& error) {
      if (world->rank() == 0) world->barrier();
      world->barrier();
      cause = watch.report(error, 1).message;
    }
    CHECK(cause == doctest::Contains("rank 0 waited for longer than dist_timeout"));
  });
}

}  // namespace
}  // namespace composer::test::launcher_test

#include <chrono>
#include <csignal>
#include <optional>
#include <string>

#include <sys/wait.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/launcher.h>

#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::launcher_test {
namespace {

using namespace std::chrono_literals;

detail::LaunchOptions shell(int nproc, const std::string& script) {
  return {.command = {"/bin/sh", "-c", script}, .topology = {.nproc = nproc}};
}

TEST_CASE("ranks get Composer's variables, and files for their output") {
  const TemporaryFolder folder;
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
  const auto crash = detail::RankProcesses(shell(1, "ulimit -c 0; kill -SEGV $$")).wait().failure;
  REQUIRE(crash);
  CHECK(crash->status == 128 + SIGSEGV);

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
  const ScopedVariable agent("TORCHELASTIC_USE_AGENT_STORE", "True");
  const ScopedVariable agents_port("MASTER_PORT", "7");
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

}  // namespace
}  // namespace composer::test::launcher_test

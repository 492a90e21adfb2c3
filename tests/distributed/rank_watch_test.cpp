#include <chrono>
#include <future>
#include <string>

#include <sched.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>

#include <composer/base/error.h>
#include <composer/distributed/detail/cpu_sharers.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/distributed/detail/rank_watch.h>
#include <composer/distributed/join.h>

#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::rank_watch_test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("ranks that are busy learn of the first cause, and one that is stuck is named") {
  on_ranks(3, [](const std::shared_ptr<ProcessGroup>& world) {
    const int rank = world->rank();
    for (const bool stuck : {false, true}) {
      const auto store =
          c10::make_intrusive<c10d::FileStore>(shared_folder() / std::to_string(stuck), -1);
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

    // Checked here, to save starting three more processes.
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
  on_ranks(2, [](const std::shared_ptr<ProcessGroup>& world) {
    const auto store = c10::make_intrusive<c10d::FileStore>(shared_folder() / "store", -1);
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
}  // namespace composer::test::rank_watch_test

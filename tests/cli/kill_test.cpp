// scripts/kill-test runs this with more kills.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/detail/text.h>
#include <composer/checkpoint/detail/checkpoint.h>

#include <tests/cli/resuming.h>
#include <tests/support/composer_process.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::kill_test {

namespace fs = std::filesystem;

namespace {

constexpr int64_t batches = 60;

/// Its state is large for its step, so that a save is nearly always under way.
struct Victim : Workspace {
  Victim() {
    write("run.yaml", fmt::format(R"(model:
  sequential:
    layers: [linear: {{out_features: 1024}}, batch_norm, relu, dropout, linear: {{out_features: 3}}]
train_dataset: &data
  synthetic: {{total_dataset_size: 56, data_shape: [256], num_classes: 3, data_type: separable}}
val_dataset: *data
optimizers: adamw
schedulers: cosine_decay
max_duration: {}ba
train_batch_size: 8
seed: 5
run_name: run
autoresume: true
save_folder: saved
save_interval: 2ba
save_num_checkpoints_to_keep: 2
save_best_metric: CrossEntropy
)",
                                  batches));
  }

  ComposerProcess start() const { return {path(), {"-f", "run.yaml"}}; }

  std::set<std::string> entries() const { return entries_of(path() / "saved"); }

  bool is_saving() const {
    return std::ranges::any_of(entries(),
                               [](const auto& name) { return name.ends_with("-draft"); });
  }

  /// Reads all that is visible, pointers too, and returns the furthest batch.
  int64_t verify() const {
    int64_t furthest = 0;
    for (const std::string& name : entries()) {
      if (name.starts_with('.')) continue;
      furthest = std::max(furthest,
                          detail::read_checkpoint(path() / "saved" / name).info.value().time.batch);
    }
    return furthest;
  }

  fs::path latest() const {
    std::error_code ignored;
    return fs::read_symlink(path() / "saved/latest", ignored);
  }
  bool has_ended() const { return latest().string().ends_with(fmt::format("-ba{}", batches)); }
};

void check_ends_like(const Victim& victim, const Victim& straight) {
  REQUIRE(victim.start().wait().status == 0);
  CHECK(differences(victim / "saved", straight / "saved") == "");
  CHECK(victim.entries() == straight.entries());
  CHECK(victim.read("runs/run/metrics.jsonl") == straight.read("runs/run/metrics.jsonl"));
}

}  // namespace

TEST_CASE("SIGKILL at any moment neither loses nor corrupts a run") {
  const char* wanted = std::getenv("KILLS");
  const auto kills =
      static_cast<int>(detail::parse_number(wanted == nullptr ? "12" : wanted).value());
  const Victim straight;
  const detail::Stopwatch watch;
  const Outcome outcome = straight.start().wait();
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const double run_seconds = watch.seconds();

  std::mt19937 random(kills);
  int killed = 0;
  int inside_saves = 0;
  int runs = 0;
  for (; killed < kills; ++runs) {
    const Victim victim;
    for (int64_t saved = 0; killed < kills && saved < batches;) {
      const fs::path latest = victim.latest();
      const ComposerProcess process = victim.start();
      // A quarter of the kills fall anywhere, also in the start-up and the recovery. The others
      // wait for some progress, and then for a save to begin.
      const bool anywhere = random() % 4 == 0;
      if (!anywhere) {
        wait_until([&] { return victim.latest() != latest; });
        wait_until([&] { return victim.is_saving() || victim.has_ended(); });
      }
      const double delay =
          std::uniform_real_distribution(0.0, anywhere ? run_seconds : 0.005)(random);
      std::this_thread::sleep_for(std::chrono::duration<double>(delay));
      ::kill(process.id(), SIGKILL);
      const Outcome end = process.wait();
      REQUIRE_MESSAGE((end.status == -SIGKILL || end.status == 0), end.err);
      CHECK(end.err.find("skipping") == std::string::npos);
      killed += end.status == 0 ? 0 : 1;
      inside_saves += !anywhere && victim.is_saving() ? 1 : 0;

      const int64_t before = std::exchange(saved, victim.verify());
      CHECK(saved >= before);
    }
    check_ends_like(victim, straight);
  }
  MESSAGE(fmt::format("{} kills, {} inside a save, over {} runs", killed, inside_saves, runs));
}

}  // namespace composer::test::kill_test

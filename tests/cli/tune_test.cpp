#include <chrono>
#include <csignal>
#include <thread>

#include <nlohmann/json.hpp>

#include <tests/cli/composer_process.h>
#include <tests/support/scoped_variable.h>

using namespace composer::test;
using doctest::Contains;
using nlohmann::json;

namespace {

using Words = std::vector<std::string>;

struct Tuning : Workspace {
  Tuning() {
    // The weights are 12 MB, and with their gradients and Adam's moments 48 MB.
    write(
        "wide.yaml",
        R"(model: {mlp: {hidden_sizes: [512, 512, 512, 512, 512, 512, 512, 512, 512, 512, 512, 512]}}
train_dataset:
  synthetic: {total_dataset_size: 256, data_shape: [256], num_classes: 4}
optimizers: {adam: {lr: 1e-3}}
max_duration: 2ba
train_batch_size: 32
num_threads: 1
tuning: {profile_start_step: 1, profile_end_step: 2, project_dir: tuned}
)");
  }

  static Words command(const std::string& name, Words words) {
    words.insert(words.begin(), {name, "-f", "wide.yaml"});
    return words;
  }
  Outcome tune(Words words) const { return run(command("tune", std::move(words))); }
  json journal() const { return json::parse(read("tuned/trials.json")); }

  /// Whether a process has this workspace in its command line, as those of trials do.
  bool has_trial_process() const {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      std::string words;
      std::getline(std::ifstream(entry.path() / "cmdline"), words);
      if (words.find(path().string()) != std::string::npos) return true;
    }
    return false;
  }
};

template <class Condition>
bool eventually(const Condition& holds) {
  for (int attempt = 0; attempt < 12'000 && !holds(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return holds();
}

}  // namespace

TEST_CASE_FIXTURE(Tuning, "a sharded winner is found, predicted, and trains from best.yaml") {
  write("tuned/notes.txt", "mine");
  const Outcome outcome =
      tune({"-n", "2", "--algorithms=sam", "--memory_limit=54MB", "--tuning.max_num_trial=2"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(outcome.out == Contains("The best is trial-n2-t1-stage"));
  CHECK(outcome.err.find('\x1b') == std::string::npos);
  CHECK(read("tuned/summary.txt") == Contains("not tried"));
  CHECK(read("tuned/notes.txt") == "mine");
  CHECK(std::distance(std::filesystem::directory_iterator(path() / "tuned"), {}) == 4);
  CHECK(!exists(path() / "runs"));

  int measured = 0;
  const json candidates = journal().at("candidates");
  for (const json& candidate : candidates) {
    if (candidate.at("result").is_null() || candidate["result"]["status"] != "completed") continue;
    ++measured;
    CHECK(candidate.at("stage").get<int>() > 0);
    CHECK(candidate["predicted"]["peak_bytes"].get<double>() ==
          doctest::Approx(candidate["result"]["cost"]["peak_bytes"].get<double>()).epsilon(0.05));
  }
  CHECK(measured > 0);

  const Outcome trained = run({"train", "-f", "tuned/best.yaml", "--run_name=best"});
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(trained.out == Contains("Trained 2 batches (64 samples)"));
  CHECK(trained.err.find("tuning") == std::string::npos);
  // One rank does not fit, so those were two.
  CHECK(run({"train", "-f", "tuned/best.yaml", "-n", "1"}).err == Contains("out of memory"));
}

TEST_CASE_FIXTURE(Tuning, "a search that is killed leaves no process, and goes on where it was") {
  const Words words = command(
      "tune", {"--sharding.enable_tuning", "--sharding.tuning_range", "2", "3", "--tuning.debug"});
  const auto interrupt_at = [&](const std::string& trial, int signal, const Words& line) {
    const ComposerProcess search(path(), line);
    CHECK(eventually([&] { return exists(path() / "tuned" / trial / "stderr.log0"); }));
    ::kill(search.id(), signal);
    const Outcome outcome = search.wait();
    CHECK(eventually([&] { return !has_trial_process(); }));
    return outcome;
  };
  Words other = words;
  other.emplace_back("--train_batch_size=16");
  CHECK(interrupt_at("trial-sharding-stage3", SIGINT, other).status == 128 + SIGINT);
  CHECK(interrupt_at("trial-sharding-stage2", SIGKILL, words).err == Contains("starting anew"));
  const json first = journal().at("results");
  REQUIRE(first.size() == 1);

  const Outcome rest = run(words);
  CHECK(rest.status == 0);
  CHECK(rest.err == Contains("going on from the search"));
  CHECK(rest.err == Contains("no effect on one rank"));
  CHECK(journal().at("results").size() == 2);
  CHECK(journal()["results"]["trial-sharding-stage3"].dump() ==
        first["trial-sharding-stage3"].dump());
  const json result = json::parse(read("tuned/trial-sharding-stage2/result.json"));
  CHECK(result.at("Throughput").get<double>() > 0);
  CHECK(result.at("ErrorType").is_null());
}

TEST_CASE_FIXTURE(Tuning, "when nothing fits or finishes, the search fails and says why") {
  write("tuned/best.yaml", "of an earlier search");
  const Outcome tight = tune({"--memory_limit=5MB", "--recompute.enable_tuning", "--tuning.debug"});
  CHECK(tight.status == 1);
  CHECK(tight.err == Contains("no strategy fits in the memory_limit of 5"));
  CHECK(read("tuned/trial-recompute-all-segments/result.json") ==
        Contains("ResourceExhaustedError"));
  CHECK(!exists(path() / "tuned/best.yaml"));
  CHECK(read("tuned/best.1.yaml") == "of an earlier search");

  const Outcome slow = tune({"--sharding.enable_tuning", "--sharding.tuning_range=0",
                             "--tuning.profile_end_step=100000000", "--tuning.trial_timeout=4"});
  CHECK(slow.status == 1);
  CHECK(slow.err == Contains("raise tuning.trial_timeout"));
  CHECK(!has_trial_process());

  CHECK(tune({"--recompute.checkpoints=absent"}).status == 2);
  const ScopedVariable rank("RANK", "0");
  const ScopedVariable world_size("WORLD_SIZE", "2");
  CHECK(tune({}).err == Contains("cannot run under torchrun"));
}

TEST_CASE_FIXTURE(Tuning, "train tunes first, on synthetic data, and best.yaml has the real data") {
  write("mnist.yaml", R"(model: mnist_classifier
train_dataset: {mnist: {datadir: absent, download: false}}
max_duration: 1ba
train_batch_size: 8
nproc: 1
num_threads: 1
tuning: {enable: true, mode: COSTMODEL, run_after_tuning: false}
)");
  const Outcome stopped = run({"train", "-f", "mnist.yaml"});
  REQUIRE_MESSAGE(stopped.status == 0, stopped.err);
  CHECK(stopped.out == Contains("Ran 0 trials"));
  CHECK(!exists(path() / "runs"));
  CHECK(read("OptimizationTuning/best.yaml") == Contains("use_synthetic: false"));

  const Outcome trained =
      run(command("train", {"-n", "1", "--tuning.enable", "--tuning.max_num_trial=1"}));
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(trained.out == Contains("Ran 1 trial"));
  CHECK(trained.out == Contains("Trained 2 batches"));
  CHECK(run(command("train", {"--recompute.enable_tuning"})).err == Contains("no effect"));
}

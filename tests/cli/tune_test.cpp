#include <csignal>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/checkpoint/safetensors.h>

#include <tests/cli/resuming.h>
#include <tests/support/composer_process.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::tune_test {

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
  json winner() const {
    const json all = journal();
    for (const json& candidate : all.at("candidates")) {
      if (candidate.at("name") == all.at("best")) return candidate;
    }
    return nullptr;
  }

  void write_arrays(int64_t samples, int64_t width, at::ScalarType type = at::kFloat) const {
    write_safetensors(path() / "data.safetensors",
                      {{"x", at::ones({samples, width}, type)}, {"y", at::arange(samples) % 4}});
  }

  /// Whether a process runs in this workspace. A command line would not tell while one is starting.
  bool has_trial_process() const {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      std::error_code ended;
      if (std::filesystem::equivalent(entry.path() / "cwd", path(), ended)) return true;
    }
    return false;
  }
};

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
  const Words words = command("tune", {"-n", "2", "--sharding.enable_tuning",
                                       "--sharding.tuning_range", "2", "3", "--tuning.debug"});
  const auto interrupt_at = [&](const std::string& trial, int signal, const Words& line) {
    const ComposerProcess search(path(), line);
    wait_until([&] { return exists(path() / "tuned" / trial / "stderr.log0"); });
    CHECK(has_trial_process());
    ::kill(search.id(), signal);
    const Outcome outcome = search.wait();
    wait_until([&] { return !has_trial_process(); });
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
  CHECK(tight.err == Contains("to open the data and build the model"));
  CHECK(read("tuned/best.yaml") == "of an earlier search");

  const Outcome short_search =
      tune({"-n", "1", "--tuning.prune=false", "--tuning.max_num_trial=1", "--memory_limit=20MB"});
  CHECK(short_search.err == Contains("raise tuning.max_num_trial"));
  CHECK(short_search.err.find("no strategy fits") == std::string::npos);

  const Outcome slow = tune({"--sharding.enable_tuning", "--sharding.tuning_range=0",
                             "--tuning.profile_end_step=100000000", "--tuning.trial_timeout=4"});
  CHECK(slow.status == 1);
  CHECK(slow.err == Contains("raise tuning.trial_timeout"));
  CHECK(!has_trial_process());

  CHECK(tune({"--recompute.checkpoints=absent"}).status == 2);
  const Outcome few = tune({"--train_batch_size=512"});
  CHECK(few.status == 2);
  CHECK(few.err == Contains("do not fill one batch of 512"));
  CHECK(few.err.find("trial-") == std::string::npos);
  std::filesystem::copy_file("tests/models/scripts/convnet.pt", path() / "net.pt");
  write("flat.yaml", R"(model: {torchscript: {path: net.pt}}
train_dataset: {synthetic: {total_dataset_size: 8, data_shape: [3, 8, 8], num_classes: 3}}
max_duration: 1ba
train_batch_size: 8
)");
  const Outcome flat = run({"tune", "-f", "flat.yaml", "--recompute.enable_tuning"});
  CHECK(flat.status == 2);
  CHECK(flat.err == Contains("nothing was tuned or checked"));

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
  CHECK(stopped.err == Contains("the real data's memory is not counted"));
  CHECK(!exists(path() / "runs"));
  CHECK(read("OptimizationTuning/best.yaml") == Contains("use_synthetic: false"));

  const Outcome trained =
      run(command("train", {"-n", "1", "--tuning.enable", "--tuning.max_num_trial=1"}));
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(trained.out == Contains("Ran 1 trial"));
  CHECK(trained.out == Contains("Trained 2 batches"));
  CHECK(run(command("train", {"--recompute.enable_tuning"})).err == Contains("no effect"));
}

TEST_CASE_FIXTURE(Tuning, "the real data and a late average count, so the winner trains in full") {
  constexpr double data_bytes = 2048.0 * 784 * 4;
  write_arrays(2048, 784);
  write("arrays.yaml", R"(model: {mlp: {hidden_sizes: [4096]}}
train_dataset: &data {arrays: {path: data.safetensors, inputs: x, targets: y}}
val_dataset: *data
optimizers: {sgd: {lr: 0.01}}
algorithms: {swa: {swa_start: 1ep, swa_end: 3ep}}
max_duration: 3ep
train_batch_size: 1024
memory_limit: 82MB
nproc: 1
num_threads: 1
tuning: {enable: true, profile_start_step: 1, profile_end_step: 2, max_num_trial: 3, project_dir: tuned}
)");
  const Outcome trained = run({"train", "-f", "arrays.yaml"});
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(trained.out == Contains("Trained 6 batches"));
  const json calibration = journal().at("calibration");
  CHECK(calibration["fixed_bytes"].get<double>() == doctest::Approx(2 * data_bytes).epsilon(0.01));
  CHECK(calibration["weight_copies"].get<double>() == doctest::Approx(1).epsilon(0.01));
  const json best = winner();
  // The whole batch at once needs 92 MB, and would fit without the data or without the average.
  CHECK(best["microbatch_size"].get<int>() < 1024);
  CHECK(best["predicted"]["peak_bytes"].get<double>() ==
        doctest::Approx(best["result"]["cost"]["peak_bytes"].get<double>()).epsilon(0.03));
}

TEST_CASE_FIXTURE(Tuning, "results are reused only if they are whole, and the data is the same") {
  write_arrays(32, 4);
  write("arrays.yaml", R"(model: {mlp: {hidden_sizes: [4]}}
train_dataset: {arrays: {path: data.safetensors, inputs: x, targets: y}}
max_duration: 1ba
train_batch_size: 8
nproc: 1
num_threads: 1
tuning: {enable: true, mode: COSTMODEL, run_after_tuning: false, project_dir: tuned}
)");
  const auto said = [&] {
    const Outcome outcome = run({"train", "-f", "arrays.yaml"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.err;
  };
  said();
  CHECK(said() == Contains("going on from the search"));
  write_arrays(64, 4);
  CHECK(said() == Contains("starting anew"));

  json edited = journal();
  edited["calibration"]["segments"] = 1000;
  write("tuned/trials.json", edited.dump());
  CHECK(said() == Contains("is now tuned/trials.1.json"));

  // Integer inputs have no synthetic form, so the real ones reach the model, which wants floats.
  write_arrays(32, 4, at::kLong);
  CHECK(run({"tune", "-f", "arrays.yaml", "--train_dataset.arrays.integer_inputs"}).err ==
        Contains("Long and Float"));
}

TEST_CASE_FIXTURE(Tuning, "a resumed run keeps its strategy, and auto stays where it can") {
  const auto train = [&](const std::string& duration) {
    return run(command("train", {"-n", "1", "--tuning.enable", "--tuning.max_num_trial=1",
                                 "--tuning.dimensions=microbatch", "--grad_accum=auto",
                                 "--recompute.enable", "--run_name=kept", "--save_folder=saved",
                                 "--autoresume", "--max_duration=" + duration}));
  };
  REQUIRE(train("1ba").status == 0);
  const bool takes_whole_batch = winner()["microbatch_size"] == 32;
  CHECK((read("tuned/best.yaml").find("grad_accum: auto") != std::string::npos) ==
        takes_whole_batch);
  const Outcome resumed = train("2ba");
  REQUIRE_MESSAGE(resumed.status == 0, resumed.err);
  CHECK(resumed.err == Contains("resumes with its checkpoint's ranks"));
  CHECK(resumed.err == Contains("changed since the checkpoint: max_duration (1ba to 2ba)\n"));
  CHECK(resumed.out.find("The best is") == std::string::npos);
  CHECK(resumed.out == Contains("up to batch 2"));
}

}  // namespace composer::test::tune_test

#include <algorithm>
#include <chrono>
#include <csignal>
#include <deque>
#include <map>
#include <ranges>
#include <sstream>
#include <thread>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/cli/resuming.h>
#include <tests/support/composer_process.h>
#include <tests/support/loopback_port.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::ranks_test {

using doctest::Contains;

namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

/// The state and the parent of a process. One that is gone counts as a zombie.
std::pair<char, pid_t> status_of(pid_t id) {
  const std::string line = text_of(fmt::format("/proc/{}/stat", id));
  std::pair<char, pid_t> status{'Z', 0};
  if (!line.empty())
    std::istringstream(line.substr(line.rfind(')') + 1)) >> status.first >> status.second;
  return status;
}

bool is_gone(pid_t id) { return status_of(id).first == 'Z'; }

/// A launcher's children, by local rank.
std::map<int, pid_t> ranks_of(const ComposerProcess& launcher) {
  std::map<int, pid_t> ranks;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) == 0 || status_of(std::stoi(name)).second != launcher.id()) continue;
    const std::string variables = text_of(entry.path() / "environ");
    const std::string key = "LOCAL_RANK=";
    ranks[std::stoi(variables.substr(variables.find(key) + key.size()))] = std::stoi(name);
  }
  return ranks;
}

/// The lines of standard error that are errors, or anything of c10d's.
std::string errors_in(const Outcome& outcome) {
  std::istringstream lines(outcome.err);
  std::string errors;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("error") || line.starts_with('[') || line == Contains("terminate")) {
      errors += line + '\n';
    }
  }
  return errors;
}

struct Ranks : Workspace {
  const Words seeded{"-f", "run.yaml", "--seed=3", "--save_folder=saved/{run_name}",
                     "--num_threads=1"};
  const Words endless = seeded + Words{"--run_name=a", "--max_duration=1e9ba", "--save_interval=0"};
  const std::string port = std::to_string(LoopbackPort().number);

  Words machine(int node) const {
    return {"--world_size=2", fmt::format("--node_rank={}", node), "--master_addr=127.0.0.1",
            "--master_port=" + port};
  }

  /// Also waits for new batches to be logged.
  std::map<int, pid_t> training_ranks(const ComposerProcess& launcher) const {
    const auto before = size_of(path() / "runs/a/metrics.jsonl");
    wait_until([&] { return size_of(path() / "runs/a/metrics.jsonl") > before; });
    return ranks_of(launcher);
  }

  void check_same_weights(const std::string& one, const std::string& other) const {
    const auto weights = [&](const std::string& name) {
      return read_safetensors(path() / "saved" / name / "latest/model.safetensors");
    };
    const NamedTensors expected = weights(other);
    const NamedTensors found = weights(one);
    CHECK(found.size() == 4);
    for (const auto& [name, tensor] : found) {
      CHECK(tensor.allclose(expected.at(name), 1e-4, 1e-6));
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Ranks,
                  "ranks train and evaluate as one process, though some run out of samples") {
  // The fifth batch of each epoch has one sample, and so is rank 0's alone.
  const Words uneven = seeded + Words{"--train_dataset.synthetic.total_dataset_size=33",
                                      "--train_dataset.synthetic.drop_last=false"};
  const Outcome one = run(uneven + Words{"--run_name=one"});
  const Outcome three = run(uneven + Words{"--run_name=three", "-n", "3", "--stderr=err{rank}"});
  REQUIRE_MESSAGE(three.status == 0, three.err);
  CHECK(errors_in(three) == "");
  CHECK(three.out.starts_with("Trained 10 batches (66 samples)"));
  CHECK(std::ranges::count(three.out, '\n') == std::ranges::count(one.out, '\n'));
  CHECK(read("err1") + read("err2") == "");
  CHECK(!exists(path() / "err0"));
  CHECK(std::distance(fs::directory_iterator(path() / "runs/three"), {}) == 2);
  check_same_weights("three", "one");

  const Words eval = Words{"eval"} + seeded + Words{"--load_path=saved/one/latest"};
  const auto accuracy = [](const std::string& out) { return out.substr(0, out.find('\n')); };
  const Outcome scores = run(eval + Words{"-n", "2"});
  CHECK(std::ranges::count(scores.out, '\n') == 2);
  CHECK(accuracy(scores.out) == accuracy(run(eval).out));
}

TEST_CASE_FIXTURE(Ranks, "a mistake shows once, before any rank starts") {
  for (const auto& [words, text] : std::vector<std::pair<Words, const char*>>{
           {{"-n", "2", "--max_duraton=1ep"}, "max_duration"},
           {{"-n", "2", "--world_size=4", "--node_rank=1"}, "--master_addr"},
           {{"-n", "2", "--stdout={rnk}"}, "{rnk}"},
           {{"-n", "2", "--stdout={run_name}/{rank}"}, "set run_name"},
           {{"-n", "3", "--train_batch_size=2", "--validate"}, "error: train_batch_size is 2"},
           {{"-n", "3", "--sharding.degree=2", "--validate"}, "error: sharding.degree"},
           {{"bench", "-n", "2", "--forward-only"}, "error: inference is timed"},
           {{"bench", "-n", "2", "--steps=0"}, "steps"}}) {
    const Outcome outcome = run(words + seeded);
    CHECK(outcome.err != Contains("error: rank"));
    CHECK(outcome.status == 2);
    CHECK(outcome.err == Contains(text));
    CHECK(std::ranges::count(errors_in(outcome), '\n') == 1);
  }
}

TEST_CASE_FIXTURE(Ranks, "a stray variable does not keep a run from being checked") {
  const ScopedVariable stray("WORLD_SIZE", "8");
  CHECK(run(seeded + Words{"--validate"}).status == 0);
}

TEST_CASE_FIXTURE(Ranks, "machines that differ in a command's own options are refused") {
  const Words bench{"bench", "-f", "run.yaml"};
  const ComposerProcess first(path(), bench + machine(0) + Words{"--sweep=seed=1,2"});
  const ComposerProcess second(path(), bench + machine(1) + Words{"--sweep=seed=1"});
  for (const Outcome& outcome : {first.wait(), second.wait()}) {
    CHECK(outcome.status == 2);
    CHECK(outcome.err == Contains("differ in --sweep ([seed=1,2] and [seed=1])"));
  }
}

TEST_CASE_FIXTURE(Ranks, "SLURM's tasks are ranks, and its batch script is not") {
  const ScopedVariable job("SLURM_JOB_ID", "77");
  const ScopedVariable tasks("SLURM_NTASKS", "2");
  const ScopedVariable first("SLURM_PROCID", "0");
  CHECK(run(seeded + Words{"--run_name=script"}).status == 0);

  const ScopedVariable step("SLURM_STEP_ID", "0");
  const ScopedVariable nodes("SLURM_STEP_NODELIST", "127.0.0.[1-2]");
  const ScopedVariable counts("SLURM_STEP_TASKS_PER_NODE", "1(x2)");
  const ScopedVariable local("SLURM_LOCALID", "0");
  const ScopedVariable free_port("MASTER_PORT", port);
  std::deque<ComposerProcess> processes;
  for (const char* rank : {"0", "1"}) {
    const ScopedVariable task("SLURM_PROCID", rank);
    const ScopedVariable node("SLURM_NODEID", rank);
    processes.emplace_back(path(), seeded + Words{"--run_name=step"});
  }
  CHECK(processes[0].wait().out == Contains("Trained 16 batches (128 samples)"));
  const Outcome second = processes[1].wait();
  CHECK(second.status == 0);
  CHECK(second.out + second.err == "");
  check_same_weights("step", "script");
}

TEST_CASE_FIXTURE(Ranks, "one rank's error ends all machines, which show it and nothing else") {
  const Words arrays{"-f", "../arrays.yaml"};
  write("arrays.yaml", R"(model: mlp
train_dataset: {arrays: {path: data.safetensors, inputs: x, targets: y, drop_last: false}}
max_duration: 1ep
train_batch_size: 8
)");
  const auto give_samples = [&](const std::string& folder, int64_t count) {
    write_safetensors(path() / folder / "data.safetensors",
                      {{"x", at::ones({count, 2})}, {"y", at::arange(count) % 2}});
  };
  const auto check_both = [&](const auto& check) {
    const ComposerProcess first(path() / "0", arrays + machine(0));
    const ComposerProcess second(path() / "1", arrays + machine(1));
    for (const Outcome& outcome : {first.wait(), second.wait()}) {
      INFO(outcome.err);
      CHECK(std::ranges::count(errors_in(outcome), '\n') == 1);
      check(outcome);
    }
  };
  give_samples("0", 40);
  detail::create_folder(path() / "1");
  check_both([](const Outcome& outcome) {
    CHECK(outcome.status == 1);
    CHECK(errors_in(outcome).starts_with("error: rank 1: "));
    CHECK(outcome.err == Contains("data.safetensors"));
  });

  // Five batches on one machine, and four on the other.
  give_samples("1", 32);
  check_both([](const Outcome& outcome) { CHECK(outcome.status == 2); });
}

TEST_CASE_FIXTURE(Ranks, "a rank that is killed is named, and no process remains") {
  const ComposerProcess launcher(path(), endless + Words{"-n", "3"});
  const auto ranks = training_ranks(launcher);
  ::kill(ranks.at(1), SIGKILL);
  const Outcome outcome = launcher.wait();
  CHECK(outcome.status == 128 + SIGKILL);
  CHECK(errors_in(outcome).starts_with("error: rank 1 was killed by signal 9"));
  CHECK(std::ranges::count(errors_in(outcome), '\n') == 1);
  CHECK(std::ranges::all_of(ranks | std::views::values, is_gone));
}

TEST_CASE_FIXTURE(Ranks,
                  "a launcher that is killed takes its ranks along, and the other machine's") {
  const ComposerProcess first(path(), endless + machine(0));
  const ComposerProcess second(path(), endless + machine(1));
  const pid_t rank = training_ranks(first).at(0);
  ::kill(first.id(), SIGKILL);
  first.wait();
  wait_until([&] { return is_gone(rank); });
  const Outcome outcome = second.wait();
  CHECK(outcome.status == 1);
  CHECK(errors_in(outcome) == "error: rank 0 has died\n");
}

TEST_CASE_FIXTURE(Ranks, "a rank that hangs is named after dist_timeout") {
  const ComposerProcess launcher(path(), endless + Words{"-n", "3", "--dist_timeout=4"});
  const auto ranks = training_ranks(launcher);
  ::kill(ranks.at(2), SIGSTOP);
  const Outcome outcome = launcher.wait();
  CHECK(outcome.status == 1);
  CHECK(errors_in(outcome).starts_with("error: rank 2 did not answer within dist_timeout"));
  CHECK(std::ranges::all_of(ranks | std::views::values, is_gone));
}

TEST_CASE_FIXTURE(Ranks, "a signal to one rank, or to all processes, pauses all at one step") {
  for (const bool to_all : {false, true}) {
    const ComposerProcess launcher(path(), endless + Words{"-n", "2", "--autoresume"});
    const auto ranks = training_ranks(launcher);
    if (to_all) {
      // While rank 1 holds up the step, rank 0 gets the signal twice, too far apart for an echo.
      ::kill(ranks.at(1), SIGSTOP);
      ::kill(ranks.at(0), SIGINT);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    ::kill(ranks.at(1), SIGINT);
    if (to_all) ::kill(launcher.id(), SIGINT);  // This wakes rank 1.
    const Outcome outcome = launcher.wait();
    REQUIRE_MESSAGE(outcome.status == 128 + SIGINT, outcome.err);
    CHECK(errors_in(outcome) == "");
    CHECK(outcome.out == Contains("Stopped after"));
    CHECK(detail::read_manifest(path() / "saved/a/latest").info.time.batch ==
          std::ranges::count(read("runs/a/metrics.jsonl"), '\n'));
  }
}

TEST_CASE_FIXTURE(Ranks, "a benchmark of several ranks is compared with one") {
  const Outcome outcome =
      run({"bench", "-f", "run.yaml", "-n", "2", "--json", "--steps=2", "--num_threads=1",
           "--hidden_sizes=[512,512]", "--sharding.stage=3"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const auto result = nlohmann::json::parse(outcome.out);
  const auto number = [&](const char* at) {
    return result.at(nlohmann::json::json_pointer(at)).get<double>();
  };
  CHECK(number("/ranks") == 2);
  CHECK(number("/one_rank/ranks") == 1);
  CHECK(number("/samples_per_sec") * number("/ms_per_step") == doctest::Approx(8 * 1000));
  CHECK(number("/speedup") ==
        doctest::Approx(number("/samples_per_sec") / number("/one_rank/samples_per_sec")));
  CHECK(number("/scaling_efficiency") == doctest::Approx(number("/speedup") / 2));
  CHECK(number("/rank_peak_tensor_mb/1") > 0.5);
}

}  // namespace composer::test::ranks_test

#include <algorithm>
#include <csignal>

#include <composer/checkpoint/detail/checkpoint.h>

#include <tests/cli/resuming.h>
#include <tests/support/composer_process.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::resume_test {

using doctest::Contains;

namespace {

std::vector<std::string> resumable(const std::string& name, std::vector<std::string> more = {}) {
  more.insert(more.begin(), {"-f", "run.yaml", "--run_name", name, "--autoresume", "--save_folder",
                             "saved/{run_name}"});
  return more;
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "a signal saves and exits, and the same command ends as if unbroken") {
  // No seed is given: the restarts must take it from the checkpoint.
  const auto command =
      resumable("a", {"--max_duration=1000ep", "--save_interval=0", "--num_threads=1"});
  for (const int signal : {SIGTERM, SIGINT}) {
    const auto logged = [&] { return size_of(path() / "runs/a/metrics.jsonl"); };
    const auto before = logged();
    const ComposerProcess process(path(), command);
    wait_until([&] { return logged() > before; });
    ::kill(process.id(), signal);
    const Outcome outcome = process.wait();
    REQUIRE(outcome.status == 128 + signal);
    CHECK(outcome.out == Contains("Stopped after"));
    CHECK(detail::read_manifest(path() / "saved/a/latest").info.time.batch ==
          std::ranges::count(read("runs/a/metrics.jsonl"), '\n'));
  }
  const Outcome last = run(command);
  CHECK(last.err == Contains("resuming from saved/a/"));
  CHECK(last.out == Contains("up to batch 8000"));
  CHECK(!exists(path() / "runs/a/config.1.yaml"));

  CHECK(run({"-f", "runs/a/config.yaml", "--run_name=b"}).status == 0);
  CHECK(differences(path() / "saved/a", path() / "saved/b").empty());
  CHECK(read("runs/a/metrics.jsonl") == read("runs/b/metrics.jsonl"));

  const Outcome again = run(command);
  CHECK(again.status == 0);
  CHECK(again.out == Contains("nothing to train"));
  CHECK(read("runs/a/metrics.jsonl") == read("runs/b/metrics.jsonl"));
}

TEST_CASE_FIXTURE(Workspace, "a second run is refused, and leaves the first one's files alone") {
  const ComposerProcess first(path(),
                              resumable("a", {"--max_duration=1e9ba", "--save_interval=0"}));
  wait_until([&] { return exists(path() / "runs/a/metrics.jsonl"); });
  const Outcome second = run(resumable("a"));
  const Outcome third = run({"-f", "run.yaml", "--run_name=a"});
  ::kill(first.id(), SIGKILL);
  first.wait();
  CHECK(second.status == 1);
  CHECK(second.err == Contains("another run is saving to saved/a"));
  CHECK(third.err == Contains("another run is writing to runs/a"));
  CHECK(entries_of(path() / "runs/a").size() == 2);
}

TEST_CASE_FIXTURE(Workspace, "a second signal exits at once") {
  // Evaluation would take hours, and the step is not over before it is.
  const ComposerProcess process(path(), {"-f", "run.yaml", "--run_name=a", "--eval_interval=1ba",
                                         "--val_dataset.synthetic.total_dataset_size=1e12"});
  wait_until([&] { return exists(path() / "runs/a/metrics.jsonl"); });
  // Both to the main thread: ThreadSanitizer holds a signal back while its thread sleeps in a
  // futex.
  for (const int signal : {SIGINT, SIGTERM})
    REQUIRE(::tgkill(process.id(), process.id(), signal) == 0);
  const int status = process.wait().status;
  CHECK((status == 128 + SIGTERM || status == 128 + SIGINT));
}

TEST_CASE_FIXTURE(Workspace, "evaluating leaves the training run's logs alone") {
  run(resumable("a", {"--loggers=file"}));
  const std::string log = read("runs/a/logs-rank0.txt");
  CHECK(run({"eval", "-f", "runs/a/config.yaml", "--load_path=saved/{run_name}"}).status == 0);
  CHECK(read("runs/a/logs-rank0.txt") == log);
  CHECK(read("runs/a/eval/logs-rank0.txt") == Contains("metrics/eval/Accuracy"));
}

TEST_CASE_FIXTURE(Workspace, "a reader of the output that goes away does not end the run") {
  constexpr const char* pipeline = R"("$0" -f run.yaml --save_folder saved 2>&1 | true)";
  const ComposerProcess shell(path(), {"-c", pipeline, built("bin/composer")}, "/bin/sh");
  REQUIRE(shell.wait().status == 0);
  CHECK(detail::read_manifest(path() / "saved/latest").info.time.batch == 16);
}

TEST_CASE_FIXTURE(Workspace, "eval, inspect and export take a checkpoint") {
  run(resumable("a"));
  const double loss =
      detail::read_manifest(path() / "saved/a/latest").info.scores.at("metrics/eval/CrossEntropy");
  CHECK(run({"eval", "-f", "runs/a/config.yaml", "--seed=none", "--load_path=saved/a"}).out ==
        Contains(fmt::format("CrossEntropy  {:.6g}", loss).c_str()));

  const std::string shown = run({"inspect", "--verify", "saved/a/ep1-ba8"}).out;
  for (const char* text : {"verified", "epoch 1, batch 8", "lr: 0.1", "float32   [16, 24]"}) {
    CHECK(shown == Contains(text));
  }
  CHECK(run({"export", "saved/a", "-o", "w.safetensors"}).out ==
        "Wrote 4 tensors to w.safetensors\n");
  CHECK(read("w.safetensors") == read("saved/a/ep2-ba16/model.safetensors"));
  CHECK(run({"inspect", "w.safetensors"}).out == Contains("Tensors: 4"));

  write("saved/a/ep1-ba8/state.safetensors", "");
  CHECK(run({"inspect", "saved/a/ep1-ba8", "--verify"}).status == 1);
  CHECK(run({"inspect"}).err == Contains("no checkpoint was given"));
  CHECK(run({"inspect", "saved/a", "--verfy"}).err == Contains("no option '--verfy'"));
  CHECK(run({"export", "saved/a", "-o", "w.onnx"}).status == 2);
}

TEST_CASE_FIXTURE(Workspace, "saving keys that cannot work are explained") {
  const auto says = [&](const char* text, std::vector<std::string> words) {
    words.insert(words.begin(), {"-f", "run.yaml"});
    CHECK(run(words).err == Contains(text));
  };
  says("needs run_name", {"--autoresume", "--save_folder=x"});
  says("set save_folder", {"--autoresume", "--run_name=a"});
  says("no evaluator is labelled 'test'", {"--save_folder=x", "--save_best_metric=test/Accuracy"});
  says("'500ms' is not a time", {"--save_folder=x", "--save_keep_interval_duration=500ms"});
  says("no effect without save_folder", {"--save_interval=5ba"});
}

}  // namespace composer::test::resume_test

#include <nlohmann/json.hpp>

#include <composer/checkpoint/safetensors.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>
#include <composer/trainer/trainer.h>

#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::train_test {

using doctest::Contains;

TEST_CASE_FIXTURE(Workspace, "a run leaves a config that repeats it, and loses no earlier file") {
  const Outcome first = run({"-f", "run.yaml", "--run_name", "a", "--lr", "1e-2"});
  CHECK(first.status == 0);
  CHECK(first.out == Contains("Trained 16 batches (128 samples)"));
  CHECK(first.err == Contains("epoch 2/2 done"));
  CHECK(first.err.find('\r') == std::string::npos);
  const std::string metrics = read("runs/a/metrics.jsonl");
  CHECK(std::ranges::count(metrics, '\n') == 16);

  CHECK(run({"train", "-f", "runs/a/config.yaml"}).status == 0);
  CHECK(read("runs/a/metrics.jsonl") == metrics);
  CHECK(read("runs/a/metrics.1.jsonl") == metrics);
  CHECK(!exists(path() / "runs/a/config.1.yaml"));

  const std::string config = read("runs/a/config.yaml");
  CHECK(run({"-f", "run.yaml", "--run_name", "a"}).status == 0);
  CHECK(read("runs/a/config.1.yaml") == config);
}

TEST_CASE_FIXTURE(Workspace, "validating, dumping and templates train nothing") {
  CHECK(run({"-f", "run.yaml", "--validate", "--device", "gpu"}).out == "run.yaml is valid\n");
  CHECK(run({"-f", "run.yaml", "--dump", "--seed=4"}).out == Contains("\nseed: 4\n"));
  CHECK(run({"-f", "run.yaml", "-d", "dumped.yaml"}).out.empty());
  CHECK(read("dumped.yaml") == Contains("lr: 0.1"));
  CHECK(run({"--save_template", "--model", "resnet"}).out == Contains("model_name"));
  CHECK(run({"list", "optimizers", "sgd"}).out == Contains("nesterov"));
  CHECK(run({"help", "bench"}).out == Contains("--sweep"));
  CHECK(nlohmann::json::parse(run({"schema"}).out).contains("$schema"));
  CHECK(!std::filesystem::exists(path() / "runs"));
}

TEST_CASE_FIXTURE(Workspace, "bad usage exits with 2 and says what is wrong") {
  const std::vector<std::pair<std::vector<std::string>, const char*>> cases{
      {{"trian"}, "no command 'trian'"},
      {{"train"}, "-f FILE"},
      {{"run.yaml"}, "write -f run.yaml"},
      {{"-f", "run.yaml", "--dump", "seed=3"}, "write --seed=3"},
      {{"-f"}, "--file needs a value"},
      {{"-f", "absent.yaml"}, "absent.yaml"},
      {{"-f", "run.yaml", "extra"}, "stray word 'extra'"},
      {{"-f", "run.yaml", "--max_duraton", "1ep"}, "max_duration"},
      {{"-f", "run.yaml", "--lr", "-0.1"}, "-0.1"},
      {{"-f", "run.yaml", "-n", "0"}, "give -n from 1"},
      {{"predict", "-f", "run.yaml", "-n", "2"}, "one process, and starts no ranks; remove -n"},
      {{"eval", "-f", "run.yaml"}, "--load_path"}};
  for (const auto& [words, text] : cases) {
    const Outcome outcome = run(words);
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
    CHECK(outcome.err == Contains(text));
  }
}

TEST_CASE_FIXTURE(Workspace, "results that would mislead come with a notice") {
  CHECK(run({"-f", "run.yaml", "--eval_batch_size", "10"}).err == Contains("leaves out 4 samples"));
  CHECK(run({"-f", "run.yaml", "--val_dataset", "mnist", "--validate"}).err ==
        Contains("val_dataset is the training split"));
}

TEST_CASE_FIXTURE(Workspace, "a failure while running exits with 1") {
  const Outcome outcome = run({"-f", "run.yaml", "--load_path", "absent.safetensors"});
  CHECK(outcome.status == 1);
  CHECK(outcome.err == Contains("absent.safetensors"));
}

TEST_CASE_FIXTURE(Workspace, "a run that has diverged prints its results, and exits with 1") {
  const Outcome outcome = run({"-f", "run.yaml", "--lr", "1e30", "--seed", "1"});
  CHECK(outcome.status == 1);
  CHECK(outcome.out == Contains("Trained 16 batches"));
  CHECK(outcome.err == Contains("training has diverged"));
}

TEST_CASE_FIXTURE(Workspace, "each {run_name} in the load_path of eval is that of training") {
  const std::string place = "saved/{run_name}/{run_name}";
  REQUIRE(run({"-f", "run.yaml", "--run_name", "a", "--save_folder", place}).status == 0);
  CHECK(run({"eval", "-f", "run.yaml", "--run_name", "a", "--load_path", place}).status == 0);
}

TEST_CASE_FIXTURE(Workspace, "eval and predict use the weights at load_path") {
  const Sources sources{.file = path() / "run.yaml", .arguments = {"--seed=2"}};
  const TrainerOptions options = assemble(load<RunHparams>(builtin_registry(), sources).hparams);
  Trainer trainer(options);
  trainer.fit();
  write_safetensors(path() / "w.safetensors", options.model->save_state());

  const Outcome scores = run({"eval", "-f", "run.yaml", "--seed=2", "--load_path=w.safetensors"});
  const double loss = trainer.eval()["eval"]["CrossEntropy"];
  CHECK(scores.out == Contains(fmt::format("metrics/eval/CrossEntropy  {:.6g}", loss).c_str()));

  run({"predict", "-f", "run.yaml", "--seed=2", "--load_path=w.safetensors", "-o",
       "p.safetensors"});
  CHECK(read_safetensors(path() / "p.safetensors")
            .at("logits")
            .allclose(trainer.predict(options.evaluators[0].data).at("logits")));
}

TEST_CASE_FIXTURE(Workspace, "what other trainers would take is met with what to write") {
  const auto error_of = [&](const std::string& flag, const std::string& value) {
    return run({"-f", "run.yaml", flag, value}).err;
  };
  CHECK(error_of("--batch_size", "8") == Contains("did you mean --train_batch_size?"));
  CHECK(error_of("--epochs", "3") == Contains("did you mean --max_duration?"));
  CHECK(error_of("--config", "run.yaml") == Contains("the run's file follows -f"));
  CHECK(error_of("--optimizers", "{name: adamw, lr: 0.1}") == Contains("write {adamw: {...}}"));
  write("loose.yaml", "epochs: 5\ntable: {path: a.csv}\noptimizers: {sgd: {lr:1e-2}}\n");
  const std::string errors = run({"-f", "loose.yaml"}).err;
  CHECK(errors == Contains("did you mean 'max_duration'?"));
  CHECK(errors == Contains("is a dataset; indent it below a key such as train_dataset"));
  CHECK(errors == Contains("a space after the colon, as in 'lr: 1e-2'"));
}

}  // namespace composer::test::train_test

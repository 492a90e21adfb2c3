// What loading reports, and where.
#include <composer/hparams/load.h>

#include <tests/hparams/loading.h>

#include <tests/support/test.h>

namespace composer::test::errors_test {
namespace {

TEST_CASE("all errors come at once, in the order of the file") {
  const std::string text = R"(batch_size: 0
optimizers:
  sgd:
    momentun: 0.9
algorithms:
  - mixpu
  - mixup: {alpha: -1}
seed: 1
seed: 2
num_workers: 4
precision: half
)";
  CHECK_THROWS_WITH_AS(
      run(text, {"--timeout", "soon"}, {{"COMPOSER_WARMUP", "[]"}}),
      "<text>:1: batch_size: 0 is out of range; it must be at least 1\n"
      "<text>:3: optimizers.sgd.lr: is required; set it (Learning rate)\n"
      "<text>:4: optimizers.sgd.momentun: unknown key; did you mean 'momentum'?\n"
      "<text>:6: algorithms.mixpu: unknown algorithm 'mixpu'; did you mean 'mixup'?\n"
      "<text>:7: algorithms.mixup.alpha: -1.0 is out of range; it must be at least 0\n"
      "<text>:9: seed: repeated key, first given at <text>:8; keep one of the two\n"
      "<text>:10: num_workers: misplaced key; nest it as dataloader.num_workers\n"
      "<text>:11: precision: 'half' is not a valid value; use fp32, amp_fp16 or amp_bf16\n"
      "--timeout: dataloader.timeout: 'soon' is not a finite number; write one like 0.1 or 1e-3\n"
      "COMPOSER_WARMUP: warmup: '[]' is not a time; write a number and a unit, like 10ep (ep, ba, "
      "sp, tok, dur, iter or sec)",
      ConfigError);
}

TEST_CASE("hyphens in a file's key are a misspelling") {
  CHECK_FAILS(ConfigError, "did you mean 'num_workers'?", run("dataloader: {num-workers: 1}"));
}

TEST_CASE("a wrong value is reported once") {
  CHECK_THROWS_WITH_AS(run("optimizers: {sgd: {lr: fast}}\nfilename: ${optimizers.sgd.lr}"),
                       "<text>:1: optimizers.sgd.lr: 'fast' is not a finite number; write one like "
                       "0.1 or 1e-3",
                       ConfigError);
}

TEST_CASE("errors name the file") {
  const TemporaryFolder folder;
  const auto file = folder.write("run.yaml", "dataloader:\n  timeout: 1\n  timeout: 2\n");
  CHECK_FAILS(ConfigError, (file.string() + ":3: dataloader.timeout: repeated key").c_str(),
              run_file(file));
  CHECK_FAILS(ConfigError, "absent.yaml: No such file", run_file(folder / "absent.yaml"));
  CHECK_FAILS(ConfigError, "Is a directory", run_file(folder.path()));
  CHECK_FAILS(ConfigError, "give one", load<Run>(registry(), {.file = file, .text = "seed: 1"}));
}

TEST_CASE("a check is reported where its key is set, or else at the nearest parent") {
  CHECK_FAILS(ConfigError, "<text>:2: grad_accum: 5 does not divide 32",
              run("seed: 1\ngrad_accum: 5"));
  CHECK_FAILS(ConfigError, "--nesterov: optimizers.sgd.nesterov: needs momentum",
              run("", {"--nesterov"}));
  CHECK_FAILS(ConfigError, "<text>:2: evaluators.a.eval_dataset: is required",
              run("evaluators:\n- label: a"));
  CHECK_FAILS(ConfigError, "<text>:1: evaluators.0.label: is required", run("evaluators: [{}]"));
}

TEST_CASE("a rule that is a function does not see invalid values") {
  CHECK_THROWS_WITH_AS(run("grad_accum: 0"),
                       "<text>:1: grad_accum: 0 is out of range; it must be at least 1",
                       ConfigError);
}

TEST_CASE("a partial load lets missing keys and failed checks through, but no wrong value") {
  const auto partial = [](const std::string& text) {
    return load_partial<Run>(registry(), {.text = text}).hparams;
  };
  CHECK(partial("optimizers: sgd\ngrad_accum: 5").grad_accum.count == 5);
  CHECK_FAILS(ConfigError, "out of range", partial("batch_size: 0"));
  CHECK_FAILS(ConfigError, "unknown key", partial("sed: 0"));
}

TEST_CASE("an unsupported key may only be null") {
  CHECK_NOTHROW(run("deepspeed_config: null"));
  CHECK_NOTHROW(run("deepspeed_config: {a: 1}", {"--deepspeed_config", "none"}));
  CHECK_FAILS(ConfigError, "<text>:1: deepspeed_config: is not supported: there is no DeepSpeed",
              run("deepspeed_config: {}"));
  CHECK_FAILS(ConfigError, "there is no DeepSpeed", run("", {"--deepspeed_config.stage", "2"}));
}

TEST_CASE("a key without effect gives one notice, if it asks for something") {
  CHECK(loaded("train_dataset: {mnist: {use_ffcv: false}}").notices.empty());
  CHECK(loaded("train_dataset: {mnist: {use_ffcv: true}}").notices ==
        Words{"<text>:1: train_dataset.mnist.use_ffcv: has no effect: the loader is native"});
}

TEST_CASE("a flood of errors is cut short") {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += fmt::format("key{}: 1\n", i);
  CHECK_FAILS(ConfigError, "fix these 100 first", run(text));
}

}  // namespace
}  // namespace composer::test::errors_test

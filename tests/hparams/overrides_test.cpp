// Flags and environment variables.
#include <algorithm>

#include <composer/hparams/detail/completion.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>

#include <tests/hparams/loading.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::overrides_test {
namespace {

const std::string two_datasets = "train_dataset: mnist\nval_dataset: mnist\n";

TEST_CASE("flags beat the file, which beats the environment, which beats the default") {
  const Variables variables{{"COMPOSER_BATCH_SIZE", "1"}};
  CHECK(run("").batch_size == 32);
  CHECK(run("", {}, variables).batch_size == 1);
  CHECK(run("batch_size: 2", {}, variables).batch_size == 2);
  CHECK(run("batch_size: 2", {"--batch_size", "3"}, variables).batch_size == 3);
}

TEST_CASE("a later flag wins, however the key is spelt") {
  CHECK(run("", {"--batch_size=1", "--batch-size", "2"}).batch_size == 2);
  CHECK(sgd_lr(run("", {"--lr", "1", "--optimizers.sgd.lr", "2"})) == 2);
  CHECK(sgd_lr(run("", {"--optimizers.sgd.lr", "2", "--sgd.lr", "1"})) == 1);
  CHECK(sgd_lr(run("", {"--lr", "1", "--optimizers", "{sgd: {lr: 3}}"})) == 3);
  CHECK(run("milestones: [1]", {"--milestones.0", "5", "--milestones", "7"}).milestones.at(0) == 7);
}

TEST_CASE("--shuffle false is false, and a flag alone is true") {
  CHECK_FALSE(digits(run("train_dataset: mnist", {"--shuffle", "false"}).train_dataset).shuffle);
  CHECK(run("", {"--deterministic", "--seed", "1"}).deterministic);
  CHECK_FAILS(ConfigError, "--seed: seed: needs a value", run("", {"--seed"}));
  CHECK_FAILS(ConfigError, "needs a value", run("", {"--algorithms"}));
}

TEST_CASE("completion follows the chosen plugins, and leaves the hparams alone") {
  const Run defaults;
  const auto keys = detail::possible_keys(detail::slot_of(defaults), registry(),
                                          {.arguments = {"--optimizers", "adam", "--typo"}});
  CHECK(std::ranges::count(keys, "optimizers.adam.lr", &detail::KeyAndValues::key) == 1);
  CHECK(defaults.optimizers.name() == "sgd");
}

TEST_CASE("stray words are errors") {
  CHECK_FAILS(ConfigError, "stray word 'seed=1'", run("", {"seed=1"}));
  CHECK_FAILS(ConfigError, "stray word '2'", run("", {"--seed", "1", "2"}));
  CHECK_FAILS(ConfigError, "stray word '2'", run("", {"--seed=1", "2"}));
  CHECK_FAILS(ConfigError, "stray word '-x'", run("", {"--seed", "1", "-x"}));
  CHECK_FAILS(ConfigError, "stray word '--'", run("", {"--"}));
  CHECK_FAILS(ConfigError, "stray word 'sgd'", run("", {"--optimizers", "adam", "sgd"}));
}

TEST_CASE("a value may be negative, several words or flow syntax") {
  CHECK(run("", {"--seed", "-5"}).seed == -5);
  CHECK(run("", {"--timeout", "-.5"}).dataloader.timeout == -0.5);
  CHECK(run("tags: [z]", {"--tags", "a", "b c"}).tags == Words{"a", "b c"});
  CHECK(run("", {"--milestones", "[1,2]"}).milestones == std::vector<int64_t>{1, 2});
  const Loader loader =
      run("dataloader: {timeout: 3}", {"--dataloader", "{num_workers: 1}"}).dataloader;
  CHECK(loader.num_workers == 1);
  CHECK(loader.timeout == 3);
  CHECK_FAILS(ConfigError, "--milestones: '[1,2' is not valid YAML",
              run("", {"--milestones=[1,2"}));
}

TEST_CASE("text in a flag is taken as it is") {
  CHECK(run("", {"--filename", "{run}: #1 = [x]"}).filename == "{run}: #1 = [x]");
  CHECK(run("", {"--filename=a=b"}).filename == "a=b");
  CHECK(run("", {"--filename", ""}).filename.empty());
  CHECK(run("", {"--tags", "{run}"}).tags == Words{"{run}"});
}

TEST_CASE("none clears") {
  const Run hparams = run(
      "seed: 1\nalgorithms: [mixup]\nval_dataset: mnist\neval_loader: {}",
      {"--seed", "none", "--algorithms", "none", "--val_dataset", "None", "--eval_loader", "null"});
  CHECK(dump(hparams) == dump(Run{}));
}

TEST_CASE("a flag into the default plugin keeps its other values") {
  CHECK(sgd_lr(run("", {"--momentum", "0.5"})) == 0.1);
  CHECK(sgd_lr(run("", {"--optimizers.sgd", "{momentum: 0.5}"})) == 0.1);
}

TEST_CASE("a flag into an absent struct creates it") {
  CHECK(run("eval_loader: null", {"--eval_loader.timeout", "2"}).eval_loader->timeout == 2);
}

TEST_CASE("selecting plugins keeps the file's keys for those that stay") {
  const std::string text = "optimizers: {sgd: {lr: 2}}\nalgorithms: [mixup: {alpha: 3}, chain]";
  CHECK(sgd_lr(run(text, {"--optimizers", "sgd"})) == 2);
  CHECK(run(text, {"--optimizers", "adam"}).optimizers.find<AdamHparams>()->lr == 1e-3);
  CHECK(run(text, {"--lr", "5", "--optimizers", "adam"}).optimizers.find<AdamHparams>()->lr == 5);
  const Run hparams = run(text, {"--algorithms", "blurpool", "mixup"});
  CHECK(algorithm_names(hparams) == Words{"blurpool", "mixup"});
  CHECK(alpha(hparams.algorithms.at(1)) == 3);
}

TEST_CASE("a short flag reaches plugins that another short flag selects") {
  const Run hparams = run("algorithms: chain", {"--alpha", "4", "--steps", "blurpool", "mixup"});
  CHECK(alpha(hparams.algorithms.at(0).find<ChainHparams>()->steps.at(1)) == 4);
}

TEST_CASE("a flag into a plugin that is not selected says how to select it") {
  CHECK_FAILS(ConfigError, "'adam' is not selected; select it with --optimizers adam",
              run("", {"--optimizers.adam.lr", "1"}));
  CHECK_FAILS(ConfigError, "select it with --algorithms blurpool mixup",
              run("algorithms: blurpool", {"--algorithms.mixup.alpha", "1"}));
  CHECK_FAILS(ConfigError, "first select mixup", run("", {"--alpha", "1"}));
  CHECK_FAILS(ConfigError, "a selected plugin (sgd) must follow",
              run("", {"--optimizers.lr", "1"}));
}

TEST_CASE("an unknown or ambiguous flag is an error") {
  CHECK_FAILS(ConfigError, "--sed: unknown flag; did you mean --seed?", run("", {"--sed", "1"}));
  CHECK_FAILS(ConfigError, "did you mean --momentum?", run("", {"--momentun", "1"}));
  CHECK_FAILS(ConfigError, "did you mean 'timeout'?", run("", {"--dataloader.timout", "1"}));
  CHECK_FAILS(ConfigError, "seed has no keys", run("", {"--seed.x", "1", "--seed", "2"}));
  CHECK_FAILS(ConfigError,
              "is ambiguous; write --train_dataset.mnist.datadir or --val_dataset.mnist.datadir",
              run(two_datasets, {"--datadir", "x"}));
}

TEST_CASE("a full path wins over a suffix") {
  const Run hparams = run("extra: {seed: 1}", {"--seed", "2"});
  CHECK(hparams.seed == 2);
  CHECK(hparams.extra->json == R"({"seed":1})");
}

TEST_CASE("an override changes one leaf and nothing else") {
  Run expected = run(two_datasets);
  expected.val_dataset.find<DigitsHparams>()->shuffle = false;
  CHECK(dump(run(two_datasets, {"--val_dataset.mnist.shuffle", "no"})) == dump(expected));
}

TEST_CASE("labels may hold hyphens and dots, and may be changed") {
  const std::string text = "evaluators: [{label: sst-2.v1, eval_dataset: mnist}]";
  const Run hparams = run(text, {"--evaluators.sst-2.v1.eval_dataset.mnist.shuffle", "false"});
  CHECK_FALSE(digits(hparams.evaluators.at(0).eval_dataset).shuffle);
  CHECK(run(text, {"--evaluators.sst-2.v1.label", "b"}).evaluators.at(0).label == "b");
  CHECK_FAILS(ConfigError, "use sst-2.v1", run(text, {"--evaluators.other.label", "b"}));
}

TEST_CASE("variables need the prefix, and reach nested keys and plugins") {
  const auto result = loaded("", {},
                             {{"SEED", "1"},
                              {"COMPOSER_DATALOADER_NUM_WORKERS", "2"},
                              {"COMPOSER_OPTIMIZERS", "adam"},
                              {"COMPOSER_OPTIMIZERS_ADAM_BETAS", "[0.1, 0.2]"}});
  CHECK_FALSE(result.hparams.seed);
  CHECK(result.hparams.dataloader.num_workers == 2);
  CHECK(result.hparams.optimizers.find<AdamHparams>()->betas == std::array{0.1, 0.2});
  CHECK(result.notices.empty());
}

TEST_CASE("a variable that does nothing gives a notice") {
  CHECK(loaded("", {}, {{"COMPOSER_SEDE", "1"}}).notices ==
        Words{"COMPOSER_SEDE: names no key of this configuration, and is ignored; did you mean "
              "COMPOSER_SEED?"});
  CHECK(
      loaded("seed: 2", {}, {{"COMPOSER_SEED", "1"}}).notices ==
      Words{"COMPOSER_SEED: seed: <text>:1 sets this key too, and wins; a flag would override it"});
}

TEST_CASE("process_environment has this process's variables") {
  const ScopedVariable variable("HPARAMS_TEST", "a=b");
  CHECK(process_environment().at("HPARAMS_TEST") == "a=b");
}

}  // namespace
}  // namespace composer::test::overrides_test

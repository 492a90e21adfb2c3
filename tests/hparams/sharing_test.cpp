// Anchors, references and `inherits`.
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>

#include <tests/hparams/loading.h>

#include <tests/support/test.h>

namespace composer::test::sharing_test {
namespace {

TEST_CASE("a map's own key wins over <<, and an earlier map over a later") {
  const std::string anchors = "x-a: &a {num_workers: 1, timeout: 2}\nx-b: &b {timeout: 3}\n";
  for (const std::string map : {"{<<: *a, num_workers: 5}", "{num_workers: 5, <<: [*a, *b]}"}) {
    const Loader loader = run(fmt::format("{}dataloader: {}", anchors, map)).dataloader;
    CHECK(loader.num_workers == 5);
    CHECK(loader.timeout == 2);
  }
  CHECK_FAILS(ConfigError, "only maps merge", run("dataloader: {<<: 3}"));
}

TEST_CASE("overriding one use of an anchor leaves the others") {
  const std::string text = "train_dataset: &d {mnist: {datadir: a}}\nval_dataset: *d";
  const Run first = run(text, {"--train_dataset.mnist.datadir", "b"});
  CHECK(digits(first.train_dataset).datadir == "b");
  CHECK(digits(first.val_dataset).datadir == "a");
  CHECK(digits(run(text, {"--val_dataset.mnist.datadir", "b"}).train_dataset).datadir == "a");
  CHECK_FAILS(ConfigError, "would change nothing", run("x-n: &n 1\nseed: *n", {"--x-n", "2"}));
}

TEST_CASE("an alias cannot refer to itself or to nothing") {
  CHECK_FAILS(ConfigError, "<text>:1: tags.0: an alias is inside its own", run("tags: &a [*a]"));
  CHECK_FAILS(ConfigError, "inside its own anchor", run("dataloader: &a {<<: *a}"));
  CHECK_FAILS(ConfigError, "define an anchor before", run("seed: *a"));
}

TEST_CASE("every reference follows an override, and one use can be overridden alone") {
  const std::string text =
      "x-n: 4\nseed: ${x-n}\nbatch_size: ${x-n}\nrun_name: b${batch_size}-${seed}";
  CHECK(run(text).run_name == "b4-4");
  CHECK(run(text, {"--x-n", "8"}).run_name == "b8-8");
  CHECK(run(text, {"--seed", "1"}).run_name == "b4-1");
  CHECK(run("run_name: lr${optimizers.sgd.lr}", {"--lr", "1e-2"}).run_name == "lr0.01");
  CHECK(run("", {"--seed", "${batch_size}"}, {{"COMPOSER_BATCH_SIZE", "6"}}).seed == 6);
}

TEST_CASE("a reference may name a default, an item or a sibling, and keeps a time's unit") {
  CHECK(run("seed: ${dataloader.num_workers}").seed == 8);
  CHECK(run("seed: ${milestones.1}\nmilestones: [3, 4]").seed == 4);
  CHECK(run("x-v: {a: '${x-v.b}', b: 7}\nseed: ${x-v.a}").seed == 7);
  CHECK(run("warmup: ${max_duration}\nmax_duration: 3").warmup == 3_ep);
  CHECK_FALSE(run("run_name: ${seed}").run_name);
}

TEST_CASE("a reference may be a whole map, which flags can then reach into") {
  const std::string text = "val_dataset: ${train_dataset}\ntrain_dataset: {mnist: {datadir: a}}";
  const Run hparams =
      run(text, {"--train_dataset.mnist.datadir", "b", "--val_dataset.mnist.shuffle", "no"});
  CHECK(digits(hparams.val_dataset).datadir == "b");
  CHECK_FALSE(digits(hparams.val_dataset).shuffle);
  CHECK(digits(hparams.train_dataset).shuffle);
  CHECK(alpha(run("x-m: {mixup: {alpha: 1}}\nalgorithms: ['${x-m}']").algorithms.at(0)) == 1);
  CHECK_FAILS(ConfigError, "cannot be part of a text", run("filename: a${dataloader}"));
}

TEST_CASE("a reference may name a variable, whose text is final") {
  const Variables variables{{"DATA", "/d"}, {"ODD", "${seed}"}, {"LIST", "[1, 2]"}};
  CHECK(run("filename: ${env:DATA}/x", {}, variables).filename == "/d/x");
  CHECK(run("filename: ${env:ODD}", {}, variables).filename == "${seed}");
  CHECK(run("milestones: ${env:LIST}", {}, variables).milestones.size() == 2);
  CHECK_FAILS(ConfigError, "variable 'DATA' is not set", run("filename: ${env:DATA}"));
  CHECK(run("filename: ${env:DATA}", {"--filename", "x"}).filename == "x");
}

TEST_CASE("$${ is text, also when it is referred to") {
  CHECK(run("filename: $${a} $5\nrun_name: ${filename}").run_name == "${a} $5");
  CHECK_FAILS(ConfigError, "unclosed ${", run("filename: ${seed"));
}

TEST_CASE("a reference to nothing, or in a cycle, is an error") {
  CHECK_FAILS(ConfigError, "dataloader has no 'timout'; did you mean 'timeout'?",
              run("seed: ${dataloader.timout}"));
  CHECK_FAILS(ConfigError, "cycle (seed -> seed)", run("seed: ${seed}"));
  CHECK_FAILS(ConfigError, "cycle (seed -> batch_size -> seed)",
              run("seed: ${batch_size}\nbatch_size: ${seed}"));
  CHECK_FAILS(ConfigError, "cycle", run("extra:\n  a: ${extra}"));
}

TEST_CASE("inherits fills what is unset, relative to the file that names it") {
  const TemporaryFolder folder;
  folder.write("base/root.yaml",
               "seed: 1\nbatch_size: 2\ndataloader: {num_workers: 3, timeout: 4}");
  folder.write("base/middle.yaml", "inherits: root.yaml\nbatch_size: 5\nrun_name: s${seed}");
  const Run hparams = run_file(folder.write(
      "run.yaml", "inherits: base/middle.yaml\nseed: 6\nbatch_size:\ndataloader: {timeout: 7}"));
  CHECK(hparams.run_name == "s6");
  CHECK(hparams.batch_size == 5);
  CHECK(hparams.dataloader.num_workers == 3);
  CHECK(hparams.dataloader.timeout == 7);
}

TEST_CASE("a nested inherits takes the same path of its parent, and beats a shallower one") {
  const TemporaryFolder folder;
  folder.write("a.yaml", "seed: 1\ndataloader: {num_workers: 1, timeout: 1}");
  folder.write("b.yaml", "seed: 2\ndataloader: {num_workers: 2}\ntags: [t]");
  const auto file = folder.write("run.yaml",
                                 "inherits: a.yaml\ndataloader: {inherits: b.yaml}\n"
                                 "tags: {inherits: b.yaml}\nalgorithms: {inherits: b.yaml}");
  const auto [hparams, notices] = load<Run>(registry(), {.file = file});
  CHECK(hparams.seed == 1);
  CHECK(hparams.dataloader.num_workers == 2);
  CHECK(hparams.dataloader.timeout == 1);
  CHECK(hparams.tags == Words{"t"});
  REQUIRE(notices.size() == 1);
  CHECK(has(notices[0], "b.yaml has no algorithms"));
}

TEST_CASE("of two parents' lists the later wins whole, as the dump shows") {
  const TemporaryFolder folder;
  folder.write("a.yaml", "tags: [a, b]\nalgorithms: [mixup]");
  folder.write("b.yaml", "tags: [c]\nalgorithms: [blurpool]");
  const Run hparams = run_file(folder.write("run.yaml", "inherits: [a.yaml, b.yaml]"));
  CHECK(algorithm_names(hparams) == Words{"blurpool"});
  CHECK(has(dump(hparams), "\ntags: [c]\n"));
}

TEST_CASE("plugins merge by name with a parent's map") {
  const TemporaryFolder folder;
  folder.write("base.yaml", "algorithms: {chain: , mixup: {alpha: 3}}\noptimizers: {sgd: {lr: 2}}");
  const auto child = [&](const std::string& text) {
    return run_file(folder.write("run.yaml", "inherits: base.yaml\n" + text));
  };
  const Run hparams = child("algorithms: [blurpool, mixup: {interpolate: true}]");
  CHECK(algorithm_names(hparams) == Words{"blurpool", "mixup", "chain"});
  CHECK(alpha(hparams.algorithms.at(1)) == 3);
  CHECK(child("algorithms: []").algorithms.empty());
  CHECK(sgd_lr(child("optimizers: sgd")) == 2);
  CHECK(child("optimizers: adam").optimizers.name() == "adam");
  CHECK_FAILS(ConfigError, "base.yaml:2)", child("optimizers: {adam: {}}"));
}

TEST_CASE("errors of inheritance name the file that has them") {
  const TemporaryFolder folder;
  const auto file = folder.write("a.yaml", "inherits: b.yaml");
  CHECK_FAILS(ConfigError, "a.yaml:1: inherits: cannot read", run_file(file));
  folder.write("b.yaml", "\nseed: x");
  CHECK_FAILS(ConfigError, "b.yaml:2: seed", run_file(file));
  folder.write("b.yaml", "inherits: ./a.yaml");
  CHECK_FAILS(ConfigError, "b.yaml:1: inherits: files inherit in a cycle", run_file(file));
  CHECK_FAILS(ConfigError, "outside lists", run("algorithms: [mixup: {inherits: a.yaml}]"));
}

}  // namespace
}  // namespace composer::test::sharing_test

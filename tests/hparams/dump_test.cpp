#include <regex>

#include <nlohmann/json.hpp>

#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>

#include <tests/hparams/loading.h>

#include <tests/support/test.h>

namespace composer::test::dump_test {
namespace {

struct Tree {
  std::string name = "root";
  std::vector<Tree> branches;

  void describe(Schema& s) {
    s.field("name", name, "Name");
    s.field("branches", branches, "Subtrees");
  }
};

TEST_CASE("a dump has every key, in the order of declaration") {
  const ChainHparams chain{.steps = {Mix::with({.alpha = 1e-5}), Blur::with(), Mix::with()}};
  CHECK(dump(chain) == R"(steps:
  - mixup:
      alpha: 1.0e-05
      interpolate: false
  - blurpool: {}
  - mixup+1:
      alpha: 0.2
      interpolate: false
)");
  CHECK(dump(AdamHparams{}) == "lr: 0.001\nbetas: [0.9, 0.999]\n");
  CHECK(dump(NoHparams{}) == "{}\n");
  CHECK_FALSE(has(dump(Run{}), "deepspeed_config"));
}

TEST_CASE("any text survives a dump") {
  for (const std::string text :
       {"none",  "Null",     "true",    "~",   "010",      "1e-3", "${seed}",
        "$${a}", "a$",       "{epoch}", "[a]", "a: b",     "a #b", " a ",
        "*a",    "a\nb\t\r", "\"'\\",   "é😀", "\x01\x7f", "-",    "a,b"}) {
    const Run reloaded = run(dump(Run{.run_name = text, .filename = text, .tags = {text}}));
    CHECK(reloaded.run_name == text);
    CHECK(reloaded.filename == text);
    CHECK(reloaded.tags == Words{text});
  }
}

TEST_CASE("numbers and free maps survive a dump") {
  for (const double number : {0.1 + 0.2, 1e-300, 1e22, -3.0}) {
    CHECK(run(dump(Run{.dataloader = {.timeout = number}})).dataloader.timeout == number);
  }
  for (const std::string json : {R"({"<<":{"y":"1"},"a b":[[],["${x}",1.0]],"":null})",
                                 R"({"a":{"inherits":"${x}"}})", "{}"}) {
    CHECK(run(dump(Run{.extra = FreeMap{json}})).extra->json == json);
  }
}

TEST_CASE("a URL that is shown loses its secrets, in a list too") {
  const std::string url = "s3://me:secret@bucket/a?key=secret";
  const detail::FlatHparams leaves =
      detail::flatten_yaml(dump(Run{.run_name = url, .tags = {url, "b"}}), "a test");
  const Variables shown(leaves.begin(), leaves.end());
  CHECK(shown.at("run_name") == "s3://bucket/a");
  CHECK(shown.at("tags") == R"(["s3://bucket/a", b])");
}

TEST_CASE("a template explains each key and marks what is missing") {
  const Run chosen = load_partial<Run>(registry(), {.arguments = {"--optimizers", "sgd"}}).hparams;
  const std::string text = yaml_template(chosen, registry());
  CHECK(has(text, "# Samples in a batch (integer, at least 1; default 32)\nbatch_size: 32\n"));
  CHECK(has(text, "# Choices: blurpool, chain, mixup\nalgorithms: []\n"));
  CHECK(has(text, "# Keys: label, eval_dataset, eval_interval\n"));
  CHECK(has(text, "    # Learning rate (number, above 0; required)\n    lr: null  # REQUIRED\n"));
  CHECK_FAILS(ConfigError, "optimizers.sgd.lr", run(text));
  CHECK(dump(run(text, {"--lr", "0.1"})) == dump(Run{}));
}

TEST_CASE("a template of complete hparams loads as they are") {
  const Run chosen = run("algorithms: [mixup]\nevaluators: [{label: a, eval_dataset: mnist}]");
  CHECK(yaml_template(chosen, registry(), /*concise=*/true) == dump(chosen));
  CHECK(dump(run(yaml_template(chosen, registry()))) == dump(chosen));
}

TEST_CASE("the JSON Schema has each key's help, default and limits") {
  const auto schema = nlohmann::json::parse(json_schema<Run>(registry()));
  const auto& batch_size = schema.at("properties").at("batch_size");
  CHECK(batch_size.at("description") == "Samples in a batch");
  CHECK(batch_size.at("default") == 32);
  CHECK(batch_size.at("anyOf").at(0).at("minimum") == 1);
  CHECK(schema.at("additionalProperties") == false);
  CHECK_FALSE(schema.at("properties").contains("deepspeed_config"));

  const auto& definitions = schema.at("definitions");
  CHECK(definitions.at("plugin.algorithm.mixup").at("description") == "Mixes samples");
  const std::regex time(definitions.at("time_text").at("pattern").get<std::string>());
  for (const char* text : {"10ep", "3e4TOK", "0.5dur", "1h20m", "2d12h"}) {
    CHECK(std::regex_search(text, time));
  }
  for (const char* text : {"10", "ep", "10epochs"}) CHECK_FALSE(std::regex_search(text, time));
}

TEST_CASE("the reference has a table for the top level and for each plugin") {
  const std::string page = reference_markdown<Run>(registry());
  CHECK(has(page, "| `dataloader.num_workers` | integer, at least 0 | `8` | Threads |\n"));
  CHECK(
      has(page,
          "| `evaluators.LABEL.eval_dataset` | [dataset](#dataset-plugins) | required | The data"));
  CHECK(has(page, "## `algorithm` plugins\n\n### `blurpool`\n\nBlurs before pooling\n\nIt has no"));
  CHECK(has(page, R"(| Mix the losses \| not the targets |)"));
  CHECK(has(page, "Use FFCV (has no effect: the loader is native)"));
}

TEST_CASE("plugins and keys are listed for a terminal") {
  const Registry all = registry();
  CHECK(list_plugins(all, "optimizers") ==
        "optimizer:\n  adam  Adaptive moments\n  sgd   Gradient descent\n");
  CHECK(has(list_plugins(all), list_plugins(all, "dataset")));
  CHECK(has(list_plugins(all, "optimizer", "sgd"),
            "  lr (number, above 0; required)\n      Learning rate\n"));
  CHECK(has(list_fields<Run>(all), "      Choices: adam, sgd\n"));
  CHECK_FAILS(ConfigError, "did you mean 'optimizer'?", list_plugins(all, "optimiser"));
  CHECK_FAILS(ConfigError, "did you mean 'sgd'?", list_plugins(all, "optimizer", "sdg"));
}

TEST_CASE("a struct may hold a list of itself") {
  const Tree tree = load<Tree>({}, {.text = "branches: [{branches: {name: leaf}}]"}).hparams;
  CHECK(tree.branches.at(0).branches.at(0).name == "leaf");
  CHECK(has(json_schema<Tree>({}), "Subtrees"));
  CHECK(has(reference_markdown<Tree>({}), "`branches`"));
}

}  // namespace
}  // namespace composer::test::dump_test

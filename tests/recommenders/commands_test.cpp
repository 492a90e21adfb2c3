#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::commands_test {
namespace {

using Words = std::vector<std::string>;

/// Runs a command on a model's shipped file.
Outcome run(const TemporaryFolder& folder, const std::string& command, std::string_view model,
            Words words) {
  const std::string file = std::filesystem::absolute(fmt::format("yamls/models/{}.yaml", model));
  words.insert(words.begin(), {command, "-f", file, "--num_threads=1", "--train_batch_size=16"});
  return ComposerProcess(folder.path(), words).wait();
}

std::string output_of(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return outcome.out;
}

void check_commands(std::string_view model, std::string_view data, const std::string& metric) {
  const TemporaryFolder folder;
  const std::string limit = fmt::format("--val_dataset.{}.limit=50", data);
  output_of(run(folder, "train", model,
                {limit, "--max_duration=3ba", "--run_name=a", "--save_folder=saved"}));
  const std::string log = detail::read_file(folder / "runs/a/metrics.jsonl", 1 << 20);
  const size_t line = log.rfind('{', log.find(metric));
  const double logged =
      nlohmann::json::parse(log.substr(line, log.find('\n', line) - line))[metric];

  const std::string load = "--load_path=saved/latest";
  CHECK(output_of(run(folder, "eval", model, {limit, load})) ==
        doctest::Contains(fmt::format("{}  {:.6g}\n", metric, logged).c_str()));
  output_of(run(folder, "predict", model, {limit, load, "--output=out.safetensors"}));
  CHECK(read_safetensors(folder / "out.safetensors").at("probabilities").size(0) == 50);

  const auto bench = nlohmann::json::parse(
      output_of(run(folder, "bench", model, {"--json", "--warmup=0", "--steps=1", "--repeats=1"})));
  CHECK(bench["pool_bytes"] > 0);
}

TEST_CASE("dlrm's file trains, evaluates, predicts and benches") {
  check_commands("dlrm", "criteo", "metrics/eval/RCE");
}

TEST_CASE("masknet's file trains, evaluates, predicts and benches") {
  check_commands("masknet", "parquet_features", "metrics/eval/RCE_reply");
}

TEST_CASE("twhin's file trains, evaluates, predicts and benches") {
  check_commands("twhin", "parquet_edges", "metrics/eval/MRR");
}

TEST_CASE("a table that does not fit in memory is named") {
  CHECK(run(TemporaryFolder(), "train", "twhin", {"--memory_limit=5MB"}).err ==
        doctest::Contains("the table 'user' is too large"));
}

TEST_CASE("a model and a dataset of different kinds do not validate") {
  const TemporaryFolder folder;
  const auto error = [&](std::string_view model, const std::string& flag) {
    const Outcome outcome = run(folder, "train", model, {"--validate", flag});
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  CHECK(error("twhin", "--val_dataset=criteo") == doctest::Contains("the dataset parquet_edges"));
  CHECK(error("dlrm", "--train_dataset=mnist") == doctest::Contains("the dataset criteo"));
  CHECK(error("mlp", "--train_dataset=parquet_edges") == doctest::Contains("the model twhin"));
}

}  // namespace
}  // namespace composer::test::commands_test

#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/cli/report/page.h>
#include <composer/cli/report/runs.h>

#include <tests/support/test.h>

namespace composer::test::page_test {

using namespace composer::report;
using nlohmann::json;

namespace {

/// What a browser gives the script: the text up to the first end tag.
json data_in(const std::string& page) {
  constexpr std::string_view start_tag = R"(id="data">)";
  const size_t start = page.find(start_tag) + start_tag.size();
  return json::parse(page.substr(start, page.find("</", start) - start));
}

json column(const json& rows, const char* field) {
  json values = json::array();
  for (const json& row : rows) values.push_back(row.at(field));
  return values;
}

struct Runs : TemporaryFolder {
  /// Each item of `batches` is what one batch logged.
  void add(const std::string& name, const json& batches, const std::string& config = "",
           int batch_size = 8) {
    std::string text;
    for (int batch = 0; json line : batches) {
      line["time/batch"] = ++batch;
      line["time/sample"] = batch * batch_size;
      text += line.dump() + '\n';
    }
    paths.push_back(write(name + "/metrics.jsonl", text).parent_path());
    if (!config.empty()) write(name + "/config.yaml", config);
  }

  std::string page() const { return render_page(read_runs(paths)); }
  json data() const { return data_in(page()); }

  std::vector<std::filesystem::path> paths;
};

}  // namespace

TEST_CASE_FIXTURE(Runs, "runs are overlaid, with their final and best values") {
  add("a", R"([{"loss/train/total": 2, "metrics/eval/Accuracy": 0.5},
               {"loss/train/total": 1, "metrics/eval/Accuracy": 0.75},
               {"loss/train/total": null, "metrics/eval/Accuracy": 0.25}])"_json);
  add("b", R"([{"loss/train/total": 3}])"_json);
  const json shown = data();
  CHECK(shown["summary"] == R"([
      {"key": "loss/train/total", "best": "lowest", "cells": [
        {"final": null, "best": 1, "best_batch": 2}, {"final": 3, "best": 3, "best_batch": 1}]},
      {"key": "metrics/eval/Accuracy", "best": "highest", "cells": [
        {"final": 0.25, "best": 0.75, "best_batch": 2}, null]}])"_json);

  const json& losses = shown["topics"][0]["charts"][0]["curves"];
  CHECK(column(losses, "values") == "[[2, 1, null], [3]]"_json);
  CHECK(column(losses, "nulls") == "[[2], []]"_json);
  CHECK(shown["grids"][losses[1]["grid"].get<int>()] == "[[1, 1, 8, 8]]"_json);

  const json& throughput = shown["topics"][3];
  CHECK(throughput["charts"].empty());
  CHECK(throughput["remedy"] == "Train with the speed_monitor callback.");
}

TEST_CASE_FIXTURE(Runs, "an hparam differs if any run with a config has another value, or none") {
  add("a", {}, "seed: 1\nsgd: {lr: 0.1, nesterov: true}\n");
  add("b", {}, "seed: 1\nsgd: {lr: 0.2}\n");
  add("c", {});
  CHECK(data()["hparams"] == R"([
      {"key": "seed", "differs": false, "values": ["1", "1", null]},
      {"key": "sgd.lr", "differs": true, "values": ["0.1", "0.2", null]},
      {"key": "sgd.nesterov", "differs": true, "values": ["true", null, null]}])"_json);
}

TEST_CASE_FIXTURE(Runs, "the x axis counts samples when batch sizes differ") {
  add("a", "[{}]"_json);
  add("b", "[{}, {}]"_json);
  CHECK(data()["axes"][0] == "batch");
  add("c", "[{}]"_json, "", 16);
  CHECK(data()["axes"][0] == "sample");
  paths.push_back(write("bare.jsonl", R"({"time/batch": 1})"));
  CHECK(data()["axes"] == json::array({"batch"}));
}

TEST_CASE_FIXTURE(Runs, "a monitor's many keys are grouped, in order, and leave the page small") {
  json batches;
  for (int batch = 0; batch < 300; ++batch) {
    json& line = batches.emplace_back(json{{"loss/train/total", 1}, {"seed", 17}});
    for (int i = 0; i < 400; ++i) line[fmt::format("norm/layer{}", i)] = (batch + i) / 7.0;
    for (int i = 0; i < 3; ++i) line[fmt::format("lr-SGD/group{}", i)] = 0.1;
  }
  add("a", batches);
  const std::string text = page();
  CHECK(text.size() < 600'000);
  const json shown = data_in(text);
  CHECK(shown["topics"][0]["charts"][0]["curves"][0]["values"].size() == 300);
  CHECK(column(shown["topics"][2]["charts"], "key") == R"(["lr-SGD/group0","lr-SGD/group1"])"_json);
  CHECK(column(shown["groups"], "title") == R"(["lr-SGD", "norm", "other"])"_json);
  const json& norms = shown["groups"][1]["charts"];
  CHECK(norms.size() == 400);
  CHECK(norms[10]["key"] == "norm/layer10");
}

TEST_CASE_FIXTURE(Runs, "users' text stays text") {
  const std::string text = R"(</script><!--<script>"'&amp;\{style})";
  add("<img src=x>\"\xFF", json::array({{{text, 1}}}),
      fmt::format("{0}: {0}\nb: x\xFF", json(text).dump()));
  const std::string whole = page();
  CHECK(whole.find("<img") == std::string::npos);
  CHECK(whole.find("<!--") == std::string::npos);
  const json shown = data_in(whole);
  CHECK(shown["runs"][0]["name"] == "<img src=x>\"\uFFFD");
  CHECK(shown["groups"][0]["charts"][0]["key"] == text);
  CHECK(shown["hparams"][0]["key"] == text);
  CHECK(shown["hparams"][0]["values"][0] == text);
  CHECK(shown["hparams"][1]["values"][0] == "x\uFFFD");
}

TEST_CASE_FIXTURE(Runs, "runs get the shortest names that tell them apart") {
  for (const char* name : {"x/a", "y/a", "y/b"}) add(name, {}, "seed: 1");
  paths[1] /= "metrics.jsonl";
  paths[2] += "/";
  paths.push_back(write("y/b/metrics.1.jsonl", ""));
  const json runs = data()["runs"];
  CHECK(column(runs, "name") == R"(["x/a", "y/a", "b", "metrics.1.jsonl"])"_json);
  CHECK(column(runs, "has_config") == "[true, true, true, false]"_json);
}

TEST_CASE_FIXTURE(Runs, "what is no run is refused by name") {
  add("a", {}, "seed: [");
  CHECK_FAILS(Error, "a/config.yaml", page());
  CHECK_FAILS(ConfigError, "absent does not exist", read_runs({*this / "absent"}));
  CHECK_FAILS(ConfigError, "has no metrics.jsonl", read_runs({path()}));
  CHECK_FAILS(ConfigError, "a is given twice", read_runs({paths[0], paths[0] / "metrics.jsonl"}));
}

}  // namespace composer::test::page_test

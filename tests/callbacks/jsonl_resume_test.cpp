#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/callbacks/loggers/jsonl.h>

#include <tests/callbacks/logger_runs.h>

#include <tests/support/test.h>

namespace composer::test::jsonl_resume_test {

namespace fs = std::filesystem;

namespace {

struct MetricsFile {
  TemporaryFolder folder;
  fs::path path = folder / "metrics.jsonl";
  fs::path aside = folder / "metrics.1.jsonl";

  TrainerOptions run(Time max_duration = 6_ba) const {
    return logged_run(max_duration, JsonlLogger::make({}, {folder.path()}));
  }

  void append(const std::string& text) const { std::ofstream(path, std::ios::app) << text; }

  std::vector<int> batches() const {
    std::vector<int> found;
    for (const std::string& line : lines_of(path)) {
      found.push_back(nlohmann::json::parse(line).at("time/batch"));
    }
    return found;
  }
};

}  // namespace

TEST_CASE_FIXTURE(MetricsFile, "after an autoresume, jsonl holds each batch once") {
  for (const int batch : {1, 3, 5}) {
    CAPTURE(batch);
    fs::remove(path);
    const Saved saved = fit_and_save(run(), batch);
    const auto straight = lines_of(path);
    resume(run(), saved);
    CHECK(batches() == std::vector{1, 2, 3, 4, 5, 6});
    CHECK(lines_of(path).front() == straight.front());
    CHECK(!fs::exists(aside));
  }
}

TEST_CASE_FIXTURE(MetricsFile, "jsonl drops a line that was torn at any byte") {
  const Saved saved = fit_and_save(run(3_ba), 2);
  const auto lines = lines_of(path);
  for (size_t length = 0; length <= lines[2].size(); ++length) {
    CAPTURE(length);
    folder.write("metrics.jsonl", lines[0] + '\n' + lines[1] + '\n' + lines[2].substr(0, length));
    resume(run(3_ba), saved);
    REQUIRE(batches() == std::vector{1, 2, 3});
  }
}

TEST_CASE_FIXTURE(MetricsFile, "jsonl finds its place wherever lines fall in the blocks it reads") {
  const Saved saved = fit_and_save(run(3_ba), 2);
  const auto lines = lines_of(path);
  const size_t first = (1 << 16) - lines[1].size() - 70;
  for (size_t zeros = first; zeros < first + 80; ++zeros) {
    CAPTURE(zeros);
    // A power cut can leave zeros in place of the last lines.
    folder.write("metrics.jsonl", lines[0] + '\n' + lines[1] + '\n' + std::string(zeros, '\0'));
    resume(run(3_ba), saved);
    REQUIRE(batches() == std::vector{1, 2, 3});
  }
}

TEST_CASE_FIXTURE(MetricsFile, "jsonl reads only the end of a file of a terabyte") {
  const Saved saved = fit_and_save(run(3_ba), 2);
  const auto lines = lines_of(path);
  constexpr int64_t hole = int64_t{1} << 40;
  fs::resize_file(path, hole);
  append('\n' + lines[1] + '\n' + std::string(100'000, 'x'));
  resume(run(3_ba), saved);
  CHECK(fs::file_size(path) > hole + lines[1].size() + lines[2].size());
  CHECK(fs::file_size(path) < hole + 1000);
}

TEST_CASE_FIXTURE(MetricsFile, "a run loaded from an older checkpoint keeps the whole old file") {
  const Saved saved = fit_and_save(run(), 2);
  const auto old = lines_of(path);
  folder.write("metrics.jsonl.tmp", "left by a kill during the copy");
  resume(run(4_ba), saved, Start::loaded);
  CHECK(batches() == std::vector{1, 2, 3, 4});
  CHECK(lines_of(aside) == old);
  CHECK(!fs::exists(folder / "metrics.jsonl.tmp"));
}

TEST_CASE_FIXTURE(MetricsFile, "a run loaded from its last batch only appends") {
  resume(run(), fit_and_save(run(3_ba), 3), Start::loaded);
  CHECK(batches() == std::vector{1, 2, 3, 4, 5, 6});
  CHECK(!fs::exists(aside));
}

TEST_CASE_FIXTURE(MetricsFile, "a resume keeps a file that jsonl did not write") {
  const Saved saved = fit_and_save(run(), 4);
  folder.write("metrics.jsonl", "my notes\n");
  resume(run(), saved);
  CHECK(batches() == std::vector{5, 6});
  CHECK(lines_of(aside) == std::vector<std::string>{"my notes"});
}

TEST_CASE_FIXTURE(MetricsFile, "launching a finished run again leaves its metrics alone") {
  const Saved saved = fit_and_save(run(), 6);
  const auto finished = lines_of(path);
  TrainerOptions again = run();
  again.callbacks = {on(Event::init, [](State& state) { state.log("layers_replaced", 3); })};
  SUBCASE("loaded") { resume(again, saved); }
  SUBCASE("failing to load") { CHECK_THROWS_AS(resume(again, {}), DataError); }
  CHECK(lines_of(path) == finished);
  CHECK(!fs::exists(aside));
}

TEST_CASE_FIXTURE(MetricsFile,
                  "jsonl is complete at a pause, and follows a Trainer that goes back") {
  Trainer trainer(run());
  trainer.step();
  NamedTensors first = trainer.save_state();
  for (auto& [name, tensor] : first) tensor = tensor.clone();
  trainer.step();
  trainer.state().pause_requested = true;
  trainer.fit();
  CHECK(batches() == std::vector{1, 2, 3});

  trainer.restore_state(first);
  trainer.fit();
  CHECK(batches() == std::vector{1, 2, 3, 4, 5, 6});
}

}  // namespace composer::test::jsonl_resume_test

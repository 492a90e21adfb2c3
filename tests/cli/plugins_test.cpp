// The library and the command of examples/plugin.
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <torch/version.h>

#include <composer/base/version.h>

#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::plugins_test {

using doctest::Contains;
using Words = std::vector<std::string>;

namespace {

std::vector<double> best_losses(const std::string& metrics) {
  std::vector<double> losses;
  std::istringstream lines(metrics);
  for (std::string line; std::getline(lines, line);) {
    const auto record = nlohmann::json::parse(line);
    if (record.contains("loss/train/best")) losses.push_back(record.at("loss/train/best"));
  }
  return losses;
}

/// Its `mine/run.yaml` names a library that lies beside it.
struct PluginProject : Workspace {
  std::string library = detail::read_file(built("lib/libmine.so"), 1 << 30);
  std::string yaml = detail::read_file("examples/plugin/run.yaml", 1 << 20);

  PluginProject() {
    write("mine/libmine.so", library);
    write("mine/run.yaml", "plugins: [libmine.so]\n" + yaml);
  }

  Outcome train(Words words) const {
    words.insert(words.begin(), {"-f", "mine/run.yaml"});
    return run(words);
  }

  void replace_in_library(std::string_view old_text, std::string_view new_text) {
    REQUIRE(old_text.size() == new_text.size());
    library.replace(library.find(old_text), old_text.size(), new_text);
    write("mine/libmine.so", library);
  }
};

}  // namespace

TEST_CASE_FIXTURE(PluginProject, "a library's plugins train, and resume like built-in ones") {
  const Outcome whole = train({"--run_name", "whole", "--save_folder", "whole"});
  REQUIRE(whole.status == 0);
  CHECK(whole.out == Contains("metrics/eval/Accuracy  1.0000"));

  // The resolved config lies in another folder than the library.
  const Outcome resumed = run({"-f", "runs/whole/config.yaml", "--run_name", "resumed",
                               "--save_folder", "resumed", "--load_path", "whole/ep7-ba224"});
  REQUIRE(resumed.status == 0);
  CHECK(read("resumed/latest/model.safetensors") == read("whole/latest/model.safetensors"));
  const auto best = best_losses(read("runs/whole/metrics.jsonl"));
  REQUIRE(best.size() == 256);
  CHECK(best_losses(read("runs/resumed/metrics.jsonl")) ==
        std::vector(best.begin() + 224, best.end()));

  // A checkpoint names the library too, but only a run's own word loads it.
  write("unlisted.yaml", yaml);
  const Outcome unlisted = run({"eval", "-f", "unlisted.yaml", "--load_path", "whole"});
  CHECK(unlisted.status == 2);
  CHECK(unlisted.err == Contains("unknown model 'two_layers'"));
}

TEST_CASE_FIXTURE(PluginProject, "a library's plugins have help and validation") {
  CHECK(run({"list", "--plugins", "mine/libmine.so", "models"}).out ==
        Contains("A small classifier"));
  CHECK(run({"list", "-f", "mine/run.yaml", "algorithm", "input_noise"}).out ==
        Contains("The standard deviation of the noise"));
  CHECK(run({"schema", "-f", "mine/run.yaml"}).out == Contains("best_loss"));
  CHECK(train({"--help"}).out == Contains("two_layers"));
  CHECK(train({"--save_template"}).out == Contains("Hidden units"));

  const Outcome wrong = train({"--validate", "--width", "0", "--deviatoin", "1"});
  CHECK(wrong.status == 2);
  CHECK(wrong.err == Contains("model.two_layers.width"));
  CHECK(wrong.err == Contains("deviation"));

  // Help is wanted most while the file has a mistake.
  write("mine/wrong.yaml", read("mine/run.yaml") + "sede: 2\n");
  CHECK(run({"list", "-f", "mine/wrong.yaml", "models"}).out == Contains("A small classifier"));
  CHECK(run({"list", "--plugins", "absent.so"}).err == Contains("there is no library absent.so"));
}

TEST_CASE_FIXTURE(PluginProject, "ranks and the tuner's trials load the library too") {
  CHECK(train({"-n", "2", "--max_duration", "4ba"}).out == Contains("Trained 4 batches"));
  const Outcome tuned =
      run({"tune", "-f", "mine/run.yaml", "-n", "1", "--tuning.max_num_trial", "1"});
  INFO(tuned.err);
  CHECK(tuned.status == 0);
}

TEST_CASE_FIXTURE(PluginProject, "predict loads the library for a prompt too") {
  // By then, the library's model has been built.
  CHECK(run({"predict", "-f", "mine/run.yaml", "--prompt", "a"}).err ==
        Contains("there are no trained weights"));
}

TEST_CASE_FIXTURE(PluginProject, "a library for other versions is refused") {
  std::string built_for;
  SUBCASE("of composer") {
    built_for = "composer 9.9.9 with LibTorch " TORCH_VERSION;
    replace_in_library("composer " COMPOSER_VERSION " with", "composer 9.9.9 with");
  }
  SUBCASE("of LibTorch") {
    built_for = "composer " COMPOSER_VERSION " with LibTorch 1.";
    replace_in_library("with LibTorch 2.", "with LibTorch 1.");
  }
  const Outcome outcome = train({"--validate"});
  CHECK(outcome.status == 2);
  CHECK(outcome.err == Contains(("mine/libmine.so was built for " + built_for).c_str()));
  CHECK(outcome.err == Contains("this is composer " COMPOSER_VERSION " with LibTorch " TORCH_VERSION
                                "; build it again"));
}

TEST_CASE_FIXTURE(PluginProject, "what is no library of plugins is refused") {
  const auto error_of = [&](const Words& libraries) {
    Words words{"--validate", "--plugins"};
    words.insert(words.end(), libraries.begin(), libraries.end());
    const Outcome outcome = train(words);
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  CHECK(error_of({"absent.so"}) == Contains("plugins: there is no library absent.so"));
  CHECK(error_of({"run.yaml"}) == Contains("needs COMPOSER_PLUGIN_LIBRARY"));
  CHECK(error_of({built("lib/libcomposer_engine.so")}) == Contains("libcomposer_engine.so"));
  CHECK(error_of({"libmine.so", "libmine.so"}) ==
        Contains("mine/libmine.so: the model 'two_layers' is already registered"));
}

TEST_CASE_FIXTURE(PluginProject, "an application's own command has its plugins and its name") {
  const auto own = [&](const Words& words) {
    return ComposerProcess(path(), words, built("bin/my_composer")).wait();
  };
  write("plain.yaml", yaml);
  CHECK(own({"-f", "plain.yaml", "-n", "2", "--max_duration", "4ba"}).out ==
        Contains("Trained 4 batches"));
  CHECK(own({"--help"}).out == Contains("Usage: my_composer"));
  CHECK(own({"completion", "bash"}).out == Contains("-F _my_composer my_composer"));
}

}  // namespace composer::test::plugins_test

// Every registered plugin goes through these without being asked. One that has required keys
// needs a line in `required_keys`.
#include <functional>
#include <map>
#include <string>

#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

using namespace composer;
using namespace composer::test;

namespace {

std::string required_keys(std::string_view name) {
  static const std::map<std::string_view, std::string> keys{
      {"gradient_clipping", "clipping_type: norm, clipping_threshold: 0.5"},
      {"sgd", "lr: 0.1, momentum: 0.9"},
      {"decoupled_sgdw", "lr: 0.1, momentum: 0.9"},
      {"step", "step_size: 2ba"},
      {"multistep", "milestones: [1ep]"},
      {"multistep_with_warmup", "milestones: [1ep], t_warmup: 2ba"},
      {"exponential", "gamma: 0.5"},
      {"cosine_warmrestart", "t_0: 3ba"},
      {"polynomial", "power: 2"}};
  if (const auto found = keys.find(name); found != keys.end()) return found->second;
  return name.ends_with("_with_warmup") ? "t_warmup: 2ba" : "";
}

void for_each_plugin(const std::function<void(const RunHparams&)>& check) {
  const TemporaryFolder folder;
  const Registry registry = builtin_registry();
  for (const char* kind : {"algorithm", "callback", "logger", "optimizer", "scheduler"}) {
    REQUIRE(!registry.plugins(kind).empty());
    for (const PluginInfo& plugin : registry.plugins(kind)) {
      CAPTURE(plugin.name);
      const std::string yaml = fmt::format(
          "model: {{mlp: {{hidden_sizes: [8]}}}}\n"
          "train_dataset: {{synthetic: {{total_dataset_size: 22, data_shape: [5], num_classes: 3,\n"
          "                              drop_last: false}}}}\n"
          "max_duration: 2ep\ntrain_batch_size: 6\nseed: 3\nrun_name: sweep\noutput_dir: {}\n"
          "{}s: {{{}: {{{}}}}}\n",
          folder.path().string(), kind, plugin.name, required_keys(plugin.name));
      check(load<RunHparams>(registry, {.text = yaml}).hparams);
    }
  }
}

}  // namespace

TEST_CASE("every plugin's dump loads back to the same run") {
  for_each_plugin([](const RunHparams& run) {
    const RunHparams again = load<RunHparams>(builtin_registry(), {.text = dump(run)}).hparams;
    CHECK(dump(again) == dump(run));
    CHECK(trained_weights(assemble(again)).equal(trained_weights(assemble(run))));
  });
}

TEST_CASE("every plugin resumes bit for bit") {
  for_each_plugin([](const RunHparams& run) {
    Trainer first(assemble(run));
    for (int i = 0; i < 3; ++i) first.step();
    Trainer second(assemble(run));
    second.restore_state(first.save_state());
    first.fit();
    second.fit();
    CHECK(weights_of(*second.state().model).equal(weights_of(*first.state().model)));
  });
}

TEST_CASE("every plugin gives the same update in microbatches") {
  for_each_plugin([](const RunHparams& run) {
    RunHparams split = run;
    split.trainer.device_train_microbatch_size = CountOrAuto{4};
    CHECK(trained_weights(assemble(split)).allclose(trained_weights(assemble(run)), 1e-5, 1e-5));
  });
}

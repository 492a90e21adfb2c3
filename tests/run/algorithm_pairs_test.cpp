#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/run/plugin_settings.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::algorithm_pairs_test {
namespace {

using Names = std::vector<std::string_view>;

Names algorithm_names() {
  Names names;
  std::ranges::transform(builtin_registry().plugins("algorithm"), std::back_inserter(names),
                         &PluginInfo::name);
  return names;
}

bool is_for_images(std::string_view name) {
  static const std::set<std::string_view> names{
      "augmix", "colout", "cutmix", "cutout", "mixup", "progressive_resizing", "randaugment"};
  return names.contains(name);
}

TrainerOptions run_with(Names algorithms, std::string_view more = "", bool on_text = false) {
  static const Registry registry = builtin_registry();
  std::vector<std::string> items;
  std::ranges::transform(algorithms, std::back_inserter(items), plugin_yaml);
  const auto run_yaml =
      on_text || std::ranges::any_of(algorithms, is_for_text) ? text_run_yaml : small_run_yaml;
  const std::string yaml =
      fmt::format("{}algorithms: [{}]\n{}", run_yaml(true), fmt::join(items, ", "), more);
  TrainerOptions options = assemble(load<RunHparams>(registry, {.text = yaml}).hparams);
  options.loggers.clear();
  return options;
}

/// The run trains to finite weights, and a twin that takes over after five batches ends with them.
void check_trains_and_resumes(const Names& algorithms, std::string_view more = "") {
  Trainer first(run_with(algorithms, more));
  const at::Tensor initial = weights_of(*first.state().model);
  for (int i = 0; i < 5; ++i) first.step();
  Trainer second(run_with(algorithms, more));
  second.restore_state(first.save_state());
  first.fit();
  second.fit();
  const at::Tensor trained = weights_of(*first.state().model);
  CHECK(trained.isfinite().all().item<bool>());
  CHECK(!trained.equal(initial));
  CHECK(weights_of(*second.state().model).equal(trained));
}

}  // namespace

TEST_CASE("every algorithm has an effect on the run that the sweeps use") {
  // These leave the mathematics of an fp32 run as it is.
  const std::set<std::string_view> neutral{"channels_last", "fused_layernorm",
                                           "low_precision_groupnorm", "low_precision_layernorm"};
  for (const std::string_view name : algorithm_names()) {
    CAPTURE(name);
    const at::Tensor plain = trained_weights(run_with({}, "", is_for_text(name)));
    CHECK(trained_weights(run_with({name})).equal(plain) == neutral.contains(name));
  }
}

TEST_CASE("an algorithm for images refuses text by its name") {
  Names names = algorithm_names();
  std::erase_if(names, std::not_fn(is_for_images));
  CHECK(names.size() == 7);
  for (const std::string_view name : names) {
    CHECK_FAILS(ConfigError, std::string(name).c_str(),
                trained_weights(run_with({name}, "", /*on_text=*/true)));
  }
}

TEST_CASE("every pair of algorithms trains and resumes, or is refused with a reason") {
  const Names names = algorithm_names();
  int refused = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Names both{names[j], names[i]};
      if (std::ranges::any_of(both, is_for_text) && std::ranges::any_of(both, is_for_images))
        continue;
      const std::string pair = fmt::format("{} {}", names[j], names[i]);
      CAPTURE(pair);
      try {
        const Trainer forwards(run_with(both));
        const Trainer backwards(run_with({names[i], names[j]}));
        CHECK(weights_of(*forwards.state().model).equal(weights_of(*backwards.state().model)));
      } catch (const ConfigError& error) {
        CHECK(std::string(error.what()) == doctest::Contains("cannot go with"));
        CHECK(pair == doctest::Contains("no_op_model"));
        ++refused;
        continue;
      }
      check_trains_and_resumes(both);
    }
  }
  // Each kind of surgery, beside the model that leaves nothing to operate on.
  CHECK(refused == 11);
}

TEST_CASE("all the algorithms train together, also in microbatches and mixed precision") {
  for (const auto is_left_out : {is_for_text, is_for_images}) {
    Names names = algorithm_names();
    std::erase(names, "no_op_model");
    std::erase_if(names, is_left_out);
    check_trains_and_resumes(names);
    check_trains_and_resumes(names, "device_train_microbatch_size: 4\nprecision: amp_bf16\n");
    check_trains_and_resumes(names, "fast_paths: false\n");
  }
}

}  // namespace composer::test::algorithm_pairs_test

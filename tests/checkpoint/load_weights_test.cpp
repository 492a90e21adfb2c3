#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/copy_weights.h>
#include <composer/checkpoint/detail/state_patterns.h>
#include <composer/checkpoint/load_hparams.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/metrics/tasks.h>

#include <tests/support/test.h>

namespace composer::test::load_weights_test {
namespace {

struct Loading {
  TemporaryFolder folder;
  Classifier model{
      torch::nn::Sequential({{"body", torch::nn::Linear(2, 3)}, {"fc", torch::nn::Linear(3, 4)}})};
  NamedTensors file = {{"body.weight", at::full({3, 2}, 7.0)},
                       {"body.bias", at::full({3}, 7.0)},
                       {"fc.weight", at::full({4, 3}, 7.0)},
                       {"fc.bias", at::full({4}, 7.0)}};

  detail::StatePatterns ignored{{}};

  std::vector<std::string> load(const LoadHparams& hparams = {},
                                detail::Matching matching = detail::Matching::lenient) {
    if (hparams.load_strict_model_weights) matching = detail::Matching::strict;
    write_safetensors(folder / "w", file);
    ignored = detail::StatePatterns(hparams.load_ignore_keys);
    return detail::copy_weights(model, detail::read_checkpoint(folder / "w"), matching, ignored);
  }

  /// How many of the model's tensors have the file's value.
  int loaded() const {
    int count = 0;
    for (const auto& [name, tensor] : model.save_state()) count += tensor.eq(7).all().item<int>();
    return count;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Loading, "weights load by name, in any precision") {
  CHECK(loaded() == 0);
  file["fc.bias"] = file["fc.bias"].to(at::kBFloat16);
  CHECK(load({.load_strict_model_weights = true}).empty());
  CHECK(loaded() == 4);
}

TEST_CASE_FIXTURE(Loading, "a wrapper's prefix is dropped, and patterns may have it") {
  NamedTensors wrapped;
  for (const auto& [name, tensor] : file) wrapped["module." + name] = tensor;
  file = wrapped;
  CHECK(load({.load_ignore_keys = {"state/model/module.fc.bias"}}).empty());
  CHECK(loaded() == 3);
}

TEST_CASE_FIXTURE(Loading, "names on one side only are notices, or an error if strict") {
  file.erase("fc.bias");
  file["extra"] = at::ones({1});
  CHECK_FAILS(DataError, "lacks fc.bias, and the model has no place for extra",
              load({.load_strict_model_weights = true}));
  CHECK(loaded() == 0);
  const auto notices = load();
  REQUIRE(notices.size() == 2);
  CHECK(notices[0].ends_with("lacks fc.bias"));
  CHECK(notices[1].starts_with("the model has no place for extra"));
  CHECK(loaded() == 3);
}

TEST_CASE_FIXTURE(Loading, "a model that will not train must get all of its weights") {
  constexpr auto whole = detail::Matching::whole_model;
  file.erase("fc.bias");
  file["extra"] = at::ones({1});
  CHECK_FAILS(DataError, "lacks fc.bias, and nothing trains them", load({}, whole));
  CHECK(loaded() == 0);
  CHECK(load({.load_ignore_keys = {"fc.bias"}}, whole).size() == 1);
  CHECK(loaded() == 3);
}

TEST_CASE("a whole model needs a tied weight only once, and no buffer") {
  const torch::nn::Linear linear(torch::nn::LinearOptions(2, 2).bias(false));
  Classifier model(torch::nn::Sequential(
      linear, torch::nn::BatchNorm1d(torch::nn::BatchNormOptions(2)), linear));
  NamedTensors file;
  for (const auto& [name, tensor] : model.save_state()) file[name] = at::full_like(tensor, 7);
  REQUIRE(file.erase("2.weight") + file.erase("1.running_mean") == 2);
  const TemporaryFolder folder;
  write_safetensors(folder / "w", file);
  detail::StatePatterns none({});
  detail::copy_weights(model, detail::read_checkpoint(folder / "w"), detail::Matching::whole_model,
                       none);
  CHECK(linear->weight.eq(7).all().item<bool>());
}

TEST_CASE_FIXTURE(Loading, "another shape changes nothing until it is ignored") {
  file["fc.weight"] = at::ones({9, 3});
  CHECK_FAILS(DataError,
              "fc.weight ([9, 3] in the file, [4, 3] in the model); list them in load_ignore_keys",
              load());
  CHECK(loaded() == 0);
  for (const char* pattern : {"fc.*", "state/model/fc.*"}) {
    CHECK(load({.load_strict_model_weights = true, .load_ignore_keys = {pattern}}).empty());
    CHECK(loaded() == 2);
  }
}

TEST_CASE_FIXTURE(Loading, "only a pattern that matches nothing counts as unused") {
  load({.load_ignore_keys = {"fc.*", "fc.bias", "head"}});
  CHECK(ignored.unused() == std::vector<std::string>{"head"});
}

TEST_CASE_FIXTURE(Loading, "a file of which nothing would load is an error") {
  CHECK_FAILS(DataError, "load_ignore_keys", load({.load_ignore_keys = {"*"}}));
  file = {{"other", at::ones({1})}};
  CHECK_FAILS(DataError, "it has [other], and the model has [body.bias", load());
  CHECK(loaded() == 0);
}

TEST_CASE_FIXTURE(Loading, "a location without weights is explained") {
  CHECK_FAILS(DataError, "neither a file of weights nor a folder",
              load_weights(model, folder.path()));
  CHECK_FAILS(DataError, "absent", load_weights(model, folder / "absent"));
}

}  // namespace composer::test::load_weights_test

#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/metrics/tasks.h>

#include <tests/support/test.h>

using namespace composer;

namespace {

struct Loading {
  test::TemporaryFolder folder;
  Classifier model{
      torch::nn::Sequential({{"body", torch::nn::Linear(2, 3)}, {"fc", torch::nn::Linear(3, 4)}})};
  NamedTensors file = {{"body.weight", at::full({3, 2}, 7.0)},
                       {"body.bias", at::full({3}, 7.0)},
                       {"fc.weight", at::full({4, 3}, 7.0)},
                       {"fc.bias", at::full({4}, 7.0)}};

  std::vector<std::string> load(LoadHparams hparams = {}) {
    write_safetensors(folder / "w", file);
    if (!hparams.load_path) hparams.load_path = folder / "w";
    return load_weights(model, hparams);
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
  CHECK(load_weights(model, {}).empty());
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

TEST_CASE_FIXTURE(Loading, "only a pattern that matches nothing is a notice") {
  const auto notices = load({.load_ignore_keys = {"fc.*", "fc.bias", "rng"}});
  CHECK(notices == std::vector<std::string>{"load_ignore_keys: 'rng' matches no tensor"});
}

TEST_CASE_FIXTURE(Loading, "a file of which nothing would load is an error") {
  CHECK_FAILS(DataError, "load_ignore_keys", load({.load_ignore_keys = {"*"}}));
  file = {{"other", at::ones({1})}};
  CHECK_FAILS(DataError, "it has [other], and the model has [body.bias", load());
  CHECK(loaded() == 0);
}

TEST_CASE_FIXTURE(Loading, "other kinds of load_path are explained") {
  CHECK_FAILS(ConfigError, "is a URL", load({.load_path = "s3://bucket/w.safetensors"}));
  CHECK_FAILS(ConfigError, "is a folder", load({.load_path = folder.path()}));
  CHECK_FAILS(DataError, "torch.save", load({.load_path = folder.write("a.pt", "PK\3\4 zip")}));
  CHECK_FAILS(DataError, "torch.save",
              load({.load_path = folder.write("b.pt", "\x80\x02\x8a\x0a pickle")}));
  const std::string in_home = "cannot read " + expand_home("~/no such weights").string();
  CHECK_FAILS(DataError, in_home.c_str(), load({.load_path = "~/no such weights"}));
}

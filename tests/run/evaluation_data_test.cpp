#include <composer/base/error.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/run/detail/evaluation_data.h>

#include <tests/support/test.h>

namespace composer::test::evaluation_data_test {
namespace {

using detail::Purpose;

RunHparams run_of(const std::string& training, const std::string& evaluation,
                  std::string_view more = "") {
  const std::string yaml = fmt::format(
      "model: {{mlp: {{hidden_sizes: []}}}}\ntrain_dataset:\n  {}\nval_dataset:\n  {}\n"
      "max_duration: 1ep\ntrain_batch_size: 1\n{}",
      training, evaluation, more);
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

Choice<Dataset> linked(RunHparams run, Purpose purpose = Purpose::evaluation) {
  detail::drop_training_data(run, purpose);
  return run.val_dataset;
}

TEST_CASE("an evaluation folder has the training folder's labels, size and normalisation") {
  const TemporaryFolder folder;
  for (const auto* name : {"train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"}) folder.write(name, "");
  const std::string root = folder.path().string();
  const auto evaluated = [&](const std::string& keys) {
    return assemble(run_of("image_folder: {datadir: " + root +
                               "/train, crop_size: 2, mean: [0, 0.5, 1], std: [1, 2, 4]}",
                           "image_folder: {datadir: " + root + "/val, is_train: false" + keys + "}",
                           "output_dir: " + root))
        .evaluators.at(0)
        .data;
  };
  const auto data = evaluated("");
  const auto names = data->class_names();
  CHECK(std::vector(names.begin(), names.end()) == std::vector<std::string>{"a", "b"});
  CHECK(data->shape().input == std::vector<int64_t>{3, 2, 2});
  CHECK(data->shape().pixel_mean == std::vector<float>{0, 0.5, 1});
  CHECK(data->shape().pixel_deviation == std::vector<float>{1, 2, 4});
  CHECK(evaluated(", crop_size: 3")->shape().input == std::vector<int64_t>{3, 3, 3});
}

TEST_CASE("a holdout that would score training samples is refused, for every dataset") {
  const std::vector<std::pair<std::string, std::string>> sources{
      {"mnist: {is_train: true, download: false", "mnist: {is_train: true, download: false"},
      {"cifar10: {is_train: true, download: false", "cifar10: {is_train: true, download: false"},
      {"image_folder: {datadir: tests", "image_folder: {datadir: ./tests/"},
      {"table: {path: README.md, target: y", "table: {path: tests/../README.md"},
      {"arrays: {inputs: README.md, targets: y", "arrays: {inputs: ./README.md, targets: y"}};
  for (const auto& source : sources) {
    CAPTURE(source.first);
    const auto run = [&](const char* training, const char* evaluation) {
      return run_of(source.first + training + "}", source.second + evaluation + "}");
    };
    constexpr auto held = ", holdout: 5, use_holdout: true";
    CHECK_NOTHROW(linked(run(", holdout: 5", held)));
    CHECK_FAILS(ConfigError, "holdout 5, but train_dataset 0", linked(run("", held)));
    CHECK_FAILS(ConfigError, "make the two equal", assemble(run(", holdout: 4", held)));
    CHECK_FAILS(ConfigError, "set use_holdout", linked(run(", holdout: 5", ", holdout: 5")));
    CHECK_FAILS(ConfigError, "only on it", linked(run(held, held)));
  }
  CHECK_NOTHROW(linked(run_of("table: {path: a.csv, target: y}",
                              "table: {path: b.csv, holdout: 5, use_holdout: true}")));

  RunHparams both = run_of("mnist: {holdout: 5}", "mnist: {holdout: 5, use_holdout: true}");
  both.evaluators = {{.eval_dataset = std::exchange(both.val_dataset, {})},
                     {.eval_dataset = both.train_dataset}};
  CHECK_NOTHROW(linked(both));
}

TEST_CASE(
    "evaluation arrays have the training set's classes, and need targets unless they predict") {
  const auto arrays = [](const std::string& keys) {
    return "arrays: {path: tests/datasets/arrays/all.npz, inputs: images" + keys + "}";
  };
  const auto classes = [](const RunHparams& run, Purpose purpose) {
    return linked(run, purpose).build({.split = "eval"})->shape().num_classes;
  };
  const std::string three = arrays(", targets: column");
  const std::string two = arrays(", targets: flags");
  CHECK(classes(run_of(three, two), Purpose::evaluation) == 3);
  CHECK(classes(run_of(three, arrays("")), Purpose::prediction) == 3);
  CHECK(classes(run_of(arrays(", targets: column, ignore_label: 2"), three), Purpose::evaluation) ==
        2);
  CHECK_FAILS(DataError, "have 3 classes", classes(run_of(two, three), Purpose::evaluation));
  CHECK_FAILS(ConfigError, "has no targets", linked(run_of(three, arrays(""))));
  CHECK_FAILS(ConfigError, "has no targets", linked(run_of("ade20k: {}", "ade20k: {split: test}")));
}

}  // namespace
}  // namespace composer::test::evaluation_data_test

#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/datasets/cifar.h>
#include <composer/datasets/imagenet.h>
#include <composer/datasets/mnist.h>
#include <composer/datasets/registry.h>
#include <composer/datasets/synthetic.h>
#include <composer/hparams/registry.h>

#include <tests/datasets/helpers.h>

#include <tests/support/test.h>

namespace composer::test::synthetic_test {

using Sizes = std::vector<int64_t>;

namespace {

SyntheticDatasetHparams separable(int64_t samples, int64_t dimensions) {
  return {.total_dataset_size = samples,
          .data_shape = {dimensions},
          .num_unique_samples_to_create = samples,
          .data_type = SyntheticDataType::separable};
}

/// The accuracy of giving each test sample the class whose training mean is nearest.
double nearest_mean_accuracy(const Batch& train, const Batch& test, int64_t classes) {
  const at::Tensor members = at::one_hot(train["target"], classes).t().to(at::kFloat);
  const at::Tensor means = members.mm(train["input"]) / members.sum(1, /*keepdim=*/true);
  const at::Tensor guesses = at::cdist(test["input"], means).argmin(1);
  return guesses.eq(test["target"]).to(at::kFloat).mean().item<double>();
}

}  // namespace

TEST_CASE("separable classes are learned from one split and recognised in another") {
  for (const auto& [classes, dimensions] : std::vector<std::pair<int64_t, int64_t>>{
           {1, 4}, {2, 1}, {3, 1}, {10, 1}, {10, 2}, {16, 4}, {50, 3}, {10, 784}, {100, 20}}) {
    auto hparams = separable(30 * classes, dimensions);
    hparams.num_classes = classes;
    const Batch train = all_of(*Synthetic::make(hparams, {.seed = 3}));
    const Batch test = all_of(*Synthetic::make(hparams, {.seed = 3, .split = "eval"}));
    CHECK_FALSE(at::equal(train["input"], test["input"]));
    CHECK(at::bincount(train["target"]).eq(30).all().item<bool>());
    CHECK(nearest_mean_accuracy(train, test, classes) > 0.97);
  }
}

TEST_CASE("two separable classes lie at -3 and +3, as Composer's do") {
  auto hparams = separable(10, 10'000);
  hparams.num_classes = 2;
  const Batch all = all_of(*Synthetic::make(hparams));
  CHECK(at::allclose(all["input"].mean(1), (all["target"] * 6.0) - 3, 0, 0.05));
}

TEST_CASE("separable regression targets are one linear function in every split") {
  auto hparams = separable(500, 8);
  hparams.label_type = SyntheticLabelType::regression;
  CHECK(all_of(*Synthetic::make(hparams))["target"].sizes().vec() == Sizes{500, 1});
  hparams.label_shape = Sizes{3};
  const auto dataset = Synthetic::make(hparams);
  CHECK(dataset->shape().num_targets == 3);
  CHECK_FALSE(dataset->shape().num_classes);

  const Batch train = all_of(*dataset);
  const Batch test = all_of(*Synthetic::make(hparams, {.split = "eval"}));
  const at::Tensor weights = at::linalg_pinv(train["input"]).mm(train["target"]);
  const auto error = at::mse_loss(test["input"].mm(weights), test["target"]).item<double>();
  CHECK(error == doctest::Approx(0.01).epsilon(0.2).scale(0));
  CHECK(test["target"].var().item<double>() == doctest::Approx(1).epsilon(0.2).scale(0));
}

TEST_CASE("one-hot labels encode the integer labels, with the classes in dimension 1") {
  for (const Sizes& label_shape : {Sizes{}, Sizes{2, 3}}) {
    SyntheticDatasetHparams hparams{
        .total_dataset_size = 50, .data_shape = {2}, .num_classes = 4, .label_shape = label_shape};
    const at::Tensor labels = all_of(*Synthetic::make(hparams))["target"];
    CHECK(labels.sizes().slice(1).vec() == label_shape);
    CHECK(labels.max().item<int64_t>() == 3);
    hparams.label_type = SyntheticLabelType::classification_one_hot;
    CHECK(at::equal(all_of(*Synthetic::make(hparams))["target"],
                    at::one_hot(labels, 4).movedim(-1, 1).to(at::kFloat)));
  }
}

TEST_CASE("a transform changes each batch and never the pool") {
  SyntheticDatasetHparams hparams{.total_dataset_size = 4, .data_shape = {2}, .num_classes = 2};
  const at::Tensor plain = all_of(*Synthetic::make(hparams))["input"];
  hparams.transform = [](const at::Tensor& input, RandomStream&) { return input.mul_(2); };
  const auto doubled = Synthetic::make(hparams);
  CHECK(at::equal(all_of(*doubled)["input"], plain * 2));
  CHECK(at::equal(all_of(*doubled)["input"], plain * 2));
}

TEST_CASE("impossible synthetic hparams do not validate") {
  const auto with = [](auto change) {
    auto hparams = separable(4, 2);
    hparams.num_classes = 2;
    change(hparams);
    return validated(hparams);
  };
  CHECK_FAILS(ConfigError, "total_dataset_size", with([](auto& h) { h.total_dataset_size = 0; }));
  CHECK_FAILS(ConfigError, "data_shape", with([](auto& h) { h.data_shape = {3, 0}; }));
  CHECK_FAILS(ConfigError, "needs num_classes", with([](auto& h) { h.num_classes.reset(); }));
  CHECK_FAILS(ConfigError, "one class a sample", with([](auto& h) { h.label_shape = Sizes{2}; }));
  CHECK_FAILS(ConfigError, "remove num_classes",
              with([](auto& h) { h.label_type = SyntheticLabelType::regression; }));
  CHECK_FAILS(ConfigError, "[channels, height, width], but these are [2]",
              with([](auto& h) { h.memory_format = PoolFormat::channels_last; }));
}

TEST_CASE("each dataset's twin has its sizes, and needs no files") {
  const SyntheticHparams on{.use_synthetic = true, .synthetic_num_unique_samples = 2};
  const auto check = [](const auto& dataset, int64_t size, const Sizes& input, int64_t classes) {
    CHECK(dataset->size() == size);
    CHECK(dataset->shape().input == input);
    CHECK(dataset->shape().num_classes == classes);
    CHECK(batch_of(*dataset, {size - 1})["input"][0].sizes().vec() == input);
  };
  check(Mnist::make({.synthetic = on}), 60'000, {1, 28, 28}, 10);
  check(FashionMnist::make({.is_train = false, .synthetic = on}), 10'000, {1, 28, 28}, 10);
  check(Cifar10::make({.synthetic = on}), 50'000, {3, 32, 32}, 10);
  check(Cifar10::make({.is_train = false, .synthetic = on}), 10'000, {3, 32, 32}, 10);
  check(ImageNet::make({.synthetic = on}), 1'281'167, {3, 224, 224}, 1000);
  check(ImageNet::make({.is_train = false, .crop_size = 8, .synthetic = on}), 50'000, {3, 8, 8},
        1000);
  CHECK_FAILS(ConfigError, "use_synthetic", ImageNet::make());
}

TEST_CASE("a twin follows its owner's hparams") {
  const SyntheticHparams on{.use_synthetic = true,
                            .synthetic_num_unique_samples = 2,
                            .synthetic_memory_format = PoolFormat::channels_last};
  const auto train = Cifar10::make({.sampling = {.shuffle = false}, .synthetic = on});
  const auto test = Cifar10::make({.is_train = false, .synthetic = on});
  CHECK_FALSE(train->sampling().shuffle);
  CHECK(dynamic_cast<SyntheticPool&>(*train).pool_bytes() == 2 * ((3072 * 4) + 8));
  CHECK(batch_of(*train, {1, 0})["input"].is_contiguous(at::MemoryFormat::ChannelsLast));
  CHECK_FALSE(at::equal(batch_of(*train, {0})["input"], batch_of(*test, {0})["input"]));
}

TEST_CASE("the mixin's other fields count only with use_synthetic") {
  MnistHparams hparams{.synthetic = {.synthetic_num_unique_samples = 0,
                                     .synthetic_memory_format = PoolFormat::channels_last_3d}};
  CHECK_NOTHROW(validated(hparams));
  hparams.synthetic.use_synthetic = true;
  CHECK_FAILS(ConfigError, "synthetic_num_unique_samples", validated(hparams));
  hparams.synthetic.synthetic_num_unique_samples = 1;
  CHECK_FAILS(ConfigError, "synthetic_memory_format", validated(hparams));
}

TEST_CASE("the registry has every dataset, and explains Composer's others") {
  Registry registry;
  register_datasets(registry);
  for (const auto* name : {"cifar10", "fashion_mnist", "imagenet", "mnist", "synthetic"}) {
    CHECK(registry.contains("dataset", name));
  }
  CHECK_FAILS(ConfigError, "no reader of volumes", registry.choose<Dataset>("brats"));
  CHECK_FAILS(ConfigError, "use `c4`", registry.choose<Dataset>("streaming_c4"));
}

}  // namespace composer::test::synthetic_test

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/datasets/mnist.h>

#include <tests/datasets/helpers.h>
#include <tests/support/fashion_mnist.h>

#include <tests/support/test.h>

namespace composer::test::mnist_test {
namespace {

const std::string images_name = "train-images-idx3-ubyte";
const std::string labels_name = "train-labels-idx1-ubyte";

template <class Plugin = Mnist>
std::shared_ptr<Dataset> open_files(const Files& files, bool is_train = true) {
  const TemporaryFolder folder;
  for (const auto& [name, bytes] : files) folder.write(name, bytes);
  return Plugin::make(
      {.is_train = is_train, .files = {.datadir = folder.path(), .download = false}});
}

std::shared_ptr<Dataset> open_pair(const std::string& images, const std::string& labels) {
  return open_files({{images_name, images}, {labels_name, labels}});
}

}  // namespace

TEST_CASE("a holdout and the rest share no sample, whatever the seed") {
  const TemporaryFolder folder;
  folder.write(images_name, idx_images(10));
  folder.write(labels_name, idx_labels({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
  const auto open = [&](bool use_holdout, uint64_t seed) {
    return Mnist::make({.max_shift = 2,
                        .flip = true,
                        .files = {.datadir = folder.path(), .download = false},
                        .holdout = {.holdout = 3, .use_holdout = use_holdout}},
                       {.seed = seed});
  };
  const Batch held = all_of(*open(true, 1));
  const Batch rest = all_of(*open(false, 2));
  CHECK(held.samples() == 3);
  CHECK(at::cat({held["target"], rest["target"]}).msort().equal(at::arange(10)));

  const at::Tensor plain = at::arange(10 * 784).remainder(251).view({10, 1, 28, 28}).div(255);
  CHECK(held["input"].equal(plain.index_select(0, held["target"])));
  const at::Tensor padded = at::constant_pad_nd(plain[rest["target"][0]][0], {2, 2, 2, 2});
  const at::Tensor crops = padded.unfold(0, 28, 1).unfold(1, 28, 1).flatten(0, 1);
  const at::Tensor variants = at::cat({crops, crops.flip(2)});
  const auto train = open(false, 2);
  at::Tensor matches = at::zeros({50}, at::kLong);
  for (int key = 0; key < 500; ++key) {
    matches += variants.eq(batch_of(*train, {0}, key)["input"][0]).flatten(1).all(1);
  }
  CHECK(matches.sum().item<int64_t>() == 500);
  CHECK(matches.min().item<int64_t>() > 0);
  CHECK(train->shape().pixel_mean == std::vector{0.0F});
  CHECK(train->shape().pixel_deviation == std::vector{1.0F});
}

TEST_CASE("a holdout shortens the synthetic twin, and must make sense") {
  const SyntheticHparams on{.use_synthetic = true, .synthetic_num_unique_samples = 1};
  CHECK(Mnist::make({.holdout = {.holdout = 5000}, .synthetic = on})->size() == 55'000);
  CHECK(Mnist::make({.holdout = {5000, true}, .synthetic = on})->size() == 5000);
  CHECK_FAILS(ConfigError, "only 60000", Mnist::make({.holdout = {60'000}, .synthetic = on}));
  CHECK_FAILS(ConfigError, "only for the training", Mnist::make({.is_train = false, .flip = true}));
  CHECK_FAILS(ConfigError, "needs holdout", Mnist::make({.holdout = {.use_holdout = true}}));
  CHECK_FAILS(ConfigError, "is_train", Mnist::make({.is_train = false, .holdout = {.holdout = 1}}));
}

TEST_CASE("IDX files are read in every usual spelling, place and compression") {
  const std::string images = idx_images(3);
  const std::string labels = idx_labels({7, 0, 9});
  const at::Tensor expected = at::arange(3 * 784).remainder(251).view({3, 1, 28, 28}).div(255);
  for (const auto& dataset :
       {open_pair(images, labels), open_pair(gzipped(images), gzipped(labels)),
        open_files({{images_name + ".gz", gzipped(images)}, {labels_name + ".gz", labels}}),
        open_files({{"train-images.idx3-ubyte", images}, {"train-labels.idx1-ubyte", labels}}),
        open_files({{"t10k-images-idx3-ubyte", images}, {"t10k-labels-idx1-ubyte", labels}}, false),
        open_files({{"MNIST/raw/" + images_name, images}, {"MNIST/raw/" + labels_name, labels}}),
        open_files<FashionMnist>({{"FashionMNIST/raw/" + images_name, images},
                                  {"FashionMNIST/raw/" + labels_name, labels},
                                  {images_name, idx_images(1)},
                                  {labels_name, idx_labels({1})}})}) {
    CHECK(dataset->shape().input == std::vector<int64_t>{1, 28, 28});
    CHECK(dataset->shape().num_classes == 10);
    CHECK(at::equal(all_of(*dataset)["input"], expected));
    CHECK(at::equal(batch_of(*dataset, {2, 0})["target"], at::tensor({9, 7}, at::kLong)));
    CHECK_FAILS(Error, "no sample 3", batch_of(*dataset, {3}));
  }
}

TEST_CASE("a bad IDX file is an error that names it and the sample") {
  const std::string images = idx_images(3);
  const std::string labels = idx_labels({7, 0, 9});
  CHECK_FAILS(DataError, "idx3-ubyte is truncated: it ends at sample 1",
              open_pair(images.substr(0, 1000), labels));
  CHECK_FAILS(DataError, "idx1-ubyte is truncated: it ends at sample 2",
              open_pair(images, labels.substr(0, 10)));
  CHECK_FAILS(DataError, "idx3-ubyte is truncated", open_pair("", labels));
  CHECK_FAILS(DataError, "idx1-ubyte: sample 1 has the label 10",
              open_pair(images, idx_labels({7, 10, 9})));
  CHECK_FAILS(DataError, "has 3 images but", open_pair(images, idx_labels({7, 0})));
  CHECK_FAILS(DataError, "more than the 3 samples", open_pair(images + "x", labels));
  CHECK_FAILS(DataError, "not an IDX file of images", open_pair("<html>Not found</html>", labels));
  CHECK_FAILS(DataError, "above the limit of 2GB", open_pair(idx_header({~0U, ~0U, ~0U}), labels));
  CHECK_FAILS(DataError, "empty", open_pair(idx_header({3, 0, 28}), labels));

  std::string packed = gzipped(images);
  CHECK_FAILS(DataError, "truncated: it ends at sample 0",
              open_pair(packed.substr(0, 100), labels));
  CHECK_FAILS(DataError, "gzip data ends early",
              open_pair(packed.substr(0, packed.size() - 4), labels));
  packed[packed.size() - 8] ^= 1;
  CHECK_FAILS(DataError, "idx3-ubyte is damaged", open_pair(packed, labels));
}

TEST_CASE("missing files are an error that says where to put them, or to use synthetic data") {
  for (const auto* text :
       {"train-labels-idx1-ubyte", "/MNIST/raw\n", "download: true", "use_synthetic"}) {
    CHECK_FAILS(DataError, text, open_files({{images_name, idx_images(1)}}));
  }
}

TEST_CASE("the room that is made for a file suffices at gzip's best ratio") {
  constexpr uint32_t count = 10'000;
  const std::string blank =
      idx_header({count, 28, 28}) + std::string(size_t{count} * 28 * 28, '\0');
  const std::string packed = gzipped(blank);
  REQUIRE(packed.size() * 1000 < blank.size());
  CHECK(open_pair(packed, idx_header({count}) + std::string(count, '\0'))->size() == count);
}

TEST_CASE("mutated IDX files are read whole or refused") {
  const std::string images = idx_images(2);
  const std::string labels = idx_labels({1, 2});
  int refused = 0;
  for (int seed = 0; seed < 600; ++seed) {
    try {
      const auto dataset = seed % 3 == 0   ? open_pair(images, mutated(labels, seed))
                           : seed % 3 == 1 ? open_pair(mutated(images, seed), labels)
                                           : open_pair(mutated(gzipped(images), seed), labels);
      CHECK(all_of(*dataset)["target"].max().item<int64_t>() < 10);
    } catch (const DataError&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
  CHECK(refused < 600);
}

TEST_CASE("the system's Fashion-MNIST has the values that torchvision reads" *
          needs_fashion_mnist()) {
  const auto train = FashionMnist::make({.files = {.download = false}});
  const auto test = FashionMnist::make({.is_train = false, .files = {.download = false}});
  CHECK(train->size() == 60'000);
  CHECK(test->size() == 10'000);

  const auto check = [](const Dataset& dataset, int64_t index, int64_t label, float pixel,
                        double sum) {
    const Batch batch = batch_of(dataset, {index});
    CHECK(batch["target"].item<int64_t>() == label);
    CHECK(batch["input"][0][0][9][14].item<float>() == pixel);
    CHECK(batch["input"].sum(at::kDouble).item<double>() == doctest::Approx(sum).epsilon(1e-12));
  };
  check(*train, 0, 9, 0.882352948F, 299.0078472062014);
  check(*train, 1234, 8, 0.541176498F, 296.42353742569685);
  check(*train, 59'999, 5, 0.243137255F, 65.42745266482234);
  check(*test, 1234, 4, 0.631372571F, 248.85098696500063);
  check(*test, 9999, 5, 0.176470593F, 95.64706127205864);
}

}  // namespace composer::test::mnist_test

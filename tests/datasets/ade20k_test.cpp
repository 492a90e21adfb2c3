#include <memory>
#include <set>
#include <string>

#include <composer/base/error.h>
#include <composer/datasets/ade20k.h>
#include <composer/datasets/detail/colour_jitter.h>
#include <composer/datasets/detail/label_crops.h>

#include <tests/datasets/helpers.h>
#include <tests/datasets/recorded_images.h>

#include <tests/support/test.h>

namespace composer::test::ade20k_test {
namespace {

struct Scenes : TemporaryFolder {
  Scenes() {
    for (const std::string split : {"train", "validation"}) {
      write("images/" + split + "/ADE_1.jpg", image_file("photo.jpg"));
      write("annotations/" + split + "/ADE_1.png", image_file("labels.png"));
    }
    write("images/train/ADE_train_00003020.jpg", image_file("photo.jpg"));
    write("images/test/ADE_1.jpg", image_file("photo.jpg"));
  }

  std::shared_ptr<Dataset> open(Ade20kHparams hparams) const {
    hparams.datadir = path();
    hparams.reading.reduced_decoding = false;
    return Ade20k::make(hparams);
  }

  /// Always resizes to `resized`.
  std::shared_ptr<Dataset> train(int64_t resized, int64_t window) const {
    return open({.base_size = 2 * resized, .max_resize_scale = 0.5, .final_size = window});
  }
};

at::Tensor targets_at(int side) {
  return recorded(fmt::format("labels {}", side)).to(at::kLong) - 1;
}

/// Jitter keeps the pattern of light and dark, which a wrong flip would not.
double likeness(const at::Tensor& a, const at::Tensor& b) {
  const auto centred = [](const at::Tensor& image) {
    return (image - image.mean({1, 2}, true)).flatten();
  };
  return at::cosine_similarity(centred(a), centred(b.to(at::kFloat)), 0).item<double>();
}

}  // namespace

TEST_CASE("ADE20k's validation images and labels are resized as Pillow does") {
  const Scenes scenes;
  const auto val = scenes.open({.split = Ade20kSplit::val, .final_size = 20});
  const Batch batch = all_of(*val);
  CHECK(largest_gap(as_bytes(batch["input"], *val), recorded("scene 20")) < resize_tolerance);
  CHECK(batch["target"][0].equal(targets_at(20)));
  CHECK(val->shape().labels_per_pixel);
  CHECK(val->shape().num_classes == 150);

  const auto whole =
      scenes.open({.split = Ade20kSplit::val, .final_size = 20, .ignore_background = false});
  CHECK(all_of(*whole)["target"].equal(batch["target"] + 1));
  CHECK(whole->shape().num_classes == 151);

  const Batch test = all_of(*scenes.open({.split = Ade20kSplit::test, .final_size = 20}));
  CHECK(test["input"].equal(batch["input"]));
  CHECK_FALSE(test.contains("target"));
}

TEST_CASE("a training image and its labels get the same window and flip") {
  const Scenes scenes;
  const auto train = scenes.train(20, 18);
  CHECK(train->size() == 1);
  const auto variants = [](const at::Tensor& image) {
    const at::Tensor windows =
        image.unfold(1, 18, 1).unfold(2, 18, 1).flatten(1, 2).transpose(0, 1);
    return at::cat({windows, windows.flip(3)});
  };
  const at::Tensor labels = variants(targets_at(20).unsqueeze(0));
  const at::Tensor images = variants(recorded("scene 20"));
  std::set<int64_t> seen;
  int unjittered = 0;
  for (int key = 0; key < 300; ++key) {
    const Batch batch = batch_of(*train, {0}, key);
    const auto variant = labels.eq(batch["target"]).flatten(1).all(1).nonzero().item<int64_t>();
    seen.insert(variant);
    const at::Tensor image = as_bytes(batch["input"][0], *train);
    CHECK(likeness(image, images[variant]) > likeness(image, images[variant].flip(2)));
    unjittered += largest_gap(image, images[variant]) < resize_tolerance ? 1 : 0;
  }
  CHECK(seen.size() == 18);
  // Four changes are each made half of the time, which spares 1 in 16.
  CHECK(unjittered > 8);
  CHECK(unjittered < 35);
}

TEST_CASE("a small training image is padded with the mean colour and ignored labels") {
  const Scenes scenes;
  const auto train = scenes.train(9, 12);
  const auto padded = [](const at::Tensor& part, int with) {
    return at::constant_pad_nd(part, {1, 2, 1, 2}, with);
  };
  const at::Tensor border = padded(at::zeros({9, 9}), 1);
  const at::Tensor mean = at::tensor({123, 116, 103}).view({3, 1, 1});
  for (int key = 0; key < 8; ++key) {
    const Batch batch = batch_of(*train, {0}, key);
    CHECK((batch["target"][0].equal(padded(targets_at(9), -1)) ||
           batch["target"][0].equal(padded(targets_at(9).flip(1), -1))));
    CHECK(largest_gap(as_bytes(batch["input"], *train) * border, mean * border) < 1e-3);
  }
}

TEST_CASE("a window that one class dominates is drawn again") {
  // The first window has one class beside the background, as has the last.
  detail::LabelMap labels{.height = 1, .width = 8, .values = {0, 0, 1, 1, 2, 0, 0, 0}};
  std::set<int64_t> offsets;
  RandomStream random(RandomKey(0));
  for (int i = 0; i < 100; ++i)
    offsets.insert(detail::choose_varied_crop(labels, 8, 4, random).columns.offset);
  CHECK(offsets == std::set<int64_t>{1, 2, 3});
}

TEST_CASE("colour jitter is torchvision's") {
  const at::Tensor image = recorded("scene 9") / 255;
  const detail::ColourJitter jitter{.brightness = 1.1F,
                                    .early_contrast = 0.7F,
                                    .saturation = 1.4F,
                                    .hue = -0.07F,
                                    .late_contrast = 1.3F};
  jitter.apply({.values = image.data_ptr<float>(), .size = 9}, {0, 9}, {0, 9});
  CHECK(largest_gap(image, recorded("jittered")) < 1e-5);
}

TEST_CASE("a bad annotation is an error that names it") {
  const Scenes scenes;
  const auto load = [&](const std::string& annotation) {
    scenes.write("annotations/train/ADE_1.png", image_file(annotation));
    return all_of(*scenes.train(9, 9));
  };
  CHECK_FAILS(DataError, "ADE_1.png is not a map of labels", load("kinds/alpha.png"));
  CHECK_FAILS(DataError, "but labels are 0 to 150", load("kinds/grey.png"));
  CHECK_FAILS(DataError, "ADE_1.jpg has 101 x 75 pixels, but its annotation 11 x 11",
              load("kinds/palette.png"));
  CHECK_FAILS(DataError, "lacks images/train", Ade20k::make({.datadir = scenes / "images"}));
  CHECK_FAILS(ConfigError, "use_synthetic", Ade20k::make());
}

TEST_CASE("ADE20k's twin has a label for each pixel") {
  const auto twin = Ade20k::make({.final_size = 6, .synthetic = {.use_synthetic = true}});
  CHECK(twin->size() == 20'206);
  CHECK(twin->shape().labels_per_pixel);
  CHECK(batch_of(*twin, {0, 1})["target"].sizes() == at::IntArrayRef{2, 6, 6});
}

}  // namespace composer::test::ade20k_test

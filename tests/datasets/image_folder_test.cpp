#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <composer/base/error.h>
#include <composer/datasets/detail/image_index.h>
#include <composer/datasets/image_folder.h>
#include <composer/datasets/imagenet.h>

#include <tests/datasets/helpers.h>
#include <tests/datasets/recorded_images.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::image_folder_test {
namespace {

namespace fs = std::filesystem;

struct Photos : TemporaryFolder {
  Photos(std::initializer_list<const char*> names) {
    for (const char* name : names) write(name, image_file("photo.jpg"));
  }

  /// Inputs of one pixel suit a model of three features.
  std::shared_ptr<Dataset> open(std::string_view folder, ImageFolderHparams hparams = {}) const {
    hparams.datadir = path() / folder;
    hparams.crop_size = 1;
    hparams.sampling.drop_last = false;
    return ImageFolder::make(hparams);
  }
};

bool has_targets(const std::shared_ptr<Dataset>& dataset, const std::vector<int64_t>& targets) {
  return all_of(*dataset)["target"].equal(at::tensor(targets));
}

TrainerOptions options_for(std::shared_ptr<Dataset> train, std::shared_ptr<Dataset> val) {
  TrainerOptions options = toy_run(2_ep);
  torch::manual_seed(0);
  options.model = std::make_shared<Classifier>(
      torch::nn::Sequential(torch::nn::Flatten(), torch::nn::Linear(3, 3)));
  options.train_data = std::move(train);
  options.val_data = std::move(val);
  options.hparams.train_batch_size = 2;
  return options;
}

constexpr ImageReading skipping{.skip_broken = true};

}  // namespace

TEST_CASE("files and classes are listed in ImageFolder's order, without the strays") {
  const Photos photos{"d/b/9.jpg",
                      "d/b/10.JPEG",
                      "d/b/x/y/1.png",
                      "d/b/x-1/1.jpg",
                      "d/b/x/2.jpg",
                      "d/b/z.Jpg",
                      "d/B/1.jpg",
                      "d/a.jpg/1.jpg",
                      "elsewhere/1.jpg",
                      "d/loose.jpg",
                      "d/.ipynb_checkpoints/1.jpg"};
  for (const auto* stray : {"d/.DS_Store", "d/b/._9.jpg", "d/b/Thumbs.db", "d/b/notes.txt",
                            "d/b/jpg", "d/__MACOSX/b/._9.jpg"}) {
    photos.write(stray, "not an image");
  }
  fs::create_directory_symlink(photos / "elsewhere", photos / "d/c");
  fs::create_symlink(photos / "elsewhere/1.jpg", photos / "d/B/link.jpg");

  const detail::ImageIndex index = detail::index_classes(photos / "d", {});
  std::string listed;
  for (const auto file : index.files)
    listed += index.path_of(file).substr((photos / "d").string().size());
  CHECK(
      listed ==
      "/B/1.jpg/B/link.jpg/a.jpg/1.jpg/b/10.JPEG/b/9.jpg/b/z.Jpg/b/x/2.jpg/b/x-1/1.jpg/b/x/y/1.png"
      "/c/1.jpg");
  CHECK(has_targets(photos.open("d"), {0, 0, 1, 2, 2, 2, 2, 2, 2, 3}));
  CHECK(photos.open("d")->shape().num_classes == 4);
}

TEST_CASE("a folder of the wrong shape is an error that says what to do") {
  const Photos photos{"train/a/1.jpg", "val/a/1.jpg"};
  CHECK_FAILS(ConfigError, "needs datadir", ImageFolder::make());
  CHECK_FAILS(DataError, "nowhere, which is not a folder", photos.open("nowhere"));
  CHECK_FAILS(DataError, "look like splits", photos.open(""));
  CHECK_FAILS(DataError, "has no class folders", photos.open("val/a"));
  photos.write("val/b/notes.txt", "");
  CHECK_FAILS(DataError, "val/b has no .jpeg", photos.open("val"));
  fs::create_directory_symlink(photos / "train/a", photos / "train/a/again");
  CHECK_FAILS(DataError, "again leads back", photos.open("train"));
  CHECK_FAILS(ConfigError, "lesser number first", photos.open("val", {.crop_area = {0.9, 0.5}}));
  CHECK_FAILS(ConfigError, "only for evaluation", photos.open("val", {.resize_size = 9}));
  CHECK_FAILS(ConfigError, "only for training",
              photos.open("val", {.is_train = false, .crop_area = {0.5, 1}}));
}

TEST_CASE("evaluation inputs are torchvision's, in both datasets") {
  const Photos photos{"train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"};
  const ImageReading exact{.reduced_decoding = false};
  const auto imagenet = ImageNet::make({.is_train = false,
                                        .datadir = photos.path(),
                                        .resize_size = 18,
                                        .crop_size = 16,
                                        .reading = exact});
  const at::Tensor mean = at::tensor({0.485F, 0.456F, 0.406F}).view({3, 1, 1});
  const at::Tensor deviation = at::tensor({0.229F, 0.224F, 0.225F}).view({3, 1, 1});
  CHECK(largest_gap(255 * (all_of(*imagenet)["input"] * deviation + mean), recorded("centre")) <
        resize_tolerance);
  CHECK(has_targets(imagenet, {1}));
  CHECK(has_targets(ImageNet::make({.datadir = photos.path(), .crop_size = 8}), {0, 1}));

  const auto folder = ImageFolder::make({.datadir = photos / "val",
                                         .is_train = false,
                                         .crop_size = 16,
                                         .mean = {{0, 0.5, 1}},
                                         .std = {{1, 2, 4}},
                                         .reading = exact});
  CHECK(folder->shape().pixel_mean == std::vector{0.0F, 0.5F, 1.0F});
  CHECK(folder->shape().pixel_deviation == std::vector{1.0F, 2.0F, 4.0F});
  CHECK(largest_gap(as_bytes(all_of(*folder)["input"], *folder), recorded("centre")) <
        resize_tolerance);
}

TEST_CASE("a training crop depends on the key and the index, not on the batch") {
  const Photos photos{"a/1.jpg", "a/2.jpg", "a/3.jpg"};
  const auto train = ImageFolder::make({.datadir = photos.path(), .crop_size = 8});
  const at::Tensor together = batch_of(*train, {0, 1, 2}, 5)["input"];
  CHECK(together[2].equal(batch_of(*train, {2}, 5)["input"][0]));
  CHECK_FALSE(together[2].equal(batch_of(*train, {2}, 6)["input"][0]));
  CHECK_FALSE(together[2].equal(together[1]));
}

TEST_CASE("labels of an evaluation folder never shift in silence") {
  const Photos photos{"train/a/1.jpg", "train/b/1.jpg", "train/c/1.jpg",
                      "val/a/1.jpg",   "val/c/1.jpg",   "other/d/1.jpg"};
  CHECK_FAILS(ConfigError, "label 1 is 'c' in the evaluation set 'eval', but 'b' in training",
              Trainer(options_for(photos.open("train"), photos.open("val"))));
  const auto val = photos.open("val", {.classes_from = photos / "train"});
  CHECK(has_targets(val, {0, 2}));
  CHECK_NOTHROW(Trainer(options_for(photos.open("train"), val)));
  CHECK_FAILS(DataError, "has the class 'd', which",
              photos.open("other", {.classes_from = photos / "train"}));
}

TEST_CASE("a holdout is the rest's complement, and is not augmented") {
  const Photos photos{"a/1.jpg", "b/1.jpg", "c/1.jpg", "d/1.jpg", "e/1.jpg"};
  const Batch held = all_of(*photos.open("", {.holdout = {.holdout = 2, .use_holdout = true}}));
  const Batch rest = all_of(*photos.open("", {.holdout = {.holdout = 2}}));
  CHECK(at::cat({held["target"], rest["target"]}).msort().equal(at::arange(5)));
  CHECK(held["input"].equal(all_of(*photos.open("", {.is_train = false}))["input"].slice(0, 0, 2)));
}

TEST_CASE("the synthetic twin has the folder's size and classes, or those given") {
  const Photos photos{"a/1.jpg", "a/2.jpg", "b/1.jpg"};
  const SyntheticHparams on{.use_synthetic = true};
  const auto twin = photos.open("", {.holdout = {.holdout = 1}, .synthetic = on});
  CHECK(twin->size() == 2);
  CHECK(twin->shape().num_classes == 2);
  const auto given = photos.open("absent", {.synthetic = on, .synthetic_num_classes = 7});
  CHECK(given->size() == 10'000);
  CHECK(given->shape().num_classes == 7);
}

TEST_CASE("a broken image is an error that names it") {
  const Photos photos{"a/1.jpg"};
  const auto load = [&](const std::string& bytes) {
    photos.write("a/2.jpg", bytes);
    return all_of(*photos.open(""));
  };
  CHECK_FAILS(DataError, "a/2.jpg is truncated", load(image_file("photo.jpg").substr(0, 2000)));
  CHECK_FAILS(DataError, "a/2.jpg is empty", load(""));
  CHECK_FAILS(DataError, "a/2.jpg is neither", load("<html>Not found</html>"));
  CHECK_FAILS(DataError, "a/2.jpg is in the format GIF", load("GIF89a"));
  CHECK_FAILS(DataError, "skip_broken: true", load("\xff\xd8\xff\xd9"));
  std::string png = image_file("kinds/alpha.png");
  png[100] ^= 1;
  CHECK_FAILS(DataError, "a/2.jpg cannot be decoded as a PNG", load(png));
  CHECK_FAILS(DataError, "a/1.jpg has 101 x 75 pixels",
              batch_of(*photos.open("", {.reading = {.max_pixels = 7574}}), {0}));
  fs::create_symlink(photos / "gone", photos / "a/0.jpg");
  CHECK_FAILS(DataError, "a/0.jpg is a link to nothing", batch_of(*photos.open(""), {0}));

  photos.write("a/3.webp", "RIFF1234WEBPVP8 ");
  CHECK_FAILS(DataError, "a/3.webp is in the format WebP", photos.open(""));
}

TEST_CASE("skip_broken leaves evaluation exact, resumes exactly, and tells the count") {
  const Photos photos{"a/1.jpg", "a/2.jpg", "b/2.jpg", "c/1.jpg"};
  photos.write("b/1.jpg", image_file("photo.jpg").substr(0, 2000));
  photos.write("c/2.bmp", "BM");
  const auto options = [&] {
    return options_for(photos.open("", {.reading = skipping}),
                       photos.open("", {.is_train = false, .reading = skipping}));
  };
  CHECK(has_targets(options().val_data, {0, 0, 1, 2}));

  const auto recorder = std::make_shared<Recorder>();
  TrainerOptions logged = options();
  logged.loggers = {recorder};
  Trainer first(logged);
  first.step();
  first.step();
  Trainer second(options());
  second.restore_state(first.save_state());
  first.fit();
  second.fit();
  CHECK(weights_of(*second.state().model).equal(weights_of(*first.state().model)));

  REQUIRE(recorder->notices.size() == 2);
  CHECK(recorder->notices[0].starts_with("'train' has skipped 2 broken images"));
  CHECK(recorder->notices[1].starts_with("'eval' has skipped 2 broken images"));
  CHECK(recorder->notices[0] == doctest::Contains("b/1.jpg is truncated"));
}

TEST_CASE("skip_broken hides neither a folder of broken images nor a file that has gone") {
  const Photos photos{"a/1.jpg"};
  const auto train = photos.open("", {.reading = skipping});
  photos.write("a/1.jpg", "");
  CHECK_FAILS(DataError, "are broken", all_of(*train));
  CHECK_FAILS(DataError, "are broken", photos.open("", {.is_train = false, .reading = skipping}));
  fs::remove(photos / "a/1.jpg");
  CHECK_FAILS(DataError, "cannot read", all_of(*train));
}

}  // namespace composer::test::image_folder_test

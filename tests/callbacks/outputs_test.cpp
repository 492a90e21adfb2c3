#include <png.h>

#include <composer/base/detail/files.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/image_visualizer.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/run/benchmark.h>

#include <tests/callbacks/monitoring.h>

#include <tests/support/test.h>

namespace composer::test::outputs_test {
namespace {

struct Gallery : Recorder {
  std::vector<Image> images;
  void write_image(const Image& image, const Timestamp& /*time*/) override {
    images.push_back(image);
  }
};

/// [height, width, 3]
at::Tensor decode(const std::string& png) {
  png_image image{.version = PNG_IMAGE_VERSION};
  REQUIRE(png_image_begin_read_from_memory(&image, png.data(), png.size()) != 0);
  image.format = PNG_FORMAT_RGB;
  at::Tensor pixels = at::empty({image.height, image.width, 3}, at::kByte);
  REQUIRE(png_image_finish_read(&image, nullptr, pixels.data_ptr(), 0, nullptr) != 0);
  return pixels;
}

/// One of a grid's pictures of 4 x 5, which lie 2 pixels apart.
at::Tensor cell(const at::Tensor& grid, int64_t row, int64_t column) {
  return grid.narrow(0, row * 6, 4).narrow(1, column * 7, 5);
}

std::shared_ptr<Gallery> show(TrainerOptions options, const ImageVisualizerHparams& hparams,
                              const TemporaryFolder& folder) {
  auto gallery = std::make_shared<Gallery>();
  options.callbacks = {ImageVisualizer::make(hparams, {folder.path()})};
  options.loggers = {gallery};
  Trainer(options).fit();
  return gallery;
}

}  // namespace

TEST_CASE("export_for_inference writes the final weights") {
  const TemporaryFolder folder;
  TrainerOptions options = toy_run(2_ba);
  options.hparams.run_name = "mine";
  const std::string pattern = folder / "{run_name}/ba{batch}.safetensors";
  watch(options, {ExportForInference::make({}, {folder / "{run}"}),
                  ExportForInference::make({.save_path = pattern})});
  for (const char* name : {"{run}/model.safetensors", "mine/ba2.safetensors"}) {
    const auto twin = toy_model();
    twin->restore_state(read_safetensors((folder / name).string()));
    CHECK(weights_of(*twin).equal(weights_of(*options.model)));
  }
}

TEST_CASE("export_for_inference refuses what cannot work before it trains") {
  CHECK_FAILS(ConfigError, "use safetensors", ExportForInference::make({ExportFormat::onnx}));
  CHECK_FAILS(ConfigError, "{step} is no placeholder",
              ExportForInference::make({.save_path = "{step}.safetensors"}));
  const auto step = [](const std::string& path) {
    TrainerOptions options = toy_run(2_ba);
    options.callbacks = {ExportForInference::make({.save_path = path})};
    Trainer(options).step();
  };
  CHECK_FAILS(ConfigError, "is a folder", step("tests"));
  CHECK_FAILS(DataError, "README.md", step("README.md/model.safetensors"));
  CHECK_FAILS(ConfigError, "another format", step("model.onnx"));
  CHECK_FAILS(ConfigError, "nowhere://", step("nowhere://bucket/model.safetensors"));
}

TEST_CASE("a failed export costs no checkpoint, is made up for, and replaces no earlier file") {
  const TemporaryFolder folder;
  const auto run = [&](Time duration) {
    TrainerOptions options = toy_run(duration);
    options.hparams.run_name = "mine";
    options.hparams.load.autoresume = true;
    options.callbacks = {ExportForInference::make({}, {folder / "out"}),
                         CheckpointSaver::make({}, {folder.path()})};
    return options;
  };
  Trainer first(run(2_ba));
  std::filesystem::remove(folder / "out");
  folder.write("out", "in the way");
  CHECK_FAILS(DataError, "out", first.fit());
  first.close();

  std::filesystem::remove(folder / "out");
  Trainer(run(2_ba)).fit();
  const std::string saved =
      detail::read_file(folder / "checkpoints/ep0-ba2/model.safetensors", 9999);
  CHECK(detail::read_file(folder / "out/model.safetensors", 9999) == saved);
  Trainer(run(3_ba)).fit();
  CHECK(detail::read_file(folder / "out/model.1.safetensors", 9999) == saved);
}

TEST_CASE("a benchmark neither stops early nor writes over a run's files") {
  const TemporaryFolder folder;
  const std::string keys =
      "max_duration: 9ba\noutput_dir: " + folder.path().string() +
      "\ncallbacks: [export_for_inference, image_visualizer, profiler,\n"
      "            early_stopper: {monitor: Accuracy, dataloader_label: eval}]";
  benchmark(image_run("mlp", "[1, 4, 4]", 4, keys), {.warmup = 0, .steps = 2, .repeats = 1});
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("image_visualizer draws inputs for the loggers and as files") {
  const TemporaryFolder folder;
  const at::Tensor bytes = at::arange(10 * 3 * 4 * 5).remainder(256).view({10, 3, 4, 5});
  const at::Tensor labels = at::zeros({10}, at::kLong);
  TrainerOptions options = toy_run(3_ba);
  options.hparams.train_batch_size = 10;
  options.hparams.eval_interval = 3_ba;
  options.model =
      std::make_shared<Classifier>(chain({torch::nn::Flatten(), torch::nn::Linear(60, 2)}));
  options.train_data = TensorDataset::make((bytes - 100) / 50.0, labels, {.shuffle = false});
  options.evaluators = {{options.train_data, {.label = "a/b"}}};
  const auto gallery = show(options, {.interval = 2_ba, .num_images = 9}, folder);

  REQUIRE(gallery->images.size() == 3);
  const Image& first = gallery->images[0];
  CHECK(first.key == "Images/Train");
  CHECK(gallery->images[2].key == "Images/Eval/a/b");
  const at::Tensor grid = decode(first.png);
  CHECK(grid.sizes() == at::IntArrayRef{first.height, first.width, 3});
  CHECK(grid.sizes() == at::IntArrayRef{(2 * 6) - 2, (8 * 7) - 2, 3});
  CHECK(cell(grid, 0, 3).equal(bytes[3].permute({1, 2, 0}).to(at::kByte)));
  CHECK(cell(grid, 1, 0).equal(bytes[8].permute({1, 2, 0}).to(at::kByte)));
  for (const char* name : {"train-ba0.png", "train-ba2.png", "a_b-ba3.png"}) {
    CHECK(detail::read_file(folder / "images" / name, 1 << 20) == first.png);
  }

  options.evaluators.clear();
  options.train_data =
      TensorDataset::make(bytes.permute({0, 2, 3, 1}) / 2.0, labels, {.shuffle = false});
  CHECK(show(options, {.num_images = 9, .channels_last = true}, folder)->images.at(0).png ==
        first.png);
}

TEST_CASE("image_visualizer tints true and predicted classes") {
  const TemporaryFolder folder;
  const at::Tensor classes = at::zeros({4, 4, 5}, at::kLong);
  classes[1] = 1;
  classes[2] = -1;
  // It predicts class 1 everywhere.
  const torch::nn::Conv2d network(1, 2, 1);
  network->weight.detach().zero_();
  network->bias.detach().copy_(at::arange(2));
  TrainerOptions options = toy_run(1_ba);
  options.model = std::make_shared<Classifier>(network);
  options.train_data = TensorDataset::make(at::ones({4, 1, 4, 5}), classes, {.shuffle = false});
  const at::Tensor grid =
      decode(show(options, {.mode = ImageMode::segmentation}, folder)->images.at(0).png);
  CHECK(!cell(grid, 1, 0).equal(cell(grid, 0, 0)));
  CHECK(!cell(grid, 1, 0).equal(cell(grid, 2, 0)));
  CHECK(cell(grid, 1, 1).equal(cell(grid, 2, 1)));
  CHECK(cell(grid, 1, 2).equal(cell(grid, 0, 2)));
}

TEST_CASE("image_visualizer says once that the inputs are no images") {
  const TemporaryFolder folder;
  const auto gallery = show(toy_run(3_ba), {.interval = 1_ba}, folder);
  CHECK(gallery->images.empty());
  REQUIRE(gallery->notices.size() == 1);
  CHECK(gallery->notices[0] == doctest::Contains("shape [4, 3]"));
}

}  // namespace composer::test::outputs_test

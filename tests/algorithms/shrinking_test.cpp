// The algorithms that take pixels or samples out of a batch.
#include <composer/algorithms/colout.h>
#include <composer/algorithms/cutout.h>
#include <composer/algorithms/progressive_resizing.h>
#include <composer/algorithms/registry.h>
#include <composer/algorithms/selective_backprop.h>
#include <composer/hparams/registry.h>

#include <tests/algorithms/batches.h>

#include <tests/support/test.h>

namespace composer::test::shrinking_test {

using doctest::Approx;

namespace {

using Sizes = std::vector<int64_t>;

constexpr std::array formats{at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast};

at::Tensor labels(int64_t count) { return at::arange(count).remainder(3); }

/// Each channel of an image is its mask.
TrainerOptions mask_run(const AlgorithmList& algorithms) {
  const at::Tensor masks = wavy({2, 12, 16}).add(1).round().to(at::kLong);
  return image_run(algorithms, masks.unsqueeze(1).repeat({1, 3, 1, 1}).to(at::kFloat), masks, 3_ba);
}

void check_masks_follow(const std::shared_ptr<Algorithm>& algorithm, const Sizes& sizes) {
  const std::vector<Batch> seen = batches_seen(mask_run({algorithm}));
  CHECK(seen.size() == 3);
  for (const Batch& batch : seen) {
    CHECK(batch[1].sizes().vec() == sizes);
    CHECK(batch[1].equal(batch[0].select(1, 2).to(at::kLong)));
  }
}

}  // namespace

TEST_CASE("cutout, colout and crops give what Composer gives from the same draws") {
  const at::Tensor masks = counting({5, 11, 14}).to(at::kLong);
  for (const auto format : formats) {
    const at::Tensor images = counting({5, 2, 11, 14}).contiguous(format);
    for (int seed = 0; seed < 20; ++seed) {
      for (const bool uniform : {false, true}) {
        RandomStream random = seeded(seed);
        const at::Tensor holed = cutout(
            images, draw_cutout(images, {.num_holes = 2, .uniform_sampling = uniform}, random));
        CHECK(digest(holed).equal(recorded_batches(fmt::format("cutout/{:d}", uniform))[seed]));
        CHECK(holed.is_contiguous(format));
      }
      RandomStream random = seeded(seed);
      const ColOutDraw draw = draw_colout(images, {.p_row = 0.2, .p_col = 0.4}, random);
      CHECK(digest(colout(images, draw)).equal(recorded_batches("colout/images")[seed]));
      CHECK(digest(colout(masks, draw)).equal(recorded_batches("colout/masks")[seed]));
      CHECK(colout(images, draw).is_contiguous(format));

      random = seeded(seed);
      CHECK(
          digest(draw_crop(images, 0.6, random).of(images)).equal(recorded_batches("crop")[seed]));
    }
  }
}

TEST_CASE("resizing gives Composer's pixels") {
  const at::Tensor masks = counting({5, 11, 14}).to(at::kLong);
  for (const auto format : formats) {
    const at::Tensor images = counting({5, 2, 11, 14}).contiguous(format);
    for (int i = 0; i < 18; ++i) {
      const double scale = (i + 2) / 20.0;
      CAPTURE(scale);
      CHECK(digest(resize_images(images, scale)).equal(recorded_batches("resize/images")[i]));
      CHECK(digest(resize_images(masks, scale)).equal(recorded_batches("resize/masks")[i]));
      CHECK(resize_images(images, scale).is_contiguous(format));
    }
  }
}

TEST_CASE("resizing picks PyTorch's pixels at every snapped size") {
  for (const int64_t side : {28, 32, 176, 224}) {
    const at::Tensor image = counting({1, 1, side, side});
    for (int64_t width = 2; width < side; width += 2) {
      const double scale = static_cast<double>(width) / static_cast<double>(side);
      CHECK(resize_images(image, scale)
                .equal(at::upsample_nearest2d(image, {width, width}, scale, scale)));
    }
  }
}

TEST_CASE("progressive resizing follows Composer's schedule, and logs it") {
  const auto resizing = ProgressiveResizing::make(
      {.initial_scale = 0.3, .finetune_fraction = 0.25, .delay_fraction = 0.2});
  TrainerOptions options = image_run({resizing}, wavy({2, 3, 24, 32}), labels(2), 20_ba);
  const auto log = std::make_shared<Recorder>();
  options.loggers = {log};
  const std::vector<Batch> seen = batches_seen(options);
  const at::Tensor& expected = recorded_batches("schedule");
  int column = 0;
  for (const std::string key : {"height", "width", "scale_factor"}) {
    const at::Tensor logged = at::tensor(log->values("progressive_resizing/" + key));
    CHECK(logged.allclose(expected.select(1, column++), 0, 1e-12));
  }
  CHECK(seen.front()[0].sizes().vec() == Sizes{2, 3, 6, 8});
}

TEST_CASE("progressive resizing has no gaps at its extremes") {
  const ProgressiveResizingHparams no_growth{.finetune_fraction = 0.3, .delay_fraction = 0.7};
  CHECK(progressive_scale(0.69, no_growth) == 0.5);
  CHECK(progressive_scale(0.7, no_growth) == 1);
  CHECK(snap_scale(0, 32, 4) == 0.125);
  CHECK(snap_scale(1, 25, 4) == 1);
  CHECK(snap_scale(0.5, 3, 4) == 1);
  CHECK(resize_images(at::ones({1, 1, 49, 49}), snap_scale(0.33, 49, 4)).size(3) == 16);
  CHECK_FAILS(ConfigError, "more than all of training",
              ProgressiveResizing::make({.finetune_fraction = 0.6}));
}

TEST_CASE("masks follow their images") {
  check_masks_follow(ColOut::make({.p_row = 0.25, .p_col = 0.5}), {2, 9, 8});
  check_masks_follow(ColOut::make({.p_row = 1, .p_col = 0}), {2, 1, 16});
  for (const ResizeMode mode : {ResizeMode::resize, ResizeMode::crop}) {
    check_masks_follow(
        ProgressiveResizing::make({.mode = mode, .delay_fraction = 0.8, .resize_targets = true}),
        {2, 6, 8});
  }
  CHECK_FAILS(Error, "do not fit logits",
              batches_seen(mask_run({ColOut::make({.resize_target = ResizeTarget::never})})));
}

TEST_CASE("resizing, colout and cutout apply in that order, however they are listed") {
  AlgorithmList algorithms{CutOut::make(), ProgressiveResizing::make(), ColOut::make()};
  const auto first_input = [&] {
    return batches_seen(image_run(algorithms, counting({2, 3, 32, 32}), labels(2))).front()[0];
  };
  const at::Tensor input = first_input();
  CHECK(input.sizes().vec() == Sizes{2, 3, 13, 13});
  CHECK(input.eq(0).any().item<bool>());
  std::ranges::reverse(algorithms);
  CHECK(first_input().equal(input));
}

TEST_CASE("colout without batch draws for each image") {
  const at::Tensor images = counting({1, 3, 10, 10}).repeat({2, 1, 1, 1});
  const at::Tensor input =
      batches_seen(image_run({ColOut::make({.batch = false})}, images, labels(2))).front()[0];
  CHECK(input.sizes().vec() == Sizes{2, 3, 8, 8});
  CHECK_FALSE(input[0].equal(input[1]));

  TrainerOptions options = image_run({ColOut::make({.batch = false})}, images, labels(2));
  options.train_data =
      std::make_shared<DescribedData>(images, labels(2), DataShape{.labels_per_pixel = true});
  CHECK_FAILS(ConfigError, "masks cannot follow", batches_seen(options));
  CHECK_FAILS(ConfigError, "set batch to true",
              ColOut::make({.batch = false, .resize_target = ResizeTarget::always}));
  CHECK_FAILS(ConfigError, "first field", ColOut::make({.batch = false, .input_key = "2"}));
}

TEST_CASE("the image algorithms refuse other inputs, before training if the data tells") {
  Registry registry;
  register_algorithms(registry);
  for (const std::string name :
       {"augmix", "colout", "cutmix", "cutout", "progressive_resizing", "randaugment"}) {
    for (const bool tells : {true, false}) {
      bool started = false;
      TrainerOptions options = toy_run(1_ba);
      if (!tells) {
        options.train_data = std::make_shared<DescribedData>(wavy({4, 3}), labels(4), DataShape{});
      }
      options.algorithms = {registry.choose<Algorithm>(name).build()};
      options.callbacks = {on(Event::epoch_start, [&](State& /*state*/) { started = true; })};
      CHECK_FAILS(ConfigError, (name + " needs images").c_str(), Trainer(options).fit());
      CHECK(started == !tells);
    }
  }
}

TEST_CASE("targets without pixels cannot be resized") {
  const auto train = [](const std::shared_ptr<Algorithm>& algorithm) {
    return batches_seen(image_run({algorithm}, wavy({2, 3, 8, 8}), labels(2)));
  };
  CHECK_FAILS(ConfigError, "colout.resize_target",
              train(ColOut::make({.resize_target = ResizeTarget::always})));
  CHECK_FAILS(ConfigError, "progressive_resizing.resize_targets",
              train(ProgressiveResizing::make({.resize_targets = true})));
}

TEST_CASE("selective backprop picks what Composer picks from the same draws") {
  Classifier model(torch::nn::Sequential(torch::nn::Functional(
      [](const at::Tensor& images) { return images.flatten(2).select(2, 0); })));
  const Batch batch{{"input", wavy({16, 3, 4, 6})}, {"target", labels(16)}};
  const auto kept = [&](int seed, double keep, double scale) {
    RandomStream random = seeded(seed);
    const at::Tensor ranks = draw_loss_ranks(16, keep, random);
    return select_using_loss(model, batch, ranks, scale)[0].flatten(1).select(1, 0);
  };
  for (int i = 0; i < 20; ++i) {
    CHECK(kept(i, 0.5, 1).allclose(recorded_batches("selective/whole")[i]));
    CHECK(kept(i, 0.3, 0.5).allclose(recorded_batches("selective/scaled")[i]));
    CHECK(should_selective_backprop(i / 20.0, i, {.start = 0.25, .end = 0.8, .interrupt = 3}) ==
          recorded_batches("selective/when")[i].item<bool>());
  }
}

TEST_CASE("a loss rank is kept in proportion to its weight") {
  // Keeping one of three, the weights are (1/6)^2, (3/6)^2 and (5/6)^2.
  RandomStream random = seeded(0);
  std::array<double, 3> shares{};
  constexpr int draws = 4000;
  for (int i = 0; i < draws; ++i) {
    shares.at(draw_loss_ranks(3, 1.0 / 3, random).item<int>()) += 1.0 / draws;
  }
  CHECK(shares[0] == Approx(1.0 / 35).epsilon(0.01));
  CHECK(shares[2] == Approx(25.0 / 35).epsilon(0.01));
  CHECK(draw_loss_ranks(100, 1e-6, random).item<int>() == 99);
}

TEST_CASE("selective backprop leaves BatchNorm alone and resumes with dropout") {
  const auto run = [](Precision precision) {
    const AlgorithmList algorithms{SelectiveBackprop::make({.start = 0, .end = 0.75}),
                                   ProgressiveResizing::make({.delay_fraction = 0.8})};
    TrainerOptions options = image_run(algorithms, wavy({16, 3, 8, 8}), labels(16), 4_ep);
    torch::manual_seed(0);
    options.model = std::make_shared<Classifier>(torch::nn::Sequential(
        torch::nn::BatchNorm2d(3), torch::nn::Dropout(0.5), torch::nn::Conv2d(3, 3, 1),
        torch::nn::AdaptiveAvgPool2d(1), torch::nn::Flatten()));
    options.hparams.train_batch_size = 8;
    options.hparams.precision = precision;
    return options;
  };
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    const TrainerOptions options = run(precision);
    Sizes samples;
    for (const Batch& batch : batches_seen(options)) samples.push_back(batch[1].size(0));
    CHECK(samples == Sizes{4, 8, 4, 8, 4, 8, 8, 8});
    CHECK(options.model->tensors().at("0.num_batches_tracked").item<int>() == 8);

    Trainer first(run(precision));
    first.step();
    first.step();
    Trainer second(run(precision));
    second.restore_state(first.save_state());
    second.fit();
    CHECK(weights_of(*second.state().model).equal(weights_of(*options.model)));
  }
}

TEST_CASE("selective backprop refuses to scale what has no sides") {
  TrainerOptions options = toy_run(1_ba);
  options.algorithms = {SelectiveBackprop::make({.scale_factor = 0.5})};
  CHECK_FAILS(ConfigError, "cannot be scaled", Trainer(options).fit());
  CHECK_FAILS(ConfigError, "comes after end", SelectiveBackprop::make({.start = 0.95}));
}

}  // namespace composer::test::shrinking_test

#include <array>

#include <composer/algorithms/augmix.h>
#include <composer/algorithms/image_ops.h>
#include <composer/algorithms/randaugment.h>

#include <tests/algorithms/batches.h>

#include <tests/support/test.h>

namespace composer::test::augmenting_test {
namespace {

at::Tensor picture(int64_t channels = 3) { return recorded_batches("image").slice(0, 0, channels); }

/// The same picture eight times.
at::Tensor pictures() { return picture().repeat({8, 1, 1, 1}); }
at::Tensor labels() { return at::arange(8).remainder(3); }

/// The first batch, which the model need not be able to take.
at::Tensor first_input(const std::shared_ptr<Algorithm>& algorithm, const at::Tensor& images,
                       const DataShape& shape = {}) {
  at::Tensor seen;
  TrainerOptions options = image_run({algorithm}, images, labels());
  options.train_data = std::make_shared<DescribedData>(images, labels(), shape);
  options.callbacks = {on(Event::after_dataloader, [&](State& state) {
    seen = state.batch[0];
    state.batch.set(0, seen.to(at::kFloat));
  })};
  Trainer(options).fit();
  return seen;
}

}  // namespace

TEST_CASE("each image operation gives Pillow's bytes") {
  constexpr std::array<double, 13> amounts{0,     0,    3,   -17, 100, 0.23, -0.11,
                                           -0.25, 0.25, 2.7, 0.6, 1.3, 4.2};
  for (const int channels : {1, 3}) {
    for (int kind = 0; kind < std::ssize(amounts); ++kind) {
      CAPTURE(channels);
      CAPTURE(kind);
      const std::array ops{ImageOp{static_cast<ImageOp::Kind>(kind), amounts[kind]}};
      const at::Tensor expected = recorded_batches(fmt::format("pillow/{}", channels))[kind];
      CHECK(apply_image_ops(picture(channels), ops).ne(expected).sum().item<int>() == 0);
      CHECK(apply_image_ops(at::full({channels, 1, 1}, 7, at::kByte), ops).numel() == channels);
    }
  }
  CHECK_FAILS(ConfigError, "need uint8", apply_image_ops(at::zeros({3, 4, 4}), {}));
}

TEST_CASE("randaugment and augmix give Composer's bytes from the same draws") {
  for (const auto& set : enum_names(AugmentationSet::all)) {
    for (const int channels : {1, 3}) {
      const std::string key = fmt::format("/{}/{}", set.name, channels);
      for (int seed = 0; seed < 60; ++seed) {
        CAPTURE(key);
        CAPTURE(seed);
        RandomStream random = seeded(seed);
        const at::Tensor chained =
            randaugment(picture(channels), {.augmentation_set = set.value}, random);
        CHECK(digest(chained)[2].item<int64_t>() ==
              recorded_batches("randaugment" + key)[seed].item<int64_t>());

        random = seeded(seed);
        const AugMixDraw draw = draw_augmix({.alpha = 0.7, .augmentation_set = set.value}, random);
        CHECK(digest(augmix(picture(channels), draw))[2].item<int64_t>() ==
              recorded_batches("augmix" + key)[seed].item<int64_t>());
      }
    }
  }
}

TEST_CASE("normalised images are augmented as their bytes are") {
  const DataShape shape{.pixel_mean = {0.5, 0.4, 0.3}, .pixel_deviation = {0.2, 0.25, 0.3}};
  const auto normalised = [&](const at::Tensor& bytes) {
    return ((bytes / 255) - at::tensor(shape.pixel_mean).view({3, 1, 1})) /
           at::tensor(shape.pixel_deviation).view({3, 1, 1});
  };
  for (const auto& algorithm : AlgorithmList{RandAugment::make(), AugMix::make()}) {
    const at::Tensor bytes = first_input(algorithm, pictures());
    CHECK_FALSE(bytes[0].equal(bytes[1]));
    const at::Tensor images = normalised(pictures()).contiguous(at::MemoryFormat::ChannelsLast);
    CHECK(first_input(algorithm, images, shape).allclose(normalised(bytes), 0, 1e-5));
  }
}

TEST_CASE("without a known normalisation, an image's own range stands for the bytes") {
  at::Tensor bytes = pictures();
  bytes.flatten(1).select(1, 0).fill_(0);
  bytes.flatten(1).select(1, 1).fill_(255);
  const auto stretched = [](const at::Tensor& image) { return (image.to(at::kDouble) / 51) - 2; };
  const auto algorithm = RandAugment::make();
  CHECK(first_input(algorithm, stretched(bytes))
            .allclose(stretched(first_input(algorithm, bytes)), 0, 1e-5));
  CHECK(first_input(algorithm, at::ones({8, 3, 4, 4})).eq(1).all().item<bool>());
}

TEST_CASE("a transform applies once, and only to the training batches of its own run") {
  const at::Tensor images = pictures().to(at::kFloat);
  TrainerOptions options = image_run({RandAugment::make()}, images, labels(), 3_ba);
  const std::vector<Batch> straight = batches_seen(options);
  CHECK_FALSE(straight[0][0].equal(straight[1][0]));

  at::Tensor last;
  TrainerOptions again = options;
  again.callbacks = {on(Event::batch_end, [&](State& state) {
    last = state.batch[0];
    state.stop_requested = true;
  })};
  {
    Trainer trainer(std::move(again));
    for (int i = 0; i < 3; ++i) trainer.fit();
  }
  CHECK(last.equal(straight[2][0]));

  options.algorithms = {AugMix::make()};
  options.val_data = options.train_data;
  options.callbacks = {on(Event::eval_batch_start, [&](State& state) { last = state.batch[0]; })};
  Trainer(options).fit();
  CHECK(last.equal(images));
  CHECK_FALSE(batches_seen(options).front()[0].equal(images));
  options.algorithms.clear();
  CHECK(batches_seen(options).front()[0].equal(images));
}

TEST_CASE("augmenting refuses masks and odd channels") {
  for (const auto& algorithm : AlgorithmList{RandAugment::make(), AugMix::make()}) {
    CHECK_FAILS(ConfigError, "would not follow",
                first_input(algorithm, pictures(), {.labels_per_pixel = true}));
    CHECK_FAILS(
        ConfigError, "would not follow",
        batches_seen(image_run({algorithm}, wavy({2, 3, 4, 4}), at::zeros({2, 4, 4}, at::kLong))));
    CHECK_FAILS(ConfigError, "these have 4", first_input(algorithm, wavy({8, 4, 5, 5})));
  }
}

}  // namespace composer::test::augmenting_test

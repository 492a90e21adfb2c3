#include <composer/algorithms/cutmix.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/mixing.h>
#include <composer/algorithms/mixup.h>

#include <tests/algorithms/batches.h>

#include <tests/support/test.h>

namespace composer::test::mixing_test {

using doctest::Approx;

namespace {

at::Tensor six_images() { return wavy({6, 3, 8, 8}); }
at::Tensor six_labels() { return at::tensor({0, 1, 2, 2, 1, 0}, at::kLong); }

Pairing mixup_pairing(const State& state, double alpha) {
  RandomStream random(state.random_key("mixup"));
  return draw_mixup(6, alpha, random);
}

CutMixDraw cutmix_draw(const State& state) {
  RandomStream random(state.random_key("cutmix"));
  return draw_cutmix(six_images(), {}, random);
}

at::Tensor by_hand(const at::Tensor& values, const Pairing& pairing) {
  return ((1 - pairing.share) * values) + (pairing.share * values.index({pairing.partners}));
}

/// Trains, and compares each batch's loss with `expected` of the state.
void check_losses(TrainerOptions options, const std::function<at::Tensor(const State&)>& expected) {
  int checks = 0;
  options.hparams.max_duration = 4_ba;
  options.callbacks = {on(Event::after_train_batch, [&](State& state) {
    CHECK(state.loss.read() == Approx(expected(state).item<double>()).epsilon(1e-6));
    ++checks;
  })};
  Trainer(options).fit();
  CHECK(checks == 4);
}

at::Tensor soft_loss(const State& state, const at::Tensor& wanted) {
  return -(state.outputs["logits"].log_softmax(1) * wanted).sum() / wanted.sum();
}

}  // namespace

TEST_CASE("mixup gives what Composer gives from the same draws") {
  for (int seed = 0; seed < 20; ++seed) {
    RandomStream random = seeded(seed);
    const Pairing pairing = draw_mixup(5, 0.4, random);
    CHECK(pairing.partners.equal(recorded_batches("mixup/partners")[seed]));
    CHECK(pairing.share == Approx(recorded_batches("mixup/share")[seed].item<double>()));
    CHECK(mix_values(counting({5, 3}), pairing)
              .allclose(recorded_batches("mixup/inputs")[seed], 1e-6, 0));
  }
}

TEST_CASE("cutmix gives what Composer gives from the same draws, in either layout") {
  for (const auto format : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
    const at::Tensor images = counting({5, 2, 11, 14}).contiguous(format);
    for (const bool uniform : {false, true}) {
      const std::string key = fmt::format("cutmix/{:d}/", uniform);
      for (int seed = 0; seed < 20; ++seed) {
        RandomStream random = seeded(seed);
        const CutMixDraw draw = draw_cutmix(images, {.uniform_sampling = uniform}, random);
        CHECK(digest(cutmix(images, draw)).equal(recorded_batches(key + "images")[seed]));
        CHECK(draw.pairing.partners.equal(recorded_batches(key + "partners")[seed]));
        CHECK(1 - draw.pairing.share ==
              Approx(recorded_batches(key + "kept")[seed].item<double>()));
        CHECK(cutmix(images, draw).is_contiguous(format));
        CHECK(mix_values(images, draw.pairing).is_contiguous(format));
      }
    }
  }
}

TEST_CASE("mixup's share follows Beta(alpha, alpha), and any partner is as likely") {
  constexpr int draws = 5000;
  for (const double alpha : {0.001, 0.2, 1.0, 8.0}) {
    CAPTURE(alpha);
    RandomStream random = seeded(0);
    double variance = 0;
    double unmoved = 0;
    for (int i = 0; i < draws; ++i) {
      const Pairing pairing = draw_mixup(3, alpha, random);
      variance += std::pow(pairing.share - 0.5, 2) / draws;
      unmoved += pairing.partners.const_data_ptr<int64_t>()[0] == 0 ? 1.0 / draws : 0;
    }
    CHECK(variance * 4 * ((2 * alpha) + 1) == Approx(1).epsilon(0.03));
    CHECK(unmoved == Approx(1.0 / 3).epsilon(0.02));
  }
  RandomStream random = seeded(0);
  CHECK(draw_mixup(3, 0, random).share == 0);
  CHECK_FAILS(ConfigError, "alpha is -1", draw_mixup(3, -1, random));
}

TEST_CASE("mixup, cutmix and label smoothing together match a hand calculation") {
  // An ignored label is a row of zeros.
  const at::Tensor labels = at::tensor({0, -100, 2, 2, 1, 0}, at::kLong);
  const at::Tensor one_hot = labels.unsqueeze(1).eq(at::arange(3)).to(at::kFloat);
  for (const bool interpolate : {false, true}) {
    CAPTURE(interpolate);
    const AlgorithmList algorithms{MixUp::make({.alpha = 2}),
                                   CutMix::make({.interpolate_loss = interpolate}),
                                   LabelSmoothing::make({.smoothing = 0.3})};
    check_losses(image_run(algorithms, six_images(), labels), [&](const State& state) {
      const Pairing pairing = mixup_pairing(state, 2);
      const CutMixDraw draw = cutmix_draw(state);
      CHECK(state.batch[0].allclose(cutmix(by_hand(six_images(), pairing), draw), 0, 1e-6));
      const at::Tensor mixed = by_hand(by_hand(one_hot, pairing), draw.pairing);
      return soft_loss(state, (0.7 * mixed) + (0.1 * mixed.sum(1, true)));
    });
  }
}

TEST_CASE("class probabilities are mixed as values") {
  const at::Tensor probabilities = wavy({6, 3}).softmax(1);
  check_losses(image_run({CutMix::make()}, six_images(), probabilities), [&](const State& state) {
    return soft_loss(state, by_hand(probabilities, cutmix_draw(state).pairing));
  });
}

TEST_CASE("a regressor's mixup mixes the targets, or with interpolate_loss the losses") {
  const at::Tensor targets = counting({6, 1});
  for (const bool interpolate : {false, true}) {
    TrainerOptions options = image_run({MixUp::make({.alpha = 2, .interpolate_loss = interpolate})},
                                       wavy({6, 4}), targets);
    options.model = std::make_shared<Regressor>(torch::nn::Linear(4, 1));
    check_losses(options, [&](const State& state) {
      const Pairing pairing = mixup_pairing(state, 2);
      const auto loss = [&](const at::Tensor& wanted) {
        return at::mse_loss(state.outputs["predictions"], wanted);
      };
      if (!interpolate) return loss(by_hand(targets, pairing));
      return at::lerp(loss(targets), loss(targets.index({pairing.partners})), pairing.share);
    });
  }
}

TEST_CASE("mixing gives one update however it is done, ordered or microbatched") {
  const auto weights = [](const AlgorithmList& algorithms, int64_t parts) {
    TrainerOptions options =
        image_run(algorithms, six_images(), at::tensor({0, -100, 2, 2, -1, 1}, at::kLong), 4_ba);
    options.hparams.grad_accum = {parts};
    options.hparams.compute_training_metrics = true;
    return trained_weights(options);
  };
  const auto mixup = MixUp::make({.alpha = 2});
  const auto interpolating = MixUp::make({.alpha = 2, .interpolate_loss = true});
  const auto smoothing = LabelSmoothing::make();
  const at::Tensor expected = weights({CutMix::make(), mixup, smoothing}, 1);
  CHECK(weights({smoothing, CutMix::make(), mixup}, 6).allclose(expected, 0, 1e-6));
  CHECK(weights({interpolating, CutMix::make(), smoothing}, 1).allclose(expected, 0, 1e-6));
  CHECK(weights({smoothing, interpolating, CutMix::make()}, 3).allclose(expected, 0, 1e-6));
  CHECK_FALSE(weights({CutMix::make(), smoothing}, 1).allclose(expected, 0, 1e-4));
}

TEST_CASE("cutmix pastes its box into masks, also when mixup has mixed them") {
  const at::Tensor masks = counting({6, 8, 8}).square().remainder(7).remainder(3).to(at::kLong);
  const at::Tensor one_hot = at::one_hot(masks).movedim(-1, 1).to(at::kFloat);
  check_losses(image_run({MixUp::make({.alpha = 2}), CutMix::make()}, six_images(), masks),
               [&](const State& state) {
                 const at::Tensor mixed = by_hand(one_hot, mixup_pairing(state, 2));
                 return soft_loss(state, cutmix(mixed, cutmix_draw(state)));
               });
  const auto interpolating = CutMix::make({.interpolate_loss = true});
  CHECK_FAILS(ConfigError, "no two losses",
              batches_seen(image_run({interpolating}, six_images(), masks)));
  CHECK_FAILS(ConfigError, "the same height and width",
              batches_seen(image_run({CutMix::make()}, wavy({6, 3, 4, 4}), masks)));
}

TEST_CASE("mixing says what it cannot do") {
  CHECK_FAILS(ConfigError, "only one algorithm can interpolate",
              Trainer(image_run({MixUp::make({.interpolate_loss = true}),
                                 CutMix::make({.interpolate_loss = true})},
                                six_images(), six_labels())));
  CHECK_FAILS(ConfigError, "mixup needs floating-point inputs",
              batches_seen(image_run({MixUp::make()}, six_images().to(at::kLong), six_labels())));
  CHECK_FAILS(ConfigError, "cutmix needs images",
              batches_seen(image_run({CutMix::make()}, wavy({6, 4}), six_labels())));
  CHECK_FAILS(
      Error, "no field 'label'",
      batches_seen(image_run({MixUp::make({.target_key = "label"})}, six_images(), six_labels())));
}

}  // namespace composer::test::mixing_test

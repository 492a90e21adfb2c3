#include <cmath>
#include <fstream>
#include <vector>

#include <nlohmann/json.hpp>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/data/tensor_dataset.h>
#include <composer/metrics/dice.h>
#include <composer/metrics/segmentation.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::segmentation_test {
namespace {

namespace F = torch::nn::functional;

auto about(double value) { return doctest::Approx(value).epsilon(1e-5).scale(0); }
double value_of(const at::Tensor& tensor) { return tensor.item<double>(); }

/// Composer's results, written by scripts/record/vision.py. Some labels are -1.
struct Recorded {
  nlohmann::json results = nlohmann::json::parse(std::ifstream("tests/metrics/segmentation.json"));
  at::Tensor logits = at::tensor(results["logits"].get<std::vector<float>>()).view({3, 5, 4, 6});
  at::Tensor labels = at::tensor(results["labels"].get<std::vector<int64_t>>()).view({3, 4, 6});
};

double score(const Metric& metric, const at::Tensor& logits, const Batch::Value& targets) {
  return value_of(
      metric.compute(metric.tally({{"logits", logits}}, {{"input", logits}, {"target", targets}})));
}

TEST_CASE("the dice loss and its gradient are Composer's, with every set of options") {
  const Recorded recorded;
  REQUIRE(recorded.results["dice"].size() == 32);
  for (const auto& row : recorded.results["dice"]) {
    CAPTURE(row.dump());
    const auto flags = row[0].get<std::vector<bool>>();
    const at::Tensor logits = recorded.logits.clone().requires_grad_();
    const at::Tensor loss =
        dice_loss(logits, {recorded.labels}, {flags[0], flags[1], flags[2], flags[3], flags[4]});
    loss.backward();
    CHECK(value_of(loss) == about(row[1].get<double>()));
    CHECK(value_of(logits.grad().norm()) == about(row[2].get<double>()));
  }
}

TEST_CASE("the dice loss is zero where no label counts, and refuses labels that do not fit") {
  for (const bool ignore_absent_classes : {false, true}) {
    const at::Tensor logits = at::randn({2, 3, 4, 4}).requires_grad_();
    const at::Tensor loss = dice_loss(logits, {at::full({2, 4, 4}, -1, at::kLong)},
                                      {.ignore_absent_classes = ignore_absent_classes});
    loss.backward();
    CHECK(value_of(loss) == 0);
    CHECK(value_of(logits.grad().norm()) == 0);
  }
  const at::Tensor logits = at::zeros({2, 3, 4, 4});
  CHECK_FAILS(Error, "label 3 is out of range",
              dice_loss(logits, {at::full({2, 4, 4}, 3, at::kLong)}));
  CHECK_FAILS(Error, "do not fit", dice_loss(logits, {at::zeros({2}, at::kLong)}));
}

TEST_CASE("mean IoU is Composer's, however the samples are cut") {
  const Recorded recorded;
  const MIoU metric;
  const auto expected = recorded.results["miou"].get<double>();
  CHECK(score(metric, recorded.logits, recorded.labels) == about(expected));

  const auto tally = [&](int64_t begin, int64_t end) {
    const Batch part =
        Batch{{"input", recorded.logits}, {"target", recorded.labels}}.slice(begin, end);
    return metric.tally({{"logits", part[0]}}, part);
  };
  CHECK(value_of(metric.compute(metric.merge(tally(0, 1), tally(1, 3)))) == about(expected));
  CHECK(std::isnan(score(metric, recorded.logits, at::full_like(recorded.labels, -1))));
}

TEST_CASE("mean IoU weighs mixed labels by their shares") {
  // Both pixels are guessed to be of class 0, which 1.75 are. Class 1 has 0.25 pixels and no hit.
  const at::Tensor logits = at::tensor({1.0F, 1.0F, 0.0F, 0.0F}).view({1, 2, 1, 2});
  const ClassTargets targets{.labels = at::tensor({0, 0}).view({1, 1, 2}),
                             .mixed = {{at::tensor({0, 1}).view({1, 1, 2}), 0.25}}};
  CHECK(score(MIoU(), logits, targets) == about(100 * (1.75 / 2) / 2));
}

TEST_CASE("a segmenter's losses and metrics leave out ignore_index") {
  const Recorded recorded;
  const at::Tensor bytes = recorded.labels.masked_fill(recorded.labels.lt(0), 255).to(at::kByte);
  const Batch batch{{"input", recorded.logits}, {"target", bytes}};
  Segmenter model(torch::nn::Identity(),
                  {.ignore_index = 255, .cross_entropy_weight = 0.5, .dice_weight = 3});
  const double entropy = value_of(F::cross_entropy(recorded.logits, recorded.labels,
                                                   F::CrossEntropyFuncOptions().ignore_index(-1)));
  const NamedTensors terms = model.loss(model.forward(batch), batch);
  CHECK(terms.size() == 2);
  CHECK(value_of(terms.at("cross_entropy")) == about(0.5 * entropy));
  // The row of `batch` and `ignore_absent_classes`.
  CHECK(value_of(terms.at("dice")) == about(3 * recorded.results["dice"][3][1].get<double>()));
  CHECK(model.loss_couples_samples());
  CHECK(score(*model.metrics()[0], recorded.logits, bytes) == about(entropy));
  CHECK(score(*model.metrics()[1], recorded.logits, bytes) ==
        about(recorded.results["miou"].get<double>()));
  CHECK_FAILS(ConfigError, "there is no loss",
              Segmenter(torch::nn::Identity(), {.cross_entropy_weight = 0}));
}

TEST_CASE("a segmenter takes smoothed and mixed labels as the probabilities that they stand for") {
  const Recorded recorded;
  const at::Tensor labels = recorded.labels.clamp_min(0);
  const auto one_hot = [](const at::Tensor& t) { return at::one_hot(t, 5).movedim(-1, 1); };
  const at::Tensor dense = 0.9 * (0.75 * one_hot(labels) + 0.25 * one_hot(labels.flip(0))) + 0.02;
  const ClassTargets symbolic{labels, 0.1, {{labels.flip(0), 0.25}}};

  Segmenter model(torch::nn::Identity(), {.dice_weight = 1});
  const NamedTensors terms =
      model.loss({{"logits", recorded.logits}}, {{"input", recorded.logits}, {"target", symbolic}});
  CHECK(value_of(terms.at("cross_entropy")) ==
        about(value_of(F::cross_entropy(recorded.logits, dense))));
  CHECK(value_of(terms.at("dice")) ==
        about(value_of(dice_loss(recorded.logits, {dense}, {.batch = true}))));
}

TEST_CASE("a segmenter's update is the same in microbatches with unequal counts of labels") {
  const Recorded recorded;
  const at::Tensor labels = recorded.labels.clone();
  labels[0].fill_(9);
  labels[1][0].fill_(9);
  const auto train = [&](int64_t microbatch_size) {
    torch::manual_seed(0);
    TrainerOptions options{.model = std::make_shared<Segmenter>(
                               torch::nn::Conv2d(5, 5, 1), SegmenterHparams{.ignore_index = 9}),
                           .train_data = TensorDataset::make(recorded.logits, labels),
                           .optimizer = SGD::with({.lr = 1}),
                           .device = at::kCPU,
                           .hparams = {.max_duration = 2_ba, .train_batch_size = 3, .seed = 1}};
    options.hparams.device_train_microbatch_size = CountOrAuto{microbatch_size};
    CHECK(!options.model->loss_couples_samples());
    return trained_weights(options);
  };
  CHECK(train(1).allclose(train(3), 1e-5, 1e-6));
}

}  // namespace
}  // namespace composer::test::segmentation_test

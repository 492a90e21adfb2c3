#include <ATen/ATen.h>

#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/no_op_model.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::algorithms_test {

using doctest::Approx;

namespace {

at::Tensor with_gradient(const at::Tensor& value, const at::Tensor& gradient) {
  value.requires_grad_().mutable_grad() = gradient;
  return value;
}

}  // namespace

TEST_CASE("label smoothing gives PyTorch's loss, and then the labels back") {
  TrainerOptions options = toy_run(2_ba);
  options.algorithms = {LabelSmoothing::make({.smoothing = 0.2})};
  int losses = 0;
  options.callbacks = {on(Event::after_loss, [&](State& state) {
    ++losses;
    const at::Tensor expected = at::cross_entropy_loss(state.outputs["logits"], state.batch[1], {},
                                                       at::Reduction::Mean, -100, 0.2);
    CHECK(state.loss_terms.at("total").item<double>() == Approx(expected.item<double>()));
  })};
  Trainer(options).fit();
  CHECK(losses == 2);
}

TEST_CASE("label smoothing is refused by a loss that would ignore it") {
  TrainerOptions options = toy_run(1_ba);
  options.model = std::make_shared<Regressor>(torch::nn::Linear(3, 1));
  options.algorithms = {LabelSmoothing::make()};
  CHECK_FAILS(Error, "would ignore", Trainer(options).fit());
}

TEST_CASE("label smoothing is refused for a field that holds no labels") {
  TrainerOptions options = toy_run(1_ba);
  options.model = std::make_shared<Classifier>(torch::nn::Linear(3, 5));
  options.algorithms = {LabelSmoothing::make({.target_key = "input"})};
  CHECK_FAILS(ConfigError, "holds neither", Trainer(options).fit());
}

TEST_CASE("smoothed microbatches with 1 and 4 real targets give the whole batch's update") {
  const auto weights = [](int64_t parts) {
    TrainerOptions options = toy_run(1_ba);
    options.train_data =
        TensorDataset::make(at::arange(24, at::kFloat).cos().view({8, 3}),
                            at::tensor({-100, -100, 2, -100, 0, 1, 1, 2}), {.shuffle = false});
    options.algorithms = {LabelSmoothing::make()};
    options.hparams.train_batch_size = 8;
    options.hparams.grad_accum = {parts};
    return trained_weights(options);
  };
  CHECK(weights(2).allclose(weights(1), 0, 1e-7));
}

TEST_CASE("clipping by norm scales all gradients together") {
  const std::vector parameters{with_gradient(at::ones({1}), at::tensor({3.0F})),
                               with_gradient(at::ones({1}), at::tensor({-4.0F})), at::ones({1})};
  clip_gradients(parameters, ClippingType::norm, 10);
  CHECK(parameters[0].grad().item<double>() == 3);
  clip_gradients(parameters, ClippingType::norm, 1);
  CHECK(parameters[0].grad().item<double>() == Approx(0.6));
  CHECK(parameters[1].grad().item<double>() == Approx(-0.8));
  clip_gradients(parameters, ClippingType::value, 0.7);
  CHECK(parameters[0].grad().item<double>() == Approx(0.6));
  CHECK(parameters[1].grad().item<double>() == Approx(-0.7));
}

TEST_CASE("adaptive clipping works by row, and lets weights of zero move") {
  const at::Tensor matrix =
      with_gradient(at::tensor({3.0F, 4.0F, 3.0F, 4.0F, 0.0F, 0.0F, 1.0F, 1.0F}).view({4, 2}),
                    at::tensor({6.0F, 8.0F, 0.1F, 0.1F, 0.0F, 2.0F, 0.0F, 0.0F}).view({4, 2}));
  clip_gradients(std::vector{matrix}, ClippingType::adaptive, 0.1);
  CHECK(matrix.grad().flatten().allclose(
      at::tensor({0.3F, 0.4F, 0.1F, 0.1F, 0.0F, 1e-4F, 0.0F, 0.0F})));
}

TEST_CASE("the clipped gradient is the one that is applied") {
  TrainerOptions options = toy_run(1_ba);
  options.algorithms = {GradientClipping::make({ClippingType::norm, 0.01})};
  const at::Tensor change = trained_weights(options) - weights_of(*toy_model());
  CHECK(change.norm().item<double>() / (0.1 * 0.01) == Approx(1).epsilon(1e-3));
}

TEST_CASE("channels_last lays out a plain module's weights, and keeps their values") {
  const torch::nn::Conv2d conv(3, 4, 3);
  const at::Tensor before = conv->weight.clone();
  const Trainer trainer(
      {.model = std::make_shared<Classifier>(conv), .algorithms = {ChannelsLast::make()}});
  CHECK(conv->weight.strides().vec() == std::vector<int64_t>{27, 1, 9, 3});
  CHECK(conv->weight.equal(before));
}

TEST_CASE("no_op_model trains one weight") {
  TrainerOptions options = toy_run(1_ba);
  options.train_data = TensorDataset::make(at::ones({4, 3}), at::full({4}, 2, at::kLong));
  options.algorithms = {NoOpModel::make()};
  // The loss (2w - 2)^2 has the slope 4 at w = 1.5.
  CHECK(trained_weights(options).item<double>() == Approx(1.5 - (0.1 * 4)));
}

}  // namespace composer::test::algorithms_test

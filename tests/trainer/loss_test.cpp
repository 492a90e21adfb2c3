#include <cmath>
#include <vector>

#include <composer/optim/adam.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::loss_test {

using doctest::Approx;

namespace {

/// Its loss is w times the mean of the targets that are not negative, written as a user would:
/// NaN when there are none.
struct MaskedMean : Model {
  MaskedMean() : Model(std::make_shared<torch::nn::Module>()) {}
  at::Tensor w = network().register_parameter("w", at::ones({}));

  Outputs forward(const Batch& batch) override { return {{"values", batch[1] * w}}; }
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"masked", outputs["values"].masked_select(batch[1] >= 0).mean()},
            {"plain", (batch[0] * w).mean()}};
  }
  NamedTensors loss_weights(const Batch& batch) const override {
    return {{"masked", (batch[1] >= 0).sum()}};
  }
};

TrainerOptions one_batch_of(std::shared_ptr<Model> model, const at::Tensor& inputs,
                            const at::Tensor& targets, int64_t microbatch) {
  return {.model = std::move(model),
          .train_data = TensorDataset::make(inputs, targets, {.shuffle = false}),
          .optimizer = SGD::with({.lr = 1}),
          .hparams = {.max_duration = 1_ba,
                      .train_batch_size = inputs.size(0),
                      .device_train_microbatch_size = CountOrAuto{microbatch}}};
}

}  // namespace

TEST_CASE("each loss term is weighted by what it is a mean over") {
  // Rows of 1, 9 and no real targets, whose means are 2, 1 and NaN.
  const at::Tensor targets = at::full({3, 9}, -1.0F);
  targets[0][0] = 2;
  targets[1] = 1;
  for (const int64_t microbatch : {1, 2, 3}) {
    CAPTURE(microbatch);
    const auto model = std::make_shared<MaskedMean>();
    const auto recorder = std::make_shared<Recorder>();
    auto options = one_batch_of(model, at::tensor({1.0F, 2.0F, 6.0F}), targets, microbatch);
    options.loggers = {recorder};
    Trainer(options).fit();
    CHECK(recorder->values("loss/train/masked").at(0) == Approx(1.1));
    CHECK(recorder->values("loss/train/plain").at(0) == Approx(3));
    CHECK(recorder->values("loss/train/total").at(0) == Approx(4.1));
    CHECK(model->w.item<double>() == Approx(1 - 4.1));
  }
}

TEST_CASE("ignored labels add nothing, however the batch is cut") {
  const at::Tensor inputs = at::arange(18, at::kFloat).cos().view({6, 3});
  const at::Tensor labels = at::tensor({-100, -1, 2, 0, -100, 1});
  const at::Tensor real = labels >= 0;
  const at::Tensor expected =
      trained_weights(one_batch_of(toy_model(), inputs.index({real}), labels.index({real}), 3));
  for (const int64_t microbatch : {1, 2, 4, 6}) {
    CHECK(trained_weights(one_batch_of(toy_model(), inputs, labels, microbatch))
              .allclose(expected, 0, 1e-6));
  }
}

TEST_CASE("a batch of only ignored labels leaves the weights as they were") {
  for (const int64_t microbatch : {2, 4}) {
    auto options =
        one_batch_of(toy_model(), at::ones({4, 3}), at::full({4}, -100, at::kLong), microbatch);
    options.optimizer = Adam::with();
    Trainer trainer(options);
    trainer.fit();
    for (const auto& [name, tensor] : trainer.save_state())
      CHECK(tensor.isfinite().all().item<bool>());
    CHECK(trainer.state().loss.read() == 0);
    CHECK(weights_of(*trainer.state().model).equal(weights_of(*toy_model())));
  }
}

TEST_CASE("a short last batch has the same gradient as a full one of the same samples") {
  std::vector<double> norms;
  Trainer trainer({.model = toy_model(),
                   .train_data = TensorDataset::make(at::ones({10, 3}), at::ones({10}, at::kLong)),
                   .optimizer = SGD::with({.lr = 0}),
                   .callbacks = {on(Event::after_train_batch,
                                    [&](State& state) {
                                      norms.push_back(
                                          state.learners[0].gradients()[0].norm().item<double>());
                                    })},
                   .hparams = {.max_duration = 1_ep, .train_batch_size = 4, .grad_accum = {4}}});
  trainer.fit();
  REQUIRE(norms.size() == 3);
  CHECK(norms[0] > 0);
  CHECK(norms[1] == Approx(norms[0]));
  CHECK(norms[2] == Approx(norms[0]));
  CHECK(trainer.state().timestamp.sample == 10);
}

TEST_CASE("evaluation gives one loss for unequal sequences at any batch size") {
  torch::manual_seed(2);
  const at::Tensor logits = at::randn({7, 5, 6});
  const at::Tensor labels = at::randint(5, {7, 6}, at::kLong);
  for (int64_t row = 0; row < 7; ++row) labels[row].slice(0, row).fill_(-100);
  const auto expected = at::cross_entropy_loss(logits, labels).item<double>();

  for (const int64_t batch_size : {1, 3, 7}) {
    Trainer trainer({.model = std::make_shared<Classifier>(torch::nn::Identity()),
                     .val_data = TensorDataset::make(logits, labels),
                     .hparams = {.eval_batch_size = batch_size, .device_eval_microbatch_size = 2}});
    CHECK(trainer.eval()["eval"]["CrossEntropy"] == Approx(expected));
  }
}

TEST_CASE("five samples with three correct score 0.6 at any batch size") {
  for (const int64_t batch_size : {1, 2, 4, 8}) {
    Trainer trainer({.model = std::make_shared<Classifier>(torch::nn::Identity()),
                     .val_data = TensorDataset::make(at::eye(5), at::tensor({0, 1, 2, 0, 0})),
                     .hparams = {.eval_batch_size = batch_size}});
    CHECK(trainer.eval()["eval"]["Accuracy"] == Approx(0.6));
    CHECK(trainer.state().eval_timestamp.sample == 5);
  }
}

TEST_CASE("autocast computes in its type, and trains much as fp32 does") {
  const at::Tensor exact = trained_weights(toy_run(2_ep));
  for (const auto& pair : {std::pair{Precision::amp, at::kBFloat16},
                           {Precision::amp_bf16, at::kBFloat16},
                           {Precision::amp_fp16, at::kHalf}}) {
    TrainerOptions options = toy_run(2_ep);
    options.hparams.precision = pair.first;
    int batches = 0;
    options.callbacks = {on(Event::after_forward, [&](State& state) {
      ++batches;
      CHECK(state.outputs["logits"].dtype() == pair.second);
    })};
    CHECK(trained_weights(options).allclose(exact, 0, 0.01));
    CHECK(batches == 6);
  }
}

TEST_CASE("an fp16 overflow skips the update and halves the scale") {
  const auto model = std::make_shared<Regressor>(torch::nn::Linear(1, 1));
  const at::Tensor before = weights_of(*model);
  auto options = one_batch_of(model, at::ones({2, 1}), at::full({2, 1}, 1000.0F), 2);
  options.hparams.precision = Precision::amp_fp16;
  Trainer trainer(options);
  trainer.fit();
  CHECK(weights_of(*model).equal(before));
  CHECK(trainer.save_state().at("step/scale").item<double>() == 32768);
}

TEST_CASE("deferred logits train like computed ones, whoever reads them first") {
  struct Deferring : Classifier {
    explicit Deferring(const torch::nn::Linear& layer) : Classifier(layer), head(layer) {}
    Outputs forward(const Batch& batch) override {
      Outputs outputs;
      outputs.set("logits", DeferredLogits{batch[0], head->weight, head->bias});
      return outputs;
    }
    torch::nn::Linear head;
  };
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    TrainerOptions options = toy_run(1_ep);
    options.val_data = toy_data(4);
    options.hparams.precision = precision;
    options.hparams.compute_training_metrics = true;
    torch::manual_seed(0);
    options.model = std::make_shared<Classifier>(torch::nn::Linear(3, 3));
    const at::Tensor expected = trained_weights(options);
    torch::manual_seed(0);
    options.model = std::make_shared<Deferring>(torch::nn::Linear(3, 3));
    CHECK(trained_weights(options).allclose(expected));
  }
}

TEST_CASE("microbatching a loss that couples samples gives a notice") {
  struct Coupled : MaskedMean {
    bool loss_couples_samples() const override { return true; }
  };
  const auto recorder = std::make_shared<Recorder>();
  auto options = one_batch_of(std::make_shared<Coupled>(), at::ones({4}), at::ones({4}), 2);
  options.loggers = {recorder};
  Trainer(options).fit();
  CHECK(recorder->notices.at(0) == doctest::Contains("microbatches and ranks change its result"));
}

}  // namespace composer::test::loss_test

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <composer/optim/adam.h>
#include <composer/optim/schedulers.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::learners_test {

using doctest::Approx;

namespace {

/// With x the mean input, `near` is x a.b and `far` is x (a + 2b).(1, 1), so that every gradient
/// can be worked out by hand. a is a matrix and b a vector.
class Pair : public Model {
 public:
  Pair() : Model(std::make_shared<torch::nn::Module>()) {}

  at::Tensor a = network().register_parameter("a", at::tensor({1.0, -2.0}).view({1, 2}));
  at::Tensor b = network().register_parameter("b", at::tensor({3.0, 4.0}));
  at::Tensor seen = network().register_buffer("seen", at::zeros({}, at::kDouble));
  int backward_passes = 0;

  Outputs forward(const Batch& batch) override {
    seen += batch[0].sum();
    const at::Tensor x = batch[0].mean() + at::zeros({}, at::kDouble).requires_grad_();
    const at::Tensor near = x * (a * b).sum();
    near.register_hook([this](const at::Tensor& /*gradient*/) { ++backward_passes; });
    return {{"near", near}, {"far", x * (a + (2 * b)).sum()}};
  }
  NamedTensors loss(const Outputs& outputs, const Batch& /*batch*/) override {
    return outputs.all();
  }
};

LearnerHparams plain(std::string name, std::vector<std::string> parameters, std::string loss) {
  return {.name = std::move(name),
          .parameters = std::move(parameters),
          .loss_name = std::move(loss),
          .optimizer = SGD::with({.lr = 1})};
}

struct Run {
  std::shared_ptr<Pair> model = std::make_shared<Pair>();
  std::shared_ptr<Recorder> log = std::make_shared<Recorder>();
  LearnerHparams first = plain("first", {"a"}, "near");
  LearnerHparams second = plain("second", {}, "far");

  /// One batch for each input.
  TrainerOptions options(std::vector<LearnerHparams> learners,
                         const std::vector<double>& inputs = {1}) const {
    const at::Tensor x = at::tensor(inputs);
    return {.model = model,
            .train_data = TensorDataset::make(x, x, {.shuffle = false}),
            .learners = std::move(learners),
            .loggers = {log},
            .device = at::kCPU,
            .hparams = {.max_duration = 1_ep, .train_batch_size = 1, .seed = 1}};
  }

  void fit(std::vector<LearnerHparams> learners, const std::vector<double>& inputs = {1}) const {
    Trainer(options(std::move(learners), inputs)).fit();
  }

  void check_weights(const std::vector<double>& expected) const {
    const at::Tensor weights = at::cat({model->a.flatten(), model->b});
    for (int i = 0; i < 4; ++i) CHECK(weights[i].item<double>() == Approx(expected[i]));
  }

  double logged(std::string_view key) const { return log->values(key).at(0); }
};

constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

TEST_CASE_FIXTURE(Run, "each learner follows its own loss alone") {
  fit({first, second});
  check_weights({1 - 3, -2 - 4, 3 - 2, 4 - 2});
  CHECK(logged("first/grad_norm") == Approx(5));
  CHECK(logged("first/var_norm") == Approx(std::sqrt(5)));
  CHECK(logged("first/grad_scale") == 1);
  CHECK(logged("first/skipped") == 0);
  CHECK(logged("second/grad_norm") == Approx(std::sqrt(8)));
  CHECK(log->values("first/var_grad_norm/a").empty());
  CHECK(log->notices.empty());
}

TEST_CASE_FIXTURE(Run, "learners that share a loss share its backward pass") {
  fit({plain("", {"a"}, "total"), plain("", {"b"}, "total")});
  check_weights({1 - 4, -2 - 5, 0, 4 - 0});
  CHECK(model->backward_passes == 1);
  CHECK(logged("learner_1/grad_norm") == Approx(3));
}

TEST_CASE_FIXTURE(Run, "microbatches give each learner the gradient of the whole batch") {
  TrainerOptions split = options({first, second}, {1, 2, 6});
  split.hparams.train_batch_size = 3;
  split.hparams.device_train_microbatch_size = CountOrAuto{2};
  Trainer(split).fit();
  check_weights({1 - 9, -2 - 12, 3 - 6, 4 - 6});
}

TEST_CASE_FIXTURE(Run, "each learner has its own schedule") {
  first.loss_name = "far";
  first.schedulers = {LinearDecay::with()};
  fit({first, second}, {1, 1});
  check_weights({1 - 1.5, -2 - 1.5, 3 - 4, 0});
}

TEST_CASE("one learner trains exactly as its optimizer does") {
  TrainerOptions options = toy_run(2_ep);
  options.learners = {{.optimizer = std::exchange(options.optimizer, {})}};
  CHECK(trained_weights(options).equal(trained_weights(toy_run(2_ep))));
}

TEST_CASE_FIXTURE(Run, "clipping is by the learner's whole norm, or by each tensor's") {
  // The gradients are (3, 4) and (1, -2).
  LearnerHparams both = plain("both", {}, "near");
  both.grad_norm_individual_vars = true;
  SUBCASE("whole") {
    both.clip_gradient_norm_to_value = std::sqrt(30) / 2;
    fit({both});
    check_weights({1 - 1.5, -2 - 2, 3 - 0.5, 4 + 1});
    CHECK(logged("both/grad_scale") == Approx(0.5));
  }
  SUBCASE("each") {
    both.clip_gradient_single_norm_to_value = 2.5;
    fit({both});
    check_weights({1 - 1.5, -2 - 2, 3 - 1, 4 + 2});
  }
  SUBCASE("with an auxiliary learner") {
    both.clip_gradient_norm_to_value = std::sqrt(30) / 2;
    both.parameters = {"*"};
    fit({both,
         {.parameters = {"b"},
          .loss_name = "near",
          .optimizer = SGD::with({.lr = 2}),
          .auxiliary_to = "both"}});
    check_weights({1 - 1.5, -2 - 2, 3 - 1, 4 + 2});
  }
  CHECK(logged("both/grad_norm") == Approx(std::sqrt(30)));
  CHECK(logged("both/var_grad_norm/a") == Approx(5));
  CHECK(logged("both/var_grad_norm/b") == Approx(std::sqrt(5)));
}

TEST_CASE_FIXTURE(Run, "an auxiliary learner takes parameters from its main learner alone") {
  model->network().register_parameter("c", at::zeros(1));
  first.parameters = {"a", "c"};
  LearnerHparams auxiliary = plain("auxiliary", {"a", "b"}, "near");
  auxiliary.optimizer = SGD::with({.lr = 2});
  auxiliary.auxiliary_to = "first";
  SUBCASE("beside a learner of the rest") {}
  SUBCASE("beside one that names its own") { second.parameters = {"b"}; }
  fit({first, auxiliary, second});
  check_weights({1 - 6, -2 - 8, 3 - 2, 4 - 2});

  auxiliary.parameters = {"b"};
  CHECK_FAILS(ConfigError, "matches no parameter of 'first'", fit({first, auxiliary, second}));
  auxiliary.parameters = {};
  CHECK_FAILS(ConfigError, "the parameters that it takes from 'first'", fit({first, auxiliary}));
}

TEST_CASE_FIXTURE(Run, "the regularisers are added after clipping, and may spare vectors") {
  LearnerHparams both = plain("both", {}, "far");
  both.clip_gradient_norm_to_value = std::sqrt(10) / 2;
  both.l1_regularizer_weight = 0.25;
  both.l2_regularizer_weight = 0.1;
  both.skip_lp_1d_vectors = true;
  fit({both});
  check_weights({1 - (0.5 + 0.25 + 0.1), -2 - (0.5 - 0.25 - 0.2), 3 - 1, 4 - 1});
}

TEST_CASE_FIXTURE(Run, "an invalid step leaves weights, moments and buffers, while time goes on") {
  LearnerHparams both{.name = "both", .optimizer = Adam::with({.lr = 0.1})};
  both.skip_step_gradient_norm_value = 100;
  both.clip_gradient_norm_to_value = 1;
  const Run clean;
  Trainer expected(clean.options({both}, {1, 2}));
  expected.fit();

  TrainerOptions spoilt = options({both}, {1, infinity, NAN, 50, 2});
  spoilt.hparams.log_interval = 100_ba;
  Trainer trainer(spoilt);
  trainer.fit();
  CHECK(weights_of(*model).equal(weights_of(*clean.model)));
  const NamedTensors moments = trainer.state().learners[0].save_state();
  for (const auto& saved : expected.state().learners[0].save_state()) {
    CHECK(moments.at(saved.first).equal(saved.second));
  }
  CHECK(trainer.state().timestamp.batch == 5);
  CHECK(log->values("both/skipped") == std::vector<double>{1, 1, 1, 0});
  REQUIRE(log->notices.size() == 1);
  CHECK(log->notices[0].starts_with("the learner 'both' skips batch 2"));
}

TEST_CASE_FIXTURE(Run, "a norm that just reaches the limit is skipped, by that learner only") {
  first.skip_step_gradient_norm_value = 5;
  fit({first, second});
  check_weights({1, -2, 3 - 2, 4 - 2});
  CHECK(logged("first/grad_scale") == 0);
}

TEST_CASE_FIXTURE(Run, "skipping can be turned off") {
  first.enable_skip_step_on_gradient_anomalies = false;
  fit({first, second}, {infinity});
  CHECK(!model->a.isfinite().any().item<bool>());
  CHECK(model->b.isfinite().all().item<bool>());
}

TEST_CASE_FIXTURE(Run, "norms are those of the true gradients under a loss scale") {
  TrainerOptions scaled = options({first, second}, {infinity, 1});
  scaled.hparams.precision = Precision::amp_fp16;
  Trainer(scaled).fit();
  check_weights({1 - 3, -2 - 4, 3 - 2, 4 - 2});
  CHECK(log->values("second/skipped") == std::vector<double>{1, 0});
  CHECK(log->values("first/grad_norm").back() == Approx(5));
}

TEST_CASE_FIXTURE(Run, "a parameter that no learner claims is left alone, with a notice") {
  fit({first});
  check_weights({1 - 3, -2 - 4, 3, 4});
  CHECK(log->notices.at(0) == "no learner claims b, so training leaves it unchanged");
  CHECK(model->b.requires_grad());
  CHECK(!model->b.grad().defined());
}

TEST_CASE_FIXTURE(Run, "a learner whose parameters are frozen says so") {
  model->a.requires_grad_(false);
  fit({first, second});
  check_weights({1, -2, 3 - 2, 4 - 2});
  CHECK(log->notices.at(0).starts_with("the learner 'first' has no gradient"));
}

TEST_CASE_FIXTURE(Run, "a learner whose rate is 0 says so") {
  first.optimizer = SGD::with({.lr = 0});
  fit({first, second});
  REQUIRE(log->notices.size() == 1);
  CHECK(log->notices[0].starts_with("the learner 'first' has a learning rate of 0"));
}

TEST_CASE_FIXTURE(Run, "learners resume exactly, in whichever order they are listed") {
  first.optimizer = second.optimizer = Adam::with({.lr = 0.1});
  Trainer whole(options({first, second}, {1, -2, 3}));
  whole.step();
  NamedTensors saved = whole.save_state();
  for (auto& item : saved) item.second = item.second.clone();
  whole.fit();

  const Run other;
  Trainer resumed(other.options({second, first}, {1, -2, 3}));
  resumed.restore_state(saved);
  resumed.fit();
  CHECK(weights_of(*other.model).equal(weights_of(*model)));
}

TEST_CASE_FIXTURE(Run, "learners that do not fit the model or each other are refused") {
  CHECK_FAILS(ConfigError, "'nearer', but the model's loss has only: far, near, total",
              fit({plain("x", {}, "nearer")}));
  CHECK_FAILS(ConfigError, "'first' and 'x' both claim 'a'",
              fit({first, plain("x", {"*"}, "far")}));
  CHECK_FAILS(ConfigError, "'c' in the parameters of the learner 'x' matches no parameter",
              fit({plain("x", {"a", "c"}, "far")}));
  CHECK_FAILS(ConfigError, "leave 'second' no parameter", fit({plain("x", {"*"}, "far"), second}));
  CHECK_FAILS(ConfigError, "would both train the rest", fit({plain("x", {}, "far"), second}));
  CHECK_FAILS(ConfigError, "two are named 'learner_1'",
              fit({plain("learner_1", {"a"}, "far"), plain("", {}, "far")}));
  CHECK_FAILS(ConfigError, "must be an identifier", fit({plain("a/b", {}, "far")}));

  TrainerOptions twice = options({second});
  twice.optimizer = second.optimizer;
  CHECK_FAILS(ConfigError, "learners cannot go with optimizer", Trainer(twice));

  LearnerHparams grouped = first;
  grouped.optimizer = Adam::with({.grouping = {.param_groups = {{.match = {"b"}, .lr = 1}}}});
  CHECK_FAILS(ConfigError, "the learner 'first' has: a", fit({grouped, second}));

  first.auxiliary_to = "second";
  CHECK_FAILS(ConfigError, "name an earlier learner", fit({first, second}));
  first.clip_gradient_norm_to_value = 1;
  CHECK_FAILS(ConfigError, "move those keys there", fit({second, first}));
  second.clip_gradient_norm_to_value = second.clip_gradient_single_norm_to_value = 1;
  CHECK_FAILS(ConfigError, "keep one of them", fit({second}));
}

}  // namespace composer::test::learners_test

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <torch/nn.h>

#include <composer/core/learner.h>
#include <composer/optim/adam.h>
#include <composer/optim/muon.h>
#include <composer/optim/rmsprop.h>
#include <composer/optim/schedulers.h>
#include <composer/optim/sgd.h>

#include <tests/optim/recorded.h>

#include <tests/support/test.h>

namespace composer::test::optimizers_test {
namespace {

constexpr int total_steps = 12;

// The problem of `train` in scripts/record/optim.py.
class MovingTarget {
 public:
  explicit MovingTarget(std::shared_ptr<const Optimizer> optimizer,
                        const at::Tensor& start = at::linspace(-1, 2, 8))
      : weight_(network_.register_parameter("weight", start.slice(0, 0, 6).view({3, 2}).clone())),
        bias_(network_.register_parameter("bias", start.slice(0, 6).clone())),
        learner_(std::move(optimizer), {LinearDecay::make()}) {
    learner_.adopt(network_);
  }

  void train(int begin, int end) {
    for (int step = begin; step < end; ++step) {
      const at::Tensor gradient = weights() - (2 * at::cos(at::arange(8.0) + step));
      learner_.clear_gradients();
      weight_.mutable_grad() = gradient.slice(0, 0, 6).view({3, 2});
      if (step != 0 && step != 5) bias_.mutable_grad() = gradient.slice(0, 6);
      learner_.schedule({.batch = step}, {.max_duration = {total_steps, TimeUnit::batch}});
      learner_.apply_gradients();
    }
  }

  at::Tensor weights() const { return at::cat({weight_.flatten(), bias_}).detach(); }
  Learner& learner() { return learner_; }

 private:
  torch::nn::Module network_;
  at::Tensor weight_;
  at::Tensor bias_;
  Learner learner_;
};

TEST_CASE("every optimizer ends where its Python original does") {
  std::set<std::string> covered;
  for (const auto& recorded : recorded_cases("optimizers.json")) {
    const std::string config = recorded["config"].dump();
    const auto choice = choice_in<Optimizer>(config);
    covered.emplace(choice.name());
    for (const bool fast_paths : {true, false}) {
      INFO(config, ", fast_paths: ", fast_paths);
      MovingTarget problem(choice.build({.fast_paths = fast_paths}));
      problem.train(0, total_steps);
      const at::Tensor expected = torch::tensor(recorded["weights"].get<std::vector<float>>());
      CHECK((problem.weights() - expected).abs().max().item<double>() < 1e-6);
    }
  }
  CHECK(covered == registered_names<Optimizer>());
}

TEST_CASE("muon leaves the matrices that it is told to AdamW") {
  MovingTarget muon(Muon::make({.adamw_match = {"w*"}}));
  MovingTarget adamw(AdamW::make({.betas = {0.9, 0.95}, .weight_decay = 0.1}));
  muon.train(0, total_steps);
  adamw.train(0, total_steps);
  CHECK(muon.weights().equal(adamw.weights()));
  CHECK_FAILS(ConfigError, "'fc.*' in adamw_match matches no parameter",
              MovingTarget(Muon::make({.adamw_match = {"fc.*"}})));
}

TEST_CASE("muon takes a kernel in any layout for the matrix of its rows") {
  const at::Tensor gradient = at::arange(48.0).square().sin().view({4, 12});
  const auto step = [&](const at::Tensor& zeros) {
    torch::nn::Module network;
    const at::Tensor weight = network.register_parameter("weight", zeros);
    Learner learner(Muon::make({.lr = 1}), {});
    learner.adopt(network);
    weight.mutable_grad() = at::empty_like(zeros).copy_(gradient.view_as(zeros));
    learner.apply_gradients();
    return weight.detach().flatten(1);
  };
  const at::Tensor kernel = at::zeros({4, 3, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast);
  CHECK(step(kernel).allclose(step(at::zeros({4, 12})), 0, 1e-5));
}

TEST_CASE("every optimizer resumes bit for bit") {
  for (const auto& recorded : recorded_cases("optimizers.json")) {
    const std::string config = recorded["config"].dump();
    const auto optimizer = choice_in<Optimizer>(config).build();
    for (const int stop : {1, 7}) {
      INFO(config, ", stopped at ", stop);
      MovingTarget straight(optimizer);
      straight.train(0, stop);
      MovingTarget resumed(optimizer, straight.weights());
      resumed.learner().restore_state(straight.learner().save_state());
      straight.train(stop, total_steps);
      resumed.train(stop, total_steps);
      CHECK(at::equal(resumed.weights(), straight.weights()));
    }
  }
}

TEST_CASE("the default weight decays are Composer's") {
  CHECK(Adam::make()->rates().weight_decay == 0);
  CHECK(AdamW::make()->rates().weight_decay == 0.01);
  CHECK(DecoupledAdamW::make()->rates().weight_decay == 1e-5);
}

TEST_CASE("optimizers refuse settings that cannot work") {
  CHECK_FAILS(ConfigError, "lr", SGD::make());
  CHECK_FAILS(ConfigError, "lr", choice_in<Optimizer>("optimizer: {sgd: {momentum: 0.9}}"));
  CHECK_FAILS(ConfigError, "lr", SGD::make({.lr = -1}));
  CHECK_FAILS(ConfigError, "needs a momentum", SGD::make({.lr = 1, .nesterov = true}));
  CHECK_FAILS(ConfigError, "dampening of 0",
              SGD::make({.lr = 1, .momentum = 0.9, .dampening = 0.1, .nesterov = true}));
  CHECK_FAILS(ConfigError, "betas", Adam::make({.betas = {0.9, 1}}));
  CHECK_FAILS(ConfigError, "alpha", RMSprop::make({.alpha = 1}));
  CHECK_FAILS(ConfigError, "match", Adam::make({.grouping = {.param_groups = {{.lr = 1}}}}));
}

}  // namespace
}  // namespace composer::test::optimizers_test

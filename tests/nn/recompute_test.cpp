#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <torch/csrc/autograd/utils/lambda_post_hook.h>

#include <composer/base/error.h>
#include <composer/nn/layers.h>
#include <composer/nn/recompute.h>
#include <composer/nn/residual.h>

#include <tests/algorithms/surgery_networks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::recompute_test {
namespace {

using Function = std::function<at::Tensor(const at::Tensor&)>;
using Strings = std::vector<std::string>;

struct Lambda : nn::Layer {
  explicit Lambda(Function body) : function(std::move(body)) {}
  at::Tensor forward(const at::Tensor& input) override { return function(input); }
  Function function;
};

auto lambda(Function function) { return std::make_shared<Lambda>(std::move(function)); }
auto linear() { return std::make_shared<nn::Linear>(nn::LinearOptions{3, 3}); }
auto relu_in_place() { return torch::nn::ReLU(torch::nn::ReLUOptions(/*inplace=*/true)); }

/// Its output depends on a buffer that each call changes.
struct Drifting : nn::Layer {
  at::Tensor calls = register_buffer("calls", at::zeros({}));
  at::Tensor forward(const at::Tensor& input) override { return input * (calls.add_(1) + 1); }
};

/// Three features in, three classes out, and `segment` in the marked slot `1`.
Network around(const nn::AnyLayer& segment, const nn::AnyLayer& before = linear()) {
  Network network = chain({before, segment, relu_in_place(), torch::nn::Dropout(0.2), linear()});
  network->slots()[1].mark_segment();
  return network;
}

TrainerOptions run_of(const Network& network, const std::optional<RecomputeHparams>& recompute) {
  TrainerOptions options = toy_run(3_ba);
  options.model = std::make_shared<Classifier>(network);
  options.hparams.recompute = recompute;
  return options;
}

/// Weights and buffers are the same after three steps, bit for bit, in both precisions.
void check_same_training(const std::function<Network()>& make) {
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    const auto train = [&](const std::optional<RecomputeHparams>& recompute) {
      torch::manual_seed(0);
      TrainerOptions options = run_of(make(), recompute);
      options.hparams.precision = precision;
      return trained_weights(options);
    };
    CAPTURE(name_of(precision));
    CHECK(train(RecomputeHparams{}).equal(train(std::nullopt)));
  }
}

/// Counts its calls.
auto counting(int& calls) {
  return lambda([&calls](const at::Tensor& x) {
    ++calls;
    return x.sin();
  });
}

Strings paths_of(const Network& network, const Strings& patterns) {
  Strings paths;
  std::ranges::transform(nn::find_segments(*network, patterns), std::back_inserter(paths),
                         &nn::Segment::path);
  return paths;
}

}  // namespace

TEST_CASE("a recomputed segment trains as a plain one does") {
  SUBCASE("with draws and statistics") {
    check_same_training([] {
      return around(chain({linear(), norm(3), torch::nn::Dropout(0.5), torch::nn::BatchNorm1d(3),
                           std::make_shared<Drifting>(), linear()}));
    });
  }
  SUBCASE("with an input that needs no gradient") {
    check_same_training([] { return around(chain({linear(), linear()}), torch::nn::Identity()); });
  }
  SUBCASE("with frozen parameters") {
    check_same_training([] {
      const auto frozen = linear();
      frozen->weight.requires_grad_(false);
      return around(chain({frozen, linear()}));
    });
  }
  SUBCASE("with a hook on a parameter") {
    check_same_training([] {
      const auto hooked = linear();
      hooked->weight.register_hook([](const at::Tensor& gradient) { return gradient * 2; });
      return around(chain({hooked, linear()}));
    });
  }
  SUBCASE("with nothing to train") {
    check_same_training([] { return around(torch::nn::Tanh(), torch::nn::Identity()); });
  }
  SUBCASE("that uses a layer twice") {
    check_same_training([] {
      const auto twice = chain({linear(), norm(3)});
      return around(chain({twice, twice}));
    });
  }
  SUBCASE("that uses its input twice") {
    check_same_training([] {
      const auto block = std::make_shared<nn::ResidualBlock>(/*relu=*/false);
      block->add("branch", linear());
      block->set_shortcut("shortcut", linear());
      return around(block,
                    chain({linear(), lambda([](const auto& x) { return x.to(at::kFloat); })}));
    });
  }
  SUBCASE("that writes to its input") {
    const auto doubled = [] { return lambda([](const at::Tensor& x) { return x.mul_(2); }); };
    const auto view = [] { return lambda([](const at::Tensor& x) { return x.view({-1, 3}); }); };
    check_same_training([&] { return around(doubled()); });
    check_same_training([&] { return around(chain({doubled(), relu_in_place(), linear()})); });
    check_same_training(
        [&] { return around(chain({doubled(), linear()}), chain({linear(), view()})); });
  }
  SUBCASE("that returns its input") {
    check_same_training([] { return around(torch::nn::Identity()); });
  }
}

TEST_CASE("a segment drops its activations, and each parameter gets its gradient once") {
  c10::weak_intrusive_ptr<c10::StorageImpl> activation =
      at::ones({1}).storage().getWeakStorageImpl();
  const auto inner = linear();
  const auto unused = linear();
  const auto segment = chain({inner, lambda([&](const at::Tensor& x) {
                                activation = x.storage().getWeakStorageImpl();
                                return x.sin();
                              })});
  segment->register_module("unused", unused);
  const Network network = chain({segment, segment});
  const at::Tensor x = wave({4, 3});

  const at::Tensor plain = network->forward(x).sum();
  CHECK(!activation.expired());
  const at::Tensor expected = torch::autograd::grad({plain}, {inner->weight})[0];

  const auto first = nn::recompute(network->slots()[0]);
  const auto second = nn::recompute(network->slots()[1]);
  const at::Tensor loss = network->forward(x).sum();
  CHECK(activation.expired());
  int accumulations = 0;
  torch::autograd::impl::grad_accumulator(inner->weight)
      ->add_post_hook(std::make_unique<torch::autograd::utils::LambdaPostHook>(
          [&](const auto& outputs, const auto& /*inputs*/) {
            ++accumulations;
            return outputs;
          }));
  loss.backward({}, /*retain_graph=*/true);
  CHECK(accumulations == 1);
  CHECK(inner->weight.grad().equal(expected));
  CHECK(!unused->weight.grad().defined());
  loss.backward();
  CHECK(inner->weight.grad().equal(2 * expected));
}

TEST_CASE("a second run leaves the default generator where it was") {
  const Network network = around(chain({torch::nn::Dropout(0.5), linear()}));
  const auto next_draw = [&] {
    torch::manual_seed(1);
    network->forward(wave({4, 3})).sum().backward();
    return at::rand({4});
  };
  const at::Tensor plain = next_draw();
  const auto wrapper = nn::recompute(network->slots()[1]);
  CHECK(next_draw().equal(plain));
}

TEST_CASE("a second run repeats only the interceptors that change an output") {
  int watched = 0;
  check_same_training([&] {
    const Network segment = chain({linear(), linear()});
    segment->slots()[0].intercept([](const auto& /*input*/, const auto& y) { return y * 3; });
    segment->slots()[1].intercept([&](const auto& /*input*/, const auto& y) {
      ++watched;
      return y;
    });
    return around(segment);
  });
  // Four runs of three steps.
  CHECK(watched == 12);
}

TEST_CASE("the Trainer runs the chosen segments twice, in training only") {
  const auto calls_with = [](const RecomputeHparams& recompute) {
    std::vector<int> calls(2);
    const Network network = around(counting(calls[0]));
    network->push_back(counting(calls[1])).mark_segment();
    TrainerOptions options = run_of(network, recompute);
    options.val_data = toy_data(4);
    options.hparams.eval_batch_size = 4;
    Trainer trainer(options);
    trainer.eval();
    CHECK(calls == std::vector{1, 1});
    calls = {0, 0};
    trainer.step();
    std::vector<int> in_step = calls;
    trainer.close();
    CHECK(network->slots()[1].stock<Lambda>() != nullptr);
    return in_step;
  };
  CHECK(calls_with({}) == std::vector{2, 2});
  CHECK(calls_with({.enable = false}) == std::vector{1, 1});
  CHECK(calls_with({.no_recompute_segments = {0}}) == std::vector{1, 2});
  CHECK(calls_with({.checkpoints = {"1"}}) == std::vector{2, 1});
}

TEST_CASE("recompute follows surgery at fit_start") {
  int calls = 0;
  const Network network = around(linear());
  TrainerOptions options = run_of(network, RecomputeHparams{});
  options.callbacks = {on(Event::fit_start, [&](State& /*state*/) {
    const Network added = chain({linear(), counting(calls)});
    added->slots()[1].mark_segment();
    network->slots()[0].replace(added);
  })};
  Trainer(options).step();
  CHECK(calls == 2);
}

TEST_CASE("segments are listed in order, and * spans no dot") {
  const Network network = chain({chain({linear(), chain({linear()})}), chain({linear()})});
  CHECK(paths_of(network, {}).empty());
  CHECK(paths_of(network, {"*.*"}) == Strings{"0.0", "0.1", "1.0"});
  CHECK(paths_of(network, {"1", "0.[1]", "?.1"}) == Strings{"0.1", "1"});

  CHECK_FAILS(ConfigError, "'2.*' matches no layer; use paths such as 0.0, 0.1, 1.0",
              paths_of(network, {"1", "2.*"}));
  CHECK_FAILS(ConfigError, "0.1.0 lies inside the segment 0;", paths_of(network, {"0", "*.*.*"}));
}

TEST_CASE("recompute says what it cannot do") {
  const auto start = [](const Network& network, const RecomputeHparams& recompute) {
    const Trainer trainer(run_of(network, recompute));
  };
  CHECK_FAILS(ConfigError, "this model marks none", start(chain({linear()}), {}));
  CHECK_FAILS(ConfigError, "has 1, but the segments go from 0 (1) to 0 (1)",
              start(around(linear()), {.no_recompute_segments = {0, 1}}));
  CHECK_FAILS(ConfigError, "this model has none", nn::find_segments(toy_model()->network(), {"*"}));

  const at::Tensor outside = linear()->forward(wave({4, 3}));
  const Network leaky = around(lambda([&](const at::Tensor& x) { return x * outside; }));
  CHECK_FAILS(ConfigError, "an activation from outside",
              Trainer(run_of(leaky, RecomputeHparams{})).step());

  const Network network = around(linear());
  const auto wrapper = nn::recompute(network->slots()[1]);
  CHECK_FAILS(Error, "no second derivative",
              torch::autograd::grad({network->forward(wave({4, 3})).sum()}, network->parameters(),
                                    {}, true, /*create_graph=*/true));
}

TEST_CASE("running out of memory in a second run keeps its type, and leaves no trace") {
  int calls = 0;
  const auto statistics = norm(3);
  const Network network = around(chain({statistics, lambda([&](const at::Tensor& x) {
                                          if (++calls == 2) throw OutOfMemoryError("no room");
                                          return x;
                                        })}));
  const auto wrapper = nn::recompute(network->slots()[1]);
  const at::Tensor loss = network->forward(wave({4, 3})).sum();
  const void* const memory = statistics->running_mean.const_data_ptr();
  CHECK_FAILS(OutOfMemoryError, "no room", loss.backward());
  CHECK(statistics->running_mean.const_data_ptr() == memory);
  CHECK(statistics->num_batches_tracked.item<int64_t>() == 1);
}

}  // namespace composer::test::recompute_test

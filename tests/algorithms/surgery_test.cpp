// The functions, on networks of a user's own.
#include <algorithm>
#include <vector>

#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>

#include <composer/algorithms/blurpool.h>
#include <composer/algorithms/factorize.h>
#include <composer/algorithms/ghost_batchnorm.h>
#include <composer/algorithms/gyro_dropout.h>
#include <composer/algorithms/low_precision_groupnorm.h>
#include <composer/algorithms/squeeze_excite.h>
#include <composer/algorithms/stochastic_depth.h>
#include <composer/algorithms/weight_standardization.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/metrics/tasks.h>

#include <tests/algorithms/surgery_networks.h>

#include <tests/support/test.h>

namespace composer::test::surgery_test {

using torch::nn::Module;

namespace {

int64_t blur(Module& network) { return apply_blurpool(network, {.min_channels = 3}); }
int64_t blur_last(Module& network) {
  return apply_blurpool(network, {.blur_first = false, .min_channels = 3});
}
int64_t excite(Module& network) { return apply_squeeze_excite(network, {0.5, 4}); }
int64_t factorize(Module& network) {
  return apply_factorization(network, {true, true, 3, 0.75, 5, 2});
}
int64_t standardize(Module& network) { return apply_weight_standardization(network, {1}); }
int64_t ghost(Module& network) { return apply_ghost_batchnorm(network, {4}); }
int64_t stack(Module& network) {
  int64_t changed = 0;
  for (const auto surgery : {blur, excite, factorize, standardize, ghost})
    changed += surgery(network);
  return changed;
}

struct Case {
  std::string name;
  int64_t (*surgery)(Module&);
  int64_t changes;
};

const std::vector<Case> cases{{"blurpool", blur, 2},
                              {"blur_last", blur_last, 2},
                              {"squeeze_excite", excite, 2},
                              {"factorize", factorize, 3},
                              {"weight_standardization", standardize, 2},
                              {"ghost_batchnorm", ghost, 1},
                              {"stack", stack, 12}};

NamedTensors tensors_of(const Network& network) { return Classifier(network).tensors(); }

NamedTensors recorded(const std::string& name) {
  static const NamedTensors all = read_safetensors("tests/algorithms/surgery.safetensors");
  return detail::tensors_under(name + "/", all);
}

/// Compares names, outputs in both modes, gradients and buffers.
void check_like_composer(const std::string& name, const Network& network, uint64_t seed = 0) {
  CAPTURE(name);
  for (const auto& item : network->named_parameters()) {
    item.value().detach().copy_(wave(item.value().sizes(), std::ssize(item.key())));
  }
  const at::Tensor images = wave({10, 3, 8, 8});
  torch::manual_seed(seed);
  const at::Tensor output = network->forward(images).to(at::kFloat);
  (output * wave(output.sizes(), 1)).sum().backward();
  network->eval();

  NamedTensors ours = tensors_of(network);
  for (const auto& item : network->named_parameters()) {
    ours[item.key()] = item.value().grad().defined() ? item.value().grad() : at::empty({0});
  }
  ours["train"] = output;
  ours["eval"] = network->forward(images).to(at::kFloat);
  const NamedTensors theirs = recorded(name);
  REQUIRE(names_of(ours) == names_of(theirs));
  for (const auto& item : theirs) {
    CAPTURE(item.first);
    const at::Tensor& expected = item.second;
    REQUIRE(ours[item.first].sizes() == expected.sizes());
    if (expected.numel() == 0) continue;
    const double scale = std::max(expected.abs().max().item<double>(), 1.0);
    CHECK((ours[item.first] - expected).abs().max().item<double>() <= 1e-4 * scale);
  }
}

/// Whether the tensor itself is among them.
bool holds(const NamedTensors& tensors, const at::Tensor& tensor) {
  return std::ranges::any_of(tensors,
                             [&](const auto& item) { return item.second.is_same(tensor); });
}

}  // namespace

TEST_CASE("on our layers and on LibTorch's, surgery computes what Composer's does") {
  for (const Case& one : cases) {
    for (const Network& network : {convnet(), torch_convnet()}) {
      CHECK(one.surgery(*network) == one.changes);
      check_like_composer(one.name, network);
    }
  }
}

TEST_CASE("oblong kernels and strides, padding modes and other ranks are as in Composer") {
  namespace t = torch::nn;
  const Network oblong = chain(
      {t::Conv2d(t::Conv2dOptions(3, 4, {3, 2}).stride({1, 2}).padding({2, 0}).dilation({2, 1})),
       t::MaxPool2d(t::MaxPool2dOptions({3, 2}).stride({3, 1}))});
  CHECK(blur_last(*oblong) == 2);
  CHECK(factorize(*oblong) == 1);
  check_like_composer("oblong", oblong);

  const Network reflecting = chain(
      {t::Conv2d(t::Conv2dOptions(3, 2, 3).stride(2).padding(1).padding_mode(torch::kReflect)),
       t::Flatten(t::FlattenOptions().start_dim(2)),
       t::Conv1d(t::Conv1dOptions(2, 2, 4).stride(4))});
  CHECK(apply_weight_standardization(*reflecting) == 2);
  check_like_composer("reflecting", reflecting);
}

TEST_CASE("blurring and factorizing keep a padding mode") {
  for (const auto surgery : {blur_last, factorize}) {
    const Network network = chain({torch::nn::Conv2d(
        torch::nn::Conv2dOptions(3, 8, 3).stride(2).padding(1).padding_mode(torch::kReplicate))});
    REQUIRE(surgery(*network) == 1);
    // Zeros would show at the last pixel, which the blur's own padding reaches only in an odd size.
    const int64_t size = surgery == factorize ? 7 : 8;
    const at::Tensor output = network->forward(at::ones({1, 3, size, size})).flatten(2);
    CHECK(output.select(2, -1).allclose(output.select(2, 5), 0, 1e-6));
  }
}

TEST_CASE("with the same draws, stochastic depth computes what Composer's does") {
  const Network by_block = bottlenecks();
  CHECK(apply_stochastic_depth(*by_block, {.drop_rate = 0.6}) == 3);
  check_like_composer("block", by_block, 1);
  CHECK(tensors_of(by_block).at("2.conv1.weight").grad().defined());
  CHECK(!tensors_of(by_block).at("4.conv1.weight").grad().defined());

  const Network by_sample = bottlenecks();
  apply_stochastic_depth(*by_sample, {.stochastic_method = StochasticMethod::sample,
                                      .drop_rate = 0.6,
                                      .drop_distribution = DropDistribution::uniform});
  check_like_composer("sample", by_sample);

  CHECK_FAILS(ConfigError, "pass a StochasticDepthControl",
              apply_stochastic_depth(*by_sample, {.drop_warmup = 0.5_dur}));
}

TEST_CASE("under autocast, GroupNorm rounds as Composer's does, and otherwise not at all") {
  const auto ours = std::make_shared<nn::GroupNorm>(nn::GroupNormOptions{1, 3});
  for (const Network& network : {chain({ours, torch::nn::AvgPool2d(4)}),
                                 chain({torch::nn::GroupNorm(1, 3), torch::nn::AvgPool2d(4)})}) {
    const at::Tensor before = network->forward(wave({2, 3, 4, 4}));
    CHECK(apply_low_precision_groupnorm(*network) == 1);
    CHECK(network->forward(wave({2, 3, 4, 4})).equal(before));

    at::autocast::set_autocast_enabled(at::kCPU, true);
    const auto off =
        c10::make_scope_exit([] { at::autocast::set_autocast_enabled(at::kCPU, false); });
    check_like_composer("low_precision", network);
  }
  const Network bare =
      chain({torch::nn::GroupNorm(torch::nn::GroupNormOptions(1, 3).affine(false))});
  CHECK(apply_low_precision_groupnorm(*bare) == 1);
  CHECK(bare->forward(wave({2, 3, 4})).equal(at::group_norm(wave({2, 3, 4}), 1)));
}

TEST_CASE("with the same draws, gyro dropout masks a whole run as Composer's does") {
  const Network network = chain({torch::nn::Dropout()});
  const auto clock = std::make_shared<GyroClock>(GyroClock{.total_steps = 18});
  CHECK(apply_gyro_dropout(*network, {.p = 0.25, .sigma = 8, .tau = 2}, clock) == 1);
  // Backwards, since a step depends on none before it.
  for (clock->step = 17; clock->step >= 0; --clock->step) {
    CHECK(network->forward(wave({4, 6}, 1)).allclose(recorded("gyro").at("train")[clock->step]));
  }
}

TEST_CASE("gyro dropout takes any batch, any shape and a run shorter than sigma") {
  const Network network = chain({torch::nn::Dropout()});
  const auto clock = std::make_shared<GyroClock>(GyroClock{.total_steps = 3});
  apply_gyro_dropout(*network, {.p = 0.25, .tau = 2}, clock);
  const at::Tensor ones = at::ones({5, 40, 50});
  const at::Tensor masked = network->forward(ones);
  CHECK(masked[0].equal(masked[2]));
  CHECK(!masked[2].equal(masked[3]));
  CHECK(masked[3].equal(masked[4]));
  CHECK(masked.eq(0).sum().item<double>() == doctest::Approx(2500).epsilon(0.1));
  CHECK(network->forward(at::ones({1, 7})).sizes() == at::IntArrayRef{1, 7});
  network->eval();
  CHECK(network->forward(ones).equal(ones));
}

TEST_CASE("ghost BatchNorm takes a small batch, a last sample alone, and any batch in evaluation") {
  const auto inner = norm(3);
  const Network network = chain({inner});
  apply_ghost_batchnorm(*network, {2});
  const at::Tensor x = wave({5, 3});
  CHECK(network->forward(x).allclose(
      at::cat({norm(3)->forward(x.slice(0, 0, 2)), norm(3)->forward(x.slice(0, 2))})));
  CHECK(inner->options.momentum == 0.1);
  CHECK(network->forward(wave({1, 3, 4})).allclose(norm(3)->forward(wave({1, 3, 4}))));
  network->eval();
  CHECK(network->forward(x.slice(0, 0, 1)).equal(inner->forward(x.slice(0, 0, 1))));

  const torch::nn::BatchNorm1d cumulative(torch::nn::BatchNormOptions(3).momentum(std::nullopt));
  const Network other = chain({cumulative});
  apply_ghost_batchnorm(*other, {2});
  other->forward(wave({6, 3}));
  CHECK(cumulative->running_mean.allclose(wave({6, 3}).mean(0), 1e-5, 1e-6));
}

TEST_CASE("surgery keeps tensors, type, freezing, mode and fast paths, and does not nest") {
  for (const Case& one : cases) {
    for (const Network& network : {convnet(), torch_convnet()}) {
      CAPTURE(one.name);
      nn::set_fast_paths(*network, false);
      network->eval();
      const NamedTensors before = tensors_of(network);
      for (const auto& item : before) {
        const at::Tensor& tensor = item.second.requires_grad_(false);
        if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
      }
      one.surgery(*network);
      const NamedTensors after = tensors_of(network);
      CHECK(one.surgery(*network) == 0);
      CHECK(names_of(tensors_of(network)) == names_of(after));

      const bool starts_afresh = one.surgery == factorize || one.surgery == stack;
      for (const auto& item : before) CHECK((starts_afresh || holds(after, item.second)));
      for (const at::Tensor& parameter : network->parameters()) {
        CHECK(!parameter.requires_grad());
        CHECK(parameter.is_contiguous());
      }
      for (const auto& module : network->modules()) {
        CHECK(!module->is_training());
        if (const auto* layer = module->as<nn::Layer>()) CHECK(!layer->fast_paths());
      }
      CHECK((network->forward(wave({2, 3, 8, 8}).to(at::kDouble)).scalar_type() == at::kDouble));
    }
  }
}

TEST_CASE("images stay channels-last through the new layers") {
  const Network network =
      chain({conv(4, 8, 3, 2, true), norm(8), std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{}),
             conv(8, 8, 3, 1, false)});
  stack(*network);
  at::Tensor x = wave({10, 4, 12, 12});
  for (const nn::Slot& slot : network->slots()) {
    x = slot(x);
    CHECK(x.is_contiguous(at::MemoryFormat::ChannelsLast));
  }
}

TEST_CASE("a frozen BatchNorm stays frozen, and a shared layer stays shared") {
  const auto shared = conv(4, 4, 3, 2, true);
  const auto frozen = norm(4);
  const Network network = chain({shared, frozen, chain({shared})});
  frozen->eval();
  CHECK(blur_last(*network) == 1);
  CHECK(excite(*network) == 1);
  CHECK(ghost(*network) == 1);
  CHECK(!frozen->is_training());
  const NamedTensors tensors = tensors_of(network);
  CHECK(tensors.at("0.conv.conv.weight").is_same(shared->weight));
  CHECK(tensors.at("2.0.conv.conv.weight").is_same(shared->weight));
  CHECK(tensors.at("0.conv.se.pool_and_mlp.2.weight")
            .is_same(tensors.at("2.0.conv.se.pool_and_mlp.2.weight")));
}

TEST_CASE("what surgery would break is left alone") {
  struct Custom : nn::Conv2d {
    using Conv2d::Conv2d;
  };
  const Network network =
      chain({std::make_shared<Custom>(nn::Conv2dOptions{8, 8, 3, 2}),
             std::make_shared<nn::Conv2d>(
                 nn::Conv2dOptions{.in_channels = 8, .out_channels = 8, .groups = 2}),
             torch::nn::MaxPool2d(torch::nn::MaxPool2dOptions(2).ceil_mode(true))});
  CHECK(blur_last(*network) == 0);
  CHECK(factorize(*network) == 0);
  CHECK(apply_weight_standardization(*network) == 1);
  CHECK(blur(*network) == 1);
}

TEST_CASE("a network without slots, and settings that cannot work, are refused") {
  torch::nn::Conv2d bare(3, 3, 3);
  for (const Case& one : cases) CHECK_FAILS(ConfigError, "has no slots", one.surgery(*bare));
  CHECK_FAILS(ConfigError, "has no slots", apply_stochastic_depth(*bare, {}));
  CHECK_FAILS(ConfigError, "nothing to blur", apply_blurpool(*convnet(), {false, false}));
  CHECK_FAILS(ConfigError, "nothing to split", Factorize::make({false, false}));
  CHECK_FAILS(ConfigError, "ghost_batch_size", apply_ghost_batchnorm(*convnet(), {0}));
  CHECK_FAILS(ConfigError, "gyro_dropout.p", GyroDropout::make({.p = 1}));
  CHECK_FAILS(ConfigError, "in seconds", StochasticDepth::make({.drop_warmup = 3_sec}));
  CHECK_FAILS(ConfigError, "must divide the 6 channels", nn::GroupNorm({4, 6}));
}

}  // namespace composer::test::surgery_test

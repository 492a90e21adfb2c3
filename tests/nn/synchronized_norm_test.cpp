#include <barrier>
#include <memory>
#include <thread>
#include <vector>

#include <composer/base/error.h>
#include <composer/nn/layers.h>
#include <composer/nn/recompute.h>
#include <composer/nn/residual.h>

#include <tests/algorithms/surgery_networks.h>

#include <tests/support/test.h>

namespace composer::test::synchronized_norm_test {
namespace {

using SumOverRanks = nn::BatchNorm::SumOverRanks;

constexpr int64_t channels = 5;

/// What one rank has computed.
struct Rank {
  std::shared_ptr<nn::BatchNorm> layer = norm(channels);
  at::Tensor input;
  at::Tensor output;
  at::Tensor sent;
  std::vector<bool> calls;
};

at::Tensor weights() { return wave({channels}, 1) + 2; }

/// Each rank is a thread. The loss is the sum of relu(norm(x) + residual) * slopes.
std::vector<Rank> run_on_ranks(const at::Tensor& x, const at::Tensor& residual,
                               const at::Tensor& slopes, const std::vector<int64_t>& shares) {
  std::vector<Rank> ranks(shares.size());
  std::barrier meeting(std::ssize(shares));
  const auto work = [&](size_t index) {
    Rank& rank = ranks[index];
    const auto sum = std::make_shared<const SumOverRanks>([&](const at::Tensor& sums, bool back) {
      rank.calls.push_back(back);
      rank.sent = sums.clone();
      meeting.arrive_and_wait();
      sums.zero_();
      for (const Rank& other : ranks) sums.add_(other.sent);
      meeting.arrive_and_wait();
    });
    const auto share = [&](const at::Tensor& whole) { return whole.split(shares)[index]; };
    rank.layer->sum_over_ranks = sum;
    rank.layer->weight.detach().copy_(weights());
    rank.input = share(x).clone().requires_grad_();
    // The block gives the layer a residual and a ReLU to fuse with.
    nn::ResidualBlock block;
    block.add("norm", rank.layer);
    block.set_shortcut("residual",
                       torch::nn::Functional([&](const at::Tensor&) { return share(residual); }));
    rank.output = block.forward(rank.input);
    (rank.output * share(slopes)).sum().backward();
  };
  std::vector<std::thread> threads;
  threads.reserve(ranks.size());
  for (size_t index = 0; index < ranks.size(); ++index) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
  return ranks;
}

void check_against_whole_batch(const at::Tensor& x, const std::vector<int64_t>& shares,
                               double tolerance) {
  const at::Tensor residual = wave(x.sizes(), 2).to(x.scalar_type());
  const at::Tensor slopes = wave(x.sizes(), 3).to(x.scalar_type());
  const std::vector<Rank> ranks = run_on_ranks(x, residual, slopes, shares);

  const at::Tensor whole = x.to(at::kDouble).contiguous().requires_grad_();
  const at::Tensor weight = weights().to(at::kDouble).requires_grad_();
  const at::Tensor bias = at::zeros_like(weight).requires_grad_();
  const at::Tensor mean = at::zeros_like(weight);
  const at::Tensor variance = at::ones_like(weight);
  const at::Tensor y =
      (at::batch_norm(whole, weight, bias, mean, variance, true, 0.1, 1e-5, false) + residual)
          .relu();
  const auto own_loss = (y * slopes).split(shares);
  const at::Tensor dx = torch::autograd::grad({(y * slopes).sum()}, {whole}, {}, true)[0];

  const auto close = [&](const at::Tensor& ours, const at::Tensor& exact) {
    return ours.to(at::kDouble).allclose(exact, tolerance, tolerance);
  };
  for (size_t i = 0; i < ranks.size(); ++i) {
    CAPTURE(i);
    const Rank& rank = ranks[i];
    CHECK(rank.calls == std::vector{false, true});
    CHECK((rank.sent.scalar_type() == at::kDouble));
    CHECK(rank.sent.sizes().equals({(2 * channels) + 1}));
    CHECK((rank.output.scalar_type() == x.scalar_type()));
    CHECK(close(rank.output, y.split(shares)[i]));
    CHECK(close(rank.input.grad(), dx.split(shares)[i]));
    CHECK(close(rank.layer->running_mean, mean));
    CHECK(close(rank.layer->running_var, variance));
    const auto own = torch::autograd::grad({own_loss[i].sum()}, {weight, bias}, {}, true);
    CHECK(close(rank.layer->weight.grad(), own[0]));
    CHECK(close(rank.layer->bias.grad(), own[1]));
  }
}

at::Tensor images(int64_t samples, int64_t side) {
  return (wave({samples, side, side, channels}) + 3).permute({0, 3, 1, 2});
}

/// As if another rank held the same samples. Counts the calls of each pass.
auto doubling(std::vector<int>& calls) {
  return std::make_shared<const SumOverRanks>([&calls](const at::Tensor& sums, bool backward) {
    ++calls[backward ? 1 : 0];
    sums.mul_(2);
  });
}

}  // namespace

TEST_CASE("a synchronized BatchNorm equals a plain one on the whole batch") {
  SUBCASE("fused") {
    check_against_whole_batch(images(7, 3), {4, 1, 2}, 1e-5);
    check_against_whole_batch(images(4, 1), {1, 1, 2}, 1e-5);
  }
  SUBCASE("the reference") {
    check_against_whole_batch(images(7, 3).contiguous(), {4, 1, 2}, 1e-5);
    check_against_whole_batch(wave({6, channels}), {1, 0, 5}, 1e-5);
    check_against_whole_batch(wave({3, channels, 2, 1, 2}), {2, 1}, 1e-5);
  }
  SUBCASE("one of each") { check_against_whole_batch(images(3, 2), {0, 3}, 1e-5); }
  SUBCASE("in bf16") { check_against_whole_batch(images(4, 2).to(at::kBFloat16), {1, 3}, 3e-2); }
}

TEST_CASE("a BatchNorm is synchronized only in training, and while the function lives") {
  std::vector<int> calls(2);
  const auto layer = norm(channels);
  auto sum = doubling(calls);
  layer->sum_over_ranks = sum;
  layer->eval();
  layer->forward(images(2, 2)).sum().backward();
  CHECK(calls == std::vector{0, 0});

  layer->train();
  const at::Tensor loss = layer->forward(images(2, 2)).sum();
  CHECK_FAILS(Error, "[N, 5, ...], but got [2, 3]", layer->forward(wave({2, 3})));
  sum.reset();
  CHECK_FAILS(Error, "needs its Trainer", loss.backward());
  layer->forward(images(2, 2)).sum().backward();
  CHECK(calls == std::vector{1, 0});

  sum = std::make_shared<const SumOverRanks>([](const at::Tensor& /*sums*/, bool /*backward*/) {});
  layer->sum_over_ranks = sum;
  CHECK_FAILS(Error, "one value per channel", layer->forward(images(1, 1)));
  CHECK_FAILS(Error, "one value per channel", layer->forward(wave({1, channels})));
}

TEST_CASE("a second run replays the sums of the first") {
  for (const bool fused : {true, false}) {
    const auto results = [&](bool recompute) {
      std::vector<int> calls(2);
      const auto sum = std::make_shared<const SumOverRanks>([&](const at::Tensor& sums, bool back) {
        // Another rank, with other values in every call.
        const int number = ++calls[back ? 1 : 0];
        sums.add_(number);
      });
      const auto twice = norm(channels);
      twice->sum_over_ranks = sum;
      const Network network = chain({chain({twice, relu(), twice})});
      nn::set_fast_paths(*network, fused);
      const auto wrapper = recompute ? nn::recompute(network->slots()[0]) : nullptr;
      const at::Tensor x = images(3, 2).requires_grad_();
      (network->forward(x) * wave(x.sizes(), 1)).sum().backward();
      CHECK(calls == std::vector{2, 2});
      return at::cat({x.grad().flatten(), twice->weight.grad(), twice->running_var});
    };
    CHECK(results(true).equal(results(false)));
  }
}

}  // namespace composer::test::synchronized_norm_test

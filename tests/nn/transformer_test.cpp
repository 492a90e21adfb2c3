#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/nn/activation.h>
#include <composer/nn/attention.h>
#include <composer/nn/bert.h>
#include <composer/nn/embedding.h>
#include <composer/nn/key_value_cache.h>
#include <composer/nn/transformer.h>

#include <tests/support/test.h>

namespace composer::test::transformer_test {
namespace {

nn::Transformer make_transformer() {
  torch::manual_seed(0);
  return nn::Transformer(
      {.vocab_size = 11, .width = 12, .layers = 2, .heads = 3, .positions = 8, .deviation = 0.5});
}

at::Tensor row(const std::vector<int64_t>& values) { return at::tensor(values).unsqueeze(0); }

}  // namespace

TEST_CASE("attention is the softmax of the scaled scores, less ALiBi's distances") {
  torch::manual_seed(0);
  const auto parts = at::randn({3, 2, 6, 5, 4}, at::kDouble).unbind();
  const at::Tensor distances = at::arange(5).unsqueeze(1) - at::arange(5);
  // The slopes of four heads, and then every other slope of eight.
  const at::Tensor slopes = at::tensor({-2.0, -4.0, -6.0, -8.0, -1.0, -3.0}).exp2().view({6, 1, 1});
  for (const bool causal : {false, true}) {
    for (const bool alibi : {false, true}) {
      at::Tensor scores = parts[0].matmul(parts[1].mT()) / 2;
      if (alibi) scores -= slopes * distances.abs();
      if (causal) scores.masked_fill_(distances < 0, -std::numeric_limits<double>::infinity());
      const at::Tensor wanted = scores.softmax(-1).matmul(parts[2]).transpose(1, 2).flatten(2);

      nn::Attention attention({.heads = 6, .head_size = 4, .causal = causal});
      attention.alibi = alibi;
      CHECK(attention.attend(parts[0], {parts[1], parts[2]}, {}).allclose(wanted));
      const at::Tensor last_two = attention.attend(parts[0].slice(2, 3), {parts[1], parts[2]}, {});
      CHECK(last_two.allclose(wanted.slice(1, 3)));
    }
  }
}

TEST_CASE("padding and other segments of a packed row are not seen") {
  nn::Transformer transformer = make_transformer();
  const at::Tensor alone = transformer.run({row({4, 5, 6})});
  const at::Tensor positions = row({0, 1, 0, 1, 2});
  const at::Tensor padded = transformer.run(
      {.ids = row({9, 9, 4, 5, 6}), .real = row({0, 0, 1, 1, 1}) != 0, .positions = positions});
  const at::Tensor packed = transformer.run(
      {.ids = row({9, 9, 4, 5, 6}), .segments = row({1, 1, 2, 2, 2}), .positions = positions});
  CHECK(padded.isfinite().all().item<bool>());
  CHECK(padded.slice(1, 2).allclose(alone, 1e-5, 1e-5));
  CHECK(packed.slice(1, 2).allclose(alone, 1e-5, 1e-5));
}

TEST_CASE("tokens fed through a cache give the states of one pass") {
  nn::Transformer transformer = make_transformer();
  const at::NoGradGuard no_grad;
  const at::Tensor ids = at::randint(11, {2, 6}, at::kLong);
  nn::KeyValueCache cache(6);
  std::vector<at::Tensor> states;
  for (const at::Tensor& part : ids.split_with_sizes({3, 1, 2}, 1)) {
    states.push_back(transformer.run({part}, {}, &cache));
  }
  CHECK(at::cat(states, 1).allclose(transformer.run({ids}), 1e-5, 1e-5));
  CHECK_FAILS(Error, "7 tokens do not fit", transformer.run({ids.slice(1, 0, 1)}, {}, &cache));
}

TEST_CASE("an id out of range and a row that is too long name the key to raise") {
  nn::Transformer transformer = make_transformer();
  CHECK_FAILS(Error, "11 is out of range, since the model's vocab_size is 11",
              transformer.run({row({1, 11})}));
  CHECK_FAILS(Error, "ids start at 0", transformer.run({row({-1})}));
  CHECK_FAILS(Error, "9 tokens is too long, since the model's n_positions is 8",
              transformer.run({at::zeros({1, 9}, at::kLong)}));
}

TEST_CASE("an embedding keeps its own copy of the key that it names") {
  std::string key = "users";
  nn::Embedding embedding({.rows = 3, .width = 2, .size_key = key});
  key = "items";
  CHECK_FAILS(Error, "the model's users is 3", embedding.forward(row({3})));
}

TEST_CASE("a BERT layer whose widening is replaced does not split its feed-forward layer") {
  nn::BertLayer layer({.width = 4, .heads = 2});
  CHECK(layer.splits().size() == 1);
  layer.slots()[1].replace(std::make_shared<nn::Activation>(nn::ActivationKind::relu));
  CHECK(layer.splits().empty());
}

}  // namespace composer::test::transformer_test

// Trains an encoder-decoder to reverse sequences of digits, and decodes some that it has not seen.
#include <algorithm>
#include <set>
#include <vector>

#include <ATen/ATen.h>

#include <composer/composer.h>

namespace {

using Digits = std::vector<int64_t>;

constexpr int64_t begin_id = 1;
constexpr int64_t end_id = 2;
constexpr int64_t first_digit = 3;
constexpr int64_t most_digits = 8;

/// No two are alike.
std::vector<Digits> draw_sequences(size_t count) {
  composer::RandomStream random{composer::RandomKey(0)};
  std::set<Digits> distinct;
  while (distinct.size() < count) {
    Digits digits(3 + random.below(most_digits - 2));
    for (int64_t& digit : digits) digit = first_digit + random.below(10);
    distinct.insert(digits);
  }
  std::vector<Digits> sequences(distinct.begin(), distinct.end());
  std::ranges::shuffle(sequences, random);
  return sequences;
}

at::Tensor ended_and_padded(Digits digits) {
  digits.push_back(end_id);
  digits.resize(most_digits + 1);
  return at::tensor(digits);
}

composer::Batch pairs_of(const std::vector<Digits>& sequences) {
  std::vector<at::Tensor> sources;
  std::vector<at::Tensor> targets;
  for (const Digits& digits : sequences) {
    sources.push_back(ended_and_padded(digits));
    targets.push_back(ended_and_padded({digits.rbegin(), digits.rend()}));
  }
  const at::Tensor labels = at::stack(targets);
  return {{"src.ids", at::stack(sources)},
          {"src.paddings", labels == 0},
          {"tgt.ids", at::constant_pad_nd(labels, {1, -1}, begin_id)},
          {"tgt.labels", labels},
          {"tgt.paddings", labels == 0}};
}

}  // namespace

int main() {
  using namespace composer::literals;
  composer::configure_process();
  at::manual_seed(0);

  const composer::Batch pairs = pairs_of(draw_sequences(11'000));
  composer::Trainer trainer({
      .model = composer::SequenceModel::make(
          {.model = {.vocab_size = first_digit + 10,
                     .model_dims = 48,
                     .hidden_dims = 96,
                     .num_layers = 1},
           .decoder = {.seqlen = most_digits + 2, .eos_id = end_id, .in_evaluation = true}}),
      .train_data = std::make_shared<composer::TensorDataset>(pairs.slice(0, 10'000)),
      .val_data = std::make_shared<composer::TensorDataset>(pairs.slice(10'000, 11'000)),
      .optimizer = composer::Adam::with({.lr = 5e-3}),
      .schedulers = {composer::CosineDecay::make()},
      .loggers = {composer::ProgressBar::make()},
      .device = at::kCPU,
      .hparams = {.max_duration = 4_ep, .train_batch_size = 64, .seed = 0},
  });
  trainer.fit();

  const double share = trainer.state().eval_scores.at("eval").at("exact_match");
  fmt::print("{:.1f}% of 1000 unseen sequences are reversed exactly\n", 100 * share);
  return share >= 0.99 ? 0 : 1;
}

#include <memory>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/algorithms/fused_layernorm.h>
#include <composer/algorithms/low_precision_layernorm.h>
#include <composer/algorithms/seq_length_warmup.h>
#include <composer/base/timeline.h>
#include <composer/nn/layer_norm.h>

#include <tests/algorithms/surgery_networks.h>
#include <tests/models/from_yaml.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::text_algorithms_test {
namespace {

using Numbers = std::vector<int64_t>;

at::Tensor rows(int64_t count, const Numbers& values) {
  return at::tensor(values).view({count, -1});
}

Numbers lengths(Time run, const SeqLengthWarmupHparams& hparams, int64_t batches) {
  const Timeline timeline{.max_duration = run, .batches_per_epoch = 10};
  Numbers all;
  for (Timestamp now; now.batch < batches; now.finish_batch(4, 100, 0)) {
    all.push_back(warmup_sequence_length(timeline, now, hparams));
  }
  return all;
}

/// A tiny GPT-2, and batches of 4 rows of 8 tokens.
TrainerOptions text_run(const std::shared_ptr<Algorithm>& algorithm, Time duration = 6_ba) {
  TrainerOptions options = toy_run(duration);
  options.model = model_from_yaml(
      "{gpt2: {model_config: {n_embd: 8, n_head: 2, n_layer: 1, n_positions: 8, vocab_size: 11}}}",
      {});
  const at::Tensor ids = at::arange(64).square().remainder(11).view({8, 8});
  options.train_data = std::make_shared<TensorDataset>(Batch{{"input_ids", ids}, {"labels", ids}});
  if (algorithm) options.algorithms = {algorithm};
  return options;
}

std::shared_ptr<Recorder> log_of(TrainerOptions options) {
  const auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  Trainer trainer(std::move(options));
  trainer.fit();
  trainer.close();
  return recorder;
}

doctest::String notices_in(const TrainerOptions& options) {
  return fmt::to_string(fmt::join(log_of(options)->notices, "\n")).c_str();
}

}  // namespace

TEST_CASE("the length rises by a step every so many whole batches") {
  // 10 batches of warm-up for 3 rises: one every 3.
  SeqLengthWarmupHparams hparams{
      .duration = 0.5, .min_seq_length = 4, .max_seq_length = 10, .step_size = 2};
  const Numbers due{4, 4, 4, 6, 6, 6, 8, 8, 8, 10, 10, 10, 10};
  CHECK(lengths(20_ba, hparams, 13) == due);
  CHECK(lengths(2_ep, hparams, 13) == due);
  hparams.max_seq_length = 11;
  CHECK(lengths(20_ba, hparams, 13) == Numbers{4, 4, 4, 6, 6, 6, 8, 8, 8, 10, 10, 10, 11});
}

TEST_CASE("the length also rises where Composer's schedule would divide by zero") {
  CHECK(lengths(10_ba, {}, 5) == Numbers{8, 8 + (42 * 8), 8 + (84 * 8), 1024, 1024});
  CHECK(lengths(10_ba, {.duration = 0}, 1) == Numbers{1024});
  CHECK(lengths(10_ba, {.max_seq_length = 12}, 4) == Numbers{8, 8, 8, 12});
  CHECK(lengths(10_ba, {.max_seq_length = 8}, 4) == Numbers{8, 8, 8, 8});
  CHECK(lengths(40_sp, {.max_seq_length = 32}, 5) == Numbers{8, 16, 24, 32, 32});
  CHECK(lengths(1000_tok, {.max_seq_length = 32}, 5) == Numbers{8, 16, 24, 32, 32});
}

TEST_CASE("truncation cuts what has a value for each token, and can keep each row's end") {
  const Batch batch{{"input_ids", rows(3, {1, 2, 3, 4, 5, 6, 7, 0, 8, 0, 0, 0})},
                    {"labels", rows(3, {7, 8, 9, 6, 5, 4, 3, 2, 1})},
                    {"attention_mask", rows(3, {1, 1, 1, 1, 1, 1, 1, 0, 1, 0, 0, 0})}};
  const Batch cut = truncate_sequences(batch, 2);
  CHECK(cut["input_ids"].equal(rows(3, {1, 2, 5, 6, 8, 0})));
  CHECK(cut["labels"].equal(batch["labels"]));
  const Batch ended = truncate_sequences(batch, 2, /*keeps_end=*/true);
  CHECK(ended["input_ids"].equal(rows(3, {1, 4, 5, 7, 8, 0})));
  CHECK(ended["attention_mask"].equal(rows(3, {1, 1, 1, 1, 1, 0})));
  CHECK(truncate_sequences(batch, 9, true)["input_ids"].equal(batch["input_ids"]));
  CHECK_FAILS(ConfigError, "'labels' belongs to a whole row", reshape_sequences(batch, 2));
}

TEST_CASE("a source and its target are each cut by their own padding") {
  const Batch pairs{{"src.ids", rows(1, {1, 2, 3, 4, 0})},
                    {"src.paddings", rows(1, {0, 0, 0, 0, 1})},
                    {"tgt.ids", rows(1, {5, 6, 7})},
                    {"tgt.labels", rows(1, {6, 7, 8})}};
  const Batch cut = truncate_sequences(pairs, 2, /*keeps_end=*/true);
  CHECK(cut["src.ids"].equal(rows(1, {1, 4})));
  CHECK(cut["src.paddings"].equal(rows(1, {0, 0})));
  CHECK(cut["tgt.labels"].equal(rows(1, {6, 8})));
  CHECK_FAILS(ConfigError, "set truncate to true", reshape_sequences(pairs, 2));
}

TEST_CASE("reshaping makes more rows, and keeps the smoothing of their labels") {
  const at::Tensor ids = at::arange(10).view({2, 5});
  const Batch batch{{"input_ids", ids},
                    {"labels", ClassTargets{.labels = ids + 1, .smoothing = 0.5}}};
  const Batch cut = reshape_sequences(batch, 3);
  CHECK(cut["input_ids"].equal(at::arange(9).view({3, 3})));
  CHECK(cut.class_targets("labels").labels.equal(cut["input_ids"] + 1));
  CHECK(cut.class_targets("labels").smoothing == 0.5);
  CHECK(reshape_sequences(batch, 10)["input_ids"].equal(ids));
}

TEST_CASE("the model trains on the lengths that are logged") {
  for (const bool truncate : {true, false}) {
    TrainerOptions options = text_run(SeqLengthWarmup::make({0.5, 2, 8, 2, truncate}));
    Numbers seen;
    options.callbacks = {on(Event::before_forward,
                            [&](State& state) { seen.push_back(state.batch["labels"].size(1)); })};
    const auto log = log_of(options);
    CHECK(seen == Numbers{2, 4, 6, 8, 8, 8});
    CHECK(log->values("seq_length_warmup/curr_seq_len") == std::vector<double>{2, 4, 6, 8, 8, 8});
    CHECK(log->values("seq_length_warmup/curr_bs") ==
          (truncate ? std::vector<double>(6, 4) : std::vector<double>{16, 8, 5, 4, 4, 4}));
  }
}

TEST_CASE("seq_length_warmup refuses keys that contradict each other, and data that is no text") {
  CHECK_FAILS(ConfigError, "more than max_seq_length",
              SeqLengthWarmup::make({.max_seq_length = 4}));
  CHECK_FAILS(ConfigError, "set truncate to true",
              SeqLengthWarmup::make({.truncate = false, .preserve_end_of_sequence = true}));
  TrainerOptions options = toy_run(1_ba);
  options.algorithms = {SeqLengthWarmup::make()};
  CHECK_FAILS(ConfigError, "the batch has: input, target", Trainer(options).fit());
}

TEST_CASE("a low-precision LayerNorm computes in the autocast type, and only under autocast") {
  const at::Tensor input = wave({2, 3, 4});
  const at::Tensor weight = wave({4}, 1);
  const at::Tensor bias = wave({4}, 2);
  const nn::AnyLayer theirs = torch::nn::LayerNorm(torch::nn::LayerNormOptions({4}).eps(0.01));
  const nn::AnyLayer ours = std::make_shared<nn::LayerNorm>(at::IntArrayRef{4}, 0.01);
  for (const nn::AnyLayer& norm : {theirs, ours}) {
    const std::vector<at::Tensor> parameters = norm.module()->parameters();
    parameters[0].detach().copy_(weight);
    parameters[1].detach().copy_(bias);
    const Network network = chain({norm});
    CHECK(apply_low_precision_layernorm(*network) == 1);
    CHECK(apply_low_precision_layernorm(*network) == 0);
    CHECK(network->named_parameters()["0.weight"].is_same(parameters[0]));
    CHECK(network->forward(input).equal(at::layer_norm(input, {4}, weight, bias, 0.01)));

    const auto lower = [](const at::Tensor& tensor) { return tensor.to(at::kBFloat16); };
    const at::Tensor due = at::layer_norm(lower(input), {4}, lower(weight), lower(bias), 0.01);
    at::autocast::set_autocast_enabled(at::kCPU, true);
    const auto off =
        c10::make_scope_exit([] { at::autocast::set_autocast_enabled(at::kCPU, false); });
    const at::Tensor output = network->forward(input);
    REQUIRE((output.scalar_type() == at::kBFloat16));
    CHECK(output.equal(due));
    output.sum().backward();
    CHECK(parameters[1].grad().equal(at::full({4}, 6.0F)));
  }
}

TEST_CASE("GPT-2 trains almost as before with low-precision LayerNorm, whenever that is applied") {
  const auto trained = [](const std::shared_ptr<Algorithm>& algorithm) {
    TrainerOptions options = text_run(algorithm, 2_ba);
    options.hparams.precision = Precision::amp_bf16;
    return trained_weights(options);
  };
  const at::Tensor plain = trained(nullptr);
  for (const ApplyAt event : {ApplyAt::init, ApplyAt::before_load, ApplyAt::after_load}) {
    const at::Tensor lowered = trained(LowPrecisionLayerNorm::make({event}));
    CHECK(!lowered.equal(plain));
    CHECK(lowered.allclose(plain, 0, 0.01));
  }
}

TEST_CASE("a LayerNorm algorithm that changes nothing says why") {
  using doctest::Contains;
  CHECK(notices_in(text_run(FusedLayerNorm::make())) == Contains("one fused kernel already"));
  TrainerOptions options = text_run(LowPrecisionLayerNorm::make());
  CHECK(notices_in(options) == Contains("no effect: precision is fp32"));
  options = toy_run(1_ba);
  options.algorithms = {LowPrecisionLayerNorm::make()};
  options.model = std::make_shared<Classifier>(chain({torch::nn::Linear(3, 3)}));
  options.hparams.precision = Precision::amp_bf16;
  CHECK(notices_in(options) == Contains("no slot holds a LayerNorm"));
}

}  // namespace composer::test::text_algorithms_test

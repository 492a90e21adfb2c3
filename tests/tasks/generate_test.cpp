#include <string>
#include <vector>

#include <composer/algorithms/ema.h>
#include <composer/base/detail/files.h>
#include <composer/callbacks/generate.h>
#include <composer/models/transformer_tasks.h>
#include <composer/optim/adam.h>
#include <composer/tokenizers/bytes.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::generate_test {
namespace {

/// Learns the alphabet as far as h, in epochs of 10 batches.
TrainerOptions alphabet_run(const GenerateHparams& settings, const std::filesystem::path& folder,
                            double dropout = 0) {
  const at::Tensor rows = at::tensor(byte_tokenizer()->encode("abcdefgh")).repeat({20, 1});
  torch::manual_seed(0);
  return {
      .model = TransformerLM::make({.lm = {.model_dims = 16,
                                           .num_layers = 1,
                                           .dropout_prob = dropout,
                                           .learnt_positions = 8},
                                    .task = {.tokenizer_name = "bytes"}}),
      .train_data = std::make_shared<TensorDataset>(Batch{{"input_ids", rows}, {"labels", rows}}),
      .optimizer = Adam::with({.lr = 0.03}),
      .callbacks = {Generate::make(settings, {folder})},
      .device = at::kCPU,
      .hparams = {.max_duration = 45_ba, .train_batch_size = 2, .run_name = "run", .seed = 1}};
}

std::vector<std::string> generations(TrainerOptions options) {
  const auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  Trainer(std::move(options)).fit();
  std::erase_if(recorder->notices, [](const auto& text) { return !text.starts_with("generated"); });
  return recorder->notices;
}

const GenerateHparams two_prompts{.prompts = {"a", "abcde"}, .interval = 4_ep, .max_new_tokens = 3};
const std::vector<std::string> learnt{
    R"(generated at batch 40: "a" -> "bcd")", R"(generated at batch 40: "abcde" -> "fgh")",
    R"(generated at batch 45: "a" -> "bcd")", R"(generated at batch 45: "abcde" -> "fgh")"};

}  // namespace

TEST_CASE("generate logs and writes its samples at each interval, and at the end") {
  const TemporaryFolder folder;
  CHECK(generations(alphabet_run(two_prompts, folder.path())) == learnt);
  CHECK(detail::read_file(folder / "generations.jsonl", 1000) ==
        R"({"time/batch":40,"prompt":"a","generation":"bcd"}
{"time/batch":40,"prompt":"abcde","generation":"fgh"}
{"time/batch":45,"prompt":"a","generation":"bcd"}
{"time/batch":45,"prompt":"abcde","generation":"fgh"}
)");

  GenerateHparams one_by_one = two_prompts;
  one_by_one.batch_size = 1;
  one_by_one.interval = 45_ba;
  CHECK(generations(alphabet_run(one_by_one, "")) == std::vector{learnt[2], learnt[3]});
}

TEST_CASE("generate leaves training alone, even when it draws") {
  const GenerateHparams draws{.prompts = {"a"}, .interval = 5_ba, .search = {.do_sample = true}};
  TrainerOptions without = alphabet_run(draws, "", 0.2);
  without.callbacks.clear();
  CHECK(trained_weights(alphabet_run(draws, "", 0.2)).equal(trained_weights(without)));
}

TEST_CASE("generate uses the average of ema, as evaluation does") {
  TrainerOptions run = alphabet_run({.prompts = {"a"}, .interval = 45_ba, .max_new_tokens = 3}, "");
  // The average stays near the weights after one batch.
  run.algorithms = {EMA::make({.smoothing = 0.9999})};
  const auto samples = generations(run);
  const std::string text =
      dynamic_cast<LanguageModel&>(*run.model).generate({"a"}, {.max_decode_steps = 3}).at(0);
  CHECK(text != "bcd");
  CHECK(samples == std::vector{fmt::format(R"(generated at batch 45: "a" -> "{}")", text)});
}

TEST_CASE("generate has the same samples when the weights are sharded") {
  on_ranks(2, [](const Group& group) {
    const auto samples = generations(sharded(alphabet_run(two_prompts, ""), group, 3));
    if (group->rank() == 0) CHECK(samples == learnt);
  });
}

TEST_CASE("generate fails before the first batch if it could not decode") {
  const auto first_step = [](const TrainerOptions& options) { Trainer(options).step(); };
  CHECK_FAILS(ConfigError, "generate: a row of 9 tokens is too long",
              first_step(alphabet_run({.prompts = {"abcdefgh"}, .interval = 9_ep}, "")));
  CHECK_FAILS(ConfigError, "max_new_tokens",
              Generate::make({.prompts = {"a"}, .interval = 1_ep, .max_new_tokens = 1 << 21}));
  TrainerOptions classifier = toy_run(2_ba);
  classifier.callbacks = {Generate::make(two_prompts)};
  CHECK_FAILS(ConfigError, "needs a model that writes text", first_step(classifier));
}

}  // namespace composer::test::generate_test

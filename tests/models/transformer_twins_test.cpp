#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <composer/algorithms/alibi.h>
#include <composer/algorithms/gated_linear_units.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/metrics/agreement.h>
#include <composer/optim/adam.h>
#include <composer/sequence/language_model.h>

#include <tests/models/tiny_transformers.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::transformer_twins_test {
namespace {

const std::vector<std::string> tasks{"gpt2", "bert", "pairs", "classes", "scores"};

/// Gives the model the recorded values of the tensors that no file has.
void fill_new_tensors(const Model& model, const std::string& recording) {
  const NamedTensors live = model.save_state();
  for (const auto& [name, value] : detail::tensors_under(recording + "/new/", recorded_twins())) {
    live.at(name).copy_(value);
  }
}

std::shared_ptr<Model> twin(const std::string& task, const std::string& keys = "") {
  if (task == "gpt2" || task == "bert") return pretrained(task, tiny_models / task, keys);
  const int64_t labels = recorded_twins().at(task + "/logits").size(1);
  auto model = pretrained("bert_classification", tiny_models / "bert",
                          fmt::format("num_labels: {}, {}", labels, keys));
  fill_new_tensors(*model, task);
  return model;
}

TrainerOptions ten_steps(const std::string& task, const std::string& keys = "") {
  const auto data = std::make_shared<TensorDataset>(twin_samples(task), Sampling{false, false});
  return {.model = twin(task, keys),
          .train_data = data,
          .val_data = data,
          .optimizer = AdamW::with({.lr = 0.01, .eps = 1e-4, .weight_decay = 0.1}),
          .device = at::kCPU,
          .hparams = {.max_duration = 1_ep, .train_batch_size = 3, .eval_batch_size = 7}};
}

void check_fine_tunes(const std::string& task, TrainerOptions options) {
  CAPTURE(task);
  const auto log = std::make_shared<Recorder>();
  options.loggers = {log};
  Trainer trainer(std::move(options));
  trainer.fit();
  CHECK(is_recorded(at::tensor(log->values("loss/train/total")), task + "/losses"));

  const NamedTensors scores = detail::tensors_under(task + "/scores/", recorded_twins());
  CHECK(scores.size() >= 2);
  for (const auto& score : scores) {
    CAPTURE(score.first);
    CHECK(trainer.state().eval_scores.at("eval").at(score.first) ==
          doctest::Approx(score.second.item<double>()).epsilon(1e-4));
  }
}

double measure(const Metric& metric, const Outputs& outputs, const at::Tensor& targets) {
  const Batch batch{{"input", targets}, {"target", targets}};
  return metric.compute(metric.tally(outputs, batch)).item<double>();
}

}  // namespace

TEST_CASE("GPT-2 and BERT give the logits of transformers, on either path") {
  for (const std::string& task : tasks) {
    CAPTURE(task);
    const auto model = twin(task);
    CHECK(is_recorded(shown_logits(*model, task), task + "/logits"));
    nn::set_fast_paths(model->network(), false);
    CHECK(is_recorded(shown_logits(*model, task), task + "/logits"));
  }
}

TEST_CASE("model_config changes what a named model computes as it does in transformers") {
  const auto gpt2 = twin("gpt2",
                         "model_config: {scale_attn_weights: false, activation_function: relu, "
                         "scale_attn_by_inverse_layer_idx: true, layer_norm_epsilon: 0.1}");
  CHECK(is_recorded(shown_logits(*gpt2, "gpt2"), "gpt2/other_logits"));
  const auto bert = twin(
      "bert", "model_config: {hidden_act: gelu_new, layer_norm_eps: 0.1, num_attention_heads: 2}");
  CHECK(is_recorded(shown_logits(*bert, "bert"), "bert/other_logits"));
}

TEST_CASE("GPT-2 gives the greedy continuations of transformers, and ends at its eos_token_id") {
  const auto rows_of = [](const at::Tensor& ids, const at::Tensor& real) {
    std::vector<std::vector<int64_t>> rows;
    for (int64_t i = 0; i < ids.size(0); ++i) {
      const at::Tensor row = ids[i].masked_select(real[i]);
      rows.emplace_back(row.data_ptr<int64_t>(), row.data_ptr<int64_t>() + row.numel());
    }
    return rows;
  };
  const NamedTensors& all = recorded_twins();
  const auto prompts = rows_of(all.at("input_ids"), all.at("attention_mask") != 0);
  const auto expected = rows_of(all.at("gpt2/continuations"), all.at("gpt2/continuations") >= 0);
  const auto model = std::dynamic_pointer_cast<LanguageModel>(twin("gpt2"));
  for (const bool cached : {true, false}) {
    CHECK(model->generate_ids(prompts, {.max_decode_steps = 8, .search = {.use_cache = cached}}) ==
          expected);
  }
}

TEST_CASE("ten steps of fine-tuning give the losses of transformers, and torchmetrics' scores") {
  for (const std::string& task : tasks) {
    check_fine_tunes(task, ten_steps(task));

    INFO("in unequal microbatches, recomputed, and without fast paths");
    TrainerOptions other = ten_steps(task, "gradient_checkpointing: true");
    other.hparams.grad_accum = CountOrAuto{2};
    other.hparams.fast_paths = false;
    check_fine_tunes(task, other);
  }
}

TEST_CASE("gradient_checkpointing runs each layer again in the backward pass") {
  const auto calls_with = [](const std::string& keys) {
    const auto model = twin("bert", keys);
    const auto layer = model->network().named_modules()["bert.encoder.layer.0"];
    int calls = 0;
    // An interceptor would not be shown the second run.
    const auto counter = std::make_shared<const nn::Slot::Wrapper>(
        [&](const at::Tensor& input, const nn::SideInputs& side, const nn::Slot::Call& call) {
          ++calls;
          return call(input, side);
        });
    layer->as<nn::Layer>()->slots().begin()->wrap(counter);
    const Batch batch = twin_samples("bert");
    model->loss(model->forward(batch), batch).at("total").backward();
    return calls;
  };
  CHECK(calls_with("") == 1);
  CHECK(calls_with("gradient_checkpointing: true") == 2);
  CHECK(calls_with("model_config: {gradient_checkpointing: true}") == 2);
}

TEST_CASE("a token or token type out of range, and a row that is too long, are errors") {
  const auto run = [](const std::string& task, const char* field, const at::Tensor& values) {
    Batch batch{{"input_ids", at::ones_like(values)}};
    batch.set(field, values);
    twin(task)->forward(batch);
  };
  const at::Tensor row = at::ones({1, 3}, at::kLong);
  for (const char* task : {"gpt2", "bert", "pairs"}) {
    CHECK_FAILS(Error, "vocab_size is 13", run(task, "input_ids", row * 13));
    CHECK_FAILS(Error, "15 tokens is too long", run(task, "input_ids", row.repeat({1, 5})));
  }
  CHECK_FAILS(Error, "type_vocab_size is 2", run("pairs", "token_type_ids", row * 2));
}

TEST_CASE("BERT refuses evaluation rows that are too long before it trains, unless it has alibi") {
  for (const std::string task : {"bert", "pairs", "scores"}) {
    CAPTURE(task);
    TrainerOptions options = ten_steps(task);
    options.val_data = std::make_shared<TensorDataset>(
        Batch{{"input_ids", at::ones({8, 15}, at::kLong)}}, Sampling{false, false});
    CHECK_FAILS(ConfigError, "'eval': a row of 15 tokens is too long", Trainer(options));
    options.model = twin(task);
    options.algorithms = {Alibi::make({15, 1})};
    CHECK_NOTHROW(static_cast<void>(Trainer(options)));
  }
}

TEST_CASE("GLUE's measures are 0 where one side is constant") {
  const Outputs all_zero{{"logits", at::tensor({1.0, 0.0}).repeat({3, 1})}};
  CHECK(measure(MatthewsCorrCoef(), all_zero, at::tensor({0, 1, 1}, at::kLong)) == 0);
  CHECK(measure(BinaryF1Score(), all_zero, at::zeros({3}, at::kLong)) == 0);
  CHECK(std::isnan(measure(BinaryF1Score(), all_zero, at::full({3}, -1, at::kLong))));
  CHECK(measure(SpearmanCorrCoef(), {{"predictions", at::ones({3, 1})}}, at::arange(3.0)) == 0);
}

TEST_CASE("alibi gives the logits of Composer's biases, for rows of any length") {
  for (const std::string task : {"gpt2", "bert"}) {
    CAPTURE(task);
    const auto model = twin(task);
    CHECK(apply_alibi(model->network()) == 2);
    CHECK(is_recorded(shown_logits(*model, task), task + "/alibi_logits"));
    CHECK(model->forward({{"input_ids", at::ones({1, 40}, at::kLong)}})["logits"].size(1) == 40);
  }
}

TEST_CASE("alibi cuts the rows of training alone, and leaves the positions at zero") {
  TrainerOptions options = ten_steps("gpt2");
  options.hparams.max_duration = 1_ba;
  options.algorithms = {Alibi::make({6, 0.5})};
  at::Tensor trained_on;
  int64_t evaluated_length = 0;
  options.callbacks = {
      on(Event::before_forward, [&](State& state) { trained_on = state.batch["labels"]; }),
      on(Event::eval_before_forward,
         [&](State& state) { evaluated_length = state.batch["labels"].size(1); })};
  Trainer(options).fit();
  CHECK(trained_on.equal(twin_samples("gpt2").slice(0, 3)["labels"].reshape({6, 3})));
  CHECK(evaluated_length == 6);
  CHECK(!options.model->save_state().at("transformer.wpe.weight").any().item<bool>());
}

TEST_CASE("alibi trains through pieces that hold only padding") {
  for (const char* task : {"gpt2", "bert"}) {
    TrainerOptions options = ten_steps(task);
    options.algorithms = {Alibi::make({6, 0.333})};
    CHECK(trained_weights(options).isfinite().all().item<bool>());
  }
}

TEST_CASE("alibi refuses rows that it cannot cut, or that are too long") {
  const auto train = [](const std::string& task, const AlibiHparams& hparams) {
    TrainerOptions options = ten_steps(task);
    options.algorithms = {Alibi::make(hparams)};
    Trainer(options).fit();
  };
  CHECK_FAILS(ConfigError, "6 tokens into 4 pieces", train("gpt2", {6, 0.25}));
  CHECK_FAILS(ConfigError, "train_sequence_length_scaling to 1", train("pairs", {6, 0.5}));
  CHECK_FAILS(ConfigError, "max_sequence_length is 5", train("gpt2", {5, 1}));
  CHECK_FAILS(ConfigError, "whole pieces", Alibi::make({6, 0.4}));
}

TEST_CASE("gated_linear_units has the names and logits of Composer's layers") {
  const auto model = twin("bert");
  const size_t before = model->save_state().size();
  CHECK(apply_gated_linear_units(
            model->network(), {.act_fn = nn::ActivationKind::silu, .gated_layer_bias = true}) == 2);
  fill_new_tensors(*model, "gated");
  // In each layer, six tensors go and seven come.
  CHECK(model->save_state().size() == before + 2);
  CHECK(is_recorded(shown_logits(*model, "bert"), "gated/logits"));
  CHECK(apply_gated_linear_units(model->network()) == 0);
}

TEST_CASE("gated_linear_units trains its new layers, and says when a model has no place for it") {
  const std::string gate = "bert.encoder.layer.1.output.gated_layer.weight";
  std::shared_ptr<Recorder> log;
  const auto gated = [&](const std::string& task) {
    log = std::make_shared<Recorder>();
    TrainerOptions options = ten_steps(task);
    options.algorithms = {GatedLinearUnits::make()};
    options.loggers = {log};
    return options;
  };
  Trainer trainer(gated("pairs"));
  const at::Tensor first = trainer.state().model->save_state().at(gate).clone();
  trainer.step();
  // Adam's first step is its rate, which is far more than the decay.
  CHECK((trainer.state().model->save_state().at(gate) - first).abs().max().item<float>() > 0.005);
  CHECK(log->notices.empty());

  Trainer(gated("gpt2")).step();
  REQUIRE(log->notices.size() == 1);
  CHECK(log->notices[0] == doctest::Contains("no layers of BERT"));
}

}  // namespace composer::test::transformer_twins_test

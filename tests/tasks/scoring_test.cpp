#include <algorithm>
#include <string>

#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/data/tensor_dataset.h>
#include <composer/models/transformer_tasks.h>
#include <composer/sequence/token_batch.h>
#include <composer/sequence/token_metrics.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>
#include <tests/tasks/recorded.h>

#include <tests/support/test.h>

namespace composer::test::scoring_test {

using doctest::Approx;

namespace {

at::Tensor loss_of(Model& model, const Batch& batch) {
  return model.loss(model.forward(batch), batch).at("total");
}

Scores evaluate(const std::shared_ptr<Model>& model, const Batch& samples, int64_t batch_size) {
  return Trainer({.model = model,
                  .val_data = std::make_shared<TensorDataset>(samples),
                  .device = at::kCPU,
                  .hparams = {.eval_batch_size = batch_size}})
      .eval()
      .at("eval");
}

/// Ten rows with 0 to 6 targets, so that a mean of means would be far off.
Batch uneven_rows() {
  torch::manual_seed(0);
  const auto ids = [] { return at::randint(vocab_size, {10, 6}, at::kLong); };
  const auto paddings = [](const Ids& lengths) {
    return (at::arange(6) >= at::tensor(lengths).unsqueeze(1)).to(at::kFloat);
  };
  return {{"src.ids", ids()},
          {"src.paddings", paddings({6, 1, 3, 2, 5, 6, 4, 1, 2, 3})},
          {"tgt.ids", ids()},
          {"tgt.labels", ids()},
          {"tgt.paddings", paddings({6, 6, 5, 1, 0, 0, 1, 2, 1, 6})}};
}

TrainerOptions uneven_run(bool has_source) {
  const auto data = std::make_shared<TensorDataset>(uneven_rows(), Sampling{false, false});
  return {.model = has_source ? recorded_pair({.label_smoothing_prob = 0.1}) : recorded_lm(),
          .train_data = data,
          .val_data = data,
          .optimizer = SGD::with({.lr = 0.1, .momentum = 0.9}),
          .device = at::kCPU,
          .hparams = {.max_duration = 2_ep, .train_batch_size = 8, .run_name = "run", .seed = 1}};
}

void check_same(const Trained& outcome, const Trained& expected) {
  CHECK(distance(outcome.weights, expected.weights) < 1e-5);
  CHECK(distance(outcome.scores, expected.scores) < 1e-5);
}

}  // namespace

TEST_CASE("both spellings of a batch give the same tokens and targets") {
  const at::Tensor ids = matrix({{4, 5, 6, 0}, {7, 8, 0, 0}});
  const at::Tensor real = ids != 0;
  const at::Tensor labels = matrix({{5, 6, 0, 0}, {8, 0, 0, 0}});
  const at::Tensor weights = (labels != 0).to(at::kFloat);
  const Batch hugging_face{
      {"input_ids", ids}, {"attention_mask", real}, {"labels", at::where(real, ids, -100)}};
  const Batch pax{{"ids", ids}, {"paddings", ~real}, {"labels", labels}, {"weights", weights}};
  const Batch nested{{"tgt.ids", ids},
                     {"tgt.segment_ids", real.to(at::kLong)},
                     {"tgt.labels", at::where(labels != 0, labels, 99)},
                     {"tgt.weights", weights}};
  for (const Batch& batch : {hugging_face, pax, nested}) {
    CHECK(target_tokens(batch).real.equal(real));
    CHECK(next_token_targets(batch).labels.equal(labels));
    CHECK(next_token_targets(batch).weights.equal(weights));
  }
  CHECK(masked_token_targets(hugging_face).labels.equal(ids));
  CHECK(masked_token_targets(hugging_face).weights.equal(real.to(at::kFloat)));
  CHECK(next_token_targets({{"ids", ids}, {"labels", labels}, {"paddings", ~real}})
            .weights.equal(real.to(at::kFloat)));
  CHECK(next_token_targets({{"ids", ids}, {"labels", labels}}).weights.eq(1).all().item<bool>());
}

TEST_CASE("a batch that does not fit the model is an error with its fix") {
  const auto model = recorded_lm();
  const at::Tensor ids = matrix({{4, 5}});
  const at::Tensor too_long = at::ones({1, 17}, at::kLong);
  const auto loss = [&](const Batch& batch) { return loss_of(*model, batch); };
  CHECK_FAILS(Error, "token id 11 is out of range", loss({{"ids", ids + 6}, {"labels", ids}}));
  CHECK_FAILS(Error, "label 11 is out of range", loss({{"ids", ids}, {"labels", ids + 6}}));
  CHECK_FAILS(Error, "17 tokens is too long, since the model's learnt_positions is 16",
              loss({{"ids", too_long}, {"labels", too_long}}));
  CHECK_FAILS(Error, "'labels' has shape [1, 17]", loss({{"ids", ids}, {"labels", too_long}}));
  CHECK_FAILS(Error, "as [rows, tokens]", loss({{"ids", ids[0]}, {"labels", ids[0]}}));
  CHECK_FAILS(Error, "has: input; use a dataset of text", loss({{"input", ids}}));
  CHECK_FAILS(Error, "such as parallel_text", recorded_pair()->forward({{"ids", ids}}));
  CHECK_FAILS(ConfigError, "set the model's lm.vocab_size", TransformerLM::make());
  CHECK_FAILS(OutOfMemoryError, "choose a smaller model",
              TransformerLM::make({.lm = {.vocab_size = 2, .num_layers = 1'000'000'000}}));
  const LanguageModel::Parts bare{.network = std::make_shared<torch::nn::Module>()};
  CHECK_FAILS(ConfigError, "needs a decoder", std::make_shared<LanguageModel>(bare));
  CHECK_FAILS(ConfigError, "least likely", recorded_pair({.label_smoothing_prob = 0.95}));
}

TEST_CASE("an encoder-decoder has PyTorch's logits, smoothed loss and gradients") {
  const NamedTensors expected = recorded();
  const Batch batch = recorded_batch();
  const at::Tensor& weights = batch["tgt.weights"];
  const at::Tensor weighted = expected.at("smoothed_xent") * weights;
  for (const bool fast : {true, false}) {
    CAPTURE(fast);
    const auto model = recorded_pair({.label_smoothing_prob = 0.1});
    nn::set_fast_paths(model->network(), fast);
    CHECK(is_close(model->forward(batch)["logits"], expected.at("logits")));
    CHECK(is_close(model->sample_losses(model->forward(batch), batch),
                   weighted.sum(1) / weights.sum(1)));
    const at::Tensor loss = loss_of(*model, batch);
    CHECK(is_close(loss, weighted.sum() / weights.sum()));
    loss.backward();
    const NamedTensors gradients = recorded("gradients/");
    CHECK(gradients.size() == 2);
    for (const auto& [name, gradient] : gradients) {
      CHECK(is_close(model->tensors().at(name).grad(), gradient));
    }
  }
}

TEST_CASE("Pax's metrics are weighted means, however the rows are batched") {
  const NamedTensors expected = recorded();
  const Batch batch = recorded_batch();
  const at::Tensor& weights = batch["tgt.weights"];
  const auto mean = [&](const at::Tensor& each) {
    return Approx(((each * weights).sum() / weights.sum()).item<double>());
  };
  // Labels of which some are the likeliest tokens, and some not.
  Batch partly_right = batch;
  const at::Tensor is_right = matrix({{1, 0, 1, 0}, {0, 1, 1, 0}, {1, 0, 0, 1}});
  partly_right.set("tgt.labels", (expected.at("logits").argmax(2) + 1 - is_right) % vocab_size);

  const auto model = recorded_pair({.label_smoothing_prob = 0.1});
  for (const int64_t batch_size : {1, 2, 3}) {
    const Scores scores = evaluate(model, batch, batch_size);
    CHECK(scores.size() == 6);
    for (const char* name : {"avg_xent", "log_pplx", "total_loss"}) {
      CHECK(scores.at(name) == mean(expected.at("smoothed_xent")));
    }
    CHECK(scores.at("aux_loss") == 0);
    CHECK(scores.at("num_predictions") == 8.5);
    CHECK(evaluate(model, partly_right, batch_size).at("fraction_of_correct_next_step_preds") ==
          mean(is_right));
  }
}

TEST_CASE("return_predictions gives each token's scores, except in training") {
  const NamedTensors expected = recorded();
  const Batch batch = recorded_batch();
  const at::Tensor weighted = expected.at("smoothed_xent") * batch["tgt.weights"];
  const auto model = recorded_pair({.label_smoothing_prob = 0.1, .task = {true}});
  CHECK(model->forward(batch).all().size() == 1);

  model->network().eval();
  const Outputs outputs = model->forward(batch);
  CHECK(is_close(outputs["log_probs"], expected.at("logits").log_softmax(2)));
  CHECK(outputs["per_example_argmax"].equal(expected.at("logits").argmax(2)));
  CHECK(is_close(outputs["per_example_xent"], expected.at("smoothed_xent")));
  CHECK(is_close(outputs["per_token_xent"], weighted));
  CHECK(is_close(outputs["per_sequence_xent"], weighted.sum(1)));
  CHECK(is_close(outputs["total_xent"], weighted.sum()));
  CHECK(outputs["total_weight"].item<double>() == 8.5);
  CHECK(is_close(outputs["total_loss"], weighted.sum() / 8.5));
}

TEST_CASE("a language model has transformers' logits and cross-entropy on padded rows") {
  const NamedTensors expected = recorded();
  const at::Tensor& labels = expected.at("prompts");
  const at::Tensor real = labels >= 0;
  const Batch batch{{"input_ids", labels * real}, {"attention_mask", real}, {"labels", labels}};
  const auto model = recorded_lm();
  CHECK(is_close(model->forward(batch)["logits"].index({real}),
                 expected.at("prompt_logits").index({real})));

  const at::Tensor entropy =
      at::cross_entropy_loss(expected.at("prompt_logits").slice(1, 0, -1).transpose(1, 2),
                             labels.slice(1, 1), {}, at::Reduction::Mean, /*ignore_index=*/-1);
  CHECK(is_close(loss_of(*model, batch), entropy));
  const Perplexity perplexity;
  CHECK(perplexity.compute(perplexity.tally(model->forward(batch), batch)).item<double>() ==
        Approx(entropy.exp().item<double>()));
}

TEST_CASE("metrics of different targets do not take one another's scores") {
  const at::NoGradGuard no_grad;
  const at::Tensor ids = matrix({{4, 5, 6, 7}});
  const Batch batch{{"input_ids", ids}, {"labels", ids}};
  const auto model = recorded_lm();
  const LanguageCrossEntropy in_place(masked_token_targets);
  const Outputs outputs = model->forward(batch);
  CHECK(Perplexity().tally(outputs, batch)[1].item<double>() == 3);
  CHECK(in_place.tally(outputs, batch)[1].item<double>() == 4);
}

TEST_CASE("sequences that are packed in one row score as they do in rows of their own") {
  const Batch apart{{"src.ids", matrix({{3, 4, 5}, {6, 8, 0}})},
                    {"src.paddings", matrix({{0, 0, 0}, {0, 0, 1}})},
                    {"tgt.ids", matrix({{1, 9, 0}, {1, 4, 10}})},
                    {"tgt.labels", matrix({{9, 2, 0}, {4, 10, 2}})},
                    {"tgt.paddings", matrix({{0, 0, 1}, {0, 0, 0}})}};
  const Batch packed{{"src.ids", matrix({{3, 4, 5, 6, 8}})},
                     {"src.segment_ids", matrix({{1, 1, 1, 2, 2}})},
                     {"src.segment_pos", matrix({{0, 1, 2, 0, 1}})},
                     {"tgt.ids", matrix({{1, 9, 1, 4, 10, 0}})},
                     {"tgt.labels", matrix({{9, 2, 4, 10, 2, 0}})},
                     {"tgt.segment_ids", matrix({{1, 1, 2, 2, 2, 0}})},
                     {"tgt.segment_pos", matrix({{0, 1, 0, 1, 2, 0}})}};
  Batch without_positions;
  for (const auto& [name, value] : packed.fields()) {
    if (!name.ends_with("segment_pos")) without_positions.set(name, value);
  }
  for (const auto& model : {recorded_lm(), recorded_pair()}) {
    const at::Tensor expected = loss_of(*model, apart);
    const at::Tensor loss = loss_of(*model, packed);
    CHECK(is_close(loss, expected));
    const auto parameters = model->network().parameters();
    const auto gradients = torch::autograd::grad({loss}, parameters);
    const auto expected_gradients = torch::autograd::grad({expected}, parameters);
    CHECK(std::ranges::equal(gradients, expected_gradients, is_close));
    CHECK(is_close(loss_of(*model, without_positions), expected));
    CHECK_FAILS(ConfigError, "one sequence a row", model->decode(packed, {.seqlen = 4}));
  }
}

TEST_CASE("microbatches, recompute and the slow paths leave training on uneven rows alone") {
  for (const bool has_source : {false, true}) {
    CAPTURE(has_source);
    const Trained expected = train(uneven_run(has_source));
    CHECK(expected.losses.front() ==
          Approx(loss_of(*uneven_run(has_source).model, uneven_rows().slice(0, 8)).item<double>()));
    CHECK(expected.losses[2] < expected.losses[0]);

    // The third of these microbatches has no target at all.
    TrainerOptions split = uneven_run(has_source);
    split.hparams.grad_accum = CountOrAuto{4};
    const Trained accumulated = train(split);
    check_same(accumulated, expected);
    CHECK(at::tensor(accumulated.losses).allclose(at::tensor(expected.losses)));

    TrainerOptions recomputed = uneven_run(has_source);
    recomputed.hparams.recompute.emplace();
    check_same(train(recomputed), expected);

    TrainerOptions slow = uneven_run(has_source);
    slow.hparams.fast_paths = false;
    check_same(train(slow), expected);
  }
}

TEST_CASE("two ranks train on uneven rows like one process, with and without sharding") {
  on_ranks(2, [](const Group& group) {
    for (const bool has_source : {false, true}) {
      CAPTURE(has_source);
      const Trained expected = train(uneven_run(has_source));
      TrainerOptions replicated = uneven_run(has_source);
      replicated.process_group = group;
      check_same(train(replicated), expected);
      check_same(train(sharded(uneven_run(has_source), group, 3)), expected);

      TrainerOptions frugal = sharded(uneven_run(has_source), group, 3);
      frugal.hparams.recompute.emplace();
      frugal.hparams.grad_accum = CountOrAuto{2};
      check_same(train(frugal), expected);
    }
  });
}

}  // namespace composer::test::scoring_test

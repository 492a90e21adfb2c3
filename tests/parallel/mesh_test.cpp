// Every expected value here is that of the same run in one process.

#include <map>
#include <set>

#include <composer/algorithms/ema.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/sam.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/hparams/load.h>
#include <composer/nn/attention.h>
#include <composer/nn/key_value_cache.h>
#include <composer/nn/transformer.h>
#include <composer/optim/adam.h>
#include <composer/optim/muon.h>
#include <composer/optim/sgd.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/sequence/language_model.h>
#include <composer/trainer/trainer.h>

#include <tests/parallel/mesh_runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::mesh_test {
namespace {

using Maker = std::function<TrainerOptions()>;
using Change = std::function<void(TrainerOptions&)>;

constexpr double tolerance = 1e-5;

/// All that a run leaves and logs, by name. Only rank 0 has what is logged.
NamedTensors results_of(TrainerOptions options) {
  const auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  Trainer trainer(std::move(options));
  trainer.fit();
  const State& state = trainer.state();
  NamedTensors results = state.shards.whole(state.model->tensors());
  std::vector<double> numbers{state.loss.read(), static_cast<double>(state.timestamp.sample),
                              static_cast<double>(state.timestamp.token)};
  for (const auto& [label, scores] : state.eval_scores) {
    for (const auto& [name, score] : scores) numbers.push_back(score);
  }
  results["loss, samples, tokens and scores"] = at::tensor(numbers);
  CHECK(is_same_on_all_ranks(whole_weights(state), *state.process_group));
  for (const Record& record : recorder->records) {
    for (const LogEntry& entry : record.entries) {
      if (entry.key.starts_with("time/") || entry.key.starts_with("trainer/")) continue;
      results[entry.key] = at::tensor(recorder->values(entry.key));
    }
  }
  if (state.process_group->rank() == 0) CHECK(results.contains("loss/train/total"));
  return results;
}

void check_close(const NamedTensors& found, const NamedTensors& expected, double within) {
  CHECK_FALSE(found.empty());
  for (const auto& item : found) {
    CAPTURE(item.first);
    const at::Tensor& other = expected.at(item.first);
    REQUIRE(item.second.sizes() == other.sizes());
    CHECK(item.second.allclose(other, within, within));
  }
}

void check_like_one_process(const std::string& name, const Maker& make, const Group& group,
                            int model, const Change& change = {}, const char* mapping = split_batch,
                            double within = tolerance) {
  CAPTURE(name);
  CAPTURE(model);
  const auto changed = [&] {
    TrainerOptions options = make();
    if (change) change(options);
    return options;
  };
  check_close(results_of(on_mesh(changed(), group, model, mapping)), results_of(changed()), within);
}

TrainerOptions decoder_run() { return text_run(); }

TrainerOptions with_dropout(double inside_attention) {
  nn::TransformerOptions options = small_transformer();
  options.embedding_dropout = options.residual_dropout = 0.2;
  options.attention_dropout = inside_attention;
  return text_run(options);
}

Change clipping(ClippingType type, double threshold) {
  return [=](TrainerOptions& run) { run.algorithms = {GradientClipping::make({type, threshold})}; };
}

void add_alibi_and_monitors(TrainerOptions& run) {
  for (const auto& module : run.model->network().modules()) {
    if (auto* attention = dynamic_cast<nn::Attention*>(module.get())) attention->alibi = true;
  }
  clipping(ClippingType::norm, 0.5)(run);
  run.callbacks = {NormMonitor::make({1_ba}), GradMonitor::make({true})};
}

void add_recompute(TrainerOptions& run) {
  run.hparams.recompute.emplace();
  run.hparams.grad_accum = {2};
}

void add_average(TrainerOptions& run) { run.algorithms.push_back(EMA::make({.smoothing = 0.5})); }

/// The norms span split and whole weights, and the second batch is spoilt in one rank's part only.
void add_learners(TrainerOptions& run) {
  run.learners = {{.name = "attention",
                   .parameters = {"*.attn.*"},
                   .optimizer = SGD::with({.lr = 0.1}),
                   .clip_gradient_single_norm_to_value = 0.05,
                   .grad_norm_individual_vars = true,
                   .l2_regularizer_weight = 0.1},
                  {.name = "rest",
                   .optimizer = std::exchange(run.optimizer, {}),
                   .clip_gradient_norm_to_value = 0.5}};
  run.algorithms = {SAM::make({.interval = 3})};
  run.callbacks = {on(Event::fit_start, [](State& state) {
    if (state.process_group->rank() + 1 != state.process_group->size()) return;
    const at::Tensor weight = state.model->tensors().at("decoder.h.0.mlp.c_proj.weight");
    weight.register_hook([&state](const at::Tensor& gradient) {
      return state.timestamp.batch == 1 ? at::full_like(gradient, INFINITY) : gradient;
    });
  })};
}

/// One term is a mean over real tokens, and the other over samples.
struct TwoTerms : LanguageModel {
  using LanguageModel::LanguageModel;

  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    NamedTensors terms = LanguageModel::loss(outputs, batch);
    terms["spread"] = outputs["logits"].square().mean();
    return terms;
  }
};

TrainerOptions two_losses_run() {
  TrainerOptions run = text_run<TwoTerms>();
  run.learners = {{.parameters = {"*.h.0.mlp.*", "*.h.1.attn.*"},
                   .loss_name = "spread",
                   .optimizer = SGD::with({.lr = 0.1}),
                   .clip_gradient_norm_to_value = 0.5},
                  {.optimizer = std::exchange(run.optimizer, {})}};
  return run;
}

void check_mesh(const Group& group, int model) {
  check_like_one_process("learners", decoder_run, group, model, add_learners);
  TrainerOptions two_losses = on_mesh(two_losses_run(), group, model);
  add_recompute(two_losses);
  check_close(results_of(two_losses), results_of(two_losses_run()), tolerance);
  check_like_one_process("decoder", decoder_run, group, model, add_alibi_and_monitors);
  check_like_one_process("encoder-decoder", translation_run, group, model, add_recompute);
  check_like_one_process("batch norm", gated_run, group, model,
                         clipping(ClippingType::adaptive, 0.05));
}

TrainerOptions saving(TrainerOptions options, const std::string& folder) {
  add_average(options);
  options.callbacks.push_back(CheckpointSaver::make(
      {.folder = shared_folder() / folder, .filename = "ba{batch}", .save_interval = 2_ba}));
  return options;
}

TrainerOptions resuming(TrainerOptions options, const std::string& folder) {
  add_average(options);
  options.hparams.load.load_path = shared_folder() / folder / "ba2";
  return options;
}

at::Tensor final_weights(TrainerOptions options) { return train(std::move(options)).weights; }

nn::Transformer& decoder_of(const Trainer& trainer) {
  return *trainer.state().model->network().named_children()["decoder"]->as<nn::Transformer>();
}

/// Counts the sums of activations, which alone have more than one dimension.
struct CountingGroup : ProcessGroup {
  explicit CountingGroup(Group inner) : ProcessGroup(inner->placement()), group(std::move(inner)) {}

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction) override {
    if (tensor.dim() > 1) ++sums;
    return group->all_reduce(tensor, reduction);
  }
  Pending broadcast(const at::Tensor& x, int root) override { return group->broadcast(x, root); }
  Pending all_gather(const at::Tensor& rows) override { return group->all_gather(rows); }
  Pending reduce_scatter(const at::Tensor& rows) override { return group->reduce_scatter(rows); }
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_rows,
                     const at::Tensor& sent, std::span<const int64_t> sent_rows) override {
    return group->all_to_all(received, received_rows, sent, sent_rows);
  }
  Group split(int color) override { return std::make_shared<CountingGroup>(group->split(color)); }

  Group group;
  static inline int sums = 0;
};

void check_parts(const Group& group) {
  TrainerOptions options = on_mesh(gated_run(), std::make_shared<CountingGroup>(group), 2);
  const auto model = options.model;
  {
    Trainer trainer(std::move(options));
    trainer.step();
    CHECK(CountingGroup::sums == 2);
    const at::Tensor weight = model->tensors().at("down.weight");
    const at::Tensor moment = trainer.save_state().at("learners/sgd/0/down.weight/momentum_buffer");
    for (const at::Tensor& part : {weight, weight.grad(), moment}) {
      CHECK(part.storage().nbytes() == sizeof(float) * 3 * 16);
    }
  }
  CHECK_FAILS(Error, "only one rank's part", model->forward({{"input", at::ones({2, 3})}}));
}

void check_dropout(const Group& group) {
  check_like_one_process("dropout", [] { return with_dropout(0); }, group, 2, add_recompute);

  TrainerOptions options = on_mesh(with_dropout(0.5), group, 2);
  options.callbacks = {on(Event::after_forward, [&](State& state) {
    CHECK(is_same_on_all_ranks(state.outputs["logits"].detach().contiguous(), *group));
  })};
  const at::Tensor plain = final_weights(options);
  options = on_mesh(with_dropout(0.5), group, 2);
  options.hparams.recompute.emplace();
  CHECK(distance(final_weights(options), plain) < tolerance);

  options = on_mesh(gated_run(), group, 2);
  nn::Slot& drop = options.model->network().as<GatedNet>()->drop;
  drop.replace(torch::nn::Dropout(0.5));
  std::set<std::string> masks;
  drop.intercept([&](const at::Tensor& /*input*/, const at::Tensor& output) {
    for (const std::string& mask : group->gather_text(c10::str(output == 0))) masks.insert(mask);
    return output;
  });
  train(options);
  CHECK(masks.size() == 2 * 4);
}

void check_inference(const Group& group) {
  Trainer alone(text_run());
  Trainer split(on_mesh(text_run(), group, 2));
  CHECK(whole_weights(split.state()).equal(whole_weights(alone.state())));
  const auto data = std::make_shared<PaddedPairs>();
  check_close(split.predict(data), alone.predict(data), tolerance);
  int received = 0;
  split.predict(data, [&](const Batch&, const Outputs&) { return ++received <= group->rank(); });
  CHECK(received == 1 + group->rank());

  const at::NoGradGuard no_grad;
  const at::Tensor ids = at::arange(8).view({2, 4});
  nn::KeyValueCache cache(4);
  decoder_of(split).run({ids.slice(1, 0, 3)}, {}, &cache);
  CHECK(distance(decoder_of(split).run({ids.slice(1, 3)}, {}, &cache),
                 decoder_of(alone).run({ids}).slice(1, 3)) < tolerance);
}

void check_refusals(const Group& group) {
  CHECK_FAILS(ConfigError, "no attention or feed-forward layer",
              Trainer(on_mesh(toy_run(1_ba), group, 2)));
  nn::TransformerOptions odd = small_transformer();
  odd.heads = 1;
  CHECK_FAILS(ConfigError, "2 does not divide the 1 heads of 'decoder.h.0.attn'",
              Trainer(on_mesh(text_run(odd), group, 2)));
  TrainerOptions options = on_mesh(gated_run(), group, 2);
  options.model->network().as<GatedNet>()->up.replace(torch::nn::Linear(5, 32));
  CHECK_FAILS(ConfigError, "is no plain linear layer", Trainer(options));
  CHECK_FAILS(ConfigError, "no entry for the field 'target' of shape [6]; add map_1d: [data]",
              train(on_mesh(gated_run(), group, 2, R"({"map_2d": ["data", null]})")));
}

/// `parts` are the model, its data and any algorithms.
TrainerOptions built_in_run(const std::string& parts) {
  const std::string text = parts + R"(
optimizers: {sgd: {lr: 0.3}}
train_batch_size: 3
eval_train_batches: 1
max_duration: 2ba
run_name: run
seed: 1
device: cpu
)";
  return assemble(load<RunHparams>(builtin_registry(), {.text = text}).hparams);
}

std::vector<std::string> built_in_models() {
  const std::string text = "use_synthetic: true, max_seq_length: 8";
  const std::string network = "{vocab_size: 32, model_dims: 8, num_heads: 4, num_layers: 1}";
  const std::string decoder = "decoder: {seqlen: 9, num_beams: 2, in_evaluation: true}";
  const std::string gpt2 =
      "{vocab_size: 32, n_positions: 8, n_embd: 8, n_layer: 1, n_head: 4, attn_pdrop: 0}";
  const std::string bert =
      "{vocab_size: 128, hidden_size: 8, intermediate_size: 11, num_hidden_layers: 1, "
      "num_attention_heads: 4, attention_probs_dropout_prob: 0, hidden_dropout_prob: 0}";
  const auto run = [](std::string_view model, std::string_view data, std::string_view more = "") {
    return fmt::format("model: {{{}}}\ntrain_dataset: {{{}}}\n{}", model, data, more);
  };
  return {
      run("language_model: {lm: " + network + ", " + decoder + "}", "lm: {" + text + "}"),
      run("sequence_model: {model: " + network + ", " + decoder + "}",
          "parallel_text: {" + text + "}"),
      run("gpt2: {model_config: " + gpt2 + "}", "lm: {" + text + "}",
          "algorithms: {alibi: {max_sequence_length: 8}}"),
      run("bert: {model_config: " + bert + "}", "lm: {use_masked_lm: true, " + text + "}",
          "algorithms: [gated_linear_units]"),
      run("bert_classification: {model_config: " + bert + "}", "glue: {task: mrpc, " + text + "}")};
}

}  // namespace

TEST_CASE("meshes of two ranks train like one process") {
  on_ranks(2, [](const Group& group) {
    check_mesh(group, 2);
    check_mesh(group, 1);
    check_like_one_process("adaptive clipping", decoder_run, group, 2,
                           clipping(ClippingType::adaptive, 0.05));
    check_like_one_process("muon", decoder_run, group, 2, [](TrainerOptions& run) {
      run.optimizer = Muon::with({.lr = 0.01, .adamw_eps = 0.01});
    });
    check_like_one_process(
        "bf16", decoder_run, group, 2,
        [](TrainerOptions& run) { run.hparams.precision = Precision::amp_bf16; }, split_batch,
        0.03);
    check_like_one_process("sharding", decoder_run, group, 1,
                           [](TrainerOptions& run) { run.hparams.sharding = {.stage = 3}; });
    check_parts(group);
    check_dropout(group);
    check_inference(group);
    check_refusals(group);

    // As if their kernels rounded differently.
    TrainerOptions options = on_mesh(gated_run(), group, 2);
    options.model->tensors().at("stem.weight").register_hook([&](const at::Tensor& gradient) {
      return gradient * (1 + (0.01 * group->rank()));
    });
    CHECK(is_same_on_all_ranks(final_weights(options), *group));
  });
}

TEST_CASE("meshes of four ranks train like one process") {
  on_ranks(4, [](const Group& group) {
    check_mesh(group, 2);
    check_mesh(group, 4);
    for (const int model : {1, 2}) {
      check_like_one_process("replicated inputs", gated_run, group, model, {}, nullptr);
    }

    TrainerOptions options = on_mesh(gated_run(), group, 2, nullptr);
    const auto recorder = std::make_shared<Recorder>();
    options.loggers = {recorder};
    Trainer(options).fit();
    if (group->rank() > 0) return;
    REQUIRE(recorder->notices.size() == 1);
    CHECK(recorder->notices[0].ends_with(
        "inputs_split_mapping: {map_1d: [data], map_2d: [data, none]}"));
  });
}

TEST_CASE("each built-in transformer trains and decodes on a model axis like one process") {
  on_ranks(2, [](const Group& group) {
    for (const std::string& parts : built_in_models()) {
      check_like_one_process(parts, [&] { return built_in_run(parts); }, group, 2);
    }
  });
}

TEST_CASE("a checkpoint resumes under any mesh, and under its own bit for bit") {
  TrainerOptions reference = translation_run();
  add_average(reference);
  const NamedTensors expected = results_of(reference);
  const at::Tensor weights = weights_of(*reference.model);
  if (!is_rank()) train(saving(translation_run(), "alone"));

  on_ranks(4, [&](const Group& group) {
    TrainerOptions first = on_mesh(saving(translation_run(), "2x2"), group, 2);
    first.callbacks.push_back(
        ExportForInference::make({.save_path = shared_folder() / "model.safetensors"}));
    const at::Tensor scores = train(first).scores.slice(0, 1);
    train(sharded(saving(translation_run(), "sharded"), group, 3));
    for (const TrainerOptions& options : {on_mesh(resuming(translation_run(), "alone"), group, 2),
                                          on_mesh(resuming(translation_run(), "sharded"), group, 2),
                                          on_mesh(resuming(translation_run(), "2x2"), group, 4),
                                          sharded(resuming(translation_run(), "2x2"), group, 3)}) {
      CHECK(distance(final_weights(options), weights) < tolerance);
    }

    TrainerOptions evaluation = on_mesh(translation_run(), group, 4);
    evaluation.train_data = nullptr;
    evaluation.hparams.load.load_path = shared_folder() / "2x2" / "ba4";
    const Scores found = Trainer(evaluation).eval().at("eval");
    const at::Tensor trained = scores[std::distance(found.begin(), found.find("SummedLoss"))];
    CHECK((trained - found.at("SummedLoss")).abs().item<double>() < tolerance);

    const auto noisy = [&] {
      TrainerOptions options = on_mesh(with_dropout(0.3), group, 2);
      options.optimizer = AdamW::with({.lr = 0.01});
      return options;
    };
    const at::Tensor unbroken = final_weights(saving(noisy(), "noisy"));
    CHECK(final_weights(resuming(noisy(), "noisy")).equal(unbroken));
  });

  CHECK(distance(final_weights(resuming(translation_run(), "2x2")), weights) < tolerance);
  const NamedTensors exported = read_safetensors(shared_folder() / "model.safetensors");
  CHECK(exported.size() == reference.model->tensors().size());
  check_close(exported, expected, tolerance);
}

}  // namespace composer::test::mesh_test

#include <limits>
#include <map>
#include <set>

#include <composer/base/error.h>
#include <composer/models/transformer_tasks.h>
#include <composer/nn/attention.h>
#include <composer/sequence/language_model.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>
#include <tests/tasks/recorded.h>

#include <tests/support/test.h>

namespace composer::test::decoding_test {
namespace {

/// Negative ids are padding.
std::vector<Ids> rows_of(const at::Tensor& ids) {
  REQUIRE(ids.size(0) > 0);
  std::vector<Ids> rows;
  for (const at::Tensor& padded : ids.unbind()) {
    const at::Tensor row = padded.masked_select(padded >= 0);
    rows.emplace_back(row.data_ptr<int64_t>(), row.data_ptr<int64_t>() + row.numel());
  }
  return rows;
}

/// A model whose likeliest token depends only on the last one.
std::shared_ptr<LanguageModel> chain_model(const std::map<int64_t, int64_t>& followers) {
  auto model = TransformerLM::make({.lm = {.vocab_size = 10,
                                           .model_dims = 10,
                                           .hidden_dims = 10,
                                           .num_heads = 1,
                                           .num_layers = 1,
                                           .learnt_positions = 8}});
  const NamedTensors weights = model->save_state();
  for (const auto& [name, tensor] : weights) {
    if (name.find("ln_") == std::string::npos) tensor.zero_();
  }
  weights.at("wte.weight").copy_(at::eye(10));
  weights.at("h.0.mlp.c_fc.weight").copy_(at::eye(10));
  for (const auto& [token, next] : followers) weights.at("h.0.mlp.c_proj.weight")[token][next] = 10;
  return model;
}

/// Of each token but the first, by one pass over whole rows.
at::Tensor logprobs_of(Model& model, Batch batch, const at::Tensor& rows) {
  const at::NoGradGuard no_grad;
  batch.set("tgt.ids", rows.slice(1, 0, -1));
  const at::Tensor all = model.forward(batch)["logits"].log_softmax(2);
  return all.gather(2, rows.slice(1, 1).unsqueeze(2)).squeeze(2);
}

Batch recorded_sources() {
  const Batch batch = recorded_batch();
  return {{"src.ids", batch["src.ids"]},
          {"src.paddings", batch["src.paddings"]},
          {"tgt.ids", batch["tgt.ids"].slice(1, 0, 1)}};
}

Batch recorded_prompts() {
  const at::Tensor ids = recorded().at("prompts");
  return {{"tgt.ids", ids.clamp_min(0)}, {"tgt.paddings", ids < 0}};
}

/// With sinusoids for positions, and if asked to with ALiBi too.
std::shared_ptr<LanguageModel> unlimited_lm(bool alibi) {
  torch::manual_seed(0);
  auto model = TransformerLM::make(
      {.lm = {.vocab_size = vocab_size, .model_dims = 8, .num_layers = 2, .init_std = 0.5}});
  for (const auto& module : model->network().modules()) {
    if (auto* attention = module->as<nn::Attention>()) attention->alibi = alibi;
  }
  return model;
}

const std::vector<SearchHparams> searches{
    {}, {.do_sample = true, .temperature = 1.5, .top_k = 8, .top_p = 0.95}, {.num_beams = 3}};

}  // namespace

TEST_CASE("greedy decoding goes on from a prefix of random length") {
  const auto model = chain_model({{5, 8}, {8, 2}, {7, 3}, {3, 3}, {9, 2}});
  const Batch batch{{"ids", matrix({{1, 5, 7, 9, 6}})}, {"paddings", matrix({{0, 0, 0, 0, 1}})}};
  struct Expected {
    Ids whole;
    Ids one_step;
    Ids prefix;
  };
  const std::map<int64_t, Expected> by_length{
      {2, {{1, 5, 8, 2, 0, 0}, {1, 5, 8, 0, 0, 0}, {1, 5, 0, 0, 0}}},
      {3, {{1, 5, 7, 3, 3, 3}, {1, 5, 7, 3, 0, 0}, {1, 5, 7, 0, 0}}},
      {4, {{1, 5, 7, 9, 2, 0}, {1, 5, 7, 9, 2, 0}, {1, 5, 7, 9, 0}}}};

  std::set<int64_t> seen;
  for (int64_t seed = 0; seed < 20; ++seed) {
    DecoderHparams settings{.seqlen = 6, .min_prefix_len = 2, .search = {.seed = seed}};
    const NamedTensors outputs = model->decode(batch, settings);
    const auto length = outputs.at("prefix_lengths").item<int64_t>();
    seen.insert(length);
    const Expected& expected = by_length.at(length);
    CHECK(outputs.at("output_ids").equal(matrix({expected.whole})));
    CHECK(outputs.at("decode_lengths").equal(matrix({expected.whole}).ne(0).sum(1)));
    CHECK(outputs.at("prefix_ids").equal(matrix({expected.prefix})));
    CHECK(outputs.at("original_lengths").item<int64_t>() == 4);

    settings.max_decode_steps = 1;
    const NamedTensors cut = model->decode(batch, settings);
    CHECK(cut.at("output_ids").equal(matrix({expected.one_step})));
    CHECK(cut.at("decode_lengths").item<int64_t>() == length + 1);
  }
  CHECK(seen.size() == 3);
}

TEST_CASE("the end token ends no row inside its prefix, and seqlen ends every row") {
  const auto model = chain_model({{5, 8}, {8, 2}, {2, 4}, {4, 4}});
  const Batch batch{{"ids", matrix({{1, 2, 5}})}};
  const auto decoded = [&](const DecoderHparams& settings) {
    return model->decode(batch, settings).at("output_ids");
  };
  CHECK(decoded({.seqlen = 7}).equal(matrix({{1, 2, 5, 8, 2, 0, 0}})));
  CHECK(decoded({.seqlen = 7, .eos_id = -1}).equal(matrix({{1, 2, 5, 8, 2, 4, 4}})));
  CHECK(decoded({.seqlen = 2}).equal(matrix({{1, 2}})));
  // With no length, a prompt is continued as far as the model has positions.
  CHECK(model->generate_ids({{4, 4}, {5}}) == std::vector<Ids>{{4, 4, 4, 4, 4, 4}, {8, 2}});
}

TEST_CASE("greedy decoding and beam search give the continuations of transformers") {
  const NamedTensors expected = recorded();
  const auto model = recorded_lm();
  const std::map<std::string, SearchHparams> by_name{
      {"greedy", {}},
      {"beams", {.num_beams = 3}},
      {"short_beams", {.num_beams = 4, .length_penalty = 0}},
      {"long_beams", {.num_beams = 2, .length_penalty = 2}}};
  for (const auto& item : by_name) {
    CAPTURE(item.first);
    CHECK(model->generate_ids(rows_of(expected.at("prompts")),
                              {.max_decode_steps = 8, .search = item.second}) ==
          rows_of(expected.at(item.first)));
  }
}

TEST_CASE("a beam that is wide enough finds the best of all continuations") {
  const auto model = recorded_lm();
  const at::Tensor tokens = at::arange(vocab_size);
  const at::Tensor all = at::cartesian_prod({tokens, tokens, tokens});
  const at::Tensor ends = (all == eos_id).to(at::kLong);
  const at::Tensor counts = (ends.cumsum(1) - ends) == 0;
  for (const Ids& prompt : rows_of(recorded().at("prompts"))) {
    const at::Tensor rows = at::cat({at::tensor(prompt).expand({all.size(0), -1}), all}, 1);
    const at::Tensor sums = (logprobs_of(*model, {}, rows).slice(1, -3) * counts).sum(1);
    for (const double penalty : {0, 1, 2}) {
      const auto best = (sums / counts.sum(1).pow(penalty)).argmax().item<int64_t>();
      const SearchHparams search{.num_beams = 121, .length_penalty = penalty};
      CHECK(model->generate_ids({prompt}, {.max_decode_steps = 3, .search = search}) ==
            rows_of(at::where(counts[best], all[best], -1).unsqueeze(0)));
    }
  }
}

TEST_CASE("draws follow the distribution that temperature, top_k and top_p leave") {
  const auto model = recorded_lm();
  const std::vector<Ids> prompts(4000, {1});
  const auto draws = [&](SearchHparams search) {
    search.do_sample = true;
    Ids tokens;
    for (const Ids& row : model->generate_ids(prompts, {.max_decode_steps = 1, .search = search})) {
      tokens.push_back(row.at(0));
    }
    return at::tensor(tokens);
  };
  const at::Tensor logits = recorded().at("prompt_logits")[0][0];
  const at::Tensor order = logits.argsort(0, /*descending=*/true);
  const auto check = [&](const SearchHparams& search, int64_t candidates) {
    const at::Tensor shares = draws(search).bincount({}, vocab_size).index({order}) / 4000.0;
    const at::Tensor kept = logits.index({order}).slice(0, 0, candidates);
    // Four standard deviations at most.
    CHECK(distance(shares.slice(0, 0, candidates), (kept / search.temperature).softmax(0)) < 0.032);
    CHECK(shares.slice(0, candidates).sum().item<double>() == 0);
  };
  check({}, vocab_size);
  check({.temperature = 3}, vocab_size);
  check({.top_k = 3}, 3);
  const auto two = logits.softmax(0).index({order}).slice(0, 0, 2).sum().item<double>();
  check({.top_p = two - 1e-3}, 2);
  check({.top_p = two + 1e-3}, 3);

  CHECK(draws({.seed = 1}).equal(draws({.seed = 1})));
  CHECK(!draws({.seed = 1}).equal(draws({.seed = 2})));
}

TEST_CASE("neither the cache, the fast paths nor the other rows change what a row decodes") {
  for (const auto& model :
       {recorded_lm(), recorded_pair(), unlimited_lm(false), unlimited_lm(true)}) {
    const Batch batch = model->has_source() ? recorded_sources() : recorded_prompts();
    for (const SearchHparams& search : searches) {
      CAPTURE(model->has_source());
      CAPTURE(search.do_sample);
      CAPTURE(search.num_beams);
      DecoderHparams settings{.seqlen = 12, .min_prefix_len = 0, .eos_id = 4, .search = search};
      const NamedTensors outputs = model->decode(batch, settings);
      const auto check_rows = [&](int64_t begin, int64_t end) {
        for (const auto& [name, tensor] : model->decode(batch.slice(begin, end), settings)) {
          CHECK(is_close(tensor, outputs.at(name).slice(0, begin, end)));
        }
      };
      for (int64_t row = 0; row < batch.samples(); ++row) check_rows(row, row + 1);
      settings.search.use_cache = false;
      check_rows(0, batch.samples());
      nn::set_fast_paths(model->network(), false);
      check_rows(0, batch.samples());
      nn::set_fast_paths(model->network(), true);

      const Batch sources = model->has_source() ? batch : Batch();
      const at::Tensor is_emitted = at::arange(1, 12) < outputs.at("decode_lengths").unsqueeze(1);
      const at::Tensor expected =
          at::where(is_emitted, logprobs_of(*model, sources, outputs.at("output_ids")), 1);
      CHECK(is_close(outputs.at("logprobs"), at::constant_pad_nd(expected, {1, 0}, 1)));
    }
  }
}

TEST_CASE("decoding is without dropout, and leaves the mode and the generator alone") {
  TransformerHparams network = tiny_network;
  network.dropout_prob = 0.5;
  const auto model = TransformerLM::make({.lm = network, .decoder = {.eos_id = eos_id}});
  model->restore_state(recorded("lm/"));
  const std::vector<Ids> prompts = rows_of(recorded().at("prompts"));
  torch::manual_seed(0);
  const at::Tensor next_draw = at::rand({4});
  torch::manual_seed(0);
  CHECK(model->generate_ids(prompts, {.max_decode_steps = 8}) == rows_of(recorded().at("greedy")));
  model->generate_ids(prompts, {.search = {.do_sample = true}});
  CHECK(at::rand({4}).equal(next_draw));
  CHECK(model->network().is_training());
}

TEST_CASE("a model that has diverged still decodes") {
  const auto model = recorded_lm();
  model->save_state().at("ln_f.bias").fill_(std::numeric_limits<float>::quiet_NaN());
  for (const SearchHparams& search : searches) {
    CHECK(model->generate_ids({{1}}, {.eos_id = -1, .max_decode_steps = 3, .search = search})
              .at(0)
              .size() == 3);
  }
}

TEST_CASE("what cannot be decoded is refused with its fix") {
  const auto model = recorded_lm();
  const Batch batch = recorded_prompts();
  const auto generate = [&](const Ids& prompt, const DecoderHparams& settings = {}) {
    return model->generate_ids({prompt}, settings);
  };
  CHECK_FAILS(ConfigError, "set the model's decoder.seqlen", model->decode(batch, {}));
  CHECK_FAILS(ConfigError, "learnt_positions is 16; lower", model->decode(batch, {.seqlen = 17}));
  CHECK_FAILS(ConfigError, "fewer new tokens", generate({1, 3}, {.max_decode_steps = 15}));
  CHECK_FAILS(ConfigError, "shorten the prompt", generate(Ids(16, 1)));
  CHECK_FAILS(ConfigError, "leaves no room", generate({1, 3}, {.seqlen = 2}));
  CHECK_FAILS(ConfigError, "has no tokens", generate({}));
  CHECK_FAILS(Error, "token id 11 is out of range", generate({11}));
  CHECK_FAILS(ConfigError, "eos id is 11", generate({1}, {.eos_id = 11}));
  CHECK_FAILS(ConfigError, "decoder.eos_id is 260",
              TransformerLM::make({.lm = {.model_dims = 8},
                                   .decoder = {.eos_id = 260},
                                   .task = {.tokenizer_name = "bytes"}}));
  CHECK_FAILS(ConfigError, "set do_sample", generate({1}, {.search = {.top_k = 2}}));
  CHECK_FAILS(ConfigError, "set its tokenizer_name", model->generate({"text"}));
  CHECK_FAILS(ConfigError, "shorten the source", recorded_pair()->generate_ids({Ids(17, 1)}));
}

TEST_CASE("an evaluation set that would fail is refused when the trainer is made") {
  const auto start = [](const Batch& samples, const DecoderHparams& decoder = {}) {
    const Trainer trainer({.model = recorded_lm({.decoder = decoder}),
                           .val_data = std::make_shared<TensorDataset>(samples),
                           .device = at::kCPU,
                           .hparams = {.eval_batch_size = 2}});
  };
  const at::Tensor ids = at::ones({2, 17}, at::kLong);
  Batch samples{{"ids", ids}, {"labels", ids}};
  CHECK_FAILS(ConfigError, "set 'eval': a row of 17 tokens is too long", start(samples));
  CHECK_FAILS(ConfigError, "labels", start({{"ids", ids.slice(1, 1)}}));

  // Each segment fits.
  samples.set("segment_ids", ids + (at::arange(17) >= 16));
  CHECK_NOTHROW(start(samples));
  CHECK_FAILS(ConfigError, "set 'eval': decoding takes one sequence a row",
              start(samples, {.seqlen = 8, .in_evaluation = true}));
}

TEST_CASE("evaluation decodes if asked to, on any number of ranks") {
  const DecoderHparams settings{.seqlen = 7, .eos_id = 4, .in_evaluation = true};
  Batch samples = recorded_sources();
  const NamedTensors decoded = recorded_pair()->decode(samples, settings);
  const at::Tensor lengths = decoded.at("decode_lengths");
  const at::Tensor labels = decoded.at("output_ids").slice(1, 1).clone();
  labels[1][0] = (labels[1][0] + 1) % vocab_size;
  samples.set("tgt.ids", decoded.at("output_ids").slice(1, 0, -1));
  samples.set("tgt.labels", labels);
  samples.set("tgt.paddings", at::arange(1, 7) >= lengths.unsqueeze(1));

  const auto run = [&] {
    const auto data = std::make_shared<TensorDataset>(samples);
    return TrainerOptions{.model = recorded_pair({.decoder = settings}),
                          .train_data = data,
                          .val_data = data,
                          .optimizer = SGD::with({.lr = 0}),
                          .device = at::kCPU,
                          .hparams = {.max_duration = 1_ep,
                                      .train_batch_size = 2,
                                      .compute_training_metrics = true,
                                      .run_name = "run",
                                      .seed = 1}};
  };
  const auto check = [&](const TrainerOptions& options) {
    Trainer trainer(options);
    trainer.fit();
    const Scores scores = trainer.eval().at("eval");
    CHECK(scores.at("num_decoded") == 3);
    CHECK(scores.at("decode_length") == doctest::Approx(lengths.sum().item<double>() / 3));
    CHECK(scores.at("exact_match") == doctest::Approx(2.0 / 3));
  };
  check(run());
  // The ranks have other rows, which end at other steps, and yet need each other's weights.
  on_ranks(2, [&](const Group& group) { check(sharded(run(), group, 3)); });
}

}  // namespace composer::test::decoding_test

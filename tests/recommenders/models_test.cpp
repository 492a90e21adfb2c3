#include <numbers>
#include <ranges>
#include <string>

#include <fmt/ranges.h>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/data/tensor_dataset.h>
#include <composer/embedding/collection.h>
#include <composer/hparams/load.h>
#include <composer/models/dlrm.h>
#include <composer/optim/sgd.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/trainer/trainer.h>

#include <tests/models/from_yaml.h>
#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/vocabularies.h>
#include <tests/support/needs.h>
#include <tests/support/ranks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::models_test {
namespace {

const std::string like_rest = "embedding_dim: 4, optimizer: {sgd: {lr: 0.5}}";
const std::string embeddings = fmt::format(
    "embeddings: {{tables: [{{name: user, num_embeddings: 7, {0}}}, "
    "{{name: item, num_embeddings: 9, {0}}}]}}",
    like_rest);

DataShape shape_of(FeatureLayout layout) {
  return {.features = std::make_shared<const FeatureLayout>(std::move(layout))};
}

std::shared_ptr<Model> build(std::string_view name, std::string_view keys,
                             FeatureLayout layout = {}) {
  return model_from_yaml(fmt::format("{{{}: {{{}}}}}", name, keys), shape_of(std::move(layout)));
}

std::shared_ptr<Model> dlrm() {
  return build("dlrm",
               embeddings + ", dense_arch_layer_sizes: [6, 4], over_arch_layer_sizes: [8, 5, 1]",
               {.dense = 3});
}

std::shared_ptr<Model> masknet(std::string_view sharing) {
  std::string keys = fmt::format(R"({}, multi_task_type: {}, tasks: [
      {{name: is.fav, mlp_config: {{layer_sizes: [3, 1], batch_norm: {{affine: {}}}}},
       pos_downsampling_rate: 0.5, neg_downsampling_rate: 0.1}},
      {{name: reply, mlp_config: {{layer_sizes: [1]}}, pos_weight: 3, serving_weight: -4}}])",
                                 embeddings, sharing, sharing != "share_all");
  if (sharing != "share_none") {
    keys += fmt::format(R"(, backbone: {{mask_net_config: {{use_parallel: {}, mask_blocks: [
        {{output_size: 5, aggregation_size: 3, input_layer_norm: true}},
        {{output_size: 4, reduction_factor: 0.5}}],
        mlp: {{layer_sizes: [6], final_layer_activation: true}}}}}})",
                        sharing == "share_all");
  }
  return build("masknet", keys, {.dense = 3, .binary = 2});
}

std::shared_ptr<Model> twhin(std::string_view keys) {
  return build("twhin", fmt::format(R"({}, {}, relations: [
      {{name: a, lhs: user, rhs: item}}, {{name: b, lhs: user, rhs: user, operator: translation}},
      {{name: c, lhs: item, rhs: item}}, {{name: d, lhs: item, rhs: user}}])",
                                    embeddings, keys));
}

/// The model's parameters, buffers and tables, under their PyTorch names.
NamedTensors tensors_of(const Model& model) {
  NamedTensors all = model.save_state();
  for (const auto& [prefix, collection] : embedding_collections(model.network())) {
    for (const auto& table : collection->hparams().tables) {
      all[fmt::format("{}embedding_bags.{}.weight", prefix, table.name)] =
          collection->table(table.name).weight();
    }
  }
  return all;
}

void check_close(const NamedTensors& own, const NamedTensors& expected) {
  REQUIRE(fmt::format("{}", std::views::keys(own)) ==
          fmt::format("{}", std::views::keys(expected)));
  for (const auto& entry : expected) {
    CAPTURE(entry.first);
    REQUIRE(own.at(entry.first).sizes() == entry.second.sizes());
    CHECK(own.at(entry.first).allclose(entry.second, 1e-4, 1e-5));
  }
}

struct Twin {
  explicit Twin(std::string_view name)
      : recorded(detail::tensors_under(
            fmt::format("{}/", name), read_safetensors("tests/recommenders/models.safetensors"))) {}

  Batch batch(bool with_labels = true) const {
    const NamedTensors fields = detail::tensors_under("batch/", recorded);
    Batch all;
    for (const auto& [name, values] : fields) {
      if (name == "ids") {
        all.set("sparse", KeyedJaggedTensor({"user", "item"}, values, fields.at("lengths")));
      } else if (name != "lengths" && (with_labels || name != "labels")) {
        all.set(name, values);
      }
    }
    return all;
  }

  /// One step from the twin's first weights.
  TrainerOptions run(const std::shared_ptr<Model>& model) const {
    for (const auto& [name, tensor] : tensors_of(*model))
      tensor.copy_(recorded.at("start/" + name));
    const auto data = std::make_shared<TensorDataset>(batch(), Sampling{false, false});
    return {.model = model,
            .train_data = data,
            .val_data = data,
            .optimizer = SGD::with({.lr = 0.5}),
            .device = at::kCPU,
            .hparams = {.max_duration = 1_ba, .train_batch_size = batch().samples(), .seed = 1}};
  }

  /// Gives the scores after the step.
  Scores check(TrainerOptions options) const {
    Trainer trainer(std::move(options));
    trainer.fit();
    CHECK(trainer.state().loss.read() == doctest::Approx(recorded.at("loss").item<double>()));
    check_close(tensors_of(*trainer.state().model), detail::tensors_under("end/", recorded));
    check_close(trainer.predict(std::make_shared<TensorDataset>(batch(/*with_labels=*/false))),
                detail::tensors_under("outputs/", recorded));
    return trainer.state().eval_scores.at("eval");
  }

  NamedTensors recorded;
};

Batch edges(const std::vector<int64_t>& lhs, int64_t rel, const std::vector<int64_t>& rhs) {
  return {{"lhs", at::tensor(lhs)},
          {"rel", at::full({std::ssize(lhs)}, rel, at::kLong)},
          {"rhs", at::tensor(rhs)}};
}

TEST_CASE(
    "dlrm trains and predicts as TorchRec's DLRM does, also in unevenly weighted microbatches") {
  const Twin twin("dlrm");
  for (const int64_t size : {8, 3}) {
    TrainerOptions options = twin.run(dlrm());
    options.hparams.device_train_microbatch_size = CountOrAuto{size};
    CHECK(twin.check(std::move(options)).contains("AUROC"));
  }
}

TEST_CASE("masknet trains and predicts as its twin does, in each way of sharing") {
  for (const std::string sharing : {"share_all", "share_partial", "share_none"}) {
    CAPTURE(sharing);
    const Twin twin(sharing);
    CHECK(twin.check(twin.run(masknet(sharing))).contains("NRCE_reply"));
  }
}

TEST_CASE("serial mask blocks can be recomputed") {
  const Twin twin("share_partial");
  TrainerOptions options = twin.run(masknet("share_partial"));
  options.hparams.recompute = RecomputeHparams{.enable = true};
  twin.check(std::move(options));
}

TEST_CASE("twhin trains and predicts as its twin does, and ranks as torchmetrics does") {
  const Twin twin("twhin");
  TrainerOptions options = twin.run(twhin("in_batch_negatives: 6, hits_at: [3]"));
  options.hparams.eval_batch_size = 4;
  options.hparams.compute_training_metrics = true;
  const Scores scores = twin.check(std::move(options));
  for (const std::string name : {"MRR", "HitsAt3"}) {
    CHECK(scores.at(name) == doctest::Approx(twin.recorded.at("scores/" + name).item<double>()));
  }
}

TEST_CASE("ranks change neither dlrm's weighted update nor twhin's ranking") {
  const auto score = [](std::string_view name, const std::shared_ptr<ProcessGroup>& group) {
    torch::manual_seed(0);
    const auto data = std::make_shared<TensorDataset>(Twin(name).batch(), Sampling{false, false});
    const bool trains = name == "dlrm";
    Trainer trainer({.model = trains ? dlrm() : twhin("global_negatives: 2"),
                     .train_data = data,
                     .val_data = data,
                     .optimizer = SGD::with({.lr = 0.5}),
                     .device = at::kCPU,
                     .process_group = group,
                     .hparams = {.max_duration = 2_ep, .train_batch_size = 5, .seed = 1}});
    if (trains) trainer.fit();
    return trainer.eval().at("eval").at(trains ? "RCE" : "MRR");
  };
  on_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    CHECK(score("dlrm", group) == doctest::Approx(score("dlrm", nullptr)).epsilon(1e-4));
    CHECK(score("twhin", group) == doctest::Approx(score("twhin", nullptr)));
  });
}

TEST_CASE("a ranker's loss is a mean over the samples, however microbatches and ranks split them") {
  const auto check = [](const std::shared_ptr<ProcessGroup>& group) {
    const auto model = build("masknet", R"(input_norm: {batch_norm: false, layer_norm: false},
        tasks: [{name: a, mlp_config: {layer_sizes: [1]}},
                {name: b, mlp_config: {layer_sizes: [1]}, pos_weight: 3}])",
                             {.dense = 1});
    for (const auto& [name, tensor] : model->save_state()) tensor.zero_();
    const Batch batch{{"dense", at::zeros({5, 1})},
                      {"labels", at::tensor({1, 0, 0, 1, 1, 1, 0, 0, 1, 0}).view({5, 2})},
                      {"weights", at::tensor({8, 1, 0, 2, 4})}};
    Trainer trainer({.model = model,
                     .train_data = std::make_shared<TensorDataset>(batch, Sampling{false, false}),
                     .optimizer = SGD::with({.lr = 1}),
                     .device = at::kCPU,
                     .process_group = group,
                     .hparams = {.max_duration = 1_ba,
                                 .train_batch_size = 5,
                                 .device_train_microbatch_size = CountOrAuto{2},
                                 .seed = 1}});
    trainer.fit();
    // At a logit of 0, each of the 10 answers costs ln 2 and pulls the bias by 1/2, times its
    // weight. The positives and negatives weigh 12 and 3 in a, and 3 * 1 and 14 in b.
    CHECK(trainer.state().loss.read() == doctest::Approx(std::numbers::ln2 * (15 + 17) / 10));
    const NamedTensors end = model->save_state();
    CHECK(end.at("towers.a.0.bias").item<double>() == doctest::Approx((12 - 3) / 20.0));
    CHECK(end.at("towers.b.0.bias").item<double>() == doctest::Approx((3 - 14) / 20.0));
  };
  check(nullptr);
  on_ranks(2, check);
}

TEST_CASE("a batch whose weights are all 0 has no loss and no gradient") {
  const auto model = dlrm();
  Batch batch = Twin("dlrm").batch();
  batch.set("weights", at::zeros({batch.samples()}));
  const at::Tensor loss = model->loss(model->forward(batch), batch).at("total");
  loss.backward();
  CHECK(loss.item<double>() == 0);
  for (const at::Tensor& weight : model->network().parameters()) {
    CHECK(!weight.grad().any().item<bool>());
  }
}

TEST_CASE("twhin without negatives has the loss of its positives") {
  const auto model = twhin("in_batch_negatives: 0");
  const Batch batch = edges({1, 2}, 0, {3, 4});
  const Outputs outputs = model->forward(batch);
  CHECK(model->loss(outputs, batch).at("total").allclose(-outputs["probabilities"].log().mean()));
  CHECK(!model->loss_couples_samples());
  CHECK(model->metrics().front()->name() == "MRR");
}

TEST_CASE("twhin's negatives are distinct edges' ends, or any rows of the right tables") {
  // The logit of user u and item i is then 10 * (u + 1) + i.
  const auto numbered = [](std::string_view keys) {
    auto model = twhin(keys);
    const NamedTensors tensors = tensors_of(*model);
    for (const auto& [name, tensor] : tensors) tensor.zero_();
    const at::Tensor users = tensors.at("embeddings.embedding_bags.user.weight").t();
    const at::Tensor items = tensors.at("embeddings.embedding_bags.item.weight").t();
    users[0].copy_(10 * at::arange(1, 8));
    users[1].fill_(1);
    items[0].fill_(1);
    items[1].copy_(at::arange(9));
    return model;
  };
  const auto distinct = [](const at::Tensor& logits) {
    return std::get<0>(at::unique_consecutive(std::get<0>(logits.detach().sort()))).to(at::kLong);
  };

  const auto drawing = numbered("in_batch_negatives: 0, global_negatives: 300");
  const at::Tensor drawn = drawing->forward(edges({0}, 0, {2}))["negative_logits"][0];
  CHECK(distinct(drawn.slice(0, 0, 300)).equal((10 * at::arange(1, 8)) + 2));
  CHECK(distinct(drawn.slice(0, 300)).equal(10 + at::arange(9)));

  const auto picking = numbered("in_batch_negatives: 4");
  const auto pick = [&](uint64_t seed) {
    torch::manual_seed(seed);
    return picking->forward(edges({0, 1, 2, 3, 4, 5}, 0, {3, 4, 5, 6, 7, 8}))["negative_logits"][0];
  };
  const at::Tensor items = distinct(pick(1).slice(0, 4)) - 10;
  CHECK(items.numel() == 4);
  CHECK(items.min().item<int64_t>() >= 3);
  CHECK(pick(1).equal(pick(1)));
  CHECK(!pick(1).equal(pick(2)));
}

TEST_CASE("entities that twhin cannot tell apart have the middle rank among the candidates") {
  const auto ranks = [](std::string_view keys) {
    const auto model = twhin(keys);
    const at::Tensor items = tensors_of(*model).at("embeddings.embedding_bags.item.weight");
    items.copy_(items[0].clone());
    model->network().eval();
    return model->forward(
        edges({0, 1, 2, 3, 4, 5, 6, 0, 1}, 0, {0, 1, 2, 3, 4, 5, 6, 7, 8}))["ranks"];
  };
  CHECK((ranks("eval_candidates: 100") == 5).all().item<bool>());
  // The four that are candidates themselves have three rivals.
  const at::Tensor sampled = ranks("eval_candidates: 4");
  CHECK((sampled == 2.5).sum().item<int>() == 4);
  CHECK((sampled == 3).sum().item<int>() == 5);
}

TEST_CASE("with a vocabulary, twhin's entities are its ids, and an unknown one ranks last" *
          needs_tables()) {
  const TemporaryFolder folder;
  write_vocab(folder / "vocab.parquet", {30, 4, 17});
  const auto model = build(
      "twhin",
      fmt::format("embeddings: {{tables: [{{name: node, num_embeddings: 5, vocab: {}, "
                  "unknown_ids: drop, {}}}]}}, relations: [{{name: a, lhs: node, rhs: node}}], "
                  "in_batch_negatives: 0, global_negatives: 20",
                  folder.path().string(), like_rest));
  const NamedTensors tensors = tensors_of(*model);
  tensors.at("translations").zero_();
  tensors.at("embeddings.embedding_bags.node.weight")
      .copy_(at::tensor({1, -2, -3, 9, 9}).unsqueeze(1));
  model->network().eval();
  const Outputs outputs = model->forward(edges({30, 30, 30, 30}, 0, {30, 4, 17, 3}));
  CHECK(outputs["ranks"].equal(at::arange(1, 5, at::kDouble)));
  CHECK(at::isin(outputs["negative_logits"][0], at::tensor({4, -8, -12}).to(at::kFloat))
            .all()
            .item<bool>());
}

TEST_CASE("a table whose name has a star stands for the features that have no other") {
  const std::string keys = fmt::format(
      "embeddings: {{tables_to_log: ['c*'], tables: [{{name: 'c*', num_embeddings: 5, {0}}}, "
      "{{name: c1, num_embeddings: 8, {0}}}]}}",
      like_rest);
  const auto model = build("dlrm", keys, {.ids = {{"c10"}, {"c1"}, {"other"}, {"c2"}}});
  std::string tables;
  for (const IdFeature& id : model->features()->ids)
    tables += fmt::format("{}:{} ", id.name, *id.rows);
  CHECK(tables == "c1:8 c2:5 c10:5 ");
  CHECK(embedding_collections(model->network()).begin()->second->hparams().tables_to_log ==
        std::vector<std::string>{"c10", "c2"});
  CHECK_FAILS(ConfigError, "'c*' fits no id feature", build("dlrm", keys, {.ids = {{"c1"}}}));
}

TEST_CASE("rankers do without dense features, and masknet without tables") {
  const Batch batch = Twin("dlrm").batch();
  CHECK(build("dlrm", embeddings, {.tasks = {"a", "b"}})->forward(batch)["logits"].size(1) == 2);
  CHECK(build("masknet", embeddings + ", tasks: [name: a]")->forward(batch)["score"].size(0) == 8);
  CHECK(build("masknet", "tasks: [name: a]", {.dense = 3})->forward(batch)["score"].size(0) == 8);
}

TEST_CASE("settings that a recommender cannot follow are errors that name the fix") {
  CHECK_FAILS(ConfigError, "write optimizers:", twhin("translation_optimizer: {sgd: {lr: 1}}"));
  CHECK_FAILS(ConfigError, "needs a table 'tweet'",
              build("twhin", embeddings + ", relations: [{name: a, lhs: user, rhs: tweet}]"));
  CHECK_FAILS(ConfigError, "no relation has the table 'item'",
              build("twhin", embeddings + ", relations: [{name: a, lhs: user, rhs: user}]"));
  CHECK_FAILS(ConfigError, "needs ranks", twhin("eval_candidates: 0, hits_at: [5]"));
  CHECK_FAILS(ConfigError, "has a number twice", twhin("hits_at: [5, 5]"));
  CHECK_FAILS(DataError, "has rel 4", twhin("hits_at: 1")->forward(edges({0}, 4, {0})));

  CHECK_FAILS(ConfigError, "must end in the tables' embedding_dim, 4",
              build("dlrm", embeddings + ", dense_arch_layer_sizes: [5]"));
  CHECK_FAILS(ConfigError, "has no dense features",
              build("dlrm", embeddings + ", dense_arch_layer_sizes: [4]"));
  CHECK_FAILS(ConfigError, "end it in 2",
              build("dlrm", embeddings + ", over_arch_layer_sizes: [1]", {.tasks = {"a", "b"}}));
  CHECK_FAILS(ConfigError, "but the dataset has 3",
              build("dlrm", embeddings + ", dense_in_features: 2", {.dense = 3}));
  CHECK_FAILS(ConfigError, "make them all equal",
              DLRM::make({.embeddings = two_tables({.sgd = TableSgd{.lr = 1}})}));

  CHECK_FAILS(ConfigError, "has no input", build("masknet", "tasks: [name: a]"));
  CHECK_FAILS(ConfigError, "would erase", build("masknet", "tasks: [name: a]", {.dense = 1}));
  CHECK_FAILS(ConfigError, "there are 2",
              build("masknet", "tasks: [name: a]", {.dense = 1, .binary = 1}));
  CHECK_FAILS(ConfigError, "input_norm.momentum is for dense features",
              build("masknet", "tasks: [name: a], input_norm: {momentum: 0.5}", {.binary = 3}));
  CHECK_FAILS(ConfigError, "input_norm.clip_magnitude is for dense features",
              build("masknet", "tasks: [name: a], input_norm: {clip_magnitude: 2}", {.binary = 3}));
  CHECK_FAILS(ConfigError, "remove its final_layer_activation",
              build("masknet",
                    "tasks: [{name: a, mlp_config: {layer_sizes: [1], "
                    "final_layer_activation: true}}]"));
  CHECK_FAILS(ConfigError, "under input_norm",
              build("masknet", "tasks: [name: a], featurization_config: {}"));
  CHECK_FAILS(ConfigError, "needs a backbone",
              build("masknet", "tasks: [name: a], multi_task_type: share_all"));
  CHECK_FAILS(ConfigError, "must give one logit",
              build("masknet", "tasks: [{name: a, mlp_config: {layer_sizes: [2]}}]"));
}

struct OnlyTables : Factory<OnlyTables, Model, NoHparams> {
  static constexpr PluginInfo info{"only_tables", ""};

  struct Tables : Model {
    Tables() : Model(std::make_shared<EmbeddingBagCollection>(two_tables({.sgd = TableSgd{1}}))) {}
    Outputs forward(const Batch& /*batch*/) override { return {}; }
    NamedTensors loss(const Outputs& /*outputs*/, const Batch& /*batch*/) override { return {}; }
  };
  static std::shared_ptr<Model> build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
    return std::make_shared<Tables>();
  }
};

struct Recording : Factory<Recording, Logger, NoHparams> {
  static constexpr PluginInfo info{"recorder", ""};
  static std::shared_ptr<Logger> build(const NoHparams& /*hparams*/,
                                       const Logger::Context& /*run*/) {
    return std::make_shared<Recorder>();
  }
};

TEST_CASE("a run says when its optimizer has nothing to train") {
  Registry registry = builtin_registry();
  registry.add<OnlyTables>();
  registry.add<Recording>();
  const auto notices = [&](std::string_view more) {
    const std::string yaml = fmt::format(
        "{{model: only_tables, train_dataset: {{mnist: {{use_synthetic: true}}}}, "
        "loggers: recorder, max_duration: 1ba, train_batch_size: 2, "
        "progress_bar: false, log_to_console: false{}}}",
        more);
    const TrainerOptions options = assemble(load<RunHparams>(registry, {.text = yaml}).hparams);
    return fmt::format("{}", dynamic_cast<Recorder&>(*options.loggers.front()).notices);
  };
  CHECK(notices("") == "[]");
  CHECK(notices(", optimizers: adam") == doctest::Contains("has no dense parameters"));
}

}  // namespace
}  // namespace composer::test::models_test

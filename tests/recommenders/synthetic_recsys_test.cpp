#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/criteo.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>
#include <composer/datasets/tfrecord.h>

#include <tests/recommenders/record_data.h>

#include <tests/support/test.h>

namespace composer::test::synthetic_recsys_test {
namespace {

SyntheticRecsysHparams pool_of(int64_t samples, SyntheticRecsysHparams hparams = {}) {
  hparams.pool = {.use_synthetic = true, .synthetic_num_unique_samples = samples};
  return hparams;
}

Batch samples_for(const FeatureLayout& model, const SyntheticRecsysHparams& hparams,
                  const DatasetContext& context = {}) {
  const auto data = TfRecord::make(
      {.files = {.limit = hparams.pool.synthetic_num_unique_samples}, .synthetic = hparams},
      context);
  data->use_features(model);
  return every_sample(*data);
}

Ids distinct(const at::Tensor& ids) {
  Ids all = sorted(ids_in(ids));
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

TEST_CASE("synthetic examples follow the model, with no files at all") {
  const FeatureLayout model{.dense = 6,
                            .binary = 2,
                            .ids = {{"user", 5}, {"item", 3, at::tensor(Ids{70, 80, 90})}},
                            .tasks = {"click", "like", "share"}};
  const Batch batch = samples_for(model, pool_of(500));
  CHECK(batch["dense"].sizes().vec() == Ids{500, 6});
  CHECK(batch["dense"].std().item<float>() == doctest::Approx(1).epsilon(0.05));
  CHECK(batch["binary"].sizes().vec() == Ids{500, 2});
  CHECK(batch["labels"].sizes().vec() == Ids{500, 3});
  CHECK(distinct(batch["labels"].flatten().to(at::kLong)) == Ids{0, 1});
  CHECK(distinct(batch.keyed_jagged("sparse")["user"].values()) == ids_from(0, 5));
  CHECK(distinct(batch.keyed_jagged("sparse")["item"].values()) == Ids{70, 80, 90});

  CHECK(samples_for(model, pool_of(500))["dense"].equal(batch["dense"]));
  CHECK(ids_of(samples_for(model, pool_of(500)), "user") == ids_of(batch, "user"));
  CHECK(ids_of(samples_for(model, pool_of(500), {.seed = 1}), "user") != ids_of(batch, "user"));
  CHECK(!samples_for(model, pool_of(500), {.split = "eval"})["dense"].equal(batch["dense"]));
  CHECK_FAILS(ConfigError, "use a recommender", samples_for({}, pool_of(5)));
  CHECK_FAILS(
      OutOfMemoryError, "lower synthetic_num_unique_samples",
      TfRecord::make({.files = {.limit = 1LL << 50}, .ids = {"a"}, .synthetic = pool_of(1LL << 50)})
          ->batch(Ids{0}, RandomKey()));
}

TEST_CASE("synthetic criteo has Criteo's features, and repeats its pool") {
  const auto data = Criteo::make({.synthetic = pool_of(10)});
  CHECK(data->size() == 100'000);
  CHECK(data->shape().features->dense == 13);
  data->use_features({.dense = 13, .ids = {{"cat_25", 1}}, .tasks = {"click"}});
  const Batch batch = data->batch(Ids{3, 4, 99'993}, RandomKey());
  CHECK(batch.keyed_jagged("sparse").keys().size() == 26);
  CHECK(ids_of(batch, "cat_25") == Ids{0, 0, 0});
  CHECK(batch["dense"][0].equal(batch["dense"][2]));
  CHECK(!batch["dense"][0].equal(batch["dense"][1]));
  CHECK_FAILS(ConfigError, "the model takes 4", data->use_features({.dense = 4}));
}

TEST_CASE("synthetic tfrecord takes its widths from a schema that is at hand") {
  TfRecordHparams keys{.schema = "tests/recommenders/tfrecords/schema.json",
                       .dense = {"continuous", "counts"},
                       .synthetic = pool_of(10)};
  CHECK(TfRecord::make(keys)->shape().features->dense == 5);
  keys.schema = "elsewhere/schema.json";
  CHECK(TfRecord::make(keys)->shape().features == nullptr);
  CHECK_NOTHROW(TfRecord::make(keys)->use_features({.dense = 5}));
  CHECK_FAILS(ConfigError, "needs the widths",
              TfRecord::make(keys)->use_features({.ids = {{"user"}}}));
}

TEST_CASE("Zipf ids come up in proportion to a power of their rank") {
  constexpr int64_t draws = 40'000;
  for (const double exponent : {0.5, 1.0, 1.05, 3.0}) {
    const auto hparams = pool_of(
        draws, {.synthetic_ids = IdDistribution::zipf, .synthetic_zipf_exponent = exponent});
    const auto counts = [&](const char* split) {
      const Batch batch = samples_for({.ids = {{"item", 8}}}, hparams, {.split = split});
      return batch.keyed_jagged("sparse").values().bincount({}, 8).to(at::kDouble);
    };
    const at::Tensor chances = at::arange(1, 9, at::kDouble).pow(-exponent);
    const at::Tensor expected = draws * chances / chances.sum();
    const at::Tensor by_rank = std::get<0>(counts("train").sort(0, /*descending=*/true));
    // With 7 degrees of freedom, chi-squared is above 30 once in 10,000 trials.
    CHECK(((by_rank - expected).square() / expected).sum().item<double>() < 30);
    CHECK(counts("train").argmax().equal(counts("eval").argmax()));
  }
}

TEST_CASE("bag lengths and ids are chosen for all features, or for one") {
  const FeatureLayout model{.ids = {{"a", 100}, {"b", 100}, {"c", 100}}};
  const SyntheticFeature b{.name = "b", .bag_length = {0, 3}, .num_ids = 4};
  const SyntheticFeature c{.name = "c", .ids = IdDistribution::zipf, .zipf_exponent = 50};
  const KeyedJaggedTensor sparse =
      samples_for(model, pool_of(300, {.synthetic_bag_length = {20}, .synthetic_features = {b, c}}))
          .keyed_jagged("sparse");
  CHECK(distinct(sparse["a"].lengths()) == Ids{20});
  CHECK(distinct(sparse["a"].values()) == ids_from(0, 100));
  CHECK(distinct(sparse["b"].lengths()) == Ids{0, 1, 2, 3});
  CHECK(distinct(sparse["b"].values()) == Ids{0, 1, 2, 3});
  CHECK(distinct(sparse["c"].values()).size() == 1);

  CHECK_FAILS(ConfigError, "synthetic_features names 'd'",
              samples_for(model, pool_of(5, {.synthetic_features = {{.name = "d"}}})));
  CHECK_FAILS(ConfigError, "the least and the most",
              samples_for(model, pool_of(5, {.synthetic_bag_length = {3, 1}})));
}

TEST_CASE("an exponent without Zipf ids is refused") {
  const FeatureLayout model{.ids = {{"a", 100}}};
  CHECK_FAILS(ConfigError, "set synthetic_ids to zipf",
              samples_for(model, pool_of(5, {.synthetic_zipf_exponent = 2})));
  CHECK_FAILS(
      ConfigError, "'a' has a zipf_exponent",
      samples_for(model, pool_of(5, {.synthetic_features = {{.name = "a", .zipf_exponent = 2}}})));
  const SyntheticFeature zipf{.name = "a", .ids = IdDistribution::zipf};
  const Batch batch = samples_for(
      model, pool_of(50, {.synthetic_zipf_exponent = 50, .synthetic_features = {zipf}}));
  CHECK(distinct(batch.keyed_jagged("sparse").values()).size() == 1);
}

TEST_CASE("synthetic edges join the tables of their relations") {
  using detail::SyntheticRecsys;
  SyntheticRecsys data({.dataset = "edges", .kind = SyntheticRecsys::Kind::edges}, pool_of(400),
                       {.limit = 400}, {}, {});
  CHECK_FAILS(ConfigError, "has no relations", data.use_features({.dense = 1}));
  data.use_features({.ids = {{"user", 3}, {"tweet", 2, at::tensor(Ids{50, 60})}},
                     .relations = {{"follow", "user", "user"}, {"fav", "user", "tweet"}}});
  const Batch batch = every_sample(data);
  CHECK(distinct(batch["lhs"]) == Ids{0, 1, 2});
  CHECK(distinct(batch["rhs"].masked_select(batch["rel"] == 0)) == Ids{0, 1, 2});
  CHECK(distinct(batch["rhs"].masked_select(batch["rel"] == 1)) == Ids{50, 60});
  CHECK(data.pool_bytes() == 400 * 3 * 8);
}

}  // namespace
}  // namespace composer::test::synthetic_recsys_test

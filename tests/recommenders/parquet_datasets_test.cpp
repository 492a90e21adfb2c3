// The files are pyarrow's and pandas', from scripts/record/parquet_files.py.

#include <algorithm>

#include <ATen/ATen.h>

#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/parquet_edges.h>
#include <composer/datasets/parquet_features.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/build_vocabulary.h>

#include <tests/recommenders/record_data.h>
#include <tests/recommenders/vocabularies.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::parquet_datasets_test {
namespace {

RecsysFiles recorded(const std::string& name) {
  return {.data_root = {"tests/recommenders/parquet/" + name}};
}

FeatureLayout graph_of(const std::vector<std::string>& relations) {
  FeatureLayout layout{.ids = {{"user", 20}, {"tweet", 200}}};
  for (const std::string& name : relations) layout.relations.push_back({name, "user", "tweet"});
  return layout;
}

Batch edges(const ParquetEdgesHparams& hparams, const std::vector<std::string>& relations) {
  const auto data = ParquetEdges::build(hparams, {});
  data->use_features(graph_of(relations));
  return every_sample(*data);
}

Batch examples(ParquetFeaturesHparams hparams) {
  hparams.files = recorded("features.parquet");
  return every_sample(*ParquetFeatures::build(validated(hparams), {}));
}

IdFeature table_with(const std::string& name, const std::filesystem::path& vocab) {
  const EmbeddingBagCollection tables(table_with_vocab(name, vocab, 10, UnknownIds::drop));
  return tables.id_features().front();
}

bool holds(const at::Tensor& tensor, const Ids& values) { return tensor.equal(at::tensor(values)); }

bool holds_numbers(const at::Tensor& tensor, const std::vector<float>& values,
                   at::IntArrayRef shape) {
  return tensor.equal(at::tensor(values).view(shape));
}

}  // namespace

TEST_SUITE_BEGIN("tables" * needs_tables());

TEST_CASE("edges have the relations' indices, between offset and limit") {
  ParquetEdgesHparams hparams{.files = recorded("edges.parquet"), .lhs = "rhs", .rhs = "lhs"};
  hparams.files.offset = 3;
  hparams.files.limit = 4;
  const Batch batch = edges(hparams, {"fav", "reply"});
  CHECK(holds(batch["lhs"], {103, 104, 105, 106}));
  CHECK(holds(batch["rel"], {1, 0, 1, 0}));
  CHECK(holds(batch["rhs"], {3, 4, 5, 6}));
}

TEST_CASE("relations may be names, and come from the folders' names") {
  const Batch batch = edges({.files = recorded("spark")}, {"follow me", "reply", "fav"});
  CHECK(holds(batch["rel"], {2, 2, 2, 2, 0, 0}));
  CHECK(batch["rhs"][4].item<int64_t>() == detail::id_of_text("dan"));
}

TEST_CASE("a pattern passes over what Spark leaves beside its edges") {
  for (const std::string pattern : {"spark/*", "spark/*/*.parquet"}) {
    CHECK(holds(edges({.files = recorded(pattern)}, {"fav", "follow me"})["rel"],
                {0, 0, 0, 0, 1, 1}));
  }
}

TEST_CASE("a graph of one relation needs no column for it") {
  const ParquetEdgesHparams hparams{.files = recorded("vocab"), .lhs = "id", .rhs = "row"};
  CHECK(holds(edges(hparams, {"fav"})["rel"], {0, 0, 0}));
  CHECK_FAILS(ConfigError, "the model has 2 relations, but", edges(hparams, {"fav", "reply"}));
}

TEST_CASE("edges that the model cannot take are errors") {
  const RecsysFiles files = recorded("edges.parquet");
  CHECK_FAILS(DataError, "row 2, column 'rel': 1 is not among the model's 1 relations (fav)",
              edges({.files = files}, {"fav"}));
  CHECK_FAILS(DataError, "column 'rel': 'follow me' is not among",
              edges({.files = recorded("spark")}, {"fav"}));
  CHECK_FAILS(DataError, "row 3, column 'gap': it is null",
              edges({.files = files, .lhs = "gap"}, {"a", "b"}));
  CHECK_FAILS(DataError, "has no column 'kind'", edges({.files = files, .rel = "kind"}, {"a"}));
  CHECK_FAILS(DataError, "'seen' holds lists",
              edges({.files = recorded("features.parquet"), .lhs = "seen"}, {"a"}));
  const RecsysFiles mixed{.data_root = {files.data_root[0], recorded("spark").data_root[0]}};
  CHECK_FAILS(DataError, "'lhs' holds text, but the ids before it are integers",
              edges({.files = mixed}, {"fav"}));
  CHECK_FAILS(ConfigError, "the model has no relations", edges({.files = files}, {}));
}

TEST_CASE("a shuffle of one large row group serves each edge once") {
  const auto data = ParquetEdges::build({.files = recorded("one_group.parquet")}, {});
  data->use_features(graph_of({"a", "b"}));
  const auto order = data->shuffled_order(RandomKey(3));
  Ids indices(700'000);
  for (size_t position = 0; position < indices.size(); ++position)
    indices[position] = order(position);
  const at::Tensor rows = at::tensor(indices);
  CHECK(rows.bincount().eq(1).all().item<bool>());
  CHECK_FALSE(std::ranges::is_sorted(indices));
  const Batch batch = data->batch(indices, RandomKey(0));
  CHECK(batch["lhs"].equal(rows.floor_divide(1000)));
  CHECK(batch["rel"].equal(rows.floor_divide(350'000)));
  CHECK(batch["rhs"].equal(rows.remainder(8)));
}

TEST_CASE("columns become a ranker's fields, with nulls as zeros and empty bags") {
  const Batch batch = examples({.dense = {"taste", "age"},
                                .binary = {"paid"},
                                .ids = {"user", "history"},
                                .id_columns = {{"history", "seen", "stars"}},
                                .labels = {"like", "click"},
                                .weights = "weight",
                                .dense_width = 3});
  CHECK(holds_numbers(batch["dense"], {0, 0, 30, 1, 2, 0, 3, 4, 50}, {3, 3}));
  CHECK(holds_numbers(batch["binary"], {1, 0, 0}, {3, 1}));
  CHECK(holds_numbers(batch["labels"], {0, 1, 0, 0, 1, 1}, {3, 2}));
  CHECK(holds_numbers(batch["weights"], {1, 0.5, 2}, {3}));
  const KeyedJaggedTensor& sparse = batch.keyed_jagged("sparse");
  CHECK(sparse.keys() == std::vector<std::string>{"user", "history"});
  CHECK(holds(sparse.lengths(), {1, 0, 1, 2, 0, 1}));
  CHECK(holds(sparse.values(), {5, (int64_t{1} << 62) + 1, 7, 8, 9}));
  CHECK(holds_numbers(sparse.weights(), {1, 1, 0.5, 2, 3}, {5}));
}

TEST_CASE("a file in which a column has no values fits the other files, and infinity is 0") {
  const Batch batch =
      every_sample(*ParquetFeatures::build({.files = recorded("gaps"),
                                            .dense = {"taste", "age", "ratio"},
                                            .ids = {"user", "past"},
                                            .id_columns = {{"past", "past.item", "past.stars"}}},
                                           {}));
  CHECK(holds_numbers(batch["dense"], {0, 0, 0, 0, 1, 2, 0, 0.5}, {2, 4}));
  const KeyedJaggedTensor& sparse = batch.keyed_jagged("sparse");
  CHECK(holds(sparse.lengths(), {0, 1, 0, 1}));
  CHECK(holds(sparse.values(), {detail::id_of_text("ann"), 7}));
  CHECK(holds_numbers(sparse.weights(), {1, 4}, {2}));
  CHECK_FAILS(DataError, "part-1.parquet has no column 'past.itme'",
              ParquetFeatures::build({.files = recorded("gaps"), .ids = {"past.itme"}}, {}));
}

TEST_CASE("examples for inference have no labels") {
  const Batch batch = examples({.ids = {"seen"}});
  CHECK(batch.fields().size() == 1);
  CHECK_FALSE(batch.keyed_jagged("sparse").weights().defined());
  CHECK_FAILS(DataError, "no column 'buy'; correct labels, or leave that key out for inference",
              examples({.ids = {"seen"}, .labels = {"buy"}}));
}

TEST_CASE("values that a field cannot have are errors with their place") {
  CHECK_FAILS(DataError, "row 2, column 'ragged': it has 2 numbers, but the column's first list",
              examples({.dense = {"ragged"}}));
  CHECK_FAILS(DataError, "row 1, column 'age': 30 is neither 0 nor 1",
              examples({.binary = {"age"}}));
  CHECK_FAILS(DataError, "row 3, column 'paid': null or NaN is no label",
              examples({.ids = {"user"}, .labels = {"paid"}}));
  CHECK_FAILS(DataError, "row 2, column 'age': null or NaN is no weight",
              examples({.ids = {"user"}, .weights = "age"}));
  CHECK_FAILS(DataError, "row 1, column 'weight': it has 1 weights for the 3 ids of 'seen'",
              examples({.ids = {"seen"}, .id_columns = {{.name = "seen", .weights = "weight"}}}));
  CHECK_FAILS(DataError, "row 2, column 'age': an id's weight is null or NaN",
              examples({.ids = {"click"}, .id_columns = {{.name = "click", .weights = "age"}}}));
  CHECK_FAILS(ConfigError, "dense_width is 1, but the dense columns have 2 numbers",
              examples({.dense = {"taste"}, .dense_width = 1}));
  CHECK_FAILS(ConfigError, "'click' is a feature too",
              examples({.dense = {"click"}, .labels = {"click"}}));
  CHECK_FAILS(ConfigError, "'past' is not in ids",
              examples({.ids = {"user"}, .id_columns = {{"past"}}}));
}

TEST_CASE("text ids do not go with a vocabulary of integers, nor integers with one of text") {
  const auto integers = recorded("vocab").data_root[0];
  const TemporaryFolder texts;
  detail::build_vocabulary(texts.path(),
                           {.inputs = recorded("spark").data_root, .columns = {{"lhs"}}});

  const auto graph = ParquetEdges::build({.files = recorded("spark")}, {});
  FeatureLayout model = graph_of({"fav", "follow me"});
  model.ids[0] = table_with("user", texts.path());
  CHECK_NOTHROW(graph->use_features(model));
  model.ids[1] = table_with("tweet", integers);
  CHECK_FAILS(DataError, "'rhs' holds text, but the vocab of the table 'tweet' holds integers",
              graph->use_features(model));

  const auto logs = ParquetFeatures::build({.files = recorded("features.parquet"),
                                            .ids = {"user", "history"},
                                            .id_columns = {{"history", "seen"}}},
                                           {});
  CHECK_NOTHROW(logs->use_features({.ids = {table_with("history", integers)}}));
  CHECK_FAILS(DataError, "'seen' holds integers, but the vocab of the table 'history' holds text",
              logs->use_features({.ids = {table_with("history", texts.path())}}));
}

TEST_CASE("a model refuses its features in another order") {
  const auto with_dense = [](std::vector<std::string> dense) {
    return ParquetFeatures::build(
        {.files = recorded("features.parquet"), .dense = std::move(dense)}, {});
  };
  const FeatureLayout trained = *with_dense({"taste", "age"})->shape().features;
  CHECK_NOTHROW(with_dense({"taste", "paid"})->use_features(trained));
  CHECK_FAILS(ConfigError, "the feature 'age' where the model takes 'taste'",
              with_dense({"age", "taste"})->use_features(trained));

  const auto reused = with_dense({"age", "taste"});
  reused->use_features(*reused->shape().features);
  CHECK_FAILS(ConfigError, "in one order", reused->use_features(trained));
}

TEST_CASE("synthetic data needs no files") {
  ParquetFeaturesHparams features{.dense = {"taste"}, .labels = {"click"}, .dense_width = 5};
  features.synthetic.pool.use_synthetic = true;
  features.files.limit = 6;
  const auto data = ParquetFeatures::build(features, {});
  data->use_features({.dense = 5, .ids = {{"user", 20}}, .tasks = {"click"}});
  CHECK(every_sample(*data)["dense"].sizes() == at::IntArrayRef{6, 5});

  const Batch batch = edges({.files = features.files, .synthetic = features.synthetic}, {"fav"});
  CHECK(batch["lhs"].lt(20).sum().item<int64_t>() == 6);
}

TEST_SUITE_END();

}  // namespace composer::test::parquet_datasets_test

#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/criteo.h>
#include <composer/datasets/tfrecord.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/build_vocabulary.h>

#include <tests/recommenders/record_data.h>
#include <tests/recommenders/vocabularies.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::record_vocabulary_test {
namespace {

namespace fs = std::filesystem;

FeatureLayout model_with(const std::string& name, const fs::path& vocab) {
  const EmbeddingBagCollection tables(table_with_vocab(name, vocab, 10, UnknownIds::modulo));
  return {.ids = tables.id_features()};
}

TEST_CASE("criteo and tfrecord refuse a vocabulary of another kind than their ids" *
          needs_tables()) {
  const fs::path recorded = "tests/recommenders";
  const TemporaryFolder folder;
  const fs::path integers = recorded / "parquet/vocab";
  const fs::path texts = folder / "texts";
  detail::build_vocabulary(texts, {.inputs = {recorded / "parquet/spark"}, .columns = {{"lhs"}}});
  const RecordIndexing indexing{.cache_dir = folder / "cache"};

  const auto logs = Criteo::make(
      {.files = {.data_root = {folder.write("day_0", criteo_lines(0, 3))}}, .indexing = indexing});
  CHECK_NOTHROW(logs->use_features(model_with("cat_3", integers)));
  CHECK_FAILS(ConfigError, "'cat_3' as integers, but the table's vocab holds text",
              logs->use_features(model_with("cat_3", texts)));

  const auto shards = TfRecord::make({.files = {.data_root = {recorded / "tfrecords"}},
                                      .schema = recorded / "tfrecords/schema.json",
                                      .indexing = indexing});
  CHECK_NOTHROW(shards->use_features(model_with("words", texts)));
  CHECK_NOTHROW(shards->use_features(model_with("history", integers)));
  CHECK_FAILS(ConfigError, "'words' as text, but the table's vocab holds integers",
              shards->use_features(model_with("words", integers)));
  CHECK_FAILS(ConfigError, "'history' as integers",
              shards->use_features(model_with("history", texts)));
}

}  // namespace
}  // namespace composer::test::record_vocabulary_test

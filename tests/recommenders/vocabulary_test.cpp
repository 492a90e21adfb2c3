#include <array>
#include <numeric>

#include <ATen/ATen.h>

#include <composer/base/detail/parquet.h>
#include <composer/base/detail/text_id.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/build_vocabulary.h>
#include <composer/embedding/detail/id_index.h>
#include <composer/embedding/detail/vocabulary.h>

#include <tests/recommenders/vocabularies.h>
#include <tests/support/composer_process.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::vocabulary_test {
namespace {

using detail::read_vocabulary;
using Ids = std::vector<int64_t>;
using Texts = std::vector<std::string>;

const auto recorded = std::filesystem::absolute("tests/recommenders/parquet");

/// Its vocabulary has the entities 40, 7 and 2^64 - 1.
EmbeddingsHparams one_table(int64_t rows, UnknownIds rule) {
  return table_with_vocab("user", recorded / "vocab", rows, rule);
}

/// Row r holds 10^r, so a sum's digits count the rows in its bag.
std::vector<float> pooled(const EmbeddingsHparams& hparams, const Ids& ids, const Ids& lengths,
                          const at::Tensor& weights = {}) {
  EmbeddingBagCollection tables(hparams);
  const at::Tensor& rows = tables.table("user").weight();
  rows.copy_(at::pow(10, at::arange(rows.size(0))).unsqueeze(1));
  const at::Tensor sums =
      tables.forward({{"user"}, at::tensor(ids), at::tensor(lengths), weights}).values().detach();
  return {sums.const_data_ptr<float>(), sums.const_data_ptr<float>() + sums.numel()};
}

void read_entries(const detail::ColumnValues& ids, const Ids& rows) {
  const TemporaryFolder folder;
  const auto file = detail::create_parquet(
      folder / "v.parquet",
      {{"id", ids.texts.empty() ? detail::ValueType::integer : detail::ValueType::text}, {"row"}});
  file->write(std::array{ids, detail::ColumnValues{.ids = rows}});
  file->finish();
  read_vocabulary(folder.path());
}

Outcome build(const Workspace& workspace, const std::string& input, Texts words) {
  words.insert(words.begin(), {"data", "vocab", recorded / input, "--output", "vocab"});
  return workspace.run(words);
}

}  // namespace

TEST_CASE("an index numbers its ids as they come, however it grows") {
  detail::IdIndex index;
  Ids ids;
  for (int64_t i = -5000; i < 5000; ++i) ids.push_back(i * (int64_t{1} << 40));
  for (const int64_t id : ids) index.add(id);
  CHECK(index.add(ids[17]) == 17);
  CHECK(index.ids() == ids);

  Ids expected(ids.size());
  std::iota(expected.begin(), expected.end(), 0);
  ids.push_back(1);
  expected.push_back(detail::IdIndex::absent);
  Ids numbers(ids.size());
  index.find(ids, numbers);
  CHECK(numbers == expected);
}

TEST_SUITE_BEGIN("tables" * needs_tables());

TEST_CASE("a vocabulary gives entities their rows") {
  const EmbeddingsHparams hparams = one_table(3, UnknownIds::error);
  CHECK(pooled(hparams, {7, -1, 40, 7}, {1, 0, 3}) == std::vector<float>{10, 0, 111});
  const at::Tensor known = EmbeddingBagCollection(hparams).id_features().at(0).known_ids;
  CHECK(known.equal(at::tensor(Ids{40, 7, -1})));
}

TEST_CASE("an unknown id fails, is dropped, or goes to a row after the entities'") {
  CHECK_FAILS(DataError, "feature 'user' has the id 18446744073709551614, which is not among the 3",
              pooled(one_table(5, UnknownIds::error), {7, -2}, {2}));
  CHECK(pooled(one_table(5, UnknownIds::drop), {0, 7, 1, 40}, {2, 1, 1},
               at::tensor({2.F, 3.F, 4.F, 5.F})) == std::vector<float>{30, 0, 5});
  CHECK(pooled(one_table(5, UnknownIds::modulo), {0, 7, 1, -3}, {2, 1, 1}) ==
        std::vector<float>{1010, 10'000, 10'000});
}

TEST_CASE("a vocabulary must fit its table") {
  CHECK_FAILS(ConfigError, "has 3 entities; raise num_embeddings",
              EmbeddingBagCollection(one_table(2, UnknownIds::error)));
  CHECK_FAILS(ConfigError, "no rows for unknown ids after its 3 entities",
              EmbeddingBagCollection(one_table(3, UnknownIds::modulo)));
}

TEST_CASE("duplicates, gaps, nulls and collisions are errors") {
  CHECK_FAILS(DataError, "row 3, column 'id': the entity 5 is in the vocabulary twice",
              read_entries({.ids = {5, 6, 5}}, {0, 1, 2}));
  CHECK_FAILS(DataError, "the entity 'a' is in the vocabulary twice",
              read_entries({.texts = {"a", "a"}}, {1, 0}));
  CHECK_FAILS(DataError, "row 2, column 'row': 2 would leave a gap; give the 2 entities the rows 0",
              read_entries({.ids = {5, 6}}, {1, 2}));
  CHECK_FAILS(DataError, "-1 would leave a gap", read_entries({.ids = {5}}, {-1}));
  CHECK_FAILS(DataError, "0 is another entity's too", read_entries({.ids = {5, 6}}, {0, 0}));
  CHECK_FAILS(DataError, "column 'id': it is null",
              read_entries({.ids = {5}, .nulls = {true}}, {0}));
  CHECK_FAILS(DataError, "has no column 'id'", read_vocabulary(recorded / "edges.parquet"));
  CHECK_FAILS(DataError, "has the same hash as", read_vocabulary(recorded / "collision.parquet"));
  const TemporaryFolder folder;
  CHECK_FAILS(
      DataError, "have the same hash",
      detail::build_vocabulary(folder / "vocab",
                               {.inputs = {recorded / "collision.parquet"}, .columns = {{"id"}}}));
}

TEST_CASE("data vocab counts several columns, by relation, and sorts by frequency") {
  const Workspace workspace;
  const Outcome built = build(workspace, "spark", {"--column", "lhs", "--column", "rhs@follow me"});
  CHECK(built.out == "Wrote 4 of 4 entities to vocab, with 8 of their 8 uses\nnum_embeddings: 4\n");
  const auto vocabulary = read_vocabulary(workspace / "vocab", detail::ReadAs::ids_and_texts);
  CHECK(vocabulary.texts == Texts{"ann", "bob", "cat", "dan"});
  CHECK(vocabulary.index.ids().at(3) == detail::id_of_text("dan"));

  const std::string before = workspace.read("vocab/vocab.parquet");
  const Outcome again = build(workspace, "spark", {"--column", "rhs"});
  CHECK(again.status == 2);
  CHECK(again.err.find("vocab exists") != std::string::npos);
  CHECK(workspace.read("vocab/vocab.parquet") == before);
}

TEST_CASE("a built vocabulary has the frequent ids of lists and of unsigned columns") {
  const auto ids_of = [](const std::string& input, detail::VocabularyOptions options) {
    const TemporaryFolder folder;
    options.inputs = {recorded / input, recorded / "." / input};
    detail::build_vocabulary(folder.path(), options);
    return read_vocabulary(folder.path()).index.ids();
  };
  CHECK(ids_of("features.parquet", {.columns = {{"seen"}, {"user"}}, .max_size = 3}) ==
        Ids{5, 7, 8});
  CHECK(ids_of("edges.parquet", {.columns = {{"lhs", {"1"}}, {"gap"}}, .min_count = 2}) ==
        Ids{1, 2, 3, 5});
  CHECK(ids_of("types.parquet", {.columns = {{"top64"}}}) == Ids{0, INT64_MIN, -1});
}

TEST_CASE("a vocabulary's inputs may include empty files, as when a shell lists them") {
  const TemporaryFolder folder;
  const auto parts = recorded / "spark/rel=fav";
  detail::VocabularyOptions options{
      .inputs = {parts / "part-1.snappy.parquet", parts / "part-2.parquet"}, .columns = {{"lhs"}}};
  CHECK_FAILS(DataError, "the files have no rows",
              detail::build_vocabulary(folder.path(), options));
  options.inputs.push_back(parts / "part-0.snappy.parquet");
  CHECK(detail::build_vocabulary(folder.path(), options).uses == 4);
}

TEST_CASE("a vocabulary that cannot be built leaves nothing") {
  const TemporaryFolder folder;
  const auto attempt = [&](const std::string& input, detail::VocabularyOptions options) {
    options.inputs = {recorded / input};
    return detail::build_vocabulary(folder / "vocab", options);
  };
  CHECK_FAILS(DataError, "no row has the relation 'fave'",
              attempt("spark", {.columns = {{"lhs", {"fav", "fave"}}}}));
  CHECK_FAILS(DataError, "holds indices, and not names such as 'fav'",
              attempt("edges.parquet", {.columns = {{"lhs", {"fav"}}}}));
  CHECK_FAILS(DataError, "no id occurs 4 times, and the most frequent 3",
              attempt("spark", {.columns = {{"lhs"}}, .min_count = 4}));
  CHECK_FAILS(DataError, "'string' holds text, but the ids before it are integers",
              attempt("types.parquet", {.columns = {{"int8"}, {"string"}}}));
  const auto stop_writing = [&] {
    if (exists(folder / "vocab")) throw Error("stopped");
  };
  CHECK_FAILS(Error, "stopped",
              attempt("spark", {.columns = {{"lhs"}}, .keep_going = stop_writing}));
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_SUITE_END();

}  // namespace composer::test::vocabulary_test

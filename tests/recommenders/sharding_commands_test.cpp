#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <composer/base/detail/parquet.h>

#include <tests/support/composer_process.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::sharding_commands_test {
namespace {

/// Seven edges in batches of six, so that the last leaves two of three ranks idle.
void write_graph(const TemporaryFolder& folder, const std::vector<int64_t>& right_ends) {
  const auto file = detail::create_parquet(folder / "edges.parquet", {{"lhs"}, {"rhs"}});
  file->write(std::array{detail::ColumnValues{.ids = {0, 1, 0, 1, 1, 0, 1}},
                         detail::ColumnValues{.ids = right_ends}});
  file->finish();
  folder.write("run.yaml", R"(model:
  twhin:
    embeddings:
      tables:
        - &table
          name: user
          num_embeddings: 2
          embedding_dim: 4
          optimizer: {sgd: {lr: 0.5}}
          sharding: column_wise
        - {<<: *table, name: tweet, num_embeddings: 10, sharding: row_wise}
    relations: [{name: fav, lhs: user, rhs: tweet}]
train_dataset: &data
  parquet_edges: {data_root: edges.parquet, shuffle: false, drop_last: false}
val_dataset: *data
optimizers: {sgd: {lr: 0.1}}
train_batch_size: 6
max_duration: 1ep
num_threads: 1
)");
}

Outcome run(const TemporaryFolder& folder, std::vector<std::string> words) {
  words.insert(words.end(), {"-f", "run.yaml"});
  return ComposerProcess(folder.path(), words).wait();
}

TEST_CASE("edges rank among a divided table's entities as among a whole one's" * needs_tables()) {
  const TemporaryFolder folder;
  write_graph(folder, {9, 3, 4, 0, 7, 8, 2});
  const Outcome trained = run(folder, {"train", "-n", "2", "--save_folder=saved"});
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  const auto score_on = [&](const std::string& ranks) {
    const Outcome outcome = run(folder, {"eval", "-n", ranks, "--load_path=saved/latest"});
    const size_t start = outcome.out.find("MRR");
    REQUIRE_MESSAGE(start != std::string::npos, outcome.err);
    return outcome.out.substr(start, outcome.out.find('\n', start) - start);
  };
  CHECK(score_on("3") == score_on("1"));
}

TEST_CASE("an id without a row ends all ranks, with the error of the one that read it" *
          needs_tables()) {
  const TemporaryFolder folder;
  write_graph(folder, {9, 3, 4, 0, 7, 10, 2});
  const Outcome outcome = run(folder, {"train", "-n", "3"});
  CHECK(outcome.status == 1);
  CHECK(outcome.err == doctest::Contains("rank 2: the feature 'tweet' has the id 10"));
}

}  // namespace
}  // namespace composer::test::sharding_commands_test

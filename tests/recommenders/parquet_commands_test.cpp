// From Parquet edges through vocabularies and training to an exported table.
#include <array>

#include <ATen/ATen.h>

#include <composer/base/detail/parquet.h>
#include <composer/base/detail/text_id.h>
#include <composer/checkpoint/saved_table.h>

#include <tests/support/composer_process.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::parquet_commands_test {
namespace {

using Words = std::vector<std::string>;

/// Four users, with two spare rows, and tweets that have no vocabulary.
struct Graph : Workspace {
  Graph() {
    std::filesystem::create_directory_symlink(
        std::filesystem::absolute("tests/recommenders/parquet/spark"), *this / "edges");
    write("run.yaml", R"(model:
  twhin:
    embeddings:
      tables:
        - {name: user, num_embeddings: 6, embedding_dim: 3, optimizer: {adam: {lr: 0.1}},
           vocab: users, unknown_ids: modulo, data_type: fp16}
        - {name: tweet, num_embeddings: 5, embedding_dim: 3, optimizer: {sgd: {lr: 0.1}},
           unknown_ids: modulo}
    relations: [{name: fav, lhs: user, rhs: tweet}, {name: follow me, lhs: user, rhs: user}]
train_dataset: {parquet_edges: {data_root: edges}}
optimizers: {sgd: {lr: 0.1}}
max_duration: 7ba
train_batch_size: 2
save_folder: saved
save_interval: 4ba
seed: 1
num_threads: 1
)");
  }

  void succeed(const Words& words) const {
    const Outcome outcome = run(words);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }

  void train() const {
    succeed(
        {"data", "vocab", "edges", "--column", "lhs", "--column", "rhs@follow me", "-o", "users"});
    succeed({"-f", "run.yaml"});
  }

  std::vector<detail::ColumnValues> exported(const std::string& name, Words words) const {
    words.insert(words.begin(), {"export", "--output", name});
    succeed(words);
    const auto file = detail::open_parquet_file(*this / name);
    const std::array<detail::ColumnChoice, 3> chosen{
        {{"id", detail::ReadAs::ids_and_texts}, {"row"}, {"embedding", detail::ReadAs::numbers}}};
    return file->read(chosen, {0, file->rows(), file->rows()});
  }
};

}  // namespace

TEST_CASE("validation reads neither vocabularies nor data") {
  Graph().succeed(
      {"-f", "run.yaml", "--validate", "--train_dataset.parquet_edges.data_root", "no"});
}

TEST_CASE("a table that is trained on edges resumes, and is exported with its entities" *
          needs_tables()) {
  const Graph graph;
  graph.train();
  const auto users = graph.exported("users.parquet", {"saved", "--table", "user"});
  CHECK(users[0].ids == std::vector<int64_t>{detail::id_of_text("ann"), detail::id_of_text("bob"),
                                             detail::id_of_text("cat"), detail::id_of_text("dan"),
                                             0, 0});
  CHECK(users[0].nulls == std::vector<bool>{false, false, false, false, true, true});
  CHECK(users[1].ids == std::vector<int64_t>{0, 1, 2, 3, 4, 5});
  const at::Tensor saved = at::empty({6, 3});
  open_saved_table(graph / "saved", "user")->read({{0, 6, 6}, {0, 3, 3}}, saved);
  CHECK(at::tensor(users[2].numbers).equal(saved.flatten()));

  graph.succeed({"-f", "run.yaml", "--load_path", "saved/ep1-ba4", "--save_folder", "resumed"});
  const auto named = graph.exported("users.parquet", {"resumed", "--table=user", "--vocab=users"});
  CHECK(named[0].texts == Words{"ann", "bob", "cat", "dan", "", ""});
  CHECK(named[2].numbers == users[2].numbers);
  CHECK(exists(graph / "users.1.parquet"));

  const auto tweets = graph.exported("tweets.parquet", {"saved", "--table", "tweet"});
  CHECK(tweets[0].ids == std::vector<int64_t>{0, 1, 2, 3, 4});

  CHECK(graph.run({"export", "saved", "--table=user", "-o", "hashes.parquet"}).err ==
        doctest::Contains("text ids are written as their hashes"));
  CHECK(graph.run({"export", "saved", "--table=user", "--vocab=users", "-o", "texts.parquet"})
            .err.empty());

  graph.succeed({"data", "vocab", "edges", "--column", "lhs", "-o", "others"});
  const Outcome wrong =
      graph.run({"export", "saved", "--table=user", "--vocab=others", "-o", "wrong.parquet"});
  CHECK(wrong.err == doctest::Contains("others is not the vocabulary of the table 'user'"));
  CHECK_FALSE(exists(graph / "wrong.parquet"));
  CHECK(graph.run({"export", "saved", "--table=user", "-o", "user.safetensors"}).status == 2);
}

}  // namespace composer::test::parquet_commands_test

#include <algorithm>
#include <filesystem>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/checkpoint/saved_table.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/recommenders/saved_tables.h>
#include <tests/recommenders/vocabularies.h>
#include <tests/stores/s3_server.h>
#include <tests/support/composer_process.h>
#include <tests/support/needs.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::checkpoints_test {

namespace fs = std::filesystem;

namespace {

/// `item` takes 25 MB, and so several blocks of a file.
EmbeddingsHparams large_tables() {
  EmbeddingsHparams tables = two_tables({.sgd = TableSgd{.lr = 0.1}});
  tables.tables[1].num_embeddings = 310'000;
  return tables;
}

}  // namespace

TEST_CASE("a run with tables resumes bit for bit, with each optimizer and type") {
  for (const TableOptimizer& optimizer :
       {TableOptimizer{.sgd = TableSgd{.lr = 0.1}},
        TableOptimizer{.adagrad = TableAdagrad{.lr = 0.1}},
        TableOptimizer{.rowwise_adagrad = TableAdagrad{.lr = 0.1}}, table_adam,
        TableOptimizer{.partial_rowwise_adam = TableAdam{.lr = 0.1}}}) {
    EmbeddingsHparams tables = two_tables(optimizer);
    tables.tables[1].data_type = TableType::fp16;
    const TemporaryFolder folder;
    Trainer(saving(run_of(tables), folder.path())).step();
    TrainerOptions again = saving(run_of(tables), folder.path());
    const auto log = std::make_shared<Recorder>();
    again.loggers = {log};
    check_same(state_of(again, /*trained=*/true), state_of(run_of(tables), /*trained=*/true));
    CHECK(log->values("loss/train/total").size() == 2);
  }
}

TEST_CASE_FIXTURE(TrainedTables, "tables are in the model's file, under TorchRec's names") {
  const NamedTensors file = read_safetensors(path() / "ba3/model.safetensors");
  check_same(file, detail::tensors_under(detail::model_prefix, end));
  CHECK(file.at(item_weight).sizes() == at::IntArrayRef{101, 20});
  CHECK(end.at("learners/tables/adam/" + item_weight + "/steps").item<int64_t>() == 3);
  check_same(loaded(), end);
}

TEST_CASE_FIXTURE(TrainedTables, "weights alone leave the tables' moments at zero") {
  for (const LoadHparams& load : {LoadHparams{.load_weights_only = true},
                                  LoadHparams{.load_ignore_keys = {"state/optimizers"}}}) {
    const NamedTensors state = loaded(load);
    check_same(detail::tensors_under(detail::model_prefix, state),
               detail::tensors_under(detail::model_prefix, end));
    const NamedTensors moments = detail::tensors_under("learners/tables/", state);
    CHECK(moments.size() == 6);
    for (const auto& item : moments) CHECK(!item.second.any().item<bool>());
  }
  TrainerOptions options = run_of(tables);
  options.callbacks = {CheckpointSaver::make({.folder = *this / "light", .weights_only = true})};
  Trainer(options).fit();
  CHECK(detail::read_checkpoint(*this / "light").tensors.size() == 3);
}

TEST_CASE("a run that goes on is told which optimizers its checkpoint lacks") {
  const auto notices_without = [](const std::string& pattern) {
    const TemporaryFolder folder;
    TrainerOptions first = run_of(two_tables(table_adam));
    first.callbacks = {CheckpointSaver::make({.folder = folder.path(), .ignore_keys = {pattern}})};
    Trainer(first).fit();
    std::string text;
    for (const std::string& notice :
         notices_of(loading(run_of(two_tables(table_adam)), folder.path()))) {
      const size_t start = notice.find("has no optimizer");
      if (start != std::string::npos) text += notice.substr(start);
    }
    return text;
  };
  CHECK(notices_without("callbacks").empty());
  CHECK(notices_without("learners") == "has no optimizer, so it starts afresh");
  CHECK(notices_without("learners/sgd") ==
        "has no optimizer but its tables', so the others start afresh");
  CHECK(notices_without("learners/tables/*.item.*") ==
        "has no optimizer for these tables, so theirs start afresh: item");
}

TEST_CASE_FIXTURE(TrainedTables,
                  "a table of another size is refused, or ignored with its moments") {
  tables.tables[0].num_embeddings = 40;
  CHECK_FAILS(DataError, "user.weight ([37, 6] in the file, [40, 6] in the model)", loaded());
  CHECK_FAILS(ConfigError, "user.weight ([37, 6] there, [40, 6] here)",
              Trainer(saving(run_of(tables), path())));
  const NamedTensors fresh = state_of(run_of(tables), /*trained=*/false);
  const NamedTensors state = loaded({.load_ignore_keys = {"*.user.weight"}});
  CHECK(state.size() == end.size());
  for (const auto& item : state) {
    const bool is_ignored = item.first.find(".user.") != std::string::npos;
    CHECK(item.second.equal((is_ignored ? fresh : end).at(item.first)));
  }
}

TEST_CASE_FIXTURE(TrainedTables, "a table on one side only is a notice, or an error if strict") {
  tables.tables[0].name = "viewer";
  CHECK(loaded().at("model/" + item_weight).equal(end.at("model/" + item_weight)));
  CHECK_FAILS(DataError, "lacks embeddings.embedding_bags.viewer.weight",
              loaded({.load_strict_model_weights = true}));
}

TEST_CASE_FIXTURE(TrainedTables,
                  "a table's optimizer cannot change, unless its state is left out") {
  tables.tables[1].optimizer = {.adagrad = TableAdagrad{.lr = 0.1}};
  CHECK_FAILS(ConfigError, "was trained with adam, not adagrad", loaded());
  const NamedTensors state = loaded({.load_ignore_keys = {"learners/tables"}});
  CHECK(state.at("model/" + item_weight).equal(end.at("model/" + item_weight)));
}

TEST_CASE_FIXTURE(TrainedTables, "a run that does not train loads tables of any optimizer") {
  TrainerOptions options = loading(run_of(two_tables({.sgd = TableSgd{.lr = 1}})), path());
  options.train_data = nullptr;
  check_same(detail::tensors_under(detail::model_prefix, state_of(options, /*trained=*/false)),
             detail::tensors_under(detail::model_prefix, end));
}

TEST_CASE_FIXTURE(TrainedTables, "a Trainer's state holds its tables") {
  Trainer first(run_of(tables));
  first.step();
  Trainer second(run_of(tables));
  second.restore_state(first.save_state());
  second.fit();
  const NamedTensors state = second.save_state();
  for (const auto& item : end) CHECK(state.at(item.first).equal(item.second));

  tables.tables[0].num_embeddings = 40;
  CHECK_FAILS(DataError, "was saved with shape [37, 6]",
              Trainer(run_of(tables)).restore_state(state));
}

TEST_CASE("rows load only under the vocabulary that they were saved with" * needs_tables()) {
  const TemporaryFolder folder;
  const fs::path saved = folder / "saved";
  EmbeddingsHparams tables = two_tables(table_adam);
  TableHparams& user = tables.tables[0];
  user.unknown_ids = UnknownIds::modulo;
  user.vocab = write_vocab(folder / "first/vocab.parquet", {30, 4, 17});
  const NamedTensors end = state_of(saving(run_of(tables), saved), /*trained=*/true);
  CHECK(open_saved_table(saved, "user")->entity_ids().equal(at::tensor({30, 4, 17}, at::kLong)));
  check_same(state_of(saving(run_of(tables), saved), /*trained=*/false), end);

  user.vocab = write_vocab(folder / "second/vocab.parquet", {30, 17, 4});
  const char* change = "row 1 stood for the id 4, and now for 17";
  CHECK_FAILS(ConfigError, change, Trainer(saving(run_of(tables), saved)));
  CHECK_FAILS(ConfigError, change, Trainer(loading(run_of(tables), saved)));
  CHECK_FAILS(ConfigError, change,
              Trainer(loading(run_of(tables), saved / "ba3/model.safetensors")));
  const auto ignoring = [&](const char* pattern) {
    const LoadHparams load{.load_strict_model_weights = true, .load_ignore_keys = {pattern}};
    return state_of(loading(run_of(tables), saved, load), /*trained=*/false);
  };
  const at::Tensor& trained = end.at("model/" + user_weight);
  CHECK(ignoring("*.entity_ids").at("model/" + user_weight).equal(trained));
  CHECK(!ignoring("*.user.weight").at("model/" + user_weight).equal(trained));
  user.pretrained = PretrainedTable{"user", saved};
  CHECK_FAILS(ConfigError, change, Trainer(run_of(tables)));

  tables = two_tables(table_adam);
  CHECK_FAILS(ConfigError, "with a vocab, and now has none",
              Trainer(loading(run_of(tables), saved)));
  tables = recorded_tables();
  tables.tables[0].vocab = folder / "first";
  BagModel model(tables);
  load_weights(model, table_weights / "fused.pt");
  CHECK(model.tables->table("user").weight()[4][1].item<float>() == 9);
}

TEST_CASE("damage deep in a table fails only what reads it, and autoresume goes back") {
  const TemporaryFolder folder;
  const EmbeddingsHparams tables = large_tables();
  const NamedTensors end = state_of(saving(run_of(tables), folder.path()), /*trained=*/true);
  const at::Tensor& whole = end.at("model/" + item_weight);
  flip_byte(folder / "ba3/model.safetensors", detail::checksum_block_bytes + 1000);

  const auto saved = open_saved_table(folder.path(), "item");
  const at::Tensor part = at::empty({90'000, 7}, at::kDouble);
  saved->read({{220'000, 310'000, 310'000}, {5, 12, 20}}, part);
  CHECK(part.equal(whole.slice(0, 220'000).slice(1, 5, 12).to(at::kDouble)));
  CHECK_FAILS(detail::DamagedCheckpoint, "checksum",
              saved->read({{100'000, 190'000, 310'000}, {5, 12, 20}}, part));
  CHECK_FAILS(
      detail::DamagedCheckpoint, "checksum",
      detail::read_checkpoint(folder.path(), {.defer = detail::Deferral::tables, .verify = true}));
  CHECK_FAILS(detail::DamagedCheckpoint, "checksum",
              Trainer(loading(run_of(tables), folder.path())));

  check_same(state_of(saving(run_of(tables), folder.path()), /*trained=*/true), end);
  CHECK(fs::exists(folder / "ba3.damaged"));
}

TEST_CASE("a table goes to an object store and back" * needs_s3()) {
  S3Server::get();
  const EmbeddingsHparams tables = large_tables();
  Trainer(saving(run_of(tables), "s3://runs/tables")).step();
  const NamedTensors end = state_of(run_of(tables), /*trained=*/true);
  CHECK(Trainer(saving(run_of(tables), "s3://runs/tables")).state().timestamp.batch == 1);
  check_same(state_of(saving(run_of(tables), "s3://runs/tables"), /*trained=*/true), end);

  const at::Tensor last = at::empty({1, 20});
  open_saved_table("s3://runs/tables", "item")
      ->read({{309'999, 310'000, 310'000}, {0, 20, 20}}, last);
  CHECK(last.equal(end.at("model/" + item_weight).slice(0, -1)));
}

TEST_CASE("an export holds the tables, from a run and from a checkpoint") {
  const TemporaryFolder folder;
  TrainerOptions options = saving(run_of(large_tables()), folder / "saved");
  options.callbacks.push_back(ExportForInference::make({.save_path = folder / "a.safetensors"}));
  const NamedTensors weights =
      detail::tensors_under(detail::model_prefix, state_of(options, /*trained=*/true));
  check_same(read_safetensors(folder / "a.safetensors"), weights);
  const auto export_saved = [&] {
    return ComposerProcess(folder.path(), {"export", "saved", "--output=b.safetensors"}).wait();
  };
  CHECK(export_saved().status == 0);
  check_same(read_safetensors(folder / "b.safetensors"), weights);

  // This shows only once the writing has begun.
  flip_byte(folder / "saved/ba3/model.safetensors", detail::checksum_block_bytes + 1000);
  CHECK(export_saved().err == doctest::Contains("its checksum does not match"));
  check_same(read_safetensors(folder / "b.safetensors"), weights);
  CHECK(std::ranges::distance(fs::directory_iterator(folder.path())) == 3);
}

TEST_CASE("tables that are written in the background are those of their batch") {
  const TemporaryFolder folder;
  const EmbeddingsHparams tables = two_tables(table_adam);
  Trainer waiting(saving(run_of(tables), folder / "live"));
  waiting.step();
  const NamedTensors first = detail::read_checkpoint(folder / "live").tensors;

  TrainerOptions options = run_of(tables);
  options.callbacks = {CheckpointSaver::make({.folder = folder / "copied",
                                              .filename = "ba{batch}",
                                              .save_interval = 1_ba,
                                              .snapshot_limit = ByteSize{1 << 20}})};
  Trainer(options).fit();
  const NamedTensors copied = detail::read_checkpoint(folder / "copied/ba1").tensors;
  for (const std::string_view prefix : {"model/", "learners/"}) {
    check_same(detail::tensors_under(prefix, copied), detail::tensors_under(prefix, first));
  }
}

}  // namespace composer::test::checkpoints_test

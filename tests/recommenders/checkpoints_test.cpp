#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/base/detail/parquet.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/checkpoint/saved_table.h>

#include <tests/cli/composer_process.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/stores/s3_server.h>
#include <tests/support/loopback_server.h>
#include <tests/support/needs.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::checkpoints_test {

namespace fs = std::filesystem;

namespace {

const TableOptimizer adam{.adam = TableAdam{.lr = 0.1}};
const fs::path recorded = "tests/recommenders/table_weights";

/// The tables of the recorded files.
EmbeddingsHparams recorded_tables() {
  return {.tables = {{.name = "user", .num_embeddings = 5, .embedding_dim = 2, .optimizer = adam},
                     {.name = "item", .num_embeddings = 7, .embedding_dim = 3, .optimizer = adam}}};
}

/// `item` takes 25 MB, and so several blocks of a file.
EmbeddingsHparams large_tables() {
  EmbeddingsHparams tables = two_tables({.sgd = TableSgd{.lr = 0.1}});
  tables.tables[1].num_embeddings = 310'000;
  return tables;
}

/// Gives the ids the first rows, in their order.
fs::path vocab_of(const fs::path& folder, const std::vector<int64_t>& ids) {
  const auto file = detail::create_parquet(folder / "vocab.parquet", {{"id"}, {"row"}});
  file->write(std::array{detail::ColumnValues{.ids = ids}, detail::ColumnValues{.ids = {0, 1, 2}}});
  file->finish();
  return folder;
}

std::vector<std::string> notices_of(TrainerOptions options) {
  const auto log = std::make_shared<Recorder>();
  options.loggers = {log};
  const Trainer trainer(std::move(options));
  return log->notices;
}

struct Trained : TemporaryFolder {
  EmbeddingsHparams tables = two_tables(adam);
  NamedTensors end = state_of(saving(run_of(tables), path()), /*trained=*/true);

  NamedTensors loaded(const LoadHparams& load = {}) const {
    return state_of(loading(run_of(tables), path(), load), /*trained=*/false);
  }
};

}  // namespace

TEST_CASE("a run with tables resumes bit for bit, with each optimizer and type") {
  for (const TableOptimizer& optimizer :
       {TableOptimizer{.sgd = TableSgd{.lr = 0.1}},
        TableOptimizer{.adagrad = TableAdagrad{.lr = 0.1}},
        TableOptimizer{.rowwise_adagrad = TableAdagrad{.lr = 0.1}}, adam,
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

TEST_CASE_FIXTURE(Trained, "tables are in the model's file, under TorchRec's names") {
  const NamedTensors file = read_safetensors(path() / "ba3/model.safetensors");
  check_same(file, detail::tensors_under(detail::model_prefix, end));
  CHECK(file.at(item_weight).sizes() == at::IntArrayRef{101, 20});
  CHECK(end.at("learners/tables/adam/" + item_weight + "/steps").item<int64_t>() == 3);
  check_same(loaded(), end);
}

TEST_CASE_FIXTURE(Trained, "weights alone leave the tables' moments at zero") {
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
    TrainerOptions first = run_of(two_tables(adam));
    first.callbacks = {CheckpointSaver::make({.folder = folder.path(), .ignore_keys = {pattern}})};
    Trainer(first).fit();
    std::string text;
    for (const std::string& notice : notices_of(loading(run_of(two_tables(adam)), folder.path()))) {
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

TEST_CASE_FIXTURE(Trained, "a table of another size is refused, or ignored with its moments") {
  tables.tables[0].num_embeddings = 40;
  CHECK_FAILS(DataError, "user.weight ([37, 6] in the file, [40, 6] in the model)", loaded());
  CHECK_FAILS(ConfigError, "user.weight ([37, 6] there, [40, 6] here)",
              Trainer(saving(run_of(tables), path())));
  const NamedTensors fresh = state_of(run_of(tables), /*trained=*/false);
  for (const auto& item : loaded({.load_ignore_keys = {"*.user.weight"}})) {
    const bool is_ignored = item.first.find(".user.") != std::string::npos;
    CHECK(item.second.equal((is_ignored ? fresh : end).at(item.first)));
  }
}

TEST_CASE_FIXTURE(Trained, "a table on one side only is a notice, or an error if strict") {
  tables.tables[0].name = "viewer";
  CHECK(loaded().at("model/" + item_weight).equal(end.at("model/" + item_weight)));
  CHECK_FAILS(DataError, "lacks embeddings.embedding_bags.viewer.weight",
              loaded({.load_strict_model_weights = true}));
}

TEST_CASE_FIXTURE(Trained, "a table's optimizer cannot change, unless its state is left out") {
  tables.tables[1].optimizer = {.adagrad = TableAdagrad{.lr = 0.1}};
  CHECK_FAILS(ConfigError, "was trained with adam, not adagrad", loaded());
  const NamedTensors state = loaded({.load_ignore_keys = {"learners/tables"}});
  CHECK(state.at("model/" + item_weight).equal(end.at("model/" + item_weight)));
}

TEST_CASE_FIXTURE(Trained, "a run that does not train has no moments") {
  TrainerOptions options = loading(run_of(two_tables({.sgd = TableSgd{.lr = 1}})), path());
  options.train_data = nullptr;
  check_same(detail::tensors_under(detail::model_prefix, state_of(options, /*trained=*/false)),
             detail::tensors_under(detail::model_prefix, end));
}

TEST_CASE_FIXTURE(Trained, "a Trainer's state holds its tables") {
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
  EmbeddingsHparams tables = two_tables(adam);
  TableHparams& user = tables.tables[0];
  user.unknown_ids = UnknownIds::modulo;
  user.vocab = vocab_of(folder / "first", {30, 4, 17});
  const NamedTensors end = state_of(saving(run_of(tables), saved), /*trained=*/true);
  CHECK(open_saved_table(saved, "user")->entity_ids().equal(at::tensor({30, 4, 17}, at::kLong)));
  check_same(state_of(saving(run_of(tables), saved), /*trained=*/false), end);

  user.vocab = vocab_of(folder / "second", {30, 17, 4});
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

  tables = two_tables(adam);
  CHECK_FAILS(ConfigError, "with a vocab, and now has none",
              Trainer(loading(run_of(tables), saved)));
  tables = recorded_tables();
  tables.tables[0].vocab = folder / "first";
  BagModel model(tables);
  load_weights(model, recorded / "fused.pt");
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

TEST_CASE("tables are copied and written in the background only on request") {
  const TemporaryFolder folder;
  const EmbeddingsHparams tables = two_tables(adam);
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

TEST_CASE("TorchRec's files load by name, and as pretrained tables") {
  const at::Tensor items = at::arange(10, 31, at::kFloat).view({7, 3});
  for (const char* name : {"fused.pt", "legacy.pt", "by_column.pt", "bfloat16.safetensors"}) {
    CAPTURE(name);
    EmbeddingsHparams tables = recorded_tables();
    BagModel model(tables);
    load_weights(model, recorded / name);
    CHECK(model.tables->table("user").weight().equal(at::arange(10, at::kFloat).view({5, 2})));
    CHECK(model.tables->table("item").weight().equal(items));

    tables.tables[1].name = "video";
    tables.tables[1].data_type = TableType::fp16;
    tables.tables[1].pretrained = PretrainedTable{"item", recorded / name};
    const NamedTensors state = state_of(run_of(tables), /*trained=*/false);
    CHECK(state.at("model/embeddings.embedding_bags.video.weight").equal(items.to(at::kHalf)));
  }
}

TEST_CASE("a table in torch.save's file is checked too") {
  const TemporaryFolder folder;
  fs::copy(recorded / "fused.pt", folder / "w.pt");
  const std::vector<float> values{20, 21};
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), 2 * sizeof(float));
  flip_byte(folder / "w.pt",
            static_cast<int64_t>(detail::read_file(folder / "w.pt", 1 << 20).find(bytes)));
  BagModel model(recorded_tables());
  CHECK_FAILS(DataError, "fails its checksum", load_weights(model, folder / "w.pt"));
}

TEST_CASE("a saved table is found by its exact name, or its tensor's") {
  const TemporaryFolder folder;
  const fs::path file = folder / "w.safetensors";
  write_safetensors(file, {{"a.embedding_bags.user.weight", at::ones({2, 3})},
                           {"b.embedding_bags.user.weight", at::ones({4, 3})},
                           {"b.embedding_bags.user2.weight", at::ones({5, 3}, at::kHalf)},
                           {"b.embedding_bags.user2.entity_ids", at::arange(4, at::kLong)},
                           {"plain.weight", at::ones({6, 3})}});
  CHECK((open_saved_table(file, "user2")->type() == at::kHalf));
  CHECK(open_saved_table(file, "user2")->entity_ids().equal(at::arange(4, at::kLong)));
  CHECK(open_saved_table(file, "b.embedding_bags.user.weight")->rows() == 4);
  CHECK(!open_saved_table(file, "plain.weight")->entity_ids().defined());
  CHECK_FAILS(DataError, "whole name: a.embedding_bags.user.weight, b.embedding_bags.user.weight",
              open_saved_table(file, "user"));
  CHECK_FAILS(DataError, "no table 'ser2'; choose from: user, user2",
              open_saved_table(file, "ser2"));
}

TEST_CASE("a folder's list of tensors, and PyTorch's other folders, are refused with advice") {
  const TemporaryFolder folder;
  for (const char* name : {"manifest.json", ".snapshot_metadata"}) {
    CHECK_FAILS(DataError, "give the folder that holds it",
                open_saved_table(folder.write(name, "{}"), "user"));
  }
  folder.write("dcp/__0_0.distcp", "");
  CHECK_FAILS(DataError, "format_utils dcp_to_torch", open_saved_table(folder / "dcp", "user"));
}

TEST_CASE("a saved table refuses a part that is outside it, or does not fit its target") {
  const auto table = open_saved_table(recorded / "fused.pt", "user");
  const at::Tensor into = at::empty({2, 2}).requires_grad_();
  const Share columns{0, 2, 2};
  for (const Share& rows : {Share{-2, 0, 5}, Share{4, 6, 5}, Share{3, 1, 5}}) {
    CHECK_FAILS(Error, "within the table's 5 by 2", table->read({rows, columns}, into));
  }
  CHECK_FAILS(Error, "not Float of [2, 2]", table->read({{0, 3, 5}, columns}, into));
  CHECK_FAILS(Error, "not Int of", table->read({{0, 2, 5}, columns}, at::empty({2, 2}, at::kInt)));
  table->read({{3, 5, 5}, columns}, into);
  CHECK(into.equal(at::arange(6, 10, at::kFloat).view({2, 2})));
}

TEST_CASE("a plain parameter with a table's name loads like any other") {
  const TemporaryFolder folder;
  write_safetensors(folder / "w", {{"head", at::ones({26})},
                                   {user_weight, at::ones({37, 6})},
                                   {item_weight, at::ones({101, 20})},
                                   {"embedding_bags.plain.weight", at::ones({3, 2})}});
  BagModel model(two_tables(adam));
  const auto add = [](torch::nn::Module& parent, const char* name) -> torch::nn::Module& {
    return *parent.register_module(name, std::make_shared<torch::nn::Module>());
  };
  const at::Tensor plain = add(add(model.network(), "embedding_bags"), "plain")
                               .register_parameter("weight", at::zeros({3, 2}));
  load_weights(model, folder / "w");
  CHECK(plain.equal(at::ones({3, 2})));
}

TEST_CASE_FIXTURE(Trained, "pretrained fills a table once, and yields to a checkpoint") {
  tables.tables[1].pretrained = PretrainedTable{"item", *this / "ba1"};
  const at::Tensor early =
      detail::read_checkpoint(*this / "ba1").tensors.at("model/" + item_weight);
  CHECK(loaded({.load_ignore_keys = {"*.item.*"}}).at("model/" + item_weight).equal(early));

  const TrainerOptions options = run_of(tables);
  const at::Tensor tuned = state_of(options, /*trained=*/true).at("model/" + item_weight).clone();
  CHECK(!tuned.equal(early));
  CHECK(state_of(options, /*trained=*/false).at("model/" + item_weight).equal(tuned));

  fs::remove_all(*this / "ba1");
  check_same(loaded(), end);
  CHECK_FAILS(DataError, "pretrained, of the table 'item': cannot read", Trainer(run_of(tables)));
}

TEST_CASE_FIXTURE(Trained, "a new run is told when load_path takes the place of pretrained") {
  tables.tables[1].pretrained = PretrainedTable{"item", *this / "ba1"};
  const auto notices = [&](const LoadHparams& load) {
    return std::ranges::count_if(
        notices_of(loading(run_of(tables), path(), load)), [](const std::string& text) {
          return text.find("supplies " + item_weight + "; to use pretrained") != std::string::npos;
        });
  };
  CHECK(notices({.load_weights_only = true}) == 1);
  CHECK(notices({.load_weights_only = true, .load_ignore_keys = {item_weight}}) == 0);
  CHECK(notices({}) == 0);
}

TEST_CASE("pretrained tables that share a file download it once") {
  const LoopbackServer server(LoopbackServer::Responses{
      {"/w.pt", LoopbackServer::ok(detail::read_file(recorded / "fused.pt", 1 << 20))}});
  EmbeddingsHparams tables = recorded_tables();
  for (TableHparams& table : tables.tables) {
    table.pretrained = PretrainedTable{table.name, server.url() + "/w.pt"};
  }
  BagModel model(tables);
  load_pretrained_tables(model.network());
  CHECK(model.tables->table("user").weight().equal(at::arange(10, at::kFloat).view({5, 2})));
  CHECK(model.tables->table("item").weight().equal(at::arange(10, 31, at::kFloat).view({7, 3})));
  // The other asks whether it is a snapshot.
  CHECK(server.requests() == 2);
}

TEST_CASE("pretrained is checked before the tables take memory, and is never passed over") {
  EmbeddingsHparams tables = recorded_tables();
  tables.tables[1].pretrained = PretrainedTable{"user", recorded / "fused.pt"};
  const auto misfit = std::make_shared<BagModel>(tables);
  CHECK_FAILS(ConfigError, "set num_embeddings to 5 and embedding_dim to 2",
              Trainer(bag_run(misfit)));
  CHECK(!misfit->tables->is_placed());

  tables.tables[1].pretrained->emb_name = "item";
  BagModel model(tables);
  CHECK_FAILS(ConfigError, "call load_pretrained_tables", model.forward(bag_samples(tables, 2)));
  CHECK_FAILS(ConfigError, "call load_pretrained_tables", model.tables->table("item"));
  load_pretrained_tables(model.network());
  CHECK(model.tables->table("item").weight()[6][2].item<float>() == 30);
}

TEST_CASE("pretrained reads torchsnapshot's folders") {
  const fs::path snapshots = "tests/recommenders/torchsnapshot";
  const at::Tensor users = read_safetensors(snapshots / "tables.safetensors").at("user");
  const EmbeddingsHparams tables{
      .tables = {{.name = "user",
                  .num_embeddings = users.size(0),
                  .embedding_dim = users.size(1),
                  .optimizer = adam,
                  .pretrained = PretrainedTable{"user", snapshots / "torchrec"}}}};
  CHECK(state_of(run_of(tables), /*trained=*/false).at("model/" + user_weight).equal(users));
  CHECK_FAILS(DataError, "give it to a table as pretrained",
              Trainer(loading(run_of(tables), snapshots / "torchrec")));
}

}  // namespace composer::test::checkpoints_test

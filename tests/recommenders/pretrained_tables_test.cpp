#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/checkpoint/saved_table.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/recommenders/saved_tables.h>
#include <tests/support/loopback_server.h>

#include <tests/support/test.h>

namespace composer::test::pretrained_tables_test {

namespace fs = std::filesystem;

TEST_CASE("TorchRec's files load by name, and as pretrained tables") {
  const at::Tensor items = at::arange(10, 31, at::kFloat).view({7, 3});
  for (const char* name : {"fused.pt", "legacy.pt", "by_column.pt", "bfloat16.safetensors"}) {
    CAPTURE(name);
    EmbeddingsHparams tables = recorded_tables();
    BagModel model(tables);
    load_weights(model, table_weights / name);
    CHECK(model.tables->table("user").weight().equal(at::arange(10, at::kFloat).view({5, 2})));
    CHECK(model.tables->table("item").weight().equal(items));

    tables.tables[1].name = "video";
    tables.tables[1].data_type = TableType::fp16;
    tables.tables[1].pretrained = PretrainedTable{"item", table_weights / name};
    const NamedTensors state = state_of(run_of(tables), /*trained=*/false);
    CHECK(state.at("model/embeddings.embedding_bags.video.weight").equal(items.to(at::kHalf)));
  }
}

TEST_CASE("a table in torch.save's file is checked too") {
  const TemporaryFolder folder;
  fs::copy(table_weights / "fused.pt", folder / "w.pt");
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
  const auto table = open_saved_table(table_weights / "fused.pt", "user");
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
  BagModel model(two_tables(table_adam));
  const auto add = [](torch::nn::Module& parent, const char* name) -> torch::nn::Module& {
    return *parent.register_module(name, std::make_shared<torch::nn::Module>());
  };
  const at::Tensor plain = add(add(model.network(), "embedding_bags"), "plain")
                               .register_parameter("weight", at::zeros({3, 2}));
  load_weights(model, folder / "w");
  CHECK(plain.equal(at::ones({3, 2})));
}

TEST_CASE_FIXTURE(TrainedTables, "pretrained fills a table once, and yields to a checkpoint") {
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

TEST_CASE_FIXTURE(TrainedTables, "a new run is told when load_path takes the place of pretrained") {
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
      {"/w.pt", LoopbackServer::ok(detail::read_file(table_weights / "fused.pt", 1 << 20))}});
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
  tables.tables[1].pretrained = PretrainedTable{"user", table_weights / "fused.pt"};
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
                  .optimizer = table_adam,
                  .pretrained = PretrainedTable{"user", snapshots / "torchrec"}}}};
  CHECK(state_of(run_of(tables), /*trained=*/false).at("model/" + user_weight).equal(users));
  CHECK_FAILS(DataError, "give it to a table as pretrained",
              Trainer(loading(run_of(tables), snapshots / "torchrec")));
}

}  // namespace composer::test::pretrained_tables_test

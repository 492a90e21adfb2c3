#include <array>
#include <filesystem>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/embedding/detail/table_host.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::ranked_checkpoints_test {

namespace fs = std::filesystem;

namespace {

using enum TableSharding;
using Group = std::shared_ptr<ProcessGroup>;

constexpr std::array plans{table_wise, row_wise, column_wise, replicated};

/// With a row-wise moment, fp16, and a table of fewer rows and columns than three ranks.
EmbeddingsHparams tables_in(TableSharding plan) {
  EmbeddingsHparams hparams = two_tables({.partial_rowwise_adam = TableAdam{.lr = 0.1}});
  hparams.tables[0].data_type = TableType::fp16;
  hparams.tables.push_back({.name = "flag",
                            .num_embeddings = 2,
                            .embedding_dim = 2,
                            .optimizer = {.adagrad = TableAdagrad{.lr = 0.1}}});
  for (TableHparams& table : hparams.tables) table.sharding = plan;
  return hparams;
}

TrainerOptions run_on(const Group& group, const EmbeddingsHparams& tables) {
  TrainerOptions options = run_of(tables);
  options.process_group = group;
  return options;
}

fs::path folder_of(int ranks, TableSharding plan) {
  return shared_folder() / fmt::format("{}-{}", ranks, static_cast<int>(plan));
}

/// What this rank holds is the same rectangle of the checkpoint, and the ranks hold all of it.
void check_holds(const Trainer& trainer, const fs::path& folder) {
  const NamedTensors whole = detail::read_checkpoint(folder).tensors;
  auto& tables = *dynamic_cast<BagModel&>(*trainer.state().model).tables;
  const at::Tensor numbers = at::zeros({1}, at::kLong);
  for (const auto& [index, table, is_copy] : tables.host().held()) {
    const std::string name = "embeddings.embedding_bags." + table.options().name + ".weight";
    const std::string learner = fmt::format("learners/tables/{}/{}/",
                                            index == 2 ? "adagrad" : "partial_rowwise_adam", name);
    const auto& [rows, columns] = table.part();
    const auto part_of = [&](const std::string& key) {
      const at::Tensor own = whole.at(key).slice(0, rows.begin, rows.end);
      return own.size(1) == 1 ? own : own.slice(1, columns.begin, columns.end);
    };
    CHECK(table.weight().equal(part_of("model/" + name)));
    CHECK(table.second_moment().equal(part_of(learner + "second_moment")));
    if (index != 2) CHECK(table.first_moment().equal(part_of(learner + "first_moment")));
    CHECK(table.steps() == 3);
    if (!is_copy) numbers.add_(table.weight().numel());
  }
  trainer.state().process_group->sum(numbers);
  CHECK(numbers.item<int64_t>() == (37 * 6) + (101 * 20) + (2 * 2));
}

void save_in_every_plan(const Group& group) {
  for (const TableSharding plan : plans) {
    const fs::path folder = folder_of(group->size(), plan);
    // The dense optimizer's shards share the ranks' files, or are in fewer of them.
    const auto run = [&] {
      TrainerOptions options = run_on(group, tables_in(plan));
      options.optimizer = SGD::with({.lr = 0.1, .momentum = 0.9});
      if (plan == row_wise) options.hparams.sharding = {.stage = 1};
      return options;
    };
    Trainer(saving(run(), folder)).step();
    TrainerOptions rest = saving(run(), folder);
    rest.callbacks.push_back(ExportForInference::make({.save_path = folder / "w.safetensors"}));
    check_same(state_of(rest, /*trained=*/true), state_of(run(), /*trained=*/true));

    check_holds(Trainer(loading(run(), folder)), folder);
    Trainer straight(run());
    straight.fit();
    check_holds(straight, folder);
    check_same(
        read_safetensors(folder / "w.safetensors"),
        detail::tensors_under(detail::model_prefix, detail::read_checkpoint(folder).tensors));
    CHECK(fs::exists(folder / "ba3/model.safetensors") == (plan == replicated));
  }
}

void load_in_every_plan(const Group& group, int saved_ranks) {
  for (const TableSharding saved : plans) {
    const fs::path folder = folder_of(saved_ranks, saved);
    for (const TableSharding plan : plans) {
      check_holds(Trainer(loading(run_on(group, tables_in(plan)), folder)), folder);
    }
  }
}

}  // namespace

TEST_CASE("tables resume bit for bit under their own plan, and keep their rows under any other") {
  on_ranks(3, save_in_every_plan);
  on_ranks(2, [](const Group& group) {
    save_in_every_plan(group);
    load_in_every_plan(group, 3);
  });
  load_in_every_plan(nullptr, 2);
}

TEST_CASE("copies of the ranks' parts that are written in the background resume bit for bit") {
  on_ranks(2, [](const Group& group) {
    const auto run = [&] { return run_on(group, tables_in(row_wise)); };
    TrainerOptions options = run();
    options.callbacks = {CheckpointSaver::make({.folder = shared_folder(),
                                                .filename = "ba{batch}",
                                                .save_interval = 1_ba,
                                                .snapshot_limit = ByteSize{1 << 20}})};
    const NamedTensors end = state_of(options, /*trained=*/true);
    check_same(state_of(loading(run(), shared_folder() / "ba1"), /*trained=*/true), end);
  });
}

TEST_CASE("damage that only a later rank finds sends all back to the checkpoint before") {
  on_ranks(2, [](const Group& group) {
    const auto run = [&] { return saving(run_on(group, tables_in(row_wise)), shared_folder()); };
    const NamedTensors end = state_of(run(), /*trained=*/true);
    const fs::path file = shared_folder() / "ba3/state-rank1.safetensors";
    if (group->rank() == 0) flip_byte(file, static_cast<int64_t>(fs::file_size(file)) - 1);
    group->barrier();
    CHECK_FAILS(Error, "state-rank1.safetensors is damaged",
                Trainer(loading(run_on(group, tables_in(row_wise)), shared_folder())));
    Trainer resumed(run());
    CHECK(resumed.state().timestamp.batch == 2);
    resumed.fit();
    const NamedTensors state = resumed.save_state();
    for (const auto& item : end) CHECK(state.at(item.first).equal(item.second));
  });
}

TEST_CASE("each rank takes its own part of a file of weights, and of a pretrained table") {
  on_ranks(2, [](const Group& group) {
    const fs::path file = shared_folder() / "w.safetensors";
    const at::Tensor items = at::arange(101 * 20, at::kFloat).view({101, 20});
    if (group->rank() == 0) write_safetensors(file, {{item_weight, items}});
    group->barrier();
    EmbeddingsHparams tables = tables_in(column_wise);
    const TrainerOptions loaded = loading(run_on(group, tables), file);
    tables.tables[1].pretrained = PretrainedTable{"item", file};
    for (const TrainerOptions& options : {loaded, run_on(group, tables)}) {
      const at::Tensor own = state_of(options, /*trained=*/false).at("model/" + item_weight);
      const Share columns =
          dynamic_cast<BagModel&>(*options.model).tables->table("item").part().columns;
      CHECK(columns.size() < 20);
      CHECK(own.equal(items.slice(1, columns.begin, columns.end)));
    }
  });
}

TEST_CASE("ranks that see other weights under one name are refused") {
  on_ranks(2, [](const Group& group) {
    const TemporaryFolder machine;
    write_safetensors(machine / "w",
                      {{item_weight, at::full({101, 20}, group->rank(), at::kFloat)}});
    const fs::path root = fs::current_path();
    fs::current_path(machine.path());
    CHECK_FAILS(Error, "is not the checkpoint that rank 0 sees",
                Trainer(loading(run_on(group, tables_in(row_wise)), "w")));
    fs::current_path(root);
  });
}

}  // namespace composer::test::ranked_checkpoints_test

#include <memory>
#include <string>

#include <c10/util/ScopeExit.h>

#include <composer/base/error.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/embedding/collection.h>

#include <tests/device/gpu/cuda_kernels.h>
#include <tests/device/gpu/table_forms.h>
#include <tests/device/simulator/simulator.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/support/ranks.h>

namespace composer::test::table_runs_test {
namespace {

EmbeddingsHparams adam_tables() {
  return two_tables({.partial_rowwise_adam = TableAdam{.lr = 0.02, .eps = 1e-3}});
}

TrainerOptions gpu_run(const EmbeddingsHparams& tables) {
  TrainerOptions options = run_of(tables);
  options.device = test_device();
  options.hparams.precision = Precision::fp32;
  return options;
}

EmbeddingBagCollection& tables_of(const TrainerOptions& options) {
  return *static_cast<BagModel&>(*options.model).tables;
}

NamedTensors on_cpu(NamedTensors state) {
  for (auto& [name, tensor] : state) tensor = tensor.cpu();
  return state;
}

NamedTensors trained(const TrainerOptions& options) {
  return on_cpu(state_of(options, /*trained=*/true));
}

void check_all_close(const NamedTensors& found, const NamedTensors& expected) {
  REQUIRE(!expected.empty());
  CHECK(found.size() == expected.size());
  for (const auto& item : expected) {
    CAPTURE(item.first);
    check_close(found.at(item.first), item.second);
  }
}

/// One sample, with the same bag for both tables.
KeyedJaggedTensor features_of(at::IntArrayRef ids) {
  const JaggedTensor bag(at::tensor(ids), at::tensor({std::ssize(ids)}));
  return KeyedJaggedTensor::from_jt_dict({{"user", bag}, {"item", bag}});
}

}  // namespace

TEST_CASE("tables follow a run to its GPU unless they are kept on the CPU, and learn the same") {
  EmbeddingsHparams tables = adam_tables();
  tables.tables_to_log = {"item"};
  const auto expected_log = std::make_shared<Recorder>();
  TrainerOptions plain = run_of(tables);
  plain.loggers = {expected_log};
  const NamedTensors expected = trained(plain);
  REQUIRE(!expected_log->values("tables/item/norm").empty());
  in_both_forms([&] {
    for (const bool kept : {false, true}) {
      tables.keep_on_cpu = kept;
      const auto log = std::make_shared<Recorder>();
      TrainerOptions options = gpu_run(tables);
      options.loggers = {log};
      options.hparams.device_train_microbatch_size = CountOrAuto{.count = 5};
      check_all_close(trained(options), expected);
      CHECK(tables_of(options).table("user").weight().is_cpu() == kept);
      check_close(at::tensor(log->values("tables/item/norm")),
                  at::tensor(expected_log->values("tables/item/norm")));
    }
  });
}

TEST_CASE("tables on a GPU learn under a loss scaler") {
  const auto scaled = [](bool kept) {
    EmbeddingsHparams tables = adam_tables();
    tables.keep_on_cpu = kept;
    TrainerOptions options = gpu_run(tables);
    options.hparams.precision = Precision::amp_fp16;
    options.hparams.max_duration = 8_ba;
    return trained(options).at("model/" + user_weight);
  };
  const at::Tensor weight = scaled(false);
  CHECK(weight.allclose(scaled(true), 1e-2, 1e-3));
  CHECK(
      !weight.equal(state_of(run_of(adam_tables()), /*trained=*/false).at("model/" + user_weight)));
}

TEST_CASE("a model's tables go with their moments to the device of its next Trainer") {
  TrainerOptions options = run_of(adam_tables());
  const NamedTensors expected = trained(options);
  for (const at::Device device : {test_device(), at::Device(at::kCPU)}) {
    options.device = device;
    const Trainer trainer(options);
    const EmbeddingTable& table = tables_of(options).table("user");
    CHECK(table.first_moment().device() == device);
    CHECK(table.first_moment().any().item<bool>());
    CHECK(table.weight().cpu().equal(expected.at("model/" + user_weight)));
  }
}

TEST_CASE("tables on a GPU resume bit for bit, and their files are those of the CPU's") {
  EmbeddingsHparams tables = adam_tables();
  tables.tables[1].data_type = TableType::fp16;
  in_both_forms([&] {
    const TemporaryFolder folder;
    TrainerOptions options = saving(gpu_run(tables), folder / "gpu");
    options.callbacks.push_back(ExportForInference::make({.save_path = folder / "w.safetensors"}));
    const NamedTensors end = trained(options);
    check_same(trained(loading(gpu_run(tables), folder / "gpu/ba1")), end);
    check_same(read_safetensors(folder / "w.safetensors"),
               detail::tensors_under(detail::model_prefix, end));
    check_same(state_of(loading(run_of(tables), folder / "gpu/ba3"), /*trained=*/false), end);

    const NamedTensors of_cpu = trained(saving(run_of(tables), folder / "cpu"));
    check_same(on_cpu(state_of(loading(gpu_run(tables), folder / "cpu/ba3"), /*trained=*/false)),
               of_cpu);
    EmbeddingsHparams pretrained = tables;
    pretrained.tables[1].pretrained = PretrainedTable{"item", folder / "cpu/ba3"};
    const NamedTensors start = on_cpu(state_of(gpu_run(pretrained), /*trained=*/false));
    CHECK(start.at("model/" + item_weight).equal(of_cpu.at("model/" + item_weight)));
  });
}

TEST_CASE("ranks divide tables on their GPUs in every way, and learn what one CPU does") {
  using enum TableSharding;
  const at::Device device = test_device();
  on_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    EmbeddingsHparams tables = adam_tables();
    const NamedTensors expected =
        detail::tensors_under(detail::model_prefix, trained(run_of(tables)));
    tables.tables[0].sharding = replicated;
    tables.tables_to_log = {"item"};
    int run = 0;
    for (const TableSharding sharding : {table_wise, row_wise, column_wise, replicated}) {
      tables.tables[1].sharding = sharding;
      in_both_forms([&] {
        const auto folder = shared_folder() / std::to_string(run++);
        TrainerOptions options = saving(gpu_run(tables), folder);
        options.process_group = group;
        Trainer(options).fit();
        CHECK(tables_of(options).table("user").weight().device() == device);
        group->barrier();
        const NamedTensors joined =
            state_of(loading(run_of(tables), folder / "ba3"), /*trained=*/false);
        check_all_close(detail::tensors_under(detail::model_prefix, joined), expected);
      });
    }
  });
}

TEST_CASE("unknown ids and stray weights fare on a GPU as on the CPU") {
  in_both_forms([] {
    const KeyedJaggedTensor features = features_of({2, 500, -3});
    EmbeddingsHparams tables = adam_tables();
    const auto on_gpu = [&](const KeyedJaggedTensor& ids) {
      EmbeddingBagCollection collection(tables);
      collection.to(test_device());
      return collection.forward(ids.to(test_device())).values();
    };
    CHECK_FAILS(DataError, "the feature 'user' has the id -3", on_gpu(features));
    CHECK_FAILS(DataError, "the feature 'user' has the id 37", on_gpu(features_of({37})));
    const auto weighted = [](float weight) {
      return KeyedJaggedTensor({"user", "item"}, at::tensor({1, 2}), at::tensor({1, 1}),
                               at::tensor({3.F, weight}));
    };
    CHECK_FAILS(Error, "'item' has weights, which need the pooling sum", on_gpu(weighted(2)));
    check_close(on_gpu(weighted(1)), EmbeddingBagCollection(tables).forward(weighted(1)).values());
    for (const UnknownIds unknown : {UnknownIds::modulo, UnknownIds::drop}) {
      for (TableHparams& table : tables.tables) table.unknown_ids = unknown;
      check_close(on_gpu(features), EmbeddingBagCollection(tables).forward(features).values());
    }
  });
}

TEST_CASE("a lookup waits once to check all ids, or not at all, and an update never" *
          doctest::skip(!simulator::is_installed())) {
  in_both_forms([] {
    for (const UnknownIds unknown : {UnknownIds::error, UnknownIds::modulo}) {
      EmbeddingsHparams tables = adam_tables();
      for (TableHparams& table : tables.tables) table.unknown_ids = unknown;
      tables.tables[1].data_type = TableType::fp16;
      EmbeddingBagCollection collection(tables);
      collection.to(test_device());
      collection.host();
      const KeyedJaggedTensor features = features_of({2, 5, 2}).to(test_device());
      const simulator::Counts before = simulator::counts();
      for (int pass = 0; pass < 2; ++pass) collection.forward(features).values().sum().backward();
      collection.step(0);
      const simulator::Counts used = simulator::counts() - before;
      CHECK(used.waits == (unknown == UnknownIds::error ? 2 : 0));
      CHECK(used.pageable_uploads == 0);
    }
  });
}

TEST_CASE("a table needs its room on the GPU just once, and one that has none names the fix" *
          doctest::skip(!simulator::is_installed())) {
  const auto restore = c10::make_scope_exit(
      [before = simulator::set_capacity(12'000'000)] { simulator::set_capacity(before); });
  EmbeddingsHparams tables = two_tables({.sgd = TableSgd{.lr = 0.1}});
  // 8 MB.
  tables.tables[1].num_embeddings = 100'000;
  const TemporaryFolder folder;
  Trainer(saving(gpu_run(tables), folder.path())).step();
  Trainer(saving(gpu_run(tables), folder.path())).step();

  tables.tables[1].optimizer = {.adagrad = TableAdagrad{.lr = 0.1}};
  CHECK_FAILS(OutOfMemoryError, "'item' is too large for the GPU", Trainer(gpu_run(tables)));
  CHECK_FAILS(OutOfMemoryError, "set keep_on_cpu", Trainer(gpu_run(tables)));
  tables.keep_on_cpu = true;
  Trainer(gpu_run(tables)).fit();
}

}  // namespace composer::test::table_runs_test

#include <composer/data/tensor_dataset.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/table_host.h>
#include <composer/kernels/allocator.h>
#include <composer/metrics/metrics.h>
#include <composer/nn/layers.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/vocabularies.h>
#include <tests/support/needs.h>
#include <tests/support/ranks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::sharding_test {
namespace {

using enum TableSharding;
using Group = std::shared_ptr<ProcessGroup>;
using MakeRun = std::function<TrainerOptions()>;

constexpr std::array every_sharding{table_wise, row_wise, column_wise, replicated};

/// An eps of 0 would turn the rounding of a gradient near 0 into a whole step.
std::vector<TableOptimizer> every_rule() {
  const TableAdagrad adagrad{.lr = 0.05, .eps = 1e-3};
  const TableAdam adam{.lr = 0.02, .eps = 1e-3};
  return {{.sgd = TableSgd{.lr = 0.01}},
          {.adagrad = adagrad},
          {.rowwise_adagrad = adagrad},
          {.adam = adam},
          {.partial_rowwise_adam = adam}};
}

/// The two usual tables, and one with fewer rows and columns than three ranks.
EmbeddingsHparams three_tables(TableSharding sharding,
                               const TableOptimizer& optimizer = every_rule().front()) {
  EmbeddingsHparams hparams = two_tables(optimizer);
  hparams.tables.push_back(
      {.name = "flag", .num_embeddings = 2, .embedding_dim = 2, .optimizer = optimizer});
  for (TableHparams& table : hparams.tables) table.sharding = sharding;
  hparams.tables_to_log = {"item"};
  return hparams;
}

/// Twice through the samples, in batches of 16. Of 33, the last leaves all ranks but one idle.
TrainerOptions run_of(const std::shared_ptr<BagModel>& model, const Batch& samples) {
  TrainerOptions options = bag_run(model);
  options.optimizer = SGD::with({.lr = 0.01});
  options.train_data = std::make_shared<TensorDataset>(samples);
  options.evaluators = {{.data = std::make_shared<TensorDataset>(samples.slice(0, 17)),
                         .metrics = {std::make_shared<MeanSquaredError>()}}};
  options.hparams.max_duration = 2_ep;
  return options;
}

TrainerOptions run_of(const EmbeddingsHparams& hparams) {
  return run_of(std::make_shared<BagModel>(hparams), bag_samples(hparams, 33));
}

TrainerOptions on_group(TrainerOptions options, Group group) {
  options.process_group = std::move(group);
  return options;
}

/// The tolerance is relative to the largest number, if that is above 1.
void check_near(const at::Tensor& got, const at::Tensor& wanted, double tolerance) {
  REQUIRE(got.sizes() == wanted.sizes());
  const double scale = std::max(wanted.abs().max().item<double>(), 1.0);
  CHECK((got.to(at::kDouble) - wanted).abs().max().item<double>() <= tolerance * scale);
}

/// The ranks hold each number of the whole tables once, apart from copies, and with its moments.
void check_parts(EmbeddingBagCollection& divided, EmbeddingBagCollection& whole,
                 ProcessGroup& group, double tolerance) {
  const auto& tables = divided.hparams().tables;
  const at::Tensor numbers = at::zeros({std::ssize(tables)}, at::kLong);
  for (const auto& [index, part, is_copy] : divided.host().held()) {
    const EmbeddingTable& table = whole.table(tables[index].name);
    INFO(table.options().name);
    const auto cut = [&where = part.part()](const at::Tensor& all) {
      const at::Tensor rows = all.slice(0, where.rows.begin, where.rows.end);
      return all.size(1) == 1 ? rows : rows.slice(1, where.columns.begin, where.columns.end);
    };
    for (const auto tensor :
         {&EmbeddingTable::weight, &EmbeddingTable::first_moment, &EmbeddingTable::second_moment}) {
      if (!(table.*tensor)().defined()) continue;
      check_near((part.*tensor)(), cut((table.*tensor)()), tolerance);
    }
    CHECK(part.steps() == table.steps());
    if (!is_copy) numbers[index].add_(part.weight().numel());
  }
  group.sum(numbers);
  for (size_t i = 0; i < tables.size(); ++i) {
    CHECK(numbers[i].item<int64_t>() == tables[i].num_embeddings * tables[i].embedding_dim);
    if (tables[i].sharding != replicated) continue;
    const at::Tensor& own = divided.table(tables[i].name).weight();
    const at::Tensor first = own.clone();
    group.broadcast(first, 0).wait();
    CHECK(own.equal(first));
  }
}

/// Trains twice, and compares the tables, what is logged, and the predictions.
void check_matches(const TrainerOptions& alone, const TrainerOptions& together,
                   double tolerance = 1e-5) {
  const auto train = [](TrainerOptions options, const std::shared_ptr<Recorder>& log) {
    options.loggers = {log};
    auto trainer = std::make_unique<Trainer>(std::move(options));
    trainer->fit();
    return trainer;
  };
  const auto wanted_log = std::make_shared<Recorder>();
  const auto log = std::make_shared<Recorder>();
  const auto wanted = train(alone, wanted_log);
  const auto got = train(together, log);
  const auto data = alone.evaluators.front().data;
  check_near(got->predict(data).at("predictions"), wanted->predict(data).at("predictions"),
             tolerance);

  ProcessGroup& group = *together.process_group;
  const EmbeddingCollections wholes = embedding_collections(alone.model->network());
  for (const auto& [prefix, collection] : embedding_collections(together.model->network())) {
    check_parts(*collection, *wholes.at(prefix), group, tolerance);
  }
  if (group.rank() > 0) return;
  const char* norm = wholes.size() > 1 ? "tables/embeddings.item/norm" : "tables/item/norm";
  for (const char* key : {"loss/train/total", "metrics/eval/MeanSquaredError", norm}) {
    INFO(std::string(key));
    check_near(at::tensor(log->values(key)), at::tensor(wanted_log->values(key)), tolerance);
  }
}

void check_matches(const MakeRun& make, const Group& group, double tolerance = 1e-5) {
  check_matches(make(), on_group(make(), group), tolerance);
}

void on_two_and_three_ranks(const std::function<void(const Group&, TableSharding)>& body) {
  for (const int ranks : {2, 3}) {
    on_ranks(ranks, [&](const Group& group) {
      for (const TableSharding sharding : every_sharding) {
        INFO(name_of(sharding));
        body(group, sharding);
      }
    });
  }
}

TEST_CASE("every sharding matches one process, with every rule and data type") {
  on_two_and_three_ranks([](const Group& group, TableSharding sharding) {
    for (const TableOptimizer& optimizer : every_rule()) {
      CAPTURE(static_cast<int>(optimizer.rule().rule));
      EmbeddingsHparams hparams = three_tables(sharding, optimizer);
      check_matches([&] { return run_of(hparams); }, group);
      for (TableHparams& table : hparams.tables) table.data_type = TableType::fp16;
      // Sums in another order can tip a rounding: by one step of fp16.
      check_matches([&] { return run_of(hparams); }, group, 0x1p-11);
    }
  });
}

TEST_CASE("every sharding matches one process with weights, and unequal numbers of microbatches") {
  on_two_and_three_ranks([](const Group& group, TableSharding sharding) {
    EmbeddingsHparams hparams = three_tables(sharding, every_rule()[2]);
    const auto make = [&] {
      Batch samples = bag_samples(hparams, 33);
      const KeyedJaggedTensor plain = samples.keyed_jagged("sparse");
      samples.set("sparse", KeyedJaggedTensor(plain.keys(), plain.values(), plain.lengths(),
                                              at::linspace(-1, 2, plain.values().numel())));
      TrainerOptions options = run_of(std::make_shared<BagModel>(hparams), samples);
      options.hparams.train_batch_size = 13;
      return options;
    };
    CHECK_FAILS(Error, "'item' has weights, which need the pooling sum",
                Trainer(on_group(make(), group)).fit());

    hparams.tables[1].pooling = Pooling::sum;
    TrainerOptions options = on_group(make(), group);
    options.hparams.device_train_microbatch_size = CountOrAuto{2};
    options.hparams.device_eval_microbatch_size = 2;
    check_matches(make(), options);
  });
}

TEST_CASE("the planner's own choice matches one process, in batches that take several threads") {
  on_ranks(2, [](const Group& group) {
    at::set_num_threads(2);
    EmbeddingsHparams hparams = three_tables(table_wise);
    for (TableHparams& table : hparams.tables) table.sharding.reset();
    hparams.tables[0].num_embeddings = 2000;
    hparams.tables[0].embedding_dim = 64;
    hparams.tables[1].num_embeddings = 50'000;
    hparams.tables[2].num_embeddings = 500;
    const auto make = [&] {
      TrainerOptions options =
          run_of(std::make_shared<BagModel>(hparams), bag_samples(hparams, 80'000));
      options.hparams.train_batch_size = 80'000;
      return options;
    };
    TrainerOptions options = on_group(make(), group);
    check_matches(make(), options);

    const auto log = std::make_shared<Recorder>();
    options = on_group(run_of(hparams), group);
    options.loggers = {log};
    const Trainer trainer(options);
    REQUIRE(log->notices.size() == (group->rank() == 0 ? 1 : 0));
    if (group->rank() > 0) return;
    for (const char* part : {"columns 0-31 on rank 0", "25000-49999 on rank 1", "on every rank"}) {
      CHECK(log->notices.front().find(part) != std::string::npos);
    }
  });
}

/// Has layers to shard, and makes lookups that only some passes need.
class DeepModel : public BagModel {
 public:
  DeepModel(const EmbeddingsHparams& hparams, bool normalizes)
      : BagModel(hparams),
        second_(
            network().register_module("second", std::make_shared<EmbeddingBagCollection>(hparams))),
        layers_(network().register_module("layers", std::make_shared<nn::Sequential>())) {
    torch::manual_seed(0);
    const int64_t width = head.size(0);
    layers_->push_back(std::make_shared<nn::Linear>(nn::LinearOptions{width, width}));
    if (normalizes)
      layers_->push_back(std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{width}));
    layers_->push_back(torch::nn::Tanh());
  }

  Outputs forward(const Batch& batch) override {
    const KeyedJaggedTensor& sparse = batch.keyed_jagged("sparse");
    at::Tensor hidden = layers_->forward(tables->forward(sparse).values());
    const at::Tensor chosen = (batch["labels"] > 1).unsqueeze(1);
    if (chosen.any().item<bool>()) {
      hidden = hidden + (chosen * second_->forward(sparse).values());
    }
    return {{"predictions", (hidden * tables->forward(sparse).values()).mv(head)}};
  }

 private:
  std::shared_ptr<EmbeddingBagCollection> second_;
  std::shared_ptr<nn::Sequential> layers_;
};

TEST_CASE("lookups may differ between ranks, beside sharded layers and shared statistics") {
  on_ranks(4, [](const Group& group) {
    EmbeddingsHparams hparams = three_tables(row_wise);
    hparams.tables[0].sharding = column_wise;
    hparams.tables[2].sharding = table_wise;
    for (const int stage : {0, 1, 2, 3}) {
      for (const bool normalizes : {false, true}) {
        CAPTURE(stage);
        CAPTURE(normalizes);
        const auto make = [&] {
          return run_of(std::make_shared<DeepModel>(hparams, normalizes), bag_samples(hparams, 35));
        };
        TrainerOptions options = on_group(make(), group);
        options.hparams.sharding = {.stage = stage, .degree = 2};
        options.hparams.sync_batchnorm = normalizes;
        check_matches(make(), options);
      }
    }
  });
}

/// Has no parameters, and so no optimizer.
struct OnlyTables : Model {
  explicit OnlyTables(const EmbeddingsHparams& hparams)
      : Model(std::make_shared<torch::nn::Module>()),
        tables(network().register_module("embeddings",
                                         std::make_shared<EmbeddingBagCollection>(hparams))) {}

  Outputs forward(const Batch& batch) override {
    return {{"predictions", tables->forward(batch.keyed_jagged("sparse")).values().sum(1)}};
  }
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"total", at::mse_loss(outputs["predictions"], batch["labels"])}};
  }

  std::shared_ptr<EmbeddingBagCollection> tables;
};

TEST_CASE("a model of tables alone matches one process, also where a batch has no ids") {
  on_ranks(2, [](const Group& group) {
    for (const TableSharding sharding : every_sharding) {
      INFO(name_of(sharding));
      const EmbeddingsHparams hparams = three_tables(sharding, every_rule()[3]);
      Batch samples = bag_samples(hparams, 33);
      const KeyedJaggedTensor some = samples.keyed_jagged("sparse").slice(0, 9);
      const KeyedJaggedTensor none(some.keys(), at::empty({0}, at::kLong),
                                   at::zeros({std::ssize(some.keys()) * 24}, at::kLong));
      samples.set("sparse", KeyedJaggedTensor::concat_samples(std::array{some, none}));
      const auto make = [&] {
        TrainerOptions options = run_of(std::make_shared<BagModel>(hparams), samples);
        options.model = std::make_shared<OnlyTables>(hparams);
        options.optimizer = {};
        options.train_data = std::make_shared<TensorDataset>(samples, Sampling{false, false});
        return options;
      };
      check_matches(make, group);
    }
  });
}

TEST_CASE("a rank that has run out of memory still answers the others' lookups") {
  on_ranks(2, [](const Group& group) {
    for (const TableSharding sharding : every_sharding) {
      INFO(name_of(sharding));
      EmbeddingsHparams hparams = three_tables(sharding);
      hparams.tables[1].embedding_dim = 256;
      const auto make = [&] {
        TrainerOptions options =
            run_of(std::make_shared<BagModel>(hparams), bag_samples(hparams, 8192));
        options.hparams.train_batch_size = 8192;
        return options;
      };
      install_cpu_allocator();
      TrainerOptions options = on_group(make(), group);
      options.hparams.device_train_microbatch_size = CountOrAuto{.automatic = true};
      int failures = 0;
      options.callbacks = {on(Event::before_forward, [&](State& state) {
        install_cpu_allocator();
        if (group->rank() == 0 || state.batch.samples() <= 2048) return;
        ++failures;
        // Room to cut the batch again, but not for 4,096 pooled rows of `item`.
        install_cpu_allocator({.limit = cpu_allocator_statistics().in_use + (1 << 20)});
      })};
      check_matches(make(), options);
      CHECK(failures == group->rank());
    }
  });
}

TEST_CASE("a rank allocates only its parts") {
  on_ranks(2, [](const Group& group) {
    install_cpu_allocator();
    for (const TableSharding sharding : {table_wise, row_wise, column_wise}) {
      INFO(name_of(sharding));
      EmbeddingsHparams hparams = two_tables(every_rule()[1]);
      for (TableHparams& table : hparams.tables) {
        table.num_embeddings = 1 << 16;
        table.embedding_dim = 32;
        table.sharding = sharding;
      }
      release_cpu_memory();
      Trainer(on_group(run_of(hparams), group)).fit();
      // Half of two tables of 8 MiB, and as much for their moments.
      CHECK(cpu_allocator_statistics().peak_in_use >= 16 << 20);
      CHECK(cpu_allocator_statistics().peak_in_use <= 17 << 20);
    }
  });
}

TEST_CASE("divided tables outlast their Trainer only for another on the same ranks") {
  on_ranks(2, [](const Group& group) {
    const EmbeddingsHparams hparams = three_tables(row_wise);
    const Batch samples = bag_samples(hparams, 33);
    const auto model = std::make_shared<BagModel>(hparams);
    const TrainerOptions options = on_group(run_of(model, samples), group);
    Scores trained;
    {
      Trainer first(options);
      first.fit();
      trained = first.eval().at("eval");
      CHECK_FAILS(ConfigError, "belong to another Trainer", Trainer(options));
    }
    CHECK_FAILS(Error, "the Trainer that divided them is gone", model->forward(samples));
    CHECK_FAILS(Error, "the Trainer that divided them is gone", model->tables->step(0));
    CHECK_FAILS(ConfigError, "this run has one", Trainer(run_of(model, samples)));

    TrainerOptions evaluation = options;
    evaluation.train_data = nullptr;
    CHECK(Trainer(evaluation).eval().at("eval") == trained);
  });
}

TEST_CASE("all ranks refuse tables that they cannot divide") {
  on_ranks(2, [](const Group& group) {
    EmbeddingsHparams hparams = three_tables(row_wise);
    const auto model = std::make_shared<BagModel>(hparams);
    if (group->rank() == 1) model->tables->table("user");
    CHECK_FAILS(ConfigError, "were used before this Trainer",
                Trainer(on_group(run_of(model, bag_samples(hparams, 33)), group)));

    TrainerOptions on_mesh = on_group(run_of(hparams), group);
    on_mesh.hparams.parallelism = {.mesh = {.model = 2}};
    CHECK_FAILS(ConfigError, "on this mesh several have the same", Trainer(on_mesh));

    hparams.tables[0].num_embeddings += group->rank();
    CHECK_FAILS(ConfigError, "num_embeddings (37 and 38)",
                Trainer(on_group(run_of(hparams), group)));
  });
}

TEST_CASE("all ranks refuse a vocab of which one has another copy" * needs_tables()) {
  on_ranks(3, [](const Group& group) {
    // As on several machines, one path leads each rank to its own file.
    const TemporaryFolder machine;
    std::filesystem::current_path(machine.path());
    EmbeddingsHparams hparams = three_tables(row_wise);
    hparams.tables[2].vocab = "vocab.parquet";
    const auto run_with = [&](const std::vector<int64_t>& ids) {
      std::filesystem::remove("vocab.parquet");
      write_vocab("vocab.parquet", ids);
      return run_of(hparams);
    };
    check_matches([&] { return run_with({1, 0}); }, group);

    const TrainerOptions options = group->rank() == 2 ? run_with({0, 1}) : run_with({1, 0});
    CHECK_FAILS(ConfigError, "ranks 0 and 2 have read different vocabs for the table 'flag'",
                Trainer(on_group(options, group)));
  });
}

}  // namespace
}  // namespace composer::test::sharding_test

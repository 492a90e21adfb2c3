#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include <fmt/ranges.h>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/optim/adam.h>
#include <composer/optim/schedulers.h>

#include <tests/callbacks/saving.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::checkpoint_saver_test {

using doctest::Contains;

namespace {

using Names = std::set<std::string>;

/// 40 shuffled samples in batches of 4, with dropout and a schedule.
struct Runs : TemporaryFolder {
  CheckpointSaverHparams saving{.folder = path()};
  std::shared_ptr<Recorder> recorder;

  TrainerOptions plain(Time duration = 3_ep) {
    TrainerOptions options = toy_run(duration, 40);
    options.model = toy_model(0.3);
    options.val_data = toy_data(8);
    options.optimizer = AdamW::with({.lr = 0.01});
    options.schedulers = {CosineDecay::make()};
    options.loggers = {recorder = std::make_shared<Recorder>()};
    options.hparams.run_name = "run";
    return options;
  }

  TrainerOptions resumable(Time duration = 3_ep) {
    TrainerOptions options = plain(duration);
    options.callbacks = {CheckpointSaver::make(saving)};
    options.hparams.load.autoresume = true;
    return options;
  }

  TrainerOptions from(std::string_view checkpoint) {
    TrainerOptions options = plain();
    options.hparams.load.load_path = path() / checkpoint;
    return options;
  }

  Names names() const {
    Names folders = names_in(path());
    std::erase_if(folders, [](const auto& name) { return name == ".lock" || name == "latest"; });
    return folders;
  }

  std::string notices() const { return fmt::format("{}", fmt::join(recorder->notices, "\n")); }
};

/// Notes which samples it is asked for.
struct CountingData : Dataset {
  std::shared_ptr<Dataset> data = toy_data(40);
  mutable std::vector<int64_t> read;

  std::optional<int64_t> size() const override { return data->size(); }
  bool in_memory() const override { return true; }
  Batch load(std::span<const int64_t> indices, RandomKey key) const override {
    read.insert(read.end(), indices.begin(), indices.end());
    return data->batch(indices, key);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Runs, "three restarts give the losses, weights and moments of a straight run") {
  Trainer straight(plain());
  straight.fit();
  const auto expected = recorder->values("loss/train/total");

  SUBCASE("written in the background") {}
  SUBCASE("streamed") { saving.snapshot_limit = ByteSize{0}; }
  std::vector<double> losses;
  for (const int batch : {3, 10, 27, 30}) {
    train_until(resumable(), batch);
    std::ranges::copy(recorder->values("loss/train/total"), std::back_inserter(losses));
  }
  CHECK(losses == expected);
  const NamedTensors resumed = Trainer(resumable()).save_state();
  for (const auto& item : straight.save_state()) {
    CAPTURE(item.first);
    CHECK((item.first.ends_with("_seconds") || resumed.at(item.first).equal(item.second)));
  }
}

TEST_CASE_FIXTURE(Runs, "every checkpoint holds the state of its own batch, and goes on exactly") {
  saving.save_interval = 1_ba;
  const at::Tensor expected = trained_weights(resumable());
  CHECK(names().size() == 30);
  for (const std::string& name : names()) CHECK(trained_weights(from(name)).equal(expected));
}

TEST_CASE_FIXTURE(Runs, "a resume reads only the rest of the epoch, in the original order") {
  const auto read_by = [](TrainerOptions options, int64_t last_batch) {
    const auto data = std::make_shared<CountingData>();
    options.train_data = data;
    train_until(std::move(options), last_batch);
    return data->read;
  };
  const auto all = read_by(plain(), 20);
  CHECK(read_by(resumable(), 3) == std::vector(all.begin(), all.begin() + 12));
  CHECK(read_by(resumable(), 10) == std::vector(all.begin() + 12, all.begin() + 40));
  CHECK(read_by(resumable(), 20) == std::vector(all.begin() + 40, all.end()));
}

TEST_CASE_FIXTURE(Runs, "saving by batch or by epoch gives one checkpoint, with the next rate") {
  SUBCASE("by epoch") { saving.save_interval = 1_ep; }
  SUBCASE("by batch") { saving.save_interval = 10_ba; }
  SUBCASE("by sample") { saving.save_interval = 40_sp; }
  trained_weights(resumable());
  CHECK(names() == Names{"ep1-ba10", "ep2-ba20", "ep3-ba30"});
  // 0.01 x (1 + cos(pi / 3)) / 2
  CHECK(Trainer(from("ep1-ba10")).state().learners[0].groups()[0].rates.lr ==
        doctest::Approx(0.0075));
}

TEST_CASE_FIXTURE(Runs,
                  "a relaunch finishes the run, then trains nothing, until it is lengthened") {
  const auto batches_trained = [&](Time duration) {
    Trainer(resumable(duration)).fit();
    return recorder->values("loss/train/total").size();
  };
  train_until(resumable(10_ba), 6);
  CHECK(recorder->values("metrics/eval/Accuracy").empty());
  CHECK(batches_trained(10_ba) == 4);
  CHECK(batches_trained(10_ba) == 0);
  CHECK(recorder->records.empty());
  CHECK(Trainer(resumable(10_ba)).state().eval_scores.at("eval").at("Accuracy") >= 0);
  CHECK(batches_trained(13_ba) == 3);
  CHECK(notices() == Contains("max_duration (10ba to 13ba)"));
  CHECK(names() == Names{"ep0-ba6", "ep1-ba10", "ep1-ba13"});
}

TEST_CASE_FIXTURE(Runs, "an iteration does not start twice") {
  int starts = 0;
  for (const int batch : {3, 10, 21, 30}) {
    TrainerOptions options = resumable();
    options.hparams.iteration_length = 1_ep;
    options.callbacks.push_back(on(Event::iteration_start, [&](State& /*state*/) { ++starts; }));
    train_until(options, batch);
  }
  CHECK(starts == 3);
}

TEST_CASE_FIXTURE(Runs, "the microbatch size may change, and the batches may not") {
  const at::Tensor expected = trained_weights(toy_run(3_ep, 40));
  const auto run = [&] {
    TrainerOptions options = toy_run(3_ep, 40);
    options.callbacks = {CheckpointSaver::make(saving)};
    options.hparams.run_name = "run";
    options.hparams.load.autoresume = true;
    return options;
  };
  train_until(run(), 7);
  TrainerOptions options = run();
  options.hparams.train_batch_size = 8;
  CHECK_FAILS(ConfigError, "had 4 samples a batch, and this one has 8", Trainer(options));
  options = run();
  options.train_data = toy_data(80);
  CHECK_FAILS(ConfigError, "had 10 batches an epoch, and this one has 20", Trainer(options));
  options = run();
  options.hparams.device_train_microbatch_size = CountOrAuto{3};
  CHECK(trained_weights(options).allclose(expected, 1e-4, 1e-5));
  CHECK(names().contains("ep3-ba30"));
}

TEST_CASE_FIXTURE(Runs, "retention counts the checkpoints from before a resume") {
  saving.save_interval = 1_ba;
  saving.num_checkpoints_to_keep = 2;
  train_until(resumable(), 3);
  TrainerOptions options = resumable();
  SUBCASE("by autoresume") {}
  SUBCASE("by load_path") { options.hparams.load = {.load_path = path() / "latest"}; }
  train_until(options, 5);
  CHECK(names() == Names{"ep0-ba4", "ep0-ba5"});
}

TEST_CASE_FIXTURE(Runs, "the best weights are saved when they appear, and kept") {
  saving.num_checkpoints_to_keep = 1;
  saving.best_metric = "CrossEntropy";
  // The loss falls, so the greatest comes early, before any regular save.
  saving.best_comp = Comparison::greater;
  std::vector<double> losses;
  for (const int batch : {15, 30}) {
    TrainerOptions options = resumable();
    options.hparams.eval_interval = 2_ba;
    train_until(options, batch);
    std::ranges::copy(recorder->values("metrics/eval/CrossEntropy"), std::back_inserter(losses));
  }
  const auto best = std::ranges::max_element(losses);
  const auto batch = 2 * (best - losses.begin() + 1);
  REQUIRE(batch < 10);
  CHECK(names() == Names{"best", fmt::format("ep0-ba{}", batch), "ep3-ba30"});
  CHECK(Trainer(from("best")).eval()["eval"]["CrossEntropy"] == *best);

  saving.best_metric = "Acuracy";
  CHECK_FAILS(ConfigError, "choose from [metrics/eval/Accuracy", Trainer(resumable(4_ep)).fit());
}

TEST_CASE_FIXTURE(Runs, "an interval may be wall-clock time") {
  saving.save_interval = 1_sec;
  TrainerOptions options = resumable(4_ba);
  options.callbacks.push_back(on(Event::batch_end, [](State& state) {
    if (state.timestamp.batch == 2) std::this_thread::sleep_for(std::chrono::seconds(1));
  }));
  trained_weights(options);
  CHECK(names().contains("ep0-ba2"));
}

TEST_CASE_FIXTURE(Runs, "within a wall-clock interval, only the end is saved") {
  saving.save_interval = 3600_sec;
  trained_weights(resumable(4_ba));
  CHECK(names() == Names{"ep0-ba4"});
}

TEST_CASE_FIXTURE(Runs, "a folder with other checkpoints is refused, unless overwriting") {
  trained_weights(resumable());
  const auto start = [&](const LoadHparams& load) {
    TrainerOptions options = resumable(5_ba);
    options.hparams.load = load;
    return trained_weights(options);
  };
  CHECK_FAILS(ConfigError, "holds ep1-ba10, of the earlier run 'run'", start({}));
  CHECK_FAILS(ConfigError, "holds ep2-ba20, from later in the run",
              start({.load_path = path() / "ep1-ba10"}));
  saving.overwrite = true;
  saving.num_checkpoints_to_keep = 1;
  start({});
  CHECK(names() == Names{"ep0-ba5", "ep1-ba10", "ep2-ba20", "ep3-ba30"});
  CHECK(Trainer(resumable()).state().timestamp.batch == 5);
}

TEST_CASE_FIXTURE(Runs,
                  "a run of another name, or one that goes back, prunes none of the first's") {
  trained_weights(resumable());
  saving.num_checkpoints_to_keep = 1;
  TrainerOptions options = resumable(4_ep);
  options.hparams.run_name = "other";
  CHECK_FAILS(ConfigError, "of the earlier run 'run'", Trainer(options));
  options.hparams.load = {.load_path = path() / "latest"};
  CHECK_FAILS(ConfigError, "of the earlier run 'run'", Trainer(options));

  saving.overwrite = true;
  options = resumable(15_ba);
  options.hparams.load = {.load_path = path() / "ep1-ba{world_size}0"};
  trained_weights(options);
  CHECK(names() == Names{"ep1-ba10", "ep1-ba15", "ep2-ba20", "ep3-ba30"});
}

TEST_CASE_FIXTURE(Runs, "autoresume needs the model that was saved") {
  train_until(resumable(), 1);
  TrainerOptions options = resumable();
  options.model = std::make_shared<Classifier>(torch::nn::Sequential(torch::nn::Linear(3, 3)));
  CHECK_FAILS(ConfigError, "another model, which differs at 0.bias", Trainer(options));
}

TEST_CASE_FIXTURE(Runs, "autoresume passes over damage, and load_path does not") {
  const at::Tensor expected = trained_weights(resumable());
  std::filesystem::resize_file(path() / "ep3-ba30/model.safetensors", 100);
  CHECK_FAILS(detail::DamagedCheckpoint, "model.safetensors is damaged", Trainer(from("latest")));
  CHECK(trained_weights(resumable()).equal(expected));
  CHECK(notices() == Contains("skipping the checkpoint ep3-ba30"));
  CHECK(notices() == Contains("at batch 20"));
  CHECK(names() == Names{"ep1-ba10", "ep2-ba20", "ep3-ba30", "ep3-ba30.damaged"});
  CHECK(weights_of(*Trainer(from("latest")).state().model).equal(expected));
}

TEST_CASE_FIXTURE(Runs, "a write that fails in the background fails the run") {
  write("ep1-ba10", "in the way");
  Trainer trainer(resumable());
  CHECK_FAILS(DataError, "ep1-ba10: something else has that name", trainer.fit());
  CHECK(trainer.state().timestamp.batch <= 20);
}

TEST_CASE_FIXTURE(Runs, "load_path takes all, the weights alone, or all but what is ignored") {
  const at::Tensor trained = trained_weights(resumable());
  TrainerOptions options = from("latest");
  options.hparams.seed.reset();
  LoadHparams& load = options.hparams.load;
  const auto check = [&](int64_t batch, int64_t first_steps, int64_t last_steps, bool same_seed) {
    Trainer trainer(options);
    const NamedTensors state = trainer.save_state();
    CHECK(trainer.state().timestamp.batch == batch);
    CHECK(state.at("learners/adamw/0/0.weight/steps").item<int64_t>() == first_steps);
    CHECK(state.at("learners/adamw/0/3.weight/steps").item<int64_t>() == last_steps);
    CHECK((trainer.state().seed == 1) == same_seed);
    CHECK(weights_of(*options.model).equal(trained) == (first_steps == last_steps));
    CHECK(notices().find("matches no tensor") == std::string::npos);
  };
  SUBCASE("all") { check(30, 30, 30, true); }
  SUBCASE("weights") {
    load.load_weights_only = true;
    check(0, 0, 0, false);
  }
  SUBCASE("not the optimizer or the seed") {
    load.load_ignore_keys = {"state/optimizers", "rng"};
    check(30, 0, 0, false);
  }
  SUBCASE("not the time or the last layer") {
    load.load_ignore_keys = {"state/timestamp", "state/model/3.*"};
    options.hparams.train_batch_size = 5;
    check(0, 30, 0, true);
  }
  SUBCASE("with another optimizer") {
    options.optimizer = SGD::with({.lr = 0.1});
    CHECK_FAILS(ConfigError, "was trained with adamw", Trainer(options));
  }
}

TEST_CASE_FIXTURE(Runs, "a save may leave things out") {
  saving.ignore_keys = {"state/optimizers", "nothing"};
  CHECK_FAILS(ConfigError, "autoresume needs whole checkpoints", Trainer(resumable()));
  TrainerOptions options = resumable(1_ba);
  options.hparams.load = {};
  trained_weights(options);
  CHECK(notices() == "save_ignore_keys: 'nothing' matches no tensor");
  CHECK(detail::tensors_under("learners/", detail::read_checkpoint(path()).tensors).empty());

  saving = {.folder = path() / "{run_name}", .filename = "last", .weights_only = true};
  options = resumable();
  CHECK_FAILS(ConfigError, "autoresume needs whole checkpoints", Trainer(options));
  options.hparams.load = {};
  const at::Tensor trained = trained_weights(options);
  CHECK(!exists(path() / "run/last/state.safetensors"));
  Trainer trainer(from("run"));
  CHECK(trainer.state().timestamp.batch == 0);
  CHECK(weights_of(*trainer.state().model).equal(trained));
}

TEST_CASE("settings that would lose checkpoints are refused") {
  const auto refuses = [](const char* text, const CheckpointSaverHparams& hparams) {
    CHECK_FAILS(ConfigError, text, CheckpointSaver::make(hparams));
  };
  refuses("would delete every checkpoint", {.num_checkpoints_to_keep = 0});
  refuses("add {batch}", {.filename = "ep{epoch}", .best_metric = "Accuracy"});
  refuses("needs {batch}", {.folder = "s3://bucket", .filename = "last"});
  refuses("without slashes", {.filename = "../{batch}"});
  refuses("drop the .gz", {.filename = "ba{batch}.tar.gz"});
  refuses("add {batch}", {.filename = "last", .num_checkpoints_to_keep = 3});
  refuses("name of a pointer", {.filename = "latest"});
  refuses("{batch} is no placeholder here", {.folder = "{batch}"});
  refuses("must be wall-clock time", {.keep_interval_duration = 2_ep});
}

TEST_CASE("a run does not resume on data whose classes have moved") {
  struct Named : TensorDataset {
    std::vector<std::string> names;
    explicit Named(std::vector<std::string> classes)
        : TensorDataset({{"input", at::eye(3)}, {"target", at::arange(3)}}),
          names(std::move(classes)) {}
    std::span<const std::string> class_names() const override { return names; }
  };
  const TemporaryFolder folder;
  const auto run_on = [&](std::vector<std::string> classes, LoadHparams load) {
    TrainerOptions options = toy_run(1_ep);
    options.train_data = std::make_shared<Named>(std::move(classes));
    options.hparams.load = std::move(load);
    return options;
  };
  TrainerOptions first = run_on({"ant", "bee", "cat"}, {});
  first.callbacks = {CheckpointSaver::make({.folder = folder.path()})};
  const at::Tensor weights = trained_weights(std::move(first));

  CHECK(
      trained_weights(run_on({"ant", "bee", "cat"}, {.load_path = folder.path()})).equal(weights));
  CHECK_FAILS(DataError, "other classes than this data has: at position 1, 'bee' and not 'cat'",
              Trainer(run_on({"ant", "cat", "dog"}, {.load_path = folder.path()})));
  CHECK_NOTHROW(Trainer(
      run_on({"ant", "cat", "dog"}, {.load_path = folder.path(), .load_weights_only = true})));
}

TEST_CASE_FIXTURE(Runs, "prediction refuses data of other conventions, but of any classes") {
  struct Measured : CountingData {
    Conventions own;
    Measured(const std::string& unit, const std::string& label)
        : own{{"units", {unit}}, {"classes", {label}}} {}
    Conventions conventions() const override { return own; }
  };
  const auto check = [](Trainer& trainer) {
    CHECK(trainer.conventions() == Measured("metre", "tall").own);
    CHECK(trainer.predict(std::make_shared<Measured>("metre", "new")).at("logits").size(0) == 40);
    CHECK_FAILS(DataError, "other units than this data has: at position 0, 'metre' and not 'foot'",
                trainer.predict(std::make_shared<Measured>("foot", "tall")));
  };
  TrainerOptions options = resumable(1_ep);
  options.train_data = std::make_shared<Measured>("metre", "tall");
  Trainer trained(std::move(options));
  trained.fit();
  check(trained);
  trained.close();

  Trainer loaded({.model = toy_model(0.3),
                  .hparams = {.eval_batch_size = 4, .load = {.load_path = path() / "latest"}}});
  check(loaded);
}

}  // namespace composer::test::checkpoint_saver_test

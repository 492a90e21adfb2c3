#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <composer/algorithms/ema.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/trainer/detail/mesh.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::pax_test {

using Words = std::vector<std::string>;
using Batches = std::vector<int64_t>;

namespace {

const std::string base = R"(
model: {mlp: {hidden_sizes: [4]}}
train_dataset: {synthetic: {total_dataset_size: 24, data_shape: [3], num_classes: 2}}
val_dataset:
  synthetic: {total_dataset_size: 12, data_shape: [3], num_classes: 2, shuffle: false}
train_batch_size: 4
seed: 5
progress_bar: false
log_to_console: false
)";

std::string with_optimizer(const std::string& optimizer, const std::string& more = "") {
  return fmt::format("train: {{learner: {{loss_name: total_loss, optimizer: {}, {}}}}}\n",
                     optimizer, more);
}

const std::string with_adam = with_optimizer("{adam: {learning_rate: 0.1}}");

RunHparams run_of(const std::string& extra, const Words& flags = {}) {
  return load<RunHparams>(builtin_registry(), {.text = base + extra, .arguments = flags}).hparams;
}

struct Folder : TemporaryFolder {
  std::shared_ptr<Recorder> log = std::make_shared<Recorder>();

  TrainerOptions options(RunHparams run) const {
    run.output_dir = path();
    TrainerOptions made = assemble(std::move(run));
    made.loggers = {log};
    return made;
  }

  Batches logged_at(std::string_view key) const {
    Batches found;
    for (const Record& record : log->records) {
      if (std::ranges::count(record.entries, key, &LogEntry::key) > 0) {
        found.push_back(record.time.batch);
      }
    }
    return found;
  }

  std::set<std::string> checkpoints() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path() / "task/checkpoints")) {
      if (const std::string name = entry.path().filename(); name.starts_with("ep")) {
        names.insert(name);
      }
    }
    return names;
  }
};

}  // namespace

TEST_CASE("train brings Pax's defaults, and its absence leaves ours") {
  const RunHparams pax = run_of("train: {}");
  CHECK(pax.trainer.max_duration == 10'000'000_ba);
  CHECK(pax.trainer.log_interval == 100_ba);
  CHECK(pax.trainer.training_metrics_interval == 100_ba);
  CHECK(pax.trainer.eval_interval == 100_ba);
  REQUIRE(pax.savers().size() == 1);
  CHECK(pax.savers()[0] == CheckpointSaverHparams{.save_interval = 5000_ba,
                                                  .at_start = true,
                                                  .num_checkpoints_to_keep = 10,
                                                  .keep_interval_duration = 43200_sec});
  CHECK(pax.callbacks.back().find<NormMonitorHparams>()->interval == 500_ba);

  const RunHparams ours = run_of("name: task\nmax_duration: 1ep");
  CHECK(ours.trainer.run_name == "task");
  CHECK(ours.trainer.log_interval == 1_ba);
  CHECK(ours.savers().empty());
  CHECK(ours.callbacks.empty());
}

TEST_CASE("Pax's keys take its notations and overrides, and the dump reruns as it is") {
  const RunHparams run = run_of(
      with_adam, {"--train.num_train_steps=2e3", "--train.save_max_to_keep=none",
                  "--train.save_keep_interval_duration=90m",
                  "--train.learner.optimizer.adam.ema_decay=0.9", "--train.learner.name=main"});
  CHECK(run.trainer.max_duration == 2000_ba);
  CHECK(run.save.num_checkpoints_to_keep == -1);
  CHECK(run.save.keep_interval_duration == 5400_sec);
  CHECK(run.learners.at(0).name == "main");
  CHECK(run.algorithms.at(0).find<EMAHparams>()->smoothing == 0.9);
  CHECK(dump(load<RunHparams>(builtin_registry(), {.text = dump(run)}).hparams) == dump(run));
  CHECK(!run_of("train: {save_keep_interval_duration: ''}").save.keep_interval_duration);
}

TEST_CASE("our key wins over Pax's default, and clashes with Pax's key") {
  const RunHparams run =
      run_of("train: {}\nmax_duration: 2ep\nlog_interval: 1ba\nname: a\nrun_name: b");
  CHECK(run.trainer.max_duration == 2_ep);
  CHECK(run.trainer.log_interval == 1_ba);
  CHECK(run.trainer.run_name == "b");

  const std::vector<Words> pairs{
      {"num_train_steps", "5", "max_duration", "5ba"},
      {"save_interval_steps", "5000", "save_interval", "1ep"},
      {"save_max_to_keep", "10", "save_num_checkpoints_to_keep", "-1"},
      {"save_keep_interval_duration", "1h", "save_keep_interval_duration", "1h"},
      {"summary_interval_steps", "100", "log_interval", "1ba"},
      {"eval_interval_steps", "100", "eval_interval", "1ep"}};
  for (const Words& it : pairs) {
    const std::string message = fmt::format("train.{}: says the same as {};", it[0], it[2]);
    CHECK_FAILS(ConfigError, message.c_str(),
                run_of(fmt::format("train: {{{}: {}}}\n{}: {}", it[0], it[1], it[2], it[3])));
  }
  CHECK_FAILS(ConfigError, "train.learner: says the same as optimizers",
              run_of(with_adam + "optimizers: adam"));
  CHECK_FAILS(ConfigError, "says the same as the norm_monitor callback",
              run_of("train: {norm_summary_interval_steps: 1}\ncallbacks: [norm_monitor]"));
  CHECK_FAILS(
      ConfigError, "clipping says the same as grad_clip_norm",
      run_of(with_optimizer("{sgd: {clip_gradient_norm_to_value: 1}}") + "grad_clip_norm: 1"));
  CHECK_FAILS(ConfigError, "optimizers: cannot go with learners",
              run_of("max_duration: 1ep\nlearners: {optimizer: adam}\noptimizers: adam"));
}

TEST_CASE("a mistake in Pax's keys is reported once, in Pax's spelling") {
  CHECK_THROWS_WITH(run_of("train: {num_train_steps: 0}"),
                    "<text>:10: train.num_train_steps: 0 is out of range; it must be at least 1");
  CHECK_FAILS(ConfigError, "name: must be an identifier", run_of("name: my-task\ntrain: {}"));
  CHECK_FAILS(ConfigError, "loss_name: is required",
              run_of("train: {learner: {optimizer: {sgd: {}}}}"));
  CHECK_FAILS(ConfigError, "optimizer: takes one of adam and sgd", run_of(with_optimizer("{}")));
  CHECK_FAILS(ConfigError, "write adam with a decoupled_weight_decay",
              run_of(with_optimizer("{adamw: {lr: 1}}")));
  CHECK_FAILS(ConfigError, "put it inside adam or sgd",
              run_of(with_optimizer("{learning_rate: 1}")));
  CHECK_FAILS(ConfigError, "'500ms' is not a time; write it like 12h",
              run_of("train: {save_keep_interval_duration: 500ms}"));
  CHECK_FAILS(ConfigError, "clip_threshold: is not supported",
              run_of(with_optimizer("{adam: {clip_threshold: 1}}")));
  CHECK_FAILS(ConfigError, "skip_zero_gradients: is not supported",
              run_of(with_optimizer("{sgd: {}}", "skip_zero_gradients: variable")));
  CHECK_FAILS(ConfigError, "one entry for each",
              run_of(with_optimizer("{sgd: {}}", "auxiliary_regex: [bias]")));
  CHECK_FAILS(ConfigError, "auxiliary_regex: takes plain text",
              run_of(with_optimizer(
                  "{sgd: {}}", "auxiliary_regex: ['.*bias'], auxiliary_optimizers: [{sgd: {}}]")));
  CHECK_FAILS(ConfigError, "histogram: is not supported",
              run_of("train: {}\nmetrics: {histogram: {histogram_key: x}}"));
}

TEST_CASE("what is wrong only once it is translated is still reported at Pax's key") {
  CHECK_FAILS(ConfigError, "<text>:10: train.inputs_split_mapping: map_2d splits dimension 1",
              run_of("train: {inputs_split_mapping: {map_2d: [none, data]}}"));
  CHECK_FAILS(ConfigError, "tuning.enable: cannot go with parallelism or inputs_split_mapping",
              run_of("train: {inputs_split_mapping: {map_1d: [data]}}\ntuning: {enable: true}"));
  const std::string learner = "{loss_name: total_loss, optimizer: {sgd: {}}}";
  CHECK_FAILS(ConfigError, "<text>:10: train.learner: 'learner_0' and 'learner_1' would both",
              run_of(fmt::format("train: {{learner: [{0}, {0}]}}", learner)));
  CHECK_FAILS(
      ConfigError, "<text>:10: train.learner: ",
      run_of(with_optimizer("{sgd: {lr_schedule: {linear_decay_with_warmup: {t_warmup: 9sp}}}}")));
}

TEST_CASE("None may stand for a whole entry of inputs_split_mapping") {
  const RunHparams run =
      run_of("train: {inputs_split_mapping: {map_1d: None, map_2d: [data, None]}}");
  CHECK(detail::count_batch_shares(run.trainer, 2) == 2);
}

TEST_CASE("the cross-entropy of Pax's tasks is their total loss") {
  const Words flags{"--train.learner.loss_name=avg_xent"};
  CHECK(run_of(with_adam, flags).learners.at(0).loss_name == "avg_xent");
  CHECK(run_of(with_adam, {flags[0], "--model=language_model"}).learners.at(0).loss_name ==
        "total");
}

TEST_CASE_FIXTURE(Folder, "a run that fails at its first step is not in the way of the next") {
  const auto fit = [&](const std::string& loss) {
    trained_weights(options(run_of(with_adam, {"--name=task", "--train.num_train_steps=1",
                                               "--train.learner.loss_name=" + loss})));
  };
  CHECK_FAILS(ConfigError, "has the loss_name 'totl_loss'", fit("totl_loss"));
  fit("total_loss");
  CHECK(checkpoints() == std::set<std::string>{"ep0-ba0", "ep0-ba1"});
  CHECK_FAILS(ConfigError, "already holds ep0-ba1", fit("total_loss"));
}

TEST_CASE_FIXTURE(Folder,
                  "a checkpoint of other learners is refused with what it was trained with") {
  const auto fit = [&](const std::string& name, const std::string& more) {
    const std::string text =
        "train: {num_train_steps: 1}\nlearners: [{optimizer: adam}" + more + "]";
    trained_weights(options(run_of(text, {"--autoresume", "--name=" + name})));
  };
  const std::string second = ", {optimizer: adam, parameters: ['*.bias']}";
  fit("one", "");
  CHECK_FAILS(ConfigError, "with adam alone; use one learner, or", fit("one", second));
  fit("two", second);
  CHECK_FAILS(ConfigError, "several learners, of which 'learner_0' had adam; keep their names",
              fit("two", ""));
}

TEST_CASE_FIXTURE(Folder, "Pax's optimizers take the steps that its formulas give") {
  const RunHparams run = run_of(
      with_optimizer("{adam: {learning_rate: 0.1, epsilon: 0.5, decoupled_weight_decay: 0.2, "
                     "lr_schedule: {constant: {alpha: 0.5}}}}",
                     "auxiliary_regex: [bias], auxiliary_optimizers: [{sgd: {learning_rate: 0.3, "
                     "decoupled_weight_decay: 0.5}}]"),
      {"--train.num_train_steps=1"});
  TrainerOptions made = options(run);
  NamedTensors expected;
  made.callbacks.push_back(on(Event::after_train_batch, [&](State& state) {
    const at::NoGradGuard no_grad;
    for (const auto& [name, w] : state.model->tensors()) {
      const at::Tensor& g = w.grad();
      expected[name] = name.ends_with("bias") ? w - (0.3 * (g + (0.5 * w)))
                                              : w - (0.05 * ((g / (g.abs() + 0.5)) + (0.2 * w)));
    }
  }));
  Trainer(made).fit();
  REQUIRE(expected.size() == 4);
  for (const auto& item : made.model->tensors()) {
    CHECK(item.second.allclose(expected.at(item.first), 1e-5, 1e-7));
  }
}

TEST_CASE_FIXTURE(Folder,
                  "a run saves, logs and evaluates at Pax's steps, and resumes from step 0") {
  const Words flags{"--train.num_train_steps=7",
                    "--train.save_interval_steps=3",
                    "--train.summary_interval_steps=2",
                    "--train.norm_summary_interval_steps=4",
                    "--train.eval_interval_steps=5",
                    "--name=task",
                    "--autoresume"};
  const at::Tensor weights = trained_weights(options(run_of(with_adam, flags)));
  CHECK(checkpoints() == std::set<std::string>{"ep0-ba0", "ep0-ba3", "ep1-ba6", "ep1-ba7"});
  for (const char* key : {"loss/train/total", "metrics/train/Accuracy",
                          "throughput/batches_per_sec", "learner_0/grad_norm"}) {
    CHECK(logged_at(key) == Batches{2, 4, 6, 7});
  }
  CHECK(log->notices.empty());
  CHECK(logged_at("Vars/fc1.weight") == Batches{1, 5});
  CHECK(logged_at("metrics/eval/Accuracy") == Batches{5, 7});
  CHECK(logged_at("metrics/eval_train/Accuracy") == Batches{5, 7});

  // None of that changes what is trained.
  const RunHparams ours =
      run_of("max_duration: 7ba\noptimizers: {adam: {lr: 0.1, eps: 1e-6}}\neval_interval: 0");
  CHECK(trained_weights(assemble(ours)).equal(weights));

  const Folder other;
  TrainerOptions failing = other.options(run_of(with_adam, flags));
  failing.callbacks.push_back(on(Event::batch_end, [](State& /*state*/) { throw Error("cut"); }));
  CHECK_FAILS(Error, "cut", trained_weights(std::move(failing)));
  CHECK(trained_weights(other.options(run_of(with_adam, flags))).equal(weights));
  CHECK(other.log->notices.at(0).ends_with("at batch 0"));
}

TEST_CASE_FIXTURE(Folder, "only the batches of training_metrics_interval are scored") {
  const std::string sparse = "max_duration: 7ba\ntraining_metrics_interval: 3\n";
  trained_weights(options(run_of(sparse, {"--compute_training_metrics"})));
  CHECK(logged_at("metrics/train/Accuracy") == Batches{3, 6, 7});
  CHECK_FAILS(ConfigError, "needs compute_training_metrics", run_of(sparse));
  CHECK_FAILS(ConfigError, "must be in ba", run_of("train: {}\ntraining_metrics_interval: 1ep"));
  CHECK(run_of("train: {}\ncompute_training_metrics: true").trainer.training_metrics_interval ==
        1_ba);
}

TEST_CASE_FIXTURE(Folder, "summaries leave out the metrics of decoding, which evaluation has") {
  const std::string text = R"(
model:
  language_model:
    lm: {vocab_size: 16, model_dims: 8, num_heads: 2, num_layers: 1}
    decoder: {seqlen: 8, in_evaluation: true}
train_dataset: {lm: {use_synthetic: true, max_seq_length: 6}}
train_batch_size: 2
train: {num_train_steps: 1}
)";
  Trainer(options(load<RunHparams>(builtin_registry(), {.text = text}).hparams)).fit();
  CHECK(logged_at("metrics/train/log_pplx") == Batches{1});
  CHECK(logged_at("metrics/train/decoded_length").empty());
  CHECK(logged_at("metrics/eval_train/decoded_length") == Batches{1});
}

TEST_CASE_FIXTURE(Folder, "metrics chooses the mean over the set, or the largest of its batches") {
  const std::string metrics = R"(
max_duration: 1ep
metrics:
  composite:
    metrics_p:
      - mean: {metric_keys: [Accuracy]}
      - max: {metric_keys: [CrossEntropy]}
)";
  TrainerOptions made = options(run_of(metrics));
  std::vector<double> losses;
  made.callbacks.push_back(on(Event::eval_after_forward, [&](State& state) {
    losses.push_back(
        at::cross_entropy_loss(state.outputs["logits"], state.batch[1]).item<double>());
  }));
  const Scores scores = Trainer(made).eval().at("eval");
  REQUIRE(losses.size() == 3);
  CHECK(scores.size() == 2);
  CHECK(scores.contains("Accuracy"));
  CHECK(scores.at("max_CrossEntropy") == doctest::Approx(std::ranges::max(losses)));
  CHECK_FAILS(ConfigError, "names 'bleu', but the model has only",
              assemble(run_of("max_duration: 1ep\nmetrics: {mean: {metric_keys: bleu}}")));
}

TEST_CASE_FIXTURE(Folder, "C++ can give Pax's keys too") {
  RunHparams run = run_of("max_duration: 1ep");
  run.pax = {.name = "task", .train = detail::PaxTrain{.num_train_steps = 2}};
  CHECK_FAILS(ConfigError, "train.num_train_steps: says the same as max_duration", options(run));
  run.trainer.max_duration.reset();
  trained_weights(options(run));
  CHECK(checkpoints() == std::set<std::string>{"ep0-ba0", "ep0-ba2"});
}

}  // namespace composer::test::pax_test

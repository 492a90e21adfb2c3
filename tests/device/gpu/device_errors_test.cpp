#include <filesystem>
#include <limits>

#include <composer/base/error.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/kernels/detail/device_errors.h>
#include <composer/metrics/detail/task_labels.h>
#include <composer/nn/embedding.h>
#include <composer/sequence/detail/token_scores.h>

#include <tests/device/gpu/graph_runs.h>

namespace composer::test::device_errors_test {
namespace {

constexpr const char* message = "the label 7 is out of range for a model with 3 classes";

/// Batches of 4, in order. One of them, counted from 1, has a label that is no class.
std::shared_ptr<Dataset> data_with_stray(int64_t batches, int64_t bad_batch) {
  const at::Tensor inputs = at::arange(batches * 12, at::kFloat).sin().view({-1, 3});
  const at::Tensor labels = inputs.argmax(1);
  labels[(bad_batch * 4) - 1] = 7;
  return TensorDataset::make(inputs, labels, Sampling{.shuffle = false, .drop_last = false});
}

TrainerOptions run_with_stray(int64_t batches, int64_t bad_batch) {
  TrainerOptions options = toy_run_on_device(1_ep);
  options.train_data = data_with_stray(batches, bad_batch);
  return options;
}

/// Lets the GPU catch up after each batch, so that it is certain when an error arrives.
std::shared_ptr<Callback> pacer() {
  return on(Event::batch_end, [](State& state) { state.loss.read(); });
}

}  // namespace

TEST_CASE("a stray label in a replayed batch stops training soon, and nothing can be saved") {
  TrainerOptions options = run_with_stray(60, 6);
  options.callbacks = {pacer()};
  options.hparams.compute_training_metrics = false;
  WatchedRun run(std::move(options));
  run.trainer->step();
  NamedTensors saved = run.trainer->save_state();
  for (auto& [name, tensor] : saved) tensor = tensor.clone();

  CHECK_FAILS(Error, message, run.fit());
  CHECK(std::ranges::count(run.watch->replayed, 6) == 1);
  CHECK(run.trainer->state().timestamp.batch == 18);
  CHECK_FAILS(Error, message, run.trainer->save_state());
  CHECK_FAILS(Error, message, run.trainer->predict(toy_data(4)));
  CHECK_FAILS(Error, message, run.trainer->step());

  run.trainer->restore_state(saved);
  run.trainer->step();
  CHECK_NOTHROW(run.trainer->save_state());
}

TEST_CASE("a stray label in the last batch fails the run") {
  CHECK_FAILS(Error, message, Trainer(run_with_stray(3, 3)).fit());
}

TEST_CASE("no checkpoint is written from a stray label on") {
  const TemporaryFolder folder;
  TrainerOptions options = run_with_stray(10, 4);
  options.callbacks = {CheckpointSaver::make(
      {.folder = folder.path().string(), .filename = "{batch}", .save_interval = 2_ba})};
  CHECK_FAILS(Error, message, Trainer(std::move(options)).fit());
  CHECK(std::filesystem::exists(folder / "2"));
  CHECK_FALSE(std::filesystem::exists(folder / "4"));
}

TEST_CASE("an evaluation with a stray label gives no scores, and leaves training alone") {
  TrainerOptions options = run_with_stray(10, 10);
  options.val_data = data_with_stray(3, 3);
  WatchedRun run(std::move(options));
  CHECK_FAILS(Error, message, run.trainer->eval());
  CHECK(std::isnan(run.trainer->state().eval_scores["eval"]["Accuracy"]));
  run.trainer->step();
  CHECK_NOTHROW(run.trainer->save_state());
  run.trainer->close();
  CHECK(run.recorder->values("metrics/eval/Accuracy").empty());
}

TEST_CASE("a stray token id gives no prediction") {
  const auto embedding = std::make_shared<nn::Embedding>(nn::Embedding::Options{5, 3});
  Trainer trainer({.model = std::make_shared<Classifier>(embedding),
                   .device = test_device(),
                   .hparams = {.eval_batch_size = 2}});
  const at::Tensor ids = at::tensor({0, 4, 5, 1}, at::kLong);
  int received = 0;
  CHECK_FAILS(Error, "the token id 5 is out of range",
              trainer.predict(TensorDataset::make(ids, ids),
                              [&](const Batch&, const Outputs&) { return ++received > 0; }));
  CHECK(received == 1);
}

TEST_CASE("each check on a GPU gives the CPU's message: later in a scope, and else at once") {
  const at::Device device = test_device();
  const auto check = [](const char* text, const auto& action) {
    CHECK_FAILS(Error, text, action());
    detail::DeviceErrors errors;
    const detail::DeviceErrors::Scope scope(errors);
    CHECK_NOTHROW(action());
    CHECK_FAILS(Error, text, errors.raise());
  };
  const auto row = [&](const std::vector<float>& values, at::ScalarType type) {
    return at::tensor(values).unsqueeze(0).to(device, type);
  };
  nn::Embedding tokens({.rows = 5, .width = 2});
  nn::PositionEmbedding positions(4, 2, "n_positions");
  tokens.to(device);
  positions.to(device);
  check("the token id -2 is out of range", [&] { tokens.forward(row({1, -2}, at::kInt)); });
  check("a sequence of 7 tokens is too long", [&] { positions.forward(row({6, 0}, at::kLong)); });

  const at::Tensor ones = row({1, 1}, at::kFloat);
  check("the label 3 is out of range, since the model's vocab_size is 3", [&] {
    detail::score_tokens({{"logits", ones.new_zeros({1, 2, 3})}}, {row({0, 3}, at::kLong), ones});
  });
  check("a label is 4", [&] { detail::task_labels({{"labels", row({0, 4}, at::kFloat)}}, ones); });
  const at::Tensor weights = ones.new_full({1}, std::numeric_limits<float>::quiet_NaN());
  check("a sample's weight is nan",
        [&] { detail::task_labels({{"labels", ones}, {"weights", weights}}, ones); });
}

}  // namespace composer::test::device_errors_test

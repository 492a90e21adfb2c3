// Runs for the tests of monitors.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/callbacks/loggers/in_memory.h>
#include <composer/hparams/load.h>
#include <composer/nn/layers.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

#include <tests/support/training.h>

namespace composer::test {

using Callbacks = std::vector<std::shared_ptr<Callback>>;

/// Trains, and returns what was logged.
inline std::shared_ptr<InMemoryLogger> watch(TrainerOptions options, const Callbacks& callbacks) {
  auto history = InMemoryLogger::make();
  options.callbacks.insert(options.callbacks.end(), callbacks.begin(), callbacks.end());
  options.loggers = {history};
  Trainer(std::move(options)).fit();
  return history;
}

/// The batches after which a key was logged.
inline std::vector<int64_t> batches_of(const InMemoryLogger& history, std::string_view key) {
  std::vector<int64_t> batches;
  for (const auto& point : history.history(key)) batches.push_back(point.time.batch);
  return batches;
}

/// A layer without parameters.
struct Apply : nn::Layer {
  using Function = std::function<at::Tensor(const at::Tensor&)>;
  explicit Apply(Function action) : function(std::move(action)) {}
  at::Tensor forward(const at::Tensor& input) override { return function(input); }

  Function function;
};

inline std::shared_ptr<nn::Sequential> chain(std::initializer_list<nn::AnyLayer> layers) {
  return std::make_shared<nn::Sequential>(layers);
}

/// One batch an epoch of synthetic images, with further keys.
inline RunHparams image_run(const std::string& model, const std::string& shape, int batch_size,
                            const std::string& more = "max_duration: 1ba") {
  const std::string yaml = fmt::format(
      "model: {0}\ntrain_batch_size: {2}\nseed: 1\ndevice: cpu\n"
      "progress_bar: false\nlog_to_console: false\n"
      "train_dataset: {{synthetic: {{total_dataset_size: {2}, data_shape: {1}, num_classes: 10}}}}"
      "\n{3}",
      model, shape, batch_size, more);
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

}  // namespace composer::test

// Small runs for tests of the Trainer and its plugins.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/data/tensor_dataset.h>
#include <composer/metrics/tasks.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

namespace composer::test {

/// Calls a function at every event.
class Watcher : public Callback {
 public:
  using Action = std::function<void(Event, State&)>;
  explicit Watcher(Action action, bool capturable = false)
      : action_(std::move(action)), capturable_(capturable) {}
  std::string_view name() const override { return "watcher"; }
  void on(Event event, State& state) override { action_(event, state); }
  bool capturable(const State& /*state*/) const override { return capturable_; }

 private:
  Action action_;
  bool capturable_;
};

inline std::shared_ptr<Callback> on(Event wanted, const std::function<void(State&)>& action) {
  return std::make_shared<Watcher>(
      [=](Event event, State& state) {
        if (event == wanted) action(state);
      },
      /*capturable=*/wanted < Event::before_forward || wanted > Event::after_backward);
}

/// Keeps all that it is sent.
struct Recorder : Logger {
  std::vector<Record> records;
  std::vector<std::string> notices;

  std::string_view name() const override { return "recorder"; }
  void write(const Record& record) override { records.push_back(record); }
  void notice(std::string_view text) override { notices.emplace_back(text); }

  std::vector<double> values(std::string_view key) const {
    std::vector<double> found;
    for (const Record& record : records) {
      for (const LogEntry& entry : record.entries) {
        if (entry.key == key) found.push_back(entry.value.read());
      }
    }
    return found;
  }
};

/// Three features and three classes.
inline std::shared_ptr<TensorDataset> toy_data(int64_t samples, Sampling sampling = {true, false}) {
  const at::Tensor inputs = at::arange(samples * 3, at::kFloat).square().sin().view({samples, 3});
  return TensorDataset::make(inputs, inputs.argmax(1), sampling);
}

/// Starts from the same weights every time.
inline std::shared_ptr<Classifier> toy_model(double dropout = 0) {
  torch::manual_seed(0);
  return std::make_shared<Classifier>(
      torch::nn::Sequential(torch::nn::Linear(3, 8), torch::nn::Tanh(), torch::nn::Dropout(dropout),
                            torch::nn::Linear(8, 3)));
}

/// Batches of 4.
inline TrainerOptions toy_run(Time max_duration, int64_t samples = 12) {
  return {.model = toy_model(),
          .train_data = toy_data(samples),
          .optimizer = SGD::with({.lr = 0.1, .momentum = 0.9}),
          .device = at::kCPU,
          .hparams = {.max_duration = max_duration, .train_batch_size = 4, .seed = 1}};
}

/// All parameters and buffers, in one vector.
inline at::Tensor weights_of(const Model& model) {
  std::vector<at::Tensor> parts;
  for (const auto& [name, tensor] : model.save_state()) {
    parts.push_back(tensor.flatten().to(at::kDouble));
  }
  return at::cat(parts);
}

inline at::Tensor trained_weights(TrainerOptions options) {
  Trainer trainer(std::move(options));
  trainer.fit();
  return weights_of(*trainer.state().model);
}

}  // namespace composer::test

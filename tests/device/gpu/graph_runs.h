// Runs that show which of their batches a graph has trained.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <tests/device/test_device.h>

namespace composer::test {

/// Notes the batches, from 1, whose passes fired no events.
struct ReplayWatch : Callback {
  std::vector<int64_t> replayed;
  bool fired = false;

  std::string_view name() const override { return "replay_watch"; }
  bool capturable(const State& /*state*/) const override { return true; }
  void on(Event event, State& state) override {
    if (event == Event::before_forward) fired = true;
    if (event == Event::batch_end && !std::exchange(fired, false)) {
      replayed.push_back(state.timestamp.batch);
    }
  }
};

struct CapturableClassifier : Classifier {
  using Classifier::Classifier;
  bool capturable() const override { return true; }
};

struct WatchedRun {
  explicit WatchedRun(TrainerOptions options) {
    options.callbacks.push_back(watch);
    options.loggers.push_back(recorder);
    trainer = std::make_unique<Trainer>(std::move(options));
  }

  WatchedRun& fit() {
    trainer->fit();
    return *this;
  }
  at::Tensor weights() const { return weights_of(*trainer->state().model).cpu(); }
  /// What it has said of graphs, a line each.
  std::string reasons() const {
    std::string lines;
    for (const std::string& notice : recorder->notices) {
      if (notice.find("CUDA graph") != std::string::npos) lines += notice + '\n';
    }
    return lines;
  }

  std::shared_ptr<ReplayWatch> watch = std::make_shared<ReplayWatch>();
  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  std::unique_ptr<Trainer> trainer;
};

inline TrainerOptions without_graphs(TrainerOptions options) {
  options.hparams.cuda_graphs = false;
  return options;
}

}  // namespace composer::test

#pragma once

#include <filesystem>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/event.h>
#include <composer/core/log.h>
#include <composer/core/stateful.h>

namespace composer {

struct State;

namespace detail {
class Engine;
}

/// The moment between two steps, which is the only one at which a run can be saved.
struct Boundary {
  /// The time, the model, the learners and every plugin.
  const Stateful& run;
  /// Whether training has ended or paused here.
  bool last = false;
};

/// Observes a run. It may log and ask for a stop, and leaves the mathematics alone. It runs on
/// every rank, and serves one Trainer at a time: a second throws until the first closes.
class COMPOSER_API Callback : public Stateful {
 public:
  static constexpr std::string_view kind = "callback";
  /// What a callback may depend on beside its hparams.
  struct Context {
    /// Where the run keeps its files.
    std::filesystem::path run_folder;
  };

  /// In messages, and the key of its state in checkpoints.
  virtual std::string_view name() const = 0;
  /// Called at every event. What it throws comes out of the Trainer's call.
  virtual void on(Event event, State& state) = 0;

  /// Whether a CUDA graph may stand in for the passes of the present batch. Then the events from
  /// before_forward to after_backward may not come, and the next batch overwrites the outputs and
  /// the gradients, so what is to be kept must be cloned.
  virtual bool capturable(const State& /*state*/) const { return false; }

  /// Called after each step's events, when the loggers have received its record. It is called even
  /// if an earlier callback has thrown here, so that the step can still be saved.
  virtual void between_steps(State& /*state*/, const Boundary& /*boundary*/) {}

  /// Called once when the Trainer closes, also after an error. What it throws becomes a notice.
  virtual void close(State& /*state*/) {}
  /// Called after every callback's `close`, unless its own threw.
  virtual void post_close() {}

 private:
  friend class detail::Engine;
  bool in_use_ = false;
};

/// A callback that also receives what the run logs. Only those of rank 0 are used, so a logger
/// must start no collective.
class COMPOSER_API Logger : public Callback {
 public:
  static constexpr std::string_view kind = "logger";

  void on(Event /*event*/, State& /*state*/) override {}
  bool capturable(const State& /*state*/) const override { return true; }
  /// The record lasts only for the call. Its values may be copied, and read later.
  virtual void write(const Record& record) = 0;
  /// Receives what State::log_image is given, at once.
  virtual void write_image(const Image& /*image*/, const Timestamp& /*time*/) {}
  /// Called before a checkpoint: what has been received should outlive the process.
  virtual void flush() {}
  /// Something that the user should know, and that does not stop the run.
  virtual void notice(std::string_view /*text*/) {}
  /// What a step is about to throw. The caller shows it, so this is only for the record.
  virtual void failure(std::string_view /*text*/) {}
};

}  // namespace composer

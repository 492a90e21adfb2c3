#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/algorithm.h>
#include <composer/core/callback.h>
#include <composer/core/state.h>

namespace composer::detail {

/// Delivers each event to the plugins: algorithms, then callbacks, then the state's loggers.
class Engine {
 public:
  Engine(State& state, std::vector<std::shared_ptr<Algorithm>> algorithms,
         std::vector<std::shared_ptr<Callback>> callbacks);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void fire(Event event);
  /// For an event that a graph is capturing, which callbacks must not take for a real one.
  void run_algorithms(Event event);
  /// The name of a plugin that forbids a graph of the present batch, if one does.
  std::optional<std::string_view> uncapturable_plugin() const;
  /// Calls `compute` through every algorithm's `compute_gradients`, the first listed outermost.
  void compute_gradients(const std::function<void()>& compute, size_t first = 0);
  /// Sends what has been logged to the loggers, if anything has.
  void publish_record();
  void reach_boundary(const Boundary& boundary);
  /// Which algorithms have changed the shape of the present training inputs, and how.
  const std::vector<std::string>& reshapes() const { return reshapes_; }
  /// These two never throw what a plugin does.
  void record_failure(std::string_view text);
  void close();

  const std::vector<std::shared_ptr<Algorithm>>& algorithms() const { return algorithms_; }
  const std::vector<std::shared_ptr<Callback>>& callbacks() const { return callbacks_; }

 private:
  std::vector<Callback*> observers() const;

  State& state_;
  std::vector<std::shared_ptr<Algorithm>> algorithms_;
  std::vector<std::shared_ptr<Callback>> callbacks_;
  std::vector<std::string> reshapes_;
  bool closed_ = false;
};

}  // namespace composer::detail

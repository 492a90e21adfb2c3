#pragma once

#include <optional>
#include <string_view>

#include <composer/base/time.h>
#include <composer/core/callback.h>
#include <composer/embedding/collection.h>

namespace composer::detail {

/// Logs the mean row norm of each of `tables_to_log`, at an interval and when training ends.
class TableNorms : public Callback {
 public:
  explicit TableNorms(Time interval) : interval_(interval) {}

  std::string_view name() const override { return "table_norms"; }
  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  /// A collective.
  void log(State& state) const;

  Time interval_;
  EmbeddingCollections collections_;
  /// The time before the latest batch, until its norms are logged.
  std::optional<Timestamp> before_;
};

/// For a run without that callback. Throws ConfigError if a plugin has added tables that need it.
void check_no_tables_to_log(torch::nn::Module& network);

}  // namespace composer::detail

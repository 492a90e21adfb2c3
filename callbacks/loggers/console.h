#pragma once

#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/callbacks/loggers/console_stream.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ConsoleLoggerHparams {
  Time log_interval = 1_ba;
  ConsoleStream stream = ConsoleStream::error;
  bool log_traces = false;

  void describe(Schema& s);
};

/// Prints the config, then the latest value of each key. Scores are printed whatever the interval.
class COMPOSER_API ConsoleLogger : public Plugin<ConsoleLogger, Logger, ConsoleLoggerHparams> {
 public:
  static constexpr PluginInfo info{"console", "Prints the config and the logged values"};
  explicit ConsoleLogger(const ConsoleLoggerHparams& settings = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void notice(std::string_view text) override;
  void close(State& /*state*/) override { print_values(); }

 private:
  void print_values();
  void print(std::string_view lines) const;

  std::FILE* stream_;
  Timeline timeline_;
  Timestamp time_;
  /// Since the last print, and unread.
  std::map<std::string, LogValue, std::less<>> values_;
  /// Known from `init` on: notices are left to a progress bar, if there is one.
  std::optional<bool> prints_notices_;
  std::vector<std::string> early_notices_;
};

}  // namespace composer

#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/loggers/console_stream.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ProgressBarHparams {
  bool progress_bar = true;
  std::optional<bool> log_to_console;
  LogLevel console_log_level = LogLevel::epoch;
  ConsoleStream stream = ConsoleStream::error;

  bool operator==(const ProgressBarHparams&) const = default;

  void describe(Schema& s) { describe_as(s, "stream"); }
  /// At the top level of a file, `stream` is spelt `console_stream`.
  void describe_as(Schema& s, std::string_view stream_key);
};

/// Redraws one line on a terminal. Elsewhere it prints a plain line every few seconds.
class COMPOSER_API ProgressBar : public Plugin<ProgressBar, Logger, ProgressBarHparams> {
 public:
  static constexpr PluginInfo info{"progress_bar",
                                   "Shows loss, samples/s, time left, scores and notices"};
  explicit ProgressBar(const ProgressBarHparams& settings = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void notice(std::string_view text) override;
  void close(State& /*state*/) override { erase(); }

 private:
  void draw(Event event, const State& state);
  bool prints(LogLevel level) const;
  bool update_is_due() const;
  std::string training_status(const State& state) const;
  void show(const std::string& title, std::optional<double> fraction, const std::string& details);
  void print_line(std::string_view line);
  void erase();

  std::FILE* stream_;
  bool on_terminal_;
  bool drawn_ = false;
  detail::Stopwatch since_update_;
  detail::Stopwatch since_start_;
  Timestamp start_;
};

}  // namespace composer

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/loggers/detail/log_file.h>
#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API FileLoggerHparams {
  std::optional<std::string> filename;
  LogLevel log_level = LogLevel::epoch;
  int64_t log_interval = 1;
  int flush_interval = 100;
  bool overwrite = false;
  bool capture_stdout = false;
  bool capture_stderr = false;
  int64_t buffer_size = 1;

  void describe(Schema& s);
};

/// A history for people to read. A resumed run adds to it, and marks the place.
class COMPOSER_API FileLogger : public Plugin<FileLogger, Logger, FileLoggerHparams> {
 public:
  static constexpr PluginInfo info{"file", "Writes values and notices to a text file"};
  explicit FileLogger(const FileLoggerHparams& settings = {}, const Context& context = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void notice(std::string_view text) override { remark("NOTE", text); }
  void failure(std::string_view text) override { remark("ERROR", text); }
  void flush() override;
  void close(State& /*state*/) override { flush(); }

 private:
  bool is_due(LogLevel level, const Timestamp& time) const;
  void remark(std::string_view kind, std::string_view text);
  void begin(const State& state);
  void open();
  void format_records();

  std::filesystem::path run_folder_;
  std::filesystem::path path_;
  std::optional<detail::LogFile> file_;
  detail::RecordBuffer buffer_;
  int64_t batch_ = 0;
  /// Lines that are not yet in the file.
  std::string lines_;
};

}  // namespace composer

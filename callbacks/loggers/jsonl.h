#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/callbacks/loggers/detail/log_file.h>
#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API JsonlLoggerHparams {
  std::optional<std::string> filename;
  int flush_interval = 100;

  void describe(Schema& s);
};

/// A number that is not finite is written as null. A fresh run renames a file that already exists.
/// A resumed one keeps its lines up to the restored batch, so that it holds each batch once.
class COMPOSER_API JsonlLogger : public Plugin<JsonlLogger, Logger, JsonlLoggerHparams> {
 public:
  static constexpr PluginInfo info{"jsonl", "Writes one flat JSON object for each logged batch"};
  explicit JsonlLogger(const JsonlLoggerHparams& settings = {}, const Context& context = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void flush() override;
  void close(State& /*state*/) override { flush(); }

 private:
  void open_after(int64_t batch);

  std::filesystem::path path_;
  std::optional<detail::LogFile> file_;
  detail::RecordBuffer buffer_;
  bool autoresumed_ = false;
};

}  // namespace composer

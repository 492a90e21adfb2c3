#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include <composer/base/stopwatch.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct JsonlLoggerHparams {
  std::optional<std::filesystem::path> filename;
  int flush_interval = 100;

  void describe(Schema& s) {
    s.field("filename", filename, "The file to write. Unset: metrics.jsonl in the run's folder");
    s.field("flush_interval", flush_interval,
            "Lines to gather before writing; they are also written once a second")
        .at_least(1);
  }
};

/// A number that is not finite is written as null. A file that already exists is renamed, not lost.
class COMPOSER_API JsonlLogger : public Plugin<JsonlLogger, Logger, JsonlLoggerHparams> {
 public:
  static constexpr PluginInfo info{"jsonl", "Writes one flat JSON object for each logged batch"};
  explicit JsonlLogger(const JsonlLoggerHparams& settings = {}, const Context& context = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void flush() override;
  void close(State& /*state*/) override { flush(); }

 private:
  void open();

  std::filesystem::path path_;
  std::ofstream file_;
  /// Unread, so that logging does not wait for the device.
  std::vector<Record> pending_;
  Stopwatch since_flush_;
  bool fitting_ = false;
};

}  // namespace composer

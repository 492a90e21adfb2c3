#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct InMemoryLoggerHparams {
  LogLevel log_level = LogLevel::batch;

  void describe(Schema& s) { s.field("log_level", log_level, "The finest values to keep"); }
};

/// Its readers may be on other threads than the one that trains.
class COMPOSER_API InMemoryLogger : public Plugin<InMemoryLogger, Logger, InMemoryLoggerHparams> {
 public:
  static constexpr PluginInfo info{"in_memory", "Keeps each key's history for the application"};
  using Plugin::Plugin;

  /// One logged value, with the time after its batch.
  struct Point {
    Timestamp time;
    LogValue value;
  };

  void write(const Record& record) override;
  void notice(std::string_view text) override;

  std::vector<std::string> keys() const;
  /// Oldest first, and empty for a key that was never logged.
  std::vector<Point> history(std::string_view key) const;
  /// The last of that history, without a copy of the rest.
  std::optional<Point> latest(std::string_view key) const;
  /// The numbers of that history. It waits for the device at most once.
  std::vector<double> values(std::string_view key) const;
  std::vector<std::string> notices() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Point>, std::less<>> histories_;
  std::vector<std::string> notices_;
};

}  // namespace composer

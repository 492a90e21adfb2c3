#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API MemoryMonitorHparams {
  std::optional<FreeMap> memory_keys;
  std::optional<int64_t> dist_aggregate_batch_interval;

  void describe(Schema& s);
};

/// Reads after the backward pass. Sizes are in GB, of 10^9 bytes.
class COMPOSER_API MemoryMonitor : public Plugin<MemoryMonitor, Callback, MemoryMonitorHparams> {
 public:
  static constexpr PluginInfo info{"memory_monitor",
                                   "Logs memory/* of the device's tensors and of the process"};
  explicit MemoryMonitor(const MemoryMonitorHparams& settings = {});

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  void explain_gaps(const State& state) const;

  /// The logged name of each statistic.
  std::map<std::string, std::string> names_;
};

}  // namespace composer

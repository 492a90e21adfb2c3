#pragma once

#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/embedding/collection.h>
#include <composer/hparams/plugin.h>

namespace composer {

class COMPOSER_API LRMonitor : public Plugin<LRMonitor, Callback, NoHparams> {
 public:
  static constexpr PluginInfo info{
      "lr_monitor",
      "Logs the rate that each batch used, as lr-<class>/group<i> and tables/<name>/lr"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  EmbeddingCollections collections_;
};

}  // namespace composer

// The choices of the `device` key.
#pragma once

#include <memory>
#include <string_view>

#include <c10/core/Device.h>

#include <composer/hparams/plugin.h>

namespace composer {

/// Where a run computes.
struct Device {
  static constexpr std::string_view kind = "device";
  using Context = NoContext;

  c10::Device torch_device;
};

struct COMPOSER_API Cpu : Factory<Cpu, Device, NoHparams> {
  static constexpr PluginInfo info{"cpu", "The machine's processors"};
  static std::shared_ptr<Device> build(const NoHparams& hparams, const NoContext& context);
};

struct COMPOSER_API Gpu : Factory<Gpu, Device, NoHparams> {
  static constexpr PluginInfo info{"gpu", "A CUDA device: the ranks of a machine take one each"};
  /// Throws ConfigError if there is none.
  static std::shared_ptr<Device> build(const NoHparams& hparams, const NoContext& context);
};

}  // namespace composer

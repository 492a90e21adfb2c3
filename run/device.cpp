#include <composer/run/device.h>

#include <composer/trainer/trainer.h>

namespace composer {

std::shared_ptr<Device> Cpu::build(const NoHparams& /*hparams*/, const NoContext& /*context*/) {
  return std::make_shared<Device>(Device{at::kCPU});
}

std::shared_ptr<Device> Gpu::build(const NoHparams& /*hparams*/, const NoContext& /*context*/) {
  return std::make_shared<Device>(Device{require_gpu()});
}

}  // namespace composer

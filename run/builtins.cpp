#include <composer/run/builtins.h>

#include <composer/algorithms/registry.h>
#include <composer/callbacks/loggers/mlflow.h>
#include <composer/callbacks/registry.h>
#include <composer/datasets/registry.h>
#include <composer/models/registry.h>
#include <composer/optim/registry.h>
#include <composer/run/device.h>

namespace composer {

Registry builtin_registry() {
  Registry registry;
  register_algorithms(registry);
  register_callbacks(registry);
  registry.add<MlflowLogger>();
  register_datasets(registry);
  register_models(registry);
  register_optimizers(registry);
  register_schedulers(registry);

  registry.add<Cpu>();
  registry.add<Gpu>();
  for (const char* name : {"mps", "tpu"}) {
    registry.add_unsupported(Device::kind, name, "only cpu and gpu are supported");
  }
  return registry;
}

}  // namespace composer

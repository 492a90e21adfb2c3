#include <composer/optim/registry.h>

#include <composer/optim/adam.h>
#include <composer/optim/muon.h>
#include <composer/optim/radam.h>
#include <composer/optim/rmsprop.h>
#include <composer/optim/schedulers.h>
#include <composer/optim/sgd.h>
#include <composer/optim/warmup_schedulers.h>

namespace composer {

void register_optimizers(Registry& registry) {
  registry.add<SGD>();
  registry.add<DecoupledSGDW>();
  registry.add<Adam>();
  registry.add<AdamW>();
  registry.add<DecoupledAdamW>();
  registry.add<Muon>();
  registry.add<RAdam>();
  registry.add<RMSprop>();
}

void register_schedulers(Registry& registry) {
  registry.add<StepDecay>();
  registry.add<MultiStep>();
  registry.add<ExponentialDecay>();
  registry.add<Constant>();
  registry.add<LinearDecay>();
  registry.add<CosineDecay>();
  registry.add<CosineWarmRestart>();
  registry.add<Polynomial>();
  registry.add<MultiStepWithWarmup>();
  registry.add<ConstantWithWarmup>();
  registry.add<LinearDecayWithWarmup>();
  registry.add<CosineDecayWithWarmup>();
  registry.add<PolynomialWithWarmup>();
}

}  // namespace composer

#include <composer/core/optimizer.h>

#include <composer/base/error.h>
#include <composer/hparams/schema.h>

namespace composer {

void ParameterGroupHparams::describe(Schema& s) {
  s.field("match", match, "Patterns for whole parameter names, such as 'fc.*' or '*.bias'")
      .required();
  s.field("lr", lr, "The group's learning rate, if not the optimizer's").at_least(0);
  s.field("weight_decay", weight_decay, "The group's weight decay, if not the optimizer's")
      .at_least(0);
}

void Grouping::describe(Schema& s) {
  s.field("decay_norms_and_biases", decay_norms_and_biases,
          "If false, parameters of fewer than two dimensions get no weight decay, unless their "
          "group sets one");
  s.field("param_groups", param_groups,
          "Other rates for some parameters. Each joins the first group that matches its name");
}

void Optimizer::update_on_device(std::span<Parameter* const> /*parameters*/, const Rates& /*rates*/,
                                 const DeviceScalars& /*scalars*/) const {
  throw Error("{} overrides updates_on_device, so it must override update_on_device too", name());
}

}  // namespace composer

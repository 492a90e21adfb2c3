// The fields that several optimizers declare alike.
#pragma once

#include <composer/hparams/schema.h>

namespace composer::detail {

template <class T>
Field describe_lr(Schema& s, T& lr) {
  return s.field("lr", lr, "The learning rate, which the schedulers multiply").at_least(0);
}

inline void describe_eps(Schema& s, double& eps) {
  s.field("eps", eps, "Added to the root mean square before dividing by it").at_least(0);
}

inline void describe_weight_decay(Schema& s, double& weight_decay) {
  s.field("weight_decay", weight_decay, "How strongly the weights are pulled towards zero")
      .at_least(0);
}

template <class H>
void describe_adam_fields(Schema& s, H& hparams) {
  describe_lr(s, hparams.lr);
  s.field("betas", hparams.betas,
          "The shares of the running means of the gradient and of its square that each step keeps")
      .at_least(0)
      .below(1);
  describe_eps(s, hparams.eps);
  describe_weight_decay(s, hparams.weight_decay);
}

}  // namespace composer::detail

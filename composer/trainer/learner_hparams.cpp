#include <composer/trainer/learner_hparams.h>

namespace composer {

void LearnerHparams::describe(Schema& s) {
  s.field("optimizer", optimizer, "The update rule").required();
}

}  // namespace composer

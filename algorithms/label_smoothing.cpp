#include <composer/algorithms/label_smoothing.h>

#include <utility>

#include <composer/core/state.h>

namespace composer {
namespace {

// Probabilities are shaped like the logits. Other floats, such as the input, are no labels.
void check_labels(const at::Tensor& labels, const Outputs& outputs, const std::string& key) {
  if (!labels.is_floating_point()) return;
  for (const auto& [name, output] : outputs.all()) {
    if (output.sizes() == labels.sizes()) return;
  }
  throw ConfigError(
      "label_smoothing.target_key: the batch field '{}' holds neither class indices nor class "
      "probabilities; name the field that does",
      key);
}

}  // namespace

ClassTargets smooth_labels(ClassTargets targets, double smoothing) {
  targets.smoothing += (1 - targets.smoothing) * smoothing;
  return targets;
}

bool LabelSmoothing::match(Event event, const State& /*state*/) const {
  return event == Event::before_loss || event == Event::after_loss;
}

void LabelSmoothing::apply(Event event, State& state) {
  const FieldKey key = hparams().target_key;
  if (event == Event::after_loss) {
    state.batch.set(key, std::exchange(original_, {}));
    return;
  }
  const ClassTargets targets = state.batch.class_targets(key);
  check_labels(targets.labels, state.outputs, hparams().target_key);
  const bool plain = targets.smoothing == 0 && targets.mixed.empty();
  original_ = plain ? Batch::Value(targets.labels) : Batch::Value(targets);
  state.batch.set(key, smooth_labels(targets, hparams().smoothing));
}

}  // namespace composer

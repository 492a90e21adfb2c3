#include <composer/algorithms/label_smoothing.h>

#include <utility>
#include <variant>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/base/error.h>
#include <composer/core/state.h>

namespace composer {
namespace {

// Probabilities are shaped like the logits. Other floats, such as the input, are no labels.
bool holds_labels(const Batch::Value& field, const Outputs& outputs) {
  if (!std::holds_alternative<at::Tensor>(field) && !std::holds_alternative<ClassTargets>(field)) {
    return false;
  }
  const at::Tensor& labels = detail::data_of(field);
  if (!labels.is_floating_point()) return true;
  for (const auto& [name, output] : outputs.all()) {
    if (output.sizes() == labels.sizes()) return true;
  }
  return false;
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
  if (const Batch::Value* field = detail::find_field(state.batch, key);
      field != nullptr && !holds_labels(*field, state.outputs)) {
    throw ConfigError(
        "label_smoothing.target_key: the batch field '{}' holds neither class indices nor class "
        "probabilities; name the field that does, or remove the algorithm",
        hparams().target_key);
  }
  const ClassTargets targets = state.batch.class_targets(key);
  const bool plain = targets.smoothing == 0 && targets.mixed.empty();
  original_ = plain ? Batch::Value(targets.labels) : Batch::Value(targets);
  state.batch.set(key, smooth_labels(targets, hparams().smoothing));
}

}  // namespace composer

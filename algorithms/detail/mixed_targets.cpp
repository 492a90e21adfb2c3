#include <composer/algorithms/detail/mixed_targets.h>

#include <string_view>
#include <variant>

#include <ATen/ATen.h>

#include <composer/algorithms/cutmix.h>
#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/mixup.h>
#include <composer/trainer/detail/forward_context.h>

namespace composer::detail {
namespace {

constexpr std::string_view partner_field = "partner_target";

Batch with_partner_targets(Batch batch, FieldKey key) {
  if (const auto* own = std::get_if<ClassTargets>(find_field(batch, key))) {
    ClassTargets partners = batch.class_targets(partner_field);
    partners.smoothing = own->smoothing;
    batch.set(key, partners);
  } else {
    batch.set(key, batch[partner_field]);
  }
  return batch;
}

template <class Mixer>
bool is_interpolating(const Algorithm& algorithm) {
  const auto* mixer = dynamic_cast<const Mixer*>(&algorithm);
  return mixer != nullptr && mixer->hparams().interpolate_loss;
}

bool interpolates(const Algorithm& algorithm) {
  return is_interpolating<MixUp>(algorithm) || is_interpolating<CutMix>(algorithm);
}

}  // namespace

void check_mixable(const Batch& batch, std::string_view algorithm) {
  for (const auto& [name, value] : batch.fields()) {
    const auto* features = std::get_if<KeyedJaggedTensor>(&value);
    if (features == nullptr || features->keys().empty()) continue;
    throw ConfigError("{} cannot mix the ids in the batch field '{}'; remove the algorithm",
                      algorithm, name);
  }
}

void mix_targets(Batch& batch, FieldKey key, const Pairing& pairing) {
  const auto* dense = std::get_if<at::Tensor>(find_field(batch, key));
  if (dense != nullptr && dense->is_floating_point()) {
    batch.set(key, mix_values(*dense, pairing));
  } else {
    batch.set(key, mix_labels(batch.class_targets(key), pairing));
  }
}

void add_partner_targets(Batch& batch, FieldKey key, const Pairing& pairing) {
  batch.set(partner_field, changed_field(batch, key, [&](const at::Tensor& targets) {
              return select_samples(targets, pairing.partners);
            }));
}

void interpolate_loss(State& state, FieldKey key, double share) {
  const Batch partners = with_partner_targets(state.batch, key);
  const NamedTensors own_weights = state.model->loss_weights(state.batch);
  const NamedTensors partner_weights = state.model->loss_weights(partners);
  const Autocast autocast(state);
  for (auto [name, term] : state.model->loss(state.outputs, partners)) {
    // The Trainer weights a microbatch by its own targets, of which more or fewer may count.
    if (const auto weight = own_weights.find(name); weight != own_weights.end()) {
      term = term * (partner_weights.at(name) / weight->second).nan_to_num(0, 0);
    }
    at::Tensor& own = state.loss_terms.at(name);
    own = own.mul(1 - share).add(term, share);
  }
}

std::optional<std::string> interpolation_conflict(const Algorithm& one, const Algorithm& other) {
  if (!interpolates(one) || !interpolates(other)) return std::nullopt;
  return "only one algorithm can interpolate the loss; set interpolate_loss to false in either";
}

}  // namespace composer::detail

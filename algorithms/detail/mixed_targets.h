// The two ways in which mixup and cutmix make the loss follow a mixed input.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/algorithms/mixing.h>
#include <composer/core/algorithm.h>
#include <composer/core/state.h>

namespace composer::detail {

/// Throws ConfigError if the batch has features of ids, which cannot follow the mixed targets.
void check_mixable(const Batch& batch, std::string_view algorithm);

/// Floating-point targets are mixed as values, and others as class labels.
void mix_targets(Batch& batch, FieldKey key, const Pairing& pairing);

/// Adds the partners' targets as a last field, which is thus cut into microbatches with the rest.
void add_partner_targets(Batch& batch, FieldKey key, const Pairing& pairing);

/// At after_loss: moves each term by `share` towards its value for the partners' targets.
void interpolate_loss(State& state, FieldKey key, double share);

/// Says why not, if both algorithms would interpolate the loss.
std::optional<std::string> interpolation_conflict(const Algorithm& one, const Algorithm& other);

}  // namespace composer::detail

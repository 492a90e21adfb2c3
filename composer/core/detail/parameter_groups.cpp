#include <composer/core/detail/parameter_groups.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {

std::vector<NamedParameter> distinct_parameters(const torch::nn::Module& network) {
  std::vector<NamedParameter> parameters;
  std::unordered_map<const c10::TensorImpl*, size_t> positions;
  for (const auto& item : network.named_parameters()) {
    if (!item->defined()) continue;
    const auto [position, is_new] =
        positions.emplace(item->unsafeGetTensorImpl(), positions.size());
    if (is_new) parameters.push_back({item.value()});
    parameters[position->second].names.push_back(item.key());
  }
  return parameters;
}

bool matches_any(const std::string& pattern, std::span<const std::string> names) {
  return std::ranges::any_of(names, [&](const auto& name) { return matches_glob(pattern, name); });
}

void check_patterns(const Optimizer::Patterns& patterns, std::span<const std::string> names,
                    std::string_view owner) {
  constexpr size_t most_shown = 8;
  for (const std::string& pattern : patterns.globs) {
    if (matches_any(pattern, names)) continue;
    throw ConfigError(
        "the pattern '{}' in {} matches no parameter; it must fit a whole name, "
        "and {} has: {}{}",
        pattern, patterns.key, owner,
        fmt::join(names.first(std::min(names.size(), most_shown)), ", "),
        names.size() > most_shown ? ", ..., " + names.back() : "");
  }
}

namespace {

// Which group a parameter belongs to. Groups are listed in this order.
struct Place {
  /// The position in `param_groups`.
  std::optional<size_t> entry;
  bool spared_decay = false;

  auto operator<=>(const Place&) const = default;
};

Place place_of(const NamedParameter& parameter, const Grouping& grouping) {
  const bool spared = !grouping.decay_norms_and_biases && parameter.value.dim() < 2;
  const auto matches = [&](const auto& pattern) { return matches_any(pattern, parameter.names); };
  for (size_t i = 0; i < grouping.param_groups.size(); ++i) {
    const ParameterGroupHparams& entry = grouping.param_groups[i];
    if (std::ranges::any_of(entry.match, matches)) return {i, spared && !entry.weight_decay};
  }
  return {std::nullopt, spared};
}

Rates rates_of(const Place& place, const Optimizer& optimizer) {
  Rates rates = optimizer.rates();
  if (place.entry) {
    const ParameterGroupHparams& entry = optimizer.grouping().param_groups[*place.entry];
    if (entry.lr) rates.lr = rates.initial_lr = *entry.lr;
    if (entry.weight_decay) rates.weight_decay = *entry.weight_decay;
  }
  if (place.spared_decay) rates.weight_decay = 0;
  return rates;
}

}  // namespace

std::vector<ParameterGroup> group_parameters(const torch::nn::Module& network,
                                             const Optimizer& optimizer, const LearnerRole& role) {
  std::vector<NamedParameter> own = distinct_parameters(network);
  std::erase_if(own, [&](const auto& it) { return role.trains && !role.trains(it.names); });
  std::vector<std::string> names;
  for (const NamedParameter& parameter : own) {
    names.insert(names.end(), parameter.names.begin(), parameter.names.end());
  }

  const Grouping& grouping = optimizer.grouping();
  const std::string owner = role.trains ? fmt::format("the learner '{}'", role.name) : "the model";
  for (const auto& entry : grouping.param_groups)
    check_patterns({"param_groups", entry.match}, names, owner);
  check_patterns(optimizer.patterns(), names, owner);

  std::map<Place, std::vector<Parameter>> places;
  for (const NamedParameter& parameter : own) {
    places[place_of(parameter, grouping)].push_back({parameter.names.front(), parameter.value});
  }
  for (size_t i = 0; i < grouping.param_groups.size(); ++i) {
    if (places.contains({i, false}) || places.contains({i, true})) continue;
    throw ConfigError(
        "the entry {} of param_groups is left without parameters, since the first match wins; "
        "move it before the broader entries",
        grouping.param_groups[i].match);
  }

  std::vector<ParameterGroup> groups;
  groups.reserve(places.size());
  for (auto& [place, parameters] : places) {
    groups.push_back({rates_of(place, optimizer), std::move(parameters)});
  }
  return groups;
}

}  // namespace composer::detail

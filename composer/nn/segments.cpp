#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/nn/layer.h>
#include <composer/nn/recompute.h>

namespace composer::nn {
namespace {

/// Depth first. A slot of a shared module comes once for each path to it.
void collect_slots(torch::nn::Module& parent, const std::string& prefix,
                   std::vector<Segment>& found) {
  auto* const owner = parent.as<Layer>();
  for (const auto& child : parent.named_children()) {
    const std::string path = prefix + child.key();
    if (owner != nullptr) {
      const auto slot = std::ranges::find(owner->slots(), child.key(), &Slot::name);
      if (slot != owner->slots().end()) found.push_back({path, &*slot});
    }
    collect_slots(*child.value(), path + ".", found);
  }
}

int64_t depth_of(const std::string& path) { return std::ranges::count(path, '.'); }

bool fits(const std::string& pattern, const std::string& path) {
  return depth_of(pattern) == depth_of(path) && composer::detail::matches_glob(pattern, path);
}

void require_match(const std::string& pattern, const std::vector<Segment>& slots) {
  constexpr size_t most_examples = 8;
  if (slots.empty()) {
    throw ConfigError(
        "recompute.checkpoints names slots, and this model has none; build it from "
        "composer::nn::Layer or composer::nn::Sequential, or remove recompute");
  }
  int64_t depth = 0;
  for (const Segment& slot : slots) {
    if (fits(pattern, slot.path)) return;
    depth = std::max(depth, std::min(depth_of(slot.path), depth_of(pattern)));
  }
  std::vector<std::string> examples;
  for (const Segment& slot : slots) {
    if (depth_of(slot.path) == depth && examples.size() < most_examples) {
      examples.push_back(slot.path);
    }
  }
  throw ConfigError(
      "recompute.checkpoints: '{}' matches no layer; use paths such as {}, where * stands for any "
      "text without a dot",
      pattern, fmt::join(examples, ", "));
}

}  // namespace

std::vector<Segment> find_segments(torch::nn::Module& network,
                                   const std::vector<std::string>& patterns) {
  std::vector<Segment> slots;
  collect_slots(network, "", slots);
  for (const std::string& pattern : patterns) require_match(pattern, slots);

  std::set<const Slot*> chosen;
  for (const Segment& slot : slots) {
    const auto names_it = [&](const std::string& pattern) { return fits(pattern, slot.path); };
    if (patterns.empty() ? slot.slot->is_segment() : std::ranges::any_of(patterns, names_it)) {
      chosen.insert(slot.slot);
    }
  }
  std::erase_if(slots, [&](const Segment& slot) { return !chosen.contains(slot.slot); });

  std::vector<Segment> segments;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (i > 0 && slots[i].path.starts_with(slots[i - 1].path + ".")) {
      throw ConfigError("recompute: the segment {} lies inside the segment {}; {} only one of them",
                        slots[i].path, slots[i - 1].path,
                        patterns.empty() ? "mark" : "let checkpoints match");
    }
    if (chosen.erase(slots[i].slot) > 0) segments.push_back(slots[i]);
  }
  return segments;
}

}  // namespace composer::nn

#include <composer/checkpoint/detail/state_patterns.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <composer/base/detail/text.h>

namespace composer::detail {
namespace {

/// Our prefixes, each with another way to write it.
constexpr auto aliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"", "state/"},
    {"model/", ""},
    {"learners/", "state/optimizers/"},
    {"time/", "state/timestamp/"},
    {"step/", "state/scaler/"},
});

}  // namespace

StatePatterns::StatePatterns(const std::vector<std::string>& patterns) {
  for (const std::string& text : patterns) patterns_.push_back({text});
}

bool StatePatterns::pick(const std::string& name) {
  if (patterns_.empty()) return false;
  std::vector<std::string> spellings{name};
  for (const auto& [ours, other] : aliases) {
    if (name.starts_with(ours)) spellings.push_back(std::string(other) + name.substr(ours.size()));
  }
  bool picked = false;
  for (Pattern& pattern : patterns_) {
    const auto matches = [&](const std::string& spelling) {
      return matches_glob(pattern.text, spelling) || matches_glob(pattern.text + "/*", spelling);
    };
    if (std::ranges::any_of(spellings, matches)) picked = pattern.used = true;
  }
  return picked;
}

std::vector<std::string> StatePatterns::unused() const {
  std::vector<std::string> texts;
  for (const auto& [text, used] : patterns_) {
    if (!used) texts.push_back(text);
  }
  return texts;
}

}  // namespace composer::detail

#include <composer/cli/report/layout.h>

#include <algorithm>
#include <initializer_list>

#include <composer/base/detail/text.h>

namespace composer::report {
namespace {

/// Takes up to `most` keys out of `keys`, those of the first pattern first.
std::vector<std::string> take(std::vector<std::string>& keys, size_t most,
                              std::initializer_list<const char*> patterns) {
  std::vector<std::string> taken;
  for (const char* pattern : patterns) {
    std::erase_if(keys, [&](const std::string& key) {
      if (taken.size() == most || !detail::matches_glob(pattern, key)) return false;
      taken.push_back(key);
      return true;
    });
  }
  return taken;
}

/// Puts `layer2` before `layer10`.
std::string with_padded_numbers(const std::string& key) {
  constexpr size_t width = 8;
  std::string padded;
  for (size_t start = 0; start < key.size();) {
    const size_t end = std::min(key.find_first_not_of("0123456789", start), key.size());
    const size_t digits = end - start;
    if (digits > 0 && digits < width) padded.append(width - digits, '0');
    padded.append(key, start, digits + 1);
    start = end + 1;
  }
  return padded;
}

std::vector<std::string> in_natural_order(const std::set<std::string>& keys) {
  std::multimap<std::string, std::string> ordered;
  for (const std::string& key : keys) ordered.emplace(with_padded_numbers(key), key);
  std::vector<std::string> sorted;
  sorted.reserve(keys.size());
  for (const auto& [padded, key] : ordered) sorted.push_back(key);
  return sorted;
}

}  // namespace

Layout lay_out(const std::set<std::string>& keys) {
  std::vector<std::string> rest = in_natural_order(keys);
  Layout layout;
  layout.topics = {
      {.title = "Loss",
       .keys = take(rest, 4, {"loss/train/total", "loss/*"}),
       .remedy = "It appears after the first logged batch.",
       .scored = true},
      {.title = "Metrics",
       .keys = take(rest, 12, {"metrics/eval/*", "metrics/*"}),
       .remedy = "Scores appear after the first evaluation.",
       .scored = true},
      {.title = "Learning rate",
       .keys = take(rest, 2, {"lr-*/group0", "lr-*"}),
       .remedy = "Train with the lr_monitor callback."},
      {.title = "Throughput",
       .keys = take(rest, 2, {"throughput/samples_per_sec", "throughput/tokens_per_sec"}),
       .remedy = "Train with the speed_monitor callback."}};
  for (const std::string& key : rest) {
    const size_t slash = key.find('/');
    layout.groups[slash == std::string::npos ? "other" : key.substr(0, slash)].push_back(key);
  }
  return layout;
}

}  // namespace composer::report

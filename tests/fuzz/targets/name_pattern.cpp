#include <composer/base/name_pattern.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

std::string with_doubled_braces(std::string_view text) {
  std::string doubled;
  for (const char c : text) doubled.append(c == '{' || c == '}' ? 2 : 1, c);
  return doubled;
}

bool check_name_pattern(std::string_view pattern) {
  const NameFields fields{.run_name = std::string(pattern.substr(0, 20)),
                          .time = Timestamp{.epoch = 3, .batch = 1234, .total_seconds = 0.1}};
  require(fill_name(with_doubled_braces(pattern), fields) == pattern, "any text can be escaped");
  require(fill_name("{run_name}", fields) == fields.run_name, "a value is not filled in again");
  const auto name = unless_refused<ConfigError>([&] { return fill_name(pattern, fields); });
  if (name) require(name->size() <= 1000 * pattern.size(), "a name stays in proportion");
  return name.has_value();
}

Seeds name_pattern_seeds() {
  return {"{run_name}/ep{epoch}-ba{batch:06d}", "{{rank}}{rank:x}", "{total_wct:.2f}{run_name:>9}"};
}

}  // namespace

const Target name_pattern_target{check_name_pattern, name_pattern_seeds};

}  // namespace composer::fuzz

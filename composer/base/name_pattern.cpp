#include <composer/base/name_pattern.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer {
namespace {

using Value = std::variant<std::string, int64_t, double>;
using Values = std::vector<std::pair<std::string_view, Value>>;

// Keeps a width such as `09999999d` from filling the memory.
constexpr size_t longest_format = 5;

Values values_of(const NameFields& fields) {
  const Placement& place = fields.placement;
  Values values{{"run_name", fields.run_name},
                {"rank", int64_t{place.rank}},
                {"local_rank", int64_t{place.local_rank}},
                {"world_size", int64_t{place.world_size}},
                {"local_world_size", int64_t{place.local_world_size}},
                {"node_rank", int64_t{place.node_rank}}};
  if (const auto& time = fields.time) {
    values.insert(values.end(), {{"iteration", time->iteration},
                                 {"epoch", time->epoch},
                                 {"batch", time->batch},
                                 {"batch_in_epoch", time->batch_in_epoch},
                                 {"sample", time->sample},
                                 {"sample_in_epoch", time->sample_in_epoch},
                                 {"token", time->token},
                                 {"token_in_epoch", time->token_in_epoch},
                                 {"total_wct", time->total_seconds},
                                 {"epoch_wct", time->epoch_seconds},
                                 {"batch_wct", time->batch_seconds}});
  }
  return values;
}

std::string fill_placeholder(std::string_view placeholder, const Values& values) {
  const std::string_view name = placeholder.substr(0, placeholder.find(':'));
  const std::string_view format = placeholder.substr(name.size());
  const auto found = std::ranges::find(values, name, &Values::value_type::first);
  if (found == values.end()) {
    std::vector<std::string_view> names;
    for (const auto& [known, value] : values) names.push_back(known);
    throw ConfigError("{{{}}} is no placeholder here; use one of: {}", name,
                      fmt::join(names, ", "));
  }
  try {
    if (format.size() > longest_format) throw fmt::format_error("it is too long");
    const std::string field = fmt::format("{{{}}}", format);
    return std::visit([&](const auto& value) { return fmt::format(fmt::runtime(field), value); },
                      found->second);
  } catch (const fmt::format_error&) {
    throw ConfigError("the format in {{{}}} does not work; write one like {{batch:06d}}",
                      placeholder);
  }
}

}  // namespace

std::string fill_name(std::string_view pattern, const NameFields& fields) {
  const Values values = values_of(fields);
  std::string name;
  for (std::string_view rest = pattern; !rest.empty();) {
    size_t used = 1;
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      name += rest.front();
      used = 2;
    } else if (const size_t end = rest.find('}'); rest.front() == '{' && end < rest.size()) {
      name += fill_placeholder(rest.substr(1, end - 1), values);
      used = end + 1;
    } else if (rest.front() == '{' || rest.front() == '}') {
      throw ConfigError("'{}' has a brace without its partner; double it to mean the brace itself",
                        pattern);
    } else {
      name += rest.front();
    }
    rest.remove_prefix(used);
  }
  return name;
}

}  // namespace composer

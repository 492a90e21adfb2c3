#include <composer/hparams/detail/diagnostics.h>

#include <algorithm>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr size_t longest_key = 200;
constexpr size_t longest_message = 2000;

std::string line_of(const Origin& origin, std::string_view key, std::string_view message) {
  std::string line;
  for (const std::string& part : {origin.to_string(), one_line(key, longest_key)}) {
    if (!part.empty()) line += part + ": ";
  }
  return line + one_line(message, longest_message);
}

}  // namespace

void Diagnostics::error(const Origin& origin, std::string_view key, std::string_view message) {
  if (errors_.size() == max_errors) {
    throw ConfigError("{}\nthere are more errors; fix these {} first", error_lines(), max_errors);
  }
  errors_.emplace_back(origin, line_of(origin, key, message));
  failed_keys_.emplace(key);
}

void Diagnostics::fatal(const Origin& origin, std::string_view key, std::string_view message) {
  error(origin, key, message);
  throw ConfigError("{}", error_lines());
}

void Diagnostics::notice(const Origin& origin, std::string_view key, std::string_view message) {
  notices_.push_back(line_of(origin, key, message));
}

void Diagnostics::charge(const Node& node, const Origin& origin, size_t depth) {
  if (depth > max_depth) {
    fatal(origin, "", fmt::format("values nest more than {} deep; flatten them", max_depth));
  }
  if (++values_ > max_values) {
    fatal(origin, "",
          fmt::format("there are more than {} values, counting each copy that an anchor, a "
                      "reference or inherits makes; use fewer",
                      max_values));
  }
  charge_text(node.key.size() + node.text.size(), origin);
  for (const Node& child : node.children) charge(child, origin, depth + 1);
}

void Diagnostics::charge_text(size_t bytes, const Origin& origin) {
  text_bytes_ += bytes;
  if (text_bytes_ <= max_text_bytes) return;
  fatal(origin, "",
        fmt::format("the text grows past {} when anchors and references are filled in; use fewer",
                    ByteSize{max_text_bytes}.to_string()));
}

std::vector<std::string> Diagnostics::finish() const {
  if (!errors_.empty()) throw ConfigError("{}", error_lines());
  return notices_;
}

std::string Diagnostics::error_lines() const {
  auto sorted = errors_;
  std::ranges::sort(sorted);
  std::string lines;
  for (const auto& [origin, line] : sorted) lines += (lines.empty() ? "" : "\n") + line;
  return lines;
}

}  // namespace composer::detail

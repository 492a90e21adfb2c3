#include <composer/hparams/detail/wording.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text.h>

namespace composer::detail {
namespace {

constexpr size_t longest_quote = 80;
constexpr size_t most_names = 24;

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(two_above, above);
    std::swap(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

std::string one_line(std::string_view text, size_t longest) {
  std::string line;
  for (const char byte : text) {
    if (line.size() >= longest && !continues_character(byte)) return line + "...";
    const auto code = static_cast<unsigned char>(byte);
    if (byte == '\n' || byte == '\t') {
      line += byte == '\n' ? "\\n" : "\\t";
    } else {
      line += code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, byte);
    }
  }
  return line;
}

std::string wrap(std::string_view text, std::string_view indent, size_t width) {
  const size_t room = width - std::min(indent.size(), width / 2);
  std::string lines;
  while (!text.empty()) {
    size_t end = std::min(text.find('\n'), text.size());
    if (end > room) end = std::min({end, text.rfind(' ', room), text.find(' ', room)});
    lines += fmt::format("{}{}\n", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string quote(std::string_view text) { return '\'' + one_line(text, longest_quote) + '\''; }

std::string either(std::span<const std::string> names) {
  if (names.size() < 2) return names.empty() ? "" : names.front();
  if (names.size() > most_names) {
    return fmt::format("{} or {} more", fmt::join(names.first(most_names), ", "),
                       names.size() - most_names);
  }
  return fmt::format("{} or {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> names) {
  if (word.size() > longest_quote) return std::nullopt;
  const std::string lower = to_lower(word);
  std::optional<std::string> best;
  size_t best_distance = 1 + std::max<size_t>(1, word.size() / 3);
  for (const std::string& name : names) {
    if (name.size() > 2 * longest_quote) continue;
    const size_t distance = edit_distance(lower, to_lower(name));
    if (distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  if (best || word.size() < 4) return best;
  // People also leave words out, as in `batch_size` for `train_batch_size`.
  const auto longer = std::ranges::find_if(names, [&](const std::string& name) {
    return to_lower(name).find(lower) != std::string::npos;
  });
  return longer == names.end() ? std::nullopt : std::optional(*longer);
}

std::string suggest(std::string_view word, std::span<const std::string> names) {
  if (const auto name = nearest(word, names)) return fmt::format("did you mean '{}'?", *name);
  return names.empty() ? "there is none to choose from" : "use " + either(names);
}

}  // namespace composer::detail

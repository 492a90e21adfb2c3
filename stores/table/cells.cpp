#include <composer/stores/table/cells.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <string>

#include <composer/base/detail/text.h>

namespace composer::detail {
namespace {

constexpr double no_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view no_break_space = "\u00a0";

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view take_digits(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

/// Appends the digits of `,234,567`. False if a group is not of three.
bool take_thousands(std::string_view& text, DecimalMark mark, std::string& digits) {
  const auto separators = std::to_array<std::string_view>(
      {mark == DecimalMark::point ? "," : ".", " ", no_break_space, "\u202f", "'", "\u2019"});
  for (const std::string_view separator : separators) {
    if (!text.starts_with(separator)) continue;
    if (digits.empty() || digits.size() > 3 || digits.front() == '0') return false;
    while (take_prefix(text, separator)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return false;
      digits += group;
    }
    break;
  }
  return true;
}

double truth_value(std::string_view cell) {
  const std::string word = to_lower(cell);
  if (word == "true") return 1;
  return word == "false" ? 0 : no_number;
}

}  // namespace

std::string_view unpadded(std::string_view cell) {
  cell = trim(cell);
  while (take_prefix(cell, no_break_space)) cell = trim(cell);
  while (cell.ends_with(no_break_space)) {
    cell = trim(cell.substr(0, cell.size() - no_break_space.size()));
  }
  return cell;
}

double cell_number(std::string_view cell, DecimalMark mark) {
  std::string_view rest = cell;
  const bool negative = take_prefix(rest, "-") || take_prefix(rest, "\u2212");
  if (!negative) take_prefix(rest, "+");
  std::string plain(take_digits(rest));
  if (!take_thousands(rest, mark, plain)) return no_number;
  if (take_prefix(rest, mark == DecimalMark::point ? "." : ",")) {
    plain.append(".").append(take_digits(rest));
  }
  if (plain.empty()) return truth_value(cell);
  if (!rest.empty() && rest.front() != 'e' && rest.front() != 'E') return no_number;
  plain += rest;

  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc() || end != plain.data() + plain.size()) return no_number;
  return negative ? -value : value;
}

}  // namespace composer::detail

#include <composer/hparams/detail/scalars.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <limits>
#include <set>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

bool read_boolean(std::string_view text) {
  constexpr auto trues = std::to_array<std::string_view>({"true", "t", "yes", "y", "on", "1"});
  constexpr auto falses = std::to_array<std::string_view>({"false", "f", "no", "n", "off", "0"});
  const std::string word = to_lower(text);
  if (std::ranges::count(trues, word) > 0) return true;
  if (std::ranges::count(falses, word) > 0) return false;
  throw ConfigError("{} is not a boolean; write true or false", quote(text));
}

std::string_view number_fix(std::string_view text, std::string_view usual) {
  const bool has_comma = text.find(',') != std::string_view::npos;
  return has_comma ? "write it without commas, like 1000 or 0.5" : usual;
}

double read_real(std::string_view text) {
  if (const auto number = parse_number(text)) return *number;
  throw ConfigError("{} is not a finite number; {}", quote(text),
                    number_fix(text, "write one like 0.1 or 1e-3"));
}

template <class Integer>
Integer read_integer(std::string_view text, std::string_view fix = "write one like 128") {
  const auto integer = parse_integer(text);
  if (integer && std::in_range<Integer>(*integer)) return static_cast<Integer>(*integer);
  using Limits = std::numeric_limits<Integer>;
  if (const auto number = parse_number(text); number && std::abs(*number) >= -1.0 * Limits::min()) {
    throw ConfigError("{} is too large; it must be from {} to {}", quote(text), Limits::min(),
                      Limits::max());
  }
  throw ConfigError("{} is not a whole number; {}", quote(text), number_fix(text, fix));
}

CountOrAuto read_count_or_auto(std::string_view text) {
  if (to_lower(text) == "auto") return {.automatic = true};
  return {.count = read_integer<int64_t>(text, "write one like 2, or auto")};
}

int64_t read_enumerator(const Type& type, std::string_view text) {
  if (const auto value = find_enumerator(type, text)) return *value;
  throw ConfigError("{} is not a valid value; use {}", quote(text), either(enumerators(type)));
}

/// With a point, so that every YAML reader takes it for a float.
std::string real_text(double value) {
  std::string text = fmt::format("{}", value);
  if (std::isfinite(value) && text.find('.') == std::string::npos) {
    text.insert(std::min(text.find('e'), text.size()), ".0");
  }
  return text;
}

std::string enumerator_text(Slot slot) {
  const int64_t value = slot.type->get(slot.address);
  for (const auto& entry : slot.type->names()) {
    if (entry.value == value) return std::string(entry.name);
  }
  return std::to_string(value);
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  const auto rounded = parse_number(text);
  if (!rounded || std::abs(*rounded) > 0x1p63) return std::nullopt;
  if (*rounded == 0) return 0;

  // A double holds too few digits, so the point is moved in the text.
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  std::string digits = *rounded < 0 ? "-" : "";
  auto whole_length = std::ssize(digits);
  bool before_point = true;
  for (const char c : mantissa) {
    before_point = before_point && c != '.';
    if (c < '0' || c > '9') continue;
    digits += c;
    if (before_point) ++whole_length;
  }
  if (mantissa.size() < text.size()) {
    whole_length += std::lround(parse_number(text.substr(mantissa.size() + 1)).value_or(0));
  }
  if (whole_length < 1 || digits.find_first_not_of('0', whole_length) != std::string::npos) {
    return std::nullopt;
  }
  digits.resize(whole_length, '0');
  int64_t value = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return result.ec == std::errc{} ? std::optional(value) : std::nullopt;
}

void parse_scalar(Slot slot, std::string_view text, std::optional<TimeUnit> bare_unit) {
  const std::string_view word = trim(text);
  switch (slot.type->shape) {
    case Shape::boolean:
      value_in<bool>(slot) = read_boolean(word);
      break;
    case Shape::int32:
      value_in<int>(slot) = read_integer<int>(word);
      break;
    case Shape::int64:
      value_in<int64_t>(slot) = read_integer<int64_t>(word);
      break;
    case Shape::real:
      value_in<double>(slot) = read_real(word);
      break;
    case Shape::path:
      value_in<std::filesystem::path>(slot) = expand_home(text);
      break;
    case Shape::time:
      value_in<Time>(slot) = Time::parse(word, bare_unit);
      break;
    case Shape::byte_size:
      value_in<ByteSize>(slot) = ByteSize::parse(word);
      break;
    case Shape::count_or_auto:
      value_in<CountOrAuto>(slot) = read_count_or_auto(word);
      break;
    case Shape::enumeration:
      slot.type->set(slot.address, read_enumerator(*slot.type, word));
      break;
    default:
      value_in<std::string>(slot) = text;
  }
}

std::string scalar_text(Slot slot) {
  switch (slot.type->shape) {
    case Shape::boolean:
      return value_in<bool>(slot) ? "true" : "false";
    case Shape::int32:
      return std::to_string(value_in<int>(slot));
    case Shape::int64:
      return std::to_string(value_in<int64_t>(slot));
    case Shape::real:
      return real_text(value_in<double>(slot));
    case Shape::path:
      return value_in<std::filesystem::path>(slot).string();
    case Shape::time:
      return value_in<Time>(slot).to_string();
    case Shape::byte_size:
      return value_in<ByteSize>(slot).to_string();
    case Shape::count_or_auto: {
      const CountOrAuto value = value_in<CountOrAuto>(slot);
      return value.automatic ? "auto" : std::to_string(value.count);
    }
    case Shape::enumeration:
      return enumerator_text(slot);
    default:
      return value_in<std::string>(slot);
  }
}

std::vector<std::string> enumerators(const Type& type) {
  std::vector<std::string> names;
  std::set<int64_t> seen;
  for (const auto& entry : type.names()) {
    if (seen.insert(entry.value).second) names.emplace_back(entry.name);
  }
  return names;
}

std::optional<int64_t> find_enumerator(const Type& type, std::string_view text) {
  const std::string word = to_lower(text);
  for (const auto& entry : type.names()) {
    if (to_lower(entry.name) == word) return entry.value;
  }
  return std::nullopt;
}

}  // namespace composer::detail

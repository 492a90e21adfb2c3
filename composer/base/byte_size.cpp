#include <composer/base/byte_size.h>

#include <array>
#include <cmath>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer {
namespace {

struct Unit {
  std::string_view name;
  int64_t bytes;
};

// `B` comes last, since it ends every other name.
constexpr auto units = std::to_array<Unit>({{"TB", 1'000'000'000'000},
                                            {"GB", 1'000'000'000},
                                            {"MB", 1'000'000},
                                            {"TiB", 1LL << 40},
                                            {"GiB", 1LL << 30},
                                            {"MiB", 1LL << 20},
                                            {"kB", 1'000},
                                            {"KiB", 1LL << 10},
                                            {"B", 1}});

}  // namespace

ByteSize ByteSize::parse(std::string_view text) {
  std::string number = detail::to_lower(detail::trim(text));
  double unit_bytes = 1;
  for (const Unit& unit : units) {
    if (!number.ends_with(detail::to_lower(unit.name))) continue;
    number.resize(number.size() - unit.name.size());
    unit_bytes = static_cast<double>(unit.bytes);
    break;
  }
  const auto count = detail::parse_number(detail::trim(number));
  if (!count || *count < 0 || *count * unit_bytes > 0x1p62) {
    throw ConfigError("'{}' is not a size; write it like 180MB or 1.5GiB", text);
  }
  return {std::llround(*count * unit_bytes)};
}

std::string ByteSize::to_string() const {
  for (const Unit& unit : units) {
    if (bytes != 0 && bytes % unit.bytes == 0) {
      return fmt::format("{}{}", bytes / unit.bytes, unit.name);
    }
  }
  return "0B";
}

std::string detail::format_bytes(double bytes) {
  for (const std::string_view unit : {"B", "kB", "MB", "GB", "TB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.3g} PB", bytes);
}

}  // namespace composer

#include <composer/stores/table/partitions.h>

#include <charconv>
#include <optional>

#include <arrow/util/uri.h>

namespace composer::detail {
namespace {

template <class Number>
std::optional<Number> parse(const std::string& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Partition partition_of(const std::string& text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return {arrow::null(), {}};
  if (text == "true" || text == "false") return {arrow::boolean(), int64_t{text == "true" ? 1 : 0}};
  if (const auto integer = parse<int64_t>(text)) return {arrow::int64(), *integer};
  // Without a point, the likes of `nan` and `1e5` are more likely names.
  const auto real = parse<double>(text);
  if (real && text.find('.') != std::string::npos) return {arrow::float64(), *real};
  return {arrow::utf8(), text};
}

}  // namespace

std::map<std::string, Partition> partitions_of(const std::filesystem::path& file) {
  std::map<std::string, Partition> partitions;
  for (const std::filesystem::path& folder : file.parent_path()) {
    const std::string_view name = folder.native();
    const size_t equals = name.find('=');
    if (equals == std::string::npos) continue;
    partitions[arrow::util::UriUnescape(name.substr(0, equals))] =
        partition_of(arrow::util::UriUnescape(name.substr(equals + 1)));
  }
  return partitions;
}

}  // namespace composer::detail

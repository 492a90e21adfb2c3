#include <composer/base/detail/store.h>

#include <algorithm>
#include <filesystem>

#include <composer/base/detail/local_store.h>
#include <composer/base/detail/remote_stores.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr std::string_view scheme_end = "://";

struct Url {
  /// Without a closing slash.
  std::string_view path;
  /// With its question mark.
  std::string_view query;
};

Url split_url(std::string_view url) {
  const size_t mark = std::min(url.find('?'), url.size());
  std::string_view path = url.substr(0, mark);
  while (path.ends_with('/') && !path.ends_with(scheme_end)) path.remove_suffix(1);
  return {path, url.substr(mark)};
}

}  // namespace

std::string Input::read_text(int64_t offset, int64_t count) {
  std::string text(count, '\0');
  read(offset, text);
  return text;
}

std::shared_ptr<Store> store_for(const std::string& location) {
  return is_url(location) ? remote_store(location) : local_store();
}

std::unique_ptr<Input> open_file(const std::string& location, const Progress& progress) {
  if (auto file = store_for(location)->open(location, progress)) return file;
  throw DataError("cannot read {}: there is no such file", display_location(location));
}

bool is_url(std::string_view location) {
  const size_t end = location.find(scheme_end);
  return end != std::string_view::npos && end > 0 && location.find('/') > end;
}

std::string join_location(std::string_view folder, std::string_view name) {
  if (!is_url(folder)) return std::filesystem::path(folder) / name;
  const auto [path, query] = split_url(folder);
  return fmt::format("{}/{}{}", path, name, query);
}

std::string parent_location(std::string_view location) {
  if (!is_url(location)) return std::filesystem::path(location).parent_path();
  const auto [path, query] = split_url(location);
  return fmt::format("{}{}", path.substr(0, path.rfind('/')), query);
}

std::string display_location(std::string_view location) {
  if (!is_url(location)) return std::string(location);
  std::string shown(split_url(location).path);
  const size_t host = shown.find(scheme_end) + scheme_end.size();
  const size_t at = shown.rfind('@', shown.find('/', host));
  if (at != std::string::npos && at >= host) shown.erase(host, at + 1 - host);
  return shown;
}

}  // namespace composer::detail

#include <composer/datasets/detail/source.h>

#include <system_error>
#include <utility>

#include <fmt/ranges.h>
#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/download.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_download_bytes = 256'000'000;

/// Fails before a download what would fail after it, without creating the folder.
void check_writable(const fs::path& folder) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder, ignored);
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) {
    existing = existing.parent_path();
  }
  if (::access((existing / ".").c_str(), W_OK) != 0) {
    throw DataError("cannot download into {}: {}", folder.string(), system_reason());
  }
}

}  // namespace

Locator::Locator(Source source, DataFiles options)
    : source_(std::move(source)),
      options_(std::move(options)),
      download_folder_(options_.datadir ? expand_home(options_.datadir->string())
                                        : cache_folder() / "datasets" / source_.name) {
  if (!options_.datadir && !source_.system_folder.empty()) {
    folders_.push_back(source_.system_folder);
  }
  // These come first since they name the dataset: MNIST's and Fashion-MNIST's files do not.
  for (const auto subfolder : source_.subfolders) folders_.push_back(download_folder_ / subfolder);
  folders_.push_back(download_folder_);
}

void Locator::download(std::span<const std::string> names, std::string_view wanted) const {
  try {
    if (!options_.download) throw DataError("download is false");
    fetch(names);
  } catch (const DataError& cause) {
    const std::vector<std::string> searched(folders_.begin(), folders_.end());
    throw DataError(
        "{}: cannot find {} in any of:\n  {}\nand {}; set datadir to the folder of the files, {}, "
        "or set use_synthetic: true to train on random data of the same shape",
        source_.name, wanted, fmt::join(searched, "\n  "), cause.what(),
        options_.download ? "set download_url to a mirror" : "set download: true");
  }
}

void Locator::fetch(std::span<const std::string> names) const {
  check_writable(download_folder_);
  std::string url = options_.download_url.value_or(std::string(source_.url));
  if (!url.ends_with('/')) url += '/';
  std::vector<std::string> contents;
  for (const std::string& name : names) {
    contents.push_back(download_checked(url + name, source_.md5_of.at(name), max_download_bytes));
  }
  for (size_t i = 0; i < names.size(); ++i) write_file(download_folder_ / names[i], contents[i]);
}

std::optional<fs::path> find_file(const fs::path& folder, std::string_view name) {
  for (const auto* suffix : {"", ".gz"}) {
    fs::path path = folder / std::string(name).append(suffix);
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path;
  }
  return std::nullopt;
}

}  // namespace composer::detail

#include <composer/base/detail/find_files.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <system_error>

#include <glob.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Spark and Hive keep their own records in `_SUCCESS`, `_temporary`, `.part-0.crc` and the like.
bool is_bookkeeping(const std::string& name) {
  return name.starts_with('_') || name.starts_with('.');
}

Paths matches_of(const fs::path& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&found, ::globfree);
  if (::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) != 0) return {};
  const auto is_unwanted = [&](const fs::path& name) {
    return is_bookkeeping(name) && std::count(pattern.begin(), pattern.end(), name) == 0;
  };
  Paths matches;
  for (const fs::path match : std::span(found.gl_pathv, found.gl_pathc)) {
    if (std::ranges::none_of(match, is_unwanted)) matches.push_back(match);
  }
  return matches;
}

/// `seen` keeps a link from leading into a folder again.
void add_files(const fs::path& path, const FileFilter& is_data, std::set<fs::path>& seen,
               Paths& files) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    if (is_data(path)) files.push_back(path);
    return;
  }
  if (!seen.insert(fs::canonical(path, ignored)).second) return;
  std::vector<std::string> names = store_for(path)->list(path);
  // A folder of several names must get the same one on every machine.
  std::ranges::sort(names);
  for (const std::string& name : names) {
    if (!is_bookkeeping(name)) add_files(path / name, is_data, seen, files);
  }
}

}  // namespace

Paths find_files(const fs::path& path, const FileFilter& is_data) {
  const fs::path root = expand_home(path.string());
  std::error_code ignored;
  const fs::file_status status = fs::status(root, ignored);
  if (fs::exists(status) && !fs::is_directory(status)) return {root};
  Paths files;
  std::set<fs::path> seen;
  for (const fs::path& match : fs::exists(status) ? Paths{root} : matches_of(root)) {
    add_files(match, is_data, seen, files);
  }
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  });
  const auto repeats = std::ranges::unique(files);
  files.erase(repeats.begin(), repeats.end());
  return files;
}

}  // namespace composer::detail

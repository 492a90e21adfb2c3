#include <composer/datasets/detail/recsys/data_root.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>
#include <system_error>

#include <glob.h>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/store.h>
#include <composer/datasets/detail/datadir.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Such as Spark's `_SUCCESS`, and checksums that start with a dot.
bool is_bookkeeping(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.starts_with('_');
}

/// `seen` keeps a link from leading into a folder again.
void add_folder(const fs::path& folder, const FileFilter& is_data, std::set<fs::path>& seen,
                Paths& files) {
  if (std::error_code ignored; !seen.insert(fs::canonical(folder, ignored)).second) return;
  for (const std::string& name : store_for(folder)->list(folder)) {
    const fs::path path = folder / name;
    if (is_bookkeeping(path)) continue;
    if (is_folder(path)) {
      add_folder(path, is_data, seen, files);
    } else if (is_data(path)) {
      files.push_back(path);
    }
  }
}

Paths matches_of(const fs::path& pattern) {
  if (std::error_code ignored; fs::exists(pattern, ignored)) return {pattern};
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&found, ::globfree);
  if (::glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) != 0) return {};
  Paths matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::erase_if(matches, is_bookkeeping);
  return matches;
}

Paths files_of(const fs::path& entry, const FileFilter& is_data) {
  Paths files;
  std::set<fs::path> seen;
  for (const fs::path& match : matches_of(expand_home(entry.string()))) {
    if (is_folder(match)) {
      add_folder(match, is_data, seen, files);
    } else {
      files.push_back(match);
    }
  }
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

}  // namespace

Paths data_files(std::string_view dataset, const RecsysFiles& files, const FileFilter& is_data) {
  constexpr std::string_view fix =
      "set it to a file, a folder or a pattern, or set use_synthetic: true to train on random data";
  if (files.data_root.empty()) throw ConfigError("{} needs data_root; {}", dataset, fix);
  Paths all;
  for (const fs::path& entry : files.data_root) {
    if (is_url(entry.string())) {
      throw ConfigError("{}: data_root is {}, but only local files are read; copy or mount them",
                        dataset, display_location(entry.string()));
    }
    const Paths found = files_of(entry, is_data);
    if (found.empty()) {
      throw DataError("{}: data_root is {}, where there is no data file; {}", dataset,
                      entry.string(), fix);
    }
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

}  // namespace composer::detail

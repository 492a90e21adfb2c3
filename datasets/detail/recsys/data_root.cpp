#include <composer/datasets/detail/recsys/data_root.h>

#include <map>
#include <system_error>

#include <composer/base/detail/store.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

/// Their samples would count twice, and be on both sides of a split by `offset` and `limit`.
void check_no_copies(const std::vector<fs::path>& paths) {
  std::map<fs::path, const fs::path*> by_unpacked_name;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    fs::path name = fs::absolute(path, ignored).lexically_normal();
    if (name.extension() == ".gz") name.replace_extension();
    const auto [entry, is_new] = by_unpacked_name.try_emplace(name, &path);
    if (is_new) continue;
    const fs::path& earlier = *entry->second;
    if (earlier.filename() == path.filename()) {
      throw DataError("data_root has {} twice; give entries that do not overlap", path.string());
    }
    throw DataError("data_root has both {} and {}; remove one, or use a pattern that fits only one",
                    path.string(), earlier.string());
  }
}

}  // namespace

std::vector<fs::path> data_files(std::string_view dataset, const RecsysFiles& files,
                                 const FileFilter& is_data) {
  constexpr std::string_view fix =
      "set it to a file, a folder or a pattern, or set use_synthetic: true to train on random data";
  if (files.data_root.empty()) throw ConfigError("{} needs data_root; {}", dataset, fix);
  std::vector<fs::path> all;
  for (const fs::path& entry : files.data_root) {
    if (is_url(entry.string())) {
      throw ConfigError("{}: data_root is {}, but only local files are read; copy or mount them",
                        dataset, display_location(entry.string()));
    }
    const std::vector<fs::path> found = find_files(entry, is_data);
    if (found.empty()) {
      throw DataError("{}: data_root is {}, where there is no data file; {}", dataset,
                      entry.string(), fix);
    }
    all.insert(all.end(), found.begin(), found.end());
  }
  check_no_copies(all);
  return all;
}

}  // namespace composer::detail

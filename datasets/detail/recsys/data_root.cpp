#include <composer/datasets/detail/recsys/data_root.h>

#include <composer/base/error.h>
#include <composer/base/store.h>

namespace composer::detail {

namespace fs = std::filesystem;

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
  return all;
}

}  // namespace composer::detail

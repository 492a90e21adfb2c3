#include <composer/datasets/detail/datadir.h>

#include <system_error>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path existing_datadir(std::string_view dataset, const std::optional<fs::path>& datadir) {
  constexpr std::string_view fix =
      "set it to the folder of the images, or set use_synthetic: true to train on random data of "
      "the same shape";
  if (!datadir) throw ConfigError("{} needs datadir; {}", dataset, fix);
  fs::path folder = expand_home(datadir->string());
  if (!is_folder(folder)) {
    throw DataError("{}: datadir is {}, which is not a folder; {}", dataset, folder.string(),
                    exists(folder) ? "set it to the folder that holds the images" : fix);
  }
  return folder;
}

}  // namespace composer::detail

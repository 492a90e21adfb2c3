#include <tests/fuzz/target.h>

#include <set>

#include <composer/base/detail/files.h>

namespace composer::fuzz {

namespace fs = std::filesystem;

Seeds files_in(const fs::path& folder, std::string_view extension) {
  std::set<fs::path> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == extension) paths.insert(entry.path());
  }
  require(!paths.empty(), "the folder of seeds has any");
  Seeds seeds;
  for (const fs::path& path : paths) seeds.push_back(detail::read_file(path, 1 << 20));
  return seeds;
}

}  // namespace composer::fuzz

#include <composer/base/detail/component.h>

#include <dlfcn.h>

#include <composer/base/error.h>

namespace composer::detail {

std::filesystem::path library_folder() {
  static const char in_this_library = 0;
  Dl_info library{};
  if (::dladdr(&in_this_library, &library) == 0) throw Error("cannot find composer's libraries");
  return std::filesystem::path(library.dli_fname).parent_path();
}

std::filesystem::path component_path(std::string_view name) {
  return library_folder() / fmt::format("libcomposer_{}.so", name);
}

Extensions load_component(const std::filesystem::path& path, std::string_view fix) {
  Extensions extensions;
  open_library(path, fix).add_extensions(extensions);
  return extensions;
}

}  // namespace composer::detail

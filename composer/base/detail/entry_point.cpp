#include <composer/base/detail/entry_point.h>

#include <dlfcn.h>

#include <composer/base/error.h>

namespace composer::detail {

const EntryPoint& open_library(const std::filesystem::path& path, std::string_view fix) {
  // The system would search its own folders for a bare name.
  void* library = ::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw ConfigError("cannot load {} ({}); {}", path.filename().string(), ::dlerror(), fix);
  }
  const auto find_entry =
      reinterpret_cast<const EntryPoint* (*)()>(::dlsym(library, "composer_entry_point"));
  if (find_entry == nullptr) {
    throw ConfigError("{} is not a component of composer; {}", path.string(), fix);
  }
  const EntryPoint& entry = *find_entry();
  if (entry.version != version) {
    throw ConfigError("{} was built for composer {}, and this is {}; {}", path.string(),
                      entry.version, version, fix);
  }
  return entry;
}

}  // namespace composer::detail

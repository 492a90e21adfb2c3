#include <composer/base/component.h>

#include <dlfcn.h>

#include <composer/base/error.h>

namespace composer {

std::filesystem::path component_path(std::string_view name) {
  static const char in_this_library = 0;
  Dl_info library{};
  if (::dladdr(&in_this_library, &library) == 0) throw Error("cannot find composer's libraries");
  return std::filesystem::path(library.dli_fname)
      .replace_filename(fmt::format("libcomposer_{}.so", name));
}

Extensions load_component(const std::filesystem::path& path, std::string_view fix) {
  // The system would search its own folders for a bare name.
  void* library = ::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw ConfigError("cannot load the component {} ({}); {}", path.filename().string(),
                      ::dlerror(), fix);
  }
  const auto entry_point =
      reinterpret_cast<const Component* (*)()>(::dlsym(library, "composer_component"));
  if (entry_point == nullptr) {
    throw ConfigError("{} is not a component of composer; {}", path.string(), fix);
  }
  const Component& component = *entry_point();
  if (component.version != version) {
    throw ConfigError("{} was built for composer {}, and this is {}; {}", path.string(),
                      component.version, version, fix);
  }
  Extensions extensions;
  component.add_extensions(extensions);
  return extensions;
}

}  // namespace composer

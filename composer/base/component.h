// A component is a shared library that is loaded when a run's own settings need it, so that other
// runs pay nothing for its dependencies. It has one entry point:
//
//     void add_extensions(composer::Extensions& extensions) { extensions.stores["s3"] = ...; }
//     COMPOSER_COMPONENT(add_extensions)
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/parquet.h>
#include <composer/base/record_file.h>
#include <composer/base/store.h>
#include <composer/base/table_file.h>
#include <composer/base/version.h>

namespace composer {

namespace detail {
struct GpuRuntime;
}

/// What a component adds.
struct Extensions {
  /// By the scheme of the URLs that they serve.
  std::map<std::string, std::shared_ptr<Store>> stores;
  TableReader table_reader = nullptr;
  ColumnarReader columnar_reader = nullptr;
  ParquetFormat parquet;
  const detail::GpuRuntime* gpu = nullptr;
};

/// What the entry point gives. `version` stays first in every release, and is checked first.
struct Component {
  std::string_view version;
  void (*add_extensions)(Extensions&);
};

/// The file of one of the project's own components, which is beside this library wherever it is.
COMPOSER_API std::filesystem::path component_path(std::string_view name);

/// Runs the library's code, and keeps it loaded for good: never take the path from a data file.
/// Throws ConfigError, with `fix` at its end, if it is missing or is not for this version.
COMPOSER_API Extensions load_component(const std::filesystem::path& path, std::string_view fix);

}  // namespace composer

#define COMPOSER_COMPONENT(add_extensions)                                             \
  extern "C" COMPOSER_API const ::composer::Component* composer_component() {          \
    static const ::composer::Component component{::composer::version, add_extensions}; \
    return &component;                                                                 \
  }

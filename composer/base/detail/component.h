// A component is a shared library that is loaded when a run's own settings need it, so that other
// runs pay nothing for its dependencies. It has one entry point:
//
//     void add_extensions(Extensions& extensions) { extensions.stores["s3"] = ...; }
//     COMPOSER_COMPONENT(add_extensions)
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <composer/base/detail/entry_point.h>
#include <composer/base/detail/parquet.h>
#include <composer/base/detail/record_file.h>
#include <composer/base/detail/store.h>
#include <composer/base/detail/table_file.h>
#include <composer/base/export.h>

namespace composer::detail {

struct GpuRuntime;

/// What a component adds.
struct Extensions {
  /// By the scheme of the URLs that they serve.
  std::map<std::string, std::shared_ptr<Store>> stores;
  TableReader table_reader = nullptr;
  ColumnarReader columnar_reader = nullptr;
  ParquetFormat parquet;
  const GpuRuntime* gpu = nullptr;
};

/// The folder of the project's libraries, wherever they have been put.
COMPOSER_API std::filesystem::path library_folder();

/// The file of one of the project's own components.
COMPOSER_API std::filesystem::path component_path(std::string_view name);

/// Throws as `open_library` does.
COMPOSER_API Extensions load_component(const std::filesystem::path& path, std::string_view fix);

}  // namespace composer::detail

#define COMPOSER_COMPONENT(add_extensions) COMPOSER_ENTRY_POINT(add_extensions, nullptr)

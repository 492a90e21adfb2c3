#pragma once

#include <composer/base/detail/component.h>

namespace composer::detail {

/// The readers and writers that need Apache Arrow. Throws ConfigError if this build lacks them.
inline const Extensions& table_component() {
  static const Extensions readers = load_component(
      component_path("table_reader"),
      "for tables, install Apache Arrow with Parquet (conda-forge's libarrow and libparquet) and "
      "build composer again");
  return readers;
}

}  // namespace composer::detail

#pragma once

#include <filesystem>

#include <composer/base/detail/component.h>

namespace composer::test {

/// Decorates a case or a suite, which is skipped without `what`. CTest then shows its file as
/// skipped, unless another case there fails.
struct Needs {
  const char* what;
  bool is_present;

  template <class Tests>
  void fill(Tests& tests) const {
    if (is_present) return;
    tests.m_skip = true;
    tests.m_description = what;
  }
};

inline Needs needs_tables() {
  return {"Apache Arrow with Parquet",
          std::filesystem::exists(detail::component_path("table_reader"))};
}

}  // namespace composer::test

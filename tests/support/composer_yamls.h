#pragma once

#include <filesystem>

#include <tests/support/needs.h>

namespace composer::test {

/// MosaicML's own files, which are not ours to ship.
inline const std::filesystem::path composer_yamls = "../shared/composer-yamls/models";

inline Needs needs_composer_yamls() {
  return {"Composer's YAML files", std::filesystem::exists(composer_yamls)};
}

}  // namespace composer::test

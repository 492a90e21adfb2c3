// The tiny tokenizers of scripts/record/tiny_tokenizers.py.
#pragma once

#include <filesystem>
#include <string>

#include <composer/base/detail/files.h>

namespace composer::test {

inline const std::filesystem::path tiny_tokenizers = "tests/tokenizers/recorded";

inline std::string recorded_file(const std::string& name) {
  return detail::read_file(tiny_tokenizers / name, 1 << 20);
}

}  // namespace composer::test

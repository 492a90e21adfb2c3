// Text for datasets, with the tokenizer `bytes`, whose ids can be read back as characters.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/datasets/text_mixins.h>

#include <tests/support/test.h>

namespace composer::test {

using Rows = std::vector<std::string>;

/// See scripts/record/text_files.py.
inline const std::filesystem::path recorded_texts = "tests/datasets/texts";

struct TextFolder : TemporaryFolder {
  TextFiles at(const std::filesystem::path& data, const std::string& split = "train") const {
    return {.datadir = {data}, .split = split, .tokenizer_name = "bytes", .cache_dir = cache()};
  }
  TextFiles file(std::string_view name, std::string_view bytes) const {
    return at(write(name, bytes));
  }
  std::filesystem::path cache() const { return *this / ".cache"; }
};

/// Padding is `_`, the begin id `^`, the end id `$`, the mask `?` and an ignored label `-`.
inline Rows rows_of(const at::Tensor& ids) {
  Rows rows(ids.size(0));
  const auto values = ids.accessor<int64_t, 2>();
  for (int64_t row = 0; row < ids.size(0); ++row) {
    for (int64_t i = 0; i < ids.size(1); ++i) {
      const int64_t id = values[row][i];
      rows[row] += id == -100 ? '-' : id < 4 ? "_^$?"[id] : static_cast<char>(id - 4);
    }
  }
  return rows;
}

/// A field of small numbers, as digits.
inline Rows digits_of(const at::Tensor& values) {
  return rows_of(values.to(at::kLong).add(4 + '0'));
}

}  // namespace composer::test

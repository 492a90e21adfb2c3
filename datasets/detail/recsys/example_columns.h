// Examples as parsers collect them, before they are tensors.
#pragma once

#include <cstdint>
#include <vector>

namespace composer::detail {

/// One id feature of many samples.
struct Bags {
  std::vector<int64_t> ids;
  std::vector<int64_t> lengths;
};

/// The fields of core/feature_layout.h. Numbers are in rows, one after another.
struct ExampleColumns {
  int64_t samples = 0;
  std::vector<float> dense;
  std::vector<float> binary;
  std::vector<Bags> sparse;
  std::vector<float> labels;
  std::vector<float> weights;
};

}  // namespace composer::detail

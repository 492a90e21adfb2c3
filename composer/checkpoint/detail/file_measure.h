#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <composer/checkpoint/detail/manifest.h>

namespace composer::detail {

/// Works out what a manifest says of a file, in one pass over its bytes.
class FileMeasure {
 public:
  void add(std::string_view bytes);
  Manifest::File result() const;

 private:
  int64_t bytes_ = 0;
  std::vector<uint32_t> block_sums_;
};

}  // namespace composer::detail

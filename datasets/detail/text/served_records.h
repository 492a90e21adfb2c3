#pragma once

#include <cstdint>
#include <vector>

#include <composer/datasets/holdout.h>

namespace composer::detail {

/// The records that a Holdout leaves, in their order. It takes memory only for those held out.
class ServedRecords {
 public:
  ServedRecords(const Holdout& holdout, int64_t total);

  int64_t size() const { return size_; }
  int64_t operator[](int64_t index) const;

 private:
  int64_t size_;
  bool serves_held_;
  /// Sorted.
  std::vector<int64_t> held_;
};

}  // namespace composer::detail

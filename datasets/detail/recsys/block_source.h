#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <composer/core/batch.h>
#include <composer/core/feature_layout.h>

namespace composer::detail {

/// Files whose samples are read a block at a time, in any order. A block of a few megabytes is
/// best, since two shuffle windows of them are held decoded.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  /// The samples of each block, in the files' order. A block may be empty.
  virtual std::vector<int64_t> block_sizes() const = 0;
  /// All samples of a block, on the CPU. Every block has the same fields, each a tensor or a keyed
  /// jagged tensor of int64 ids, with or without float32 weights. Runs on several threads at once.
  /// Throws DataError, with the file and the place in it.
  virtual Batch read(int64_t block) const = 0;

  virtual FeatureLayout layout() const = 0;
  /// What is allowed but may be a mistake, if anything: a clause for the dataset's summary.
  virtual std::string doubt() const { return {}; }
  /// Adapts to the model, or throws ConfigError: see `check_features`. It may be called again, but
  /// never during a `read`.
  virtual void use_features(const FeatureLayout& needed) = 0;
};

}  // namespace composer::detail

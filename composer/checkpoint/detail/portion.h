// Writes a checkpoint in parts: each rank its own files, and then rank 0 the manifest.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/core/stateful.h>

namespace composer::detail {

/// What one rank writes. Only rank 0 has tensors that are neither shards nor parts of tables.
struct Portion {
  /// As in a Shard.
  struct Cut {
    int64_t whole_rows = 0;
    int64_t dimension = 0;
    int64_t blocks = 1;
  };
  /// Where a part of an embedding table's tensor lies in the whole.
  struct Box {
    std::vector<int64_t> whole_shape;
    std::vector<int64_t> offset;
  };

  NamedTensors tensors;
  /// For each shard among them.
  std::map<std::string, Cut> cuts;
  int rank = 0;
  /// How many ranks the shards are divided among.
  int degree = 1;
  /// For each part of a table among the tensors.
  std::map<std::string, Box> boxes;
  /// Whether other ranks than the first have such parts.
  bool tables_are_spread = false;
};

/// Returns when the files are durable, with a receipt for them that can be sent to rank 0.
COMPOSER_API std::string write_portion(const std::string& folder, const Portion& portion);

/// The manifest of rank 0's portion and its fellows, given their receipts in the order of ranks.
/// Throws DataError if the ranks' shards do not belong together.
COMPOSER_API Manifest make_manifest(const CheckpointInfo& info, const Portion& first,
                                    std::span<const std::string> receipts);

void write_manifest(const std::string& folder, const Manifest& manifest);

}  // namespace composer::detail

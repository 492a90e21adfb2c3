// The table of contents of a checkpoint. docs/checkpoints.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <c10/core/ScalarType.h>

#include <composer/base/error.h>
#include <composer/base/export.h>
#include <composer/base/time.h>

namespace composer::detail {

inline constexpr int checkpoint_format_version = 1;
inline constexpr int64_t max_manifest_bytes = int64_t{64} << 20;
inline constexpr int64_t max_tensor_pieces = 4096;
/// A file has a checksum for each block of this size, so that a part of it can be verified alone.
inline constexpr int64_t checksum_block_bytes = int64_t{8} << 20;

/// A checkpoint with a file that is missing or has changed, as opposed to one that is out of reach.
class COMPOSER_API DamagedCheckpoint : public DataError {
 public:
  using DataError::DataError;
};

/// What a checkpoint says of itself and its run.
struct CheckpointInfo {
  /// Of its folder, when it was saved.
  std::string name;
  std::string run_name;
  std::string run_id;
  uint64_t seed = 0;
  /// How many processes the run had.
  int64_t ranks = 1;
  Timestamp time;
  /// The resolved hparams, as YAML.
  std::string hparams;
  /// The hparams of the algorithms that the weights need, as YAML, by name.
  std::map<std::string, std::string> surgery;
  /// Those of the training data. See Dataset::conventions.
  std::map<std::string, std::vector<std::string>> conventions;
  /// The finite results of evaluating these very weights, as in `metrics/eval/Accuracy`.
  std::map<std::string, double> scores;

  /// In seconds since 1970, UTC.
  int64_t saved_at = 0;
  /// Orders the checkpoints of a folder, as clocks and file times cannot be trusted to.
  int64_t sequence = 0;
  /// Never pruned.
  bool permanent = false;
  bool weights_only = false;
  /// Its last loss was not finite.
  bool diverged = false;

  bool operator==(const CheckpointInfo&) const = default;
};

struct Manifest {
  struct File {
    int64_t bytes = 0;
    uint32_t crc32c = 0;
    /// Of each block, if it has several. A manifest may leave them out.
    std::vector<uint32_t> block_crc32c;

    bool operator==(const File&) const = default;
  };
  /// A box of a tensor, which `file` holds under `key`.
  struct Piece {
    std::string file;
    std::string key;
    std::vector<int64_t> offset;
    std::vector<int64_t> shape;

    bool operator==(const Piece&) const = default;
  };
  /// Its pieces cover it exactly.
  struct Tensor {
    c10::ScalarType dtype = c10::kFloat;
    std::vector<int64_t> shape;
    std::vector<Piece> pieces;

    bool operator==(const Tensor&) const = default;
  };

  CheckpointInfo info;
  std::map<std::string, File> files;
  std::map<std::string, Tensor> tensors;

  bool operator==(const Manifest&) const = default;
};

COMPOSER_API std::string manifest_text(const Manifest& manifest);

/// Throws DamagedCheckpoint, naming `file`; or DataError if the format is a later release's.
COMPOSER_API Manifest parse_manifest(std::string_view text, std::string_view file);

}  // namespace composer::detail

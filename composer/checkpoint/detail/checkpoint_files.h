#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/stored_tensors.h>

namespace composer::detail {

/// The files in a checkpoint's folder. Whatever is read of them is verified, in the blocks that
/// have checksums, and damage throws DamagedCheckpoint.
class CheckpointFiles final : public StoredTensors {
 public:
  CheckpointFiles(std::string folder, Manifest manifest, Progress progress);

  const Manifest& manifest() const { return manifest_; }
  std::string fingerprint() const override;
  /// Checks one of several equal shares of all the blocks.
  void verify(int part, int parts);

 private:
  const Manifest::Tensor& describe(const std::string& name) const override;
  int64_t locate(const Manifest::Piece& piece, at::ScalarType type) override;
  Input& open(const std::string& file) override;

  Manifest manifest_;
  Progress progress_;
  /// All by the file's name.
  std::map<std::string, std::vector<uint32_t>> block_sums_;
  std::map<std::string, std::unique_ptr<Input>> open_;
  std::map<std::string, std::map<std::string, FiledTensor>> headers_;
};

/// Reads what `options` ask for. Of the tensors in `rows`, only those rows.
Checkpoint read_folder(const std::shared_ptr<CheckpointFiles>& files, const ReadOptions& options,
                       RowsByName rows = {});

/// Opens a file of a checkpoint. Throws DamagedCheckpoint if it is missing.
std::unique_ptr<Input> open_part(const std::string& folder, std::string_view name,
                                 const Progress& progress);

}  // namespace composer::detail

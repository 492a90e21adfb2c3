// Reads and writes one checkpoint: a folder, at a path or URL, of safetensors files and a manifest.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/base/share.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/core/stateful.h>

namespace composer::detail {

class StoredTensors;

/// Sets the model's tensors apart from the rest of a run's state.
inline constexpr std::string_view model_prefix = "model/";

struct Checkpoint {
  /// As messages show it.
  std::string location;
  /// Unset for a bare file of weights.
  std::optional<CheckpointInfo> info;
  /// On the CPU, under the names of `Trainer::save_state`.
  NamedTensors tensors;
  /// For a rank of a sharded run, those of the tensors that are only its rows, and among how many
  /// ranks they are divided.
  std::map<std::string, Share> rows;
  int degree = 1;
  /// Has the values of the tensors that were deferred, and that are meta tensors above.
  std::shared_ptr<StoredTensors> storage;
};

/// Which tensors stay in storage, until `load_weights` or `write_weights` streams them.
enum class Deferral : uint8_t { none, tables, all };

struct ReadOptions {
  /// Reads and verifies only the model's tensors.
  bool weights_only = false;
  Progress progress;
  Deferral defer = Deferral::none;
  /// If anything is deferred, checks all of a checkpoint's files now, which are then read twice.
  bool verify = false;
};

/// The checkpoint's folder that the location is or leads to: it may be a pointer such as `latest`,
/// or the folder that holds `latest`. Unset if it is any other file. Throws if nothing is there.
COMPOSER_API std::optional<std::string> find_checkpoint(const std::string& location);

/// Reads what `find_checkpoint` finds, or else a file of safetensors or of `torch.save`. It runs no
/// code. Throws DamagedCheckpoint if a checksum does not match.
COMPOSER_API Checkpoint read_checkpoint(const std::string& location,
                                        const ReadOptions& options = {});

COMPOSER_API Manifest read_manifest(const std::string& folder);

/// Writes the files, with the manifest last. The tensors are not copied whole.
COMPOSER_API void write_checkpoint(const std::string& folder, const CheckpointInfo& info,
                                   const NamedTensors& tensors);

/// Writes the model's tensors as safetensors, and finishes the file, which errors call `name`.
/// Deferred matrices are not read whole.
COMPOSER_API void write_weights(Output& file, std::string_view name, const Checkpoint& checkpoint);

/// The tensors whose names start with the prefix, without it.
COMPOSER_API NamedTensors tensors_under(std::string_view prefix, const NamedTensors& tensors);

}  // namespace composer::detail

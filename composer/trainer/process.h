#pragma once

#include <optional>

#include <composer/base/byte_size.h>
#include <composer/base/export.h>
#include <composer/base/placement.h>
#include <composer/hparams/schema.h>

namespace composer {

class ProcessGroup;

/// Settings that hold for the whole process, and so for every Trainer in it.
struct COMPOSER_API ProcessHparams {
  std::optional<int> num_threads;
  std::optional<ByteSize> memory_limit;
  std::optional<ByteSize> gpu_memory_limit;
  bool deterministic_mode = false;
  std::optional<bool> allow_tf32;
  std::optional<bool> cuda_kernels;
  /// Keep freed tensor memory for the next step. In YAML it follows `fast_paths`.
  bool reuse_memory = true;

  void describe(Schema& s);
};

/// Gives an application the CLI's speed: installs the caching allocator and sets the thread
/// count. Call it from the thread that will train. The library never calls it on its own.
/// The ranks of one machine divide its CPUs and memory. It also sets LibTorch's flags for
/// determinism, cuDNN and TF32. Throws ConfigError if `placement` has not counted those ranks.
COMPOSER_API void configure_process(const ProcessHparams& hparams = {},
                                    const Placement& placement = {});

/// The same, as a collective. Ranks that are bound to CPUs of their own do not divide them further.
COMPOSER_API void configure_process(const ProcessHparams& hparams, ProcessGroup& group);

}  // namespace composer

#pragma once

#include <cstdint>

#include <composer/datasets/detail/text/reading.h>
#include <composer/datasets/glue.h>

namespace composer::detail {

/// A task as it is published, in the benchmark's own TSV files and on the Hugging Face hub.
struct GlueSource {
  /// The benchmark's name for its folder.
  const char* folder;
  Reading reading;
  int64_t train_size;
  int64_t validation_size;
  int64_t test_size;
};

GlueSource source_of(GlueTask task);

}  // namespace composer::detail

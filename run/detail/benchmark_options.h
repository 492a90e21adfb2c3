#pragma once

#include <composer/base/error.h>
#include <composer/run/benchmark.h>

namespace composer::detail {

/// Throws ConfigError if this many ranks cannot run the benchmark. It needs none of them started.
inline void check_benchmark_options(const BenchmarkHparams& hparams, int ranks) {
  validated(hparams);
  if (hparams.forward_only && ranks > 1) {
    throw ConfigError("inference is timed in one process; remove -n or --forward-only");
  }
}

}  // namespace composer::detail

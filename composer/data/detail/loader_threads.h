#pragma once

#include <algorithm>

#include <composer/base/detail/machine.h>
#include <composer/data/detail/loader.h>

namespace composer::detail {

/// The threads with which a Loader reads `dataset` for `device`.
inline int loader_threads(const LoaderHparams& hparams, const Dataset& dataset, at::Device device) {
  constexpr int default_threads = 8;
  // On a CPU the step uses every core, so a thread that only copies would gain nothing.
  const bool pays = !dataset.in_memory() || !device.is_cpu() || hparams.timeout > 0;
  const int wanted = hparams.num_workers.value_or(pays ? default_threads : 0);
  return std::min(wanted, dataset.size() ? available_cpus() : 1);
}

}  // namespace composer::detail

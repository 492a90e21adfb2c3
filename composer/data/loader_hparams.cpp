#include <composer/data/loader_hparams.h>

namespace composer {

void LoaderHparams::describe(Schema& s) {
  s.field("num_workers", num_workers,
          "Loader threads, at most one per CPU; data on the GPU takes none. Unset: none for data "
          "in memory when training on a CPU, and otherwise 8")
      .at_least(0);
  s.field("prefetch_factor", prefetch_factor, "Batches made ahead by each thread, within 512 MiB")
      .at_least(1);
  s.field("persistent_workers", persistent_workers, "Keep Python's workers between epochs")
      .no_effect("loader threads cost nothing to start");
  s.field("pin_memory", pin_memory, "Page-lock batches that are going to a GPU");
  s.field("timeout", timeout, "Seconds to wait for a batch before failing; 0 waits for ever")
      .at_least(0)
      .at_most(1e9);
  s.check(timeout == 0 || num_workers != 0, "timeout",
          "needs a loader thread to wait for; raise num_workers, or set timeout to 0");
}

}  // namespace composer

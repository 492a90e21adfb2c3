#include <composer/callbacks/registry.h>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/loggers/in_memory.h>
#include <composer/callbacks/loggers/jsonl.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/callbacks/speed_monitor.h>

namespace composer {

void register_callbacks(Registry& registry) {
  registry.add<CheckpointSaver>();
  registry.add<LRMonitor>();
  registry.add<SpeedMonitor>();

  registry.add<InMemoryLogger>();
  registry.add<JsonlLogger>();
  registry.add<ProgressBar>();

  for (const char* name : {"early_stopper", "export_for_inference", "grad_monitor",
                           "image_visualizer", "memory_monitor", "mlperf", "threshold_stopper"}) {
    registry.add_unsupported(Callback::kind, name, "this version lacks it; remove it");
  }
  for (const char* name : {"file", "object_store", "tensorboard", "wandb"}) {
    registry.add_unsupported(Logger::kind, name, "this version lacks it; use jsonl");
  }
}

}  // namespace composer

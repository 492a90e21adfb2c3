#include <composer/callbacks/registry.h>

#include <composer/callbacks/activation_monitor.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/early_stopper.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/generate.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/image_visualizer.h>
#include <composer/callbacks/loggers/console.h>
#include <composer/callbacks/loggers/file.h>
#include <composer/callbacks/loggers/in_memory.h>
#include <composer/callbacks/loggers/jsonl.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/callbacks/loggers/tensorboard.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/callbacks/memory_monitor.h>
#include <composer/callbacks/nan_monitor.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/callbacks/optimizer_monitor.h>
#include <composer/callbacks/profiler.h>
#include <composer/callbacks/runtime_estimator.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/callbacks/system_metrics_monitor.h>
#include <composer/callbacks/threshold_stopper.h>

namespace composer {
namespace {

void explain_missing_callbacks(Registry& registry) {
  const auto explain = [&](std::string_view name, std::string_view reason) {
    registry.add_unsupported(Callback::kind, name, reason);
  };
  explain("free_outputs", "outputs are freed before each forward pass, and no sooner; remove it");
  explain("load_checkpoint", "loading is the Trainer's job; set load_path");
  explain("memory_snapshot", "it needs Python's CUDA tools; use memory_monitor or the profiler");
  explain("mlperf", "this version writes no MLPerf logs; threshold_stopper stops at a target");
  explain("oom_observer", "it needs Python's CUDA tools; use memory_monitor or the profiler");
}

void explain_missing_loggers(Registry& registry) {
  const auto explain = [&](std::string_view name, std::string_view reason) {
    registry.add_unsupported(Logger::kind, name, reason);
  };
  explain("cometml", "composer has no client for Comet; use mlflow or tensorboard");
  explain("mosaicml", "it reports to MosaicML's platform through its Python SDK; remove it");
  explain("neptune", "composer has no client for Neptune; use mlflow or tensorboard");
  explain("object_store",
          "checkpoints go straight to a store; set save_folder to s3://BUCKET/PATH");
  explain("slack", "composer posts no messages; have a script follow metrics.jsonl");
  explain("wandb",
          "composer has no client for W&B; use the tensorboard logger, and upload its folder with "
          "`wandb sync`");
}

}  // namespace

void register_callbacks(Registry& registry) {
  registry.add<ActivationMonitor>();
  registry.add<CheckpointSaver>();
  registry.add<EarlyStopper>();
  registry.add<ExportForInference>();
  registry.add<Generate>();
  registry.add<GradMonitor>();
  registry.add<ImageVisualizer>();
  registry.add<LRMonitor>();
  registry.add<MemoryMonitor>();
  registry.add<NaNMonitor>();
  registry.add<NormMonitor>();
  registry.add<OptimizerMonitor>();
  registry.add<Profiler>();
  registry.add<RuntimeEstimator>();
  registry.add<SpeedMonitor>();
  registry.add<SystemMetricsMonitor>();
  registry.add<ThresholdStopper>();

  registry.add<CyclicSchedule>();
  registry.add<JsonTraceHandler>();

  registry.add<ConsoleLogger>();
  registry.add<FileLogger>();
  registry.add<InMemoryLogger>();
  registry.add<JsonlLogger>();
  registry.add<ProgressBar>();
  registry.add<TensorBoardLogger>();

  explain_missing_callbacks(registry);
  explain_missing_loggers(registry);
}

}  // namespace composer

#include <composer/run/detail/steps_only.h>

#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/generate.h>
#include <composer/callbacks/image_visualizer.h>
#include <composer/callbacks/stopper.h>
#include <composer/models/hugging_face.h>

namespace composer::detail {
namespace {

/// These would end the steps early, or replace a real run's files with a benchmark's.
bool spoils_benchmark(const Choice<Callback>& callback) {
  return callback.find<MonitoredMetric>() != nullptr ||
         callback.name() == ExportForInference::info.name ||
         callback.name() == Generate::info.name || callback.name() == ImageVisualizer::info.name ||
         callback.name() == Profiler::info.name;
}

}  // namespace

void reduce_to_steps(RunHparams& run, int64_t steps) {
  run.val_dataset = {};
  run.evaluators.clear();
  run.eval_train_batches = 0;
  std::erase_if(run.callbacks, spoils_benchmark);
  run.profiler.reset();
  run.loggers.clear();
  run.drop_savers();
  run.load_object_store.reset();
  // The named model's config.json still gives the sizes.
  if (auto* named = run.model.find<HuggingFaceOptions>()) named->use_pretrained = false;
  run.console = {.progress_bar = false, .log_to_console = false};

  TrainerHparams& trainer = run.trainer;
  trainer.load = {};

  trainer.scale_schedule_ratio = 1;
  // The unit must stay one that the schedules' own times convert to.
  const TimeUnit unit = trainer.max_duration->unit;
  if (unit == TimeUnit::sample) {
    trainer.max_duration->value = steps * *trainer.train_batch_size;
  } else if (unit != TimeUnit::token) {
    trainer.max_duration = Time{static_cast<double>(steps), TimeUnit::batch};
  }
}

}  // namespace composer::detail

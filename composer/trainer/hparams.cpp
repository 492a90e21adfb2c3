#include <composer/trainer/hparams.h>

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <utility>

#include <composer/trainer/detail/mesh.h>

namespace composer {
namespace {

bool unit_is(const std::optional<Time>& time, std::initializer_list<TimeUnit> units) {
  return time && std::ranges::find(units, time->unit) != units.end();
}

void describe_subset(Schema& s, std::string_view key, auto& batches, std::string_view help) {
  s.field(key, batches, help).at_least(-1);
  s.check(batches != 0, key, "would leave no batches; use -1 for all of them");
}

void describe_training(Schema& s, TrainerHparams& h) {
  s.field("max_duration", h.max_duration, "How long to train, in ep, ba, sp, tok or iter")
      .bare_unit(TimeUnit::epoch)
      .above(0);
  s.field("train_batch_size", h.train_batch_size, "Samples in each update").at_least(1);
  s.field("grad_accum", h.grad_accum,
          "Microbatches in each batch; auto adds more when memory runs out")
      .at_least(1);
  s.field("device_train_microbatch_size", h.device_train_microbatch_size,
          "Samples in each microbatch; auto halves them when memory runs out")
      .at_least(1);
  describe_subset(s, "train_subset_num_batches", h.train_subset_num_batches,
                  "End each epoch after this many batches; -1 for all");
  s.field("train_dataloader_label", h.train_dataloader_label,
          "Names the training data in logged metrics");
  s.field("compute_training_metrics", h.compute_training_metrics,
          "Log the model's metrics on each training batch");
  s.field("training_metrics_interval", h.training_metrics_interval,
          "Compute those metrics only this often, in ba")
      .bare_unit(TimeUnit::batch)
      .above(0);
  s.field("iteration_length", h.iteration_length, "The length of one iter, in ep, ba, sp or tok")
      .above(0);
  s.field("scale_schedule_ratio", h.scale_schedule_ratio,
          "Stretches max_duration and the learning-rate schedule")
      .above(0);
  s.field("step_schedulers_every_batch", h.step_schedulers_every_batch,
          "False changes the learning rate only between epochs");
}

void describe_evaluation(Schema& s, TrainerHparams& h) {
  s.field("eval_batch_size", h.eval_batch_size,
          "Samples in each batch of evaluation and prediction. Unset: train_batch_size")
      .at_least(1);
  s.field("device_eval_microbatch_size", h.device_eval_microbatch_size,
          "The most samples in a forward pass of evaluation or prediction")
      .at_least(1);
  s.field("eval_interval", h.eval_interval,
          "How often to evaluate, and then once more at the end; 0 for never")
      .bare_unit(TimeUnit::epoch);
  describe_subset(s, "eval_subset_num_batches", h.eval_subset_num_batches,
                  "Evaluate on this many batches; -1 for all");
}

void check_rules(Schema& s, const TrainerHparams& h) {
  using enum TimeUnit;
  s.check(!unit_is(h.max_duration, {duration, second}), "max_duration",
          "must be in ep, ba, sp, tok or iter");
  s.check(!unit_is(h.iteration_length, {duration, second, iteration}), "iteration_length",
          "must be in ep, ba, sp or tok");
  s.check(h.training_metrics_interval.unit == batch, "training_metrics_interval", "must be in ba");
  s.check(h.compute_training_metrics || h.training_metrics_interval == 1_ba,
          "training_metrics_interval", "needs compute_training_metrics; set that, or remove this");
  for (const auto& [key, time] : {std::pair{"max_duration", h.max_duration},
                                  {"eval_interval", h.eval_interval},
                                  {"log_interval", h.log_interval}}) {
    s.check(h.iteration_length || !unit_is(time, {iteration}), key,
            "counts iterations, which have no length; set iteration_length");
  }
  s.check(!h.max_duration || h.max_duration->value <= 0 || h.scale_schedule_ratio <= 0 ||
              h.max_duration->scaled(h.scale_schedule_ratio).value > 0,
          "scale_schedule_ratio",
          "rounds max_duration down to nothing; raise it, or give max_duration in ba");
  s.check(h.run_name || !h.load.autoresume, "autoresume",
          "needs run_name, by which the next start finds this run");
  s.check(h.grad_accum == CountOrAuto{} || !h.device_train_microbatch_size, "grad_accum",
          "says the same as device_train_microbatch_size; set one of them");
  s.check(!h.train_batch_size || *h.train_batch_size < 1 || h.grad_accum.automatic ||
              h.grad_accum.count <= *h.train_batch_size,
          "grad_accum", "is more than train_batch_size; a microbatch needs at least one sample");
  if (h.parallelism) s.check("parallelism", [&h] { detail::check_mesh_rules(h); });
}

}  // namespace

void TrainerHparams::describe(Schema& s) {
  describe_training(s, *this);
  describe_evaluation(s, *this);
  s.field("run_name", run_name, "Names the run and its folder. Unset: the time and a random tag");
  s.field("log_interval", log_interval, "How often per-batch values reach the loggers")
      .bare_unit(TimeUnit::batch)
      .above(0);
  s.field("seed", seed, "Decides every random draw. Unset: a new one, which is logged")
      .at_least(0)
      .at_most(std::numeric_limits<uint32_t>::max());
  s.field("precision", precision,
          "The type of forward passes. amp is amp_fp16 on a GPU and amp_bf16 on a CPU. Unset: amp "
          "on a GPU, fp32 on a CPU");
  s.field("fast_paths", fast_paths,
          "Memory reuse, layouts and fused kernels. False runs the plain ATen reference");
  s.field("cuda_graphs", cuda_graphs,
          "On a GPU, and with fast_paths: replay the step as a CUDA graph wherever that is safe");
  s.field("sharding", sharding, "Divides the optimizer's state, and more, among the ranks");
  s.field("recompute", recompute, "Computes activations again in backward, and does not keep them");
  s.field("parallelism", parallelism, "Splits layers and batches over a mesh of ranks");
  s.field("sync_batchnorm", sync_batchnorm,
          "BatchNorm takes its statistics over the microbatches of all ranks");
  s.field("dataloader", dataloader, "How batches are loaded");
  s.mixin(load);
  check_rules(s, *this);
}

Timeline TrainerHparams::timeline(std::optional<int64_t> batches_per_epoch) const {
  return {.max_duration = max_duration.value_or(Time{}).scaled(scale_schedule_ratio),
          .batches_per_epoch = batches_per_epoch,
          .iteration_length = iteration_length,
          .schedule_ratio = scale_schedule_ratio};
}

void EvaluatorHparams::describe(Schema& s) {
  s.field("label", label, "Names this evaluator in logged metrics and in flags").required();
  s.field("eval_interval", eval_interval, "In place of the run's eval_interval")
      .bare_unit(TimeUnit::epoch);
  describe_subset(s, "subset_num_batches", subset_num_batches,
                  "In place of eval_subset_num_batches");
  s.field("metric_names", metric_names, "Which of the model's metrics to compute. Unset: all");
}

}  // namespace composer

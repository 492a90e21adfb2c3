#include <composer/run/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include <ATen/Parallel.h>

#include <composer/base/detail/machine.h>
#include <composer/data/detail/feed.h>
#include <composer/data/detail/loader.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>
#include <composer/datasets/detail/text/synthetic_text.h>
#include <composer/datasets/synthetic.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/synthetic_pool.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/kernels/allocator.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/run/assemble.h>
#include <composer/run/detail/benchmark_options.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/run/detail/sample_device.h>
#include <composer/run/detail/step_timer.h>
#include <composer/run/detail/steps_only.h>

namespace composer {
namespace {

using Step = detail::StepTimer::Step;

constexpr int cpu_warmup = 3;
/// The graphs are steady from the sixth step on, and a loader has up to 16 batches in hand.
constexpr int gpu_warmup = 20;

constexpr std::array phases{&StepSplit::loading,   &StepSplit::forward, &StepSplit::backward,
                            &StepSplit::optimizer, &StepSplit::other,   &StepSplit::replay};

void choose_data(Choice<Dataset>& dataset, const BenchmarkHparams& hparams) {
  if (!dataset) throw ConfigError("a benchmark needs train_dataset");
  const bool real = hparams.real_data;
  std::optional<PoolDevice> pool = hparams.pool_device;
  if (!pool && detail::lies_on_gpu(dataset)) pool = PoolDevice::cuda;
  if (auto* own = dataset.find<SyntheticDatasetHparams>()) own->device = pool.value_or(own->device);
  if (auto* mixin = dataset.find<SyntheticHparams>()) {
    mixin->use_synthetic = !real;
    mixin->synthetic_device = pool.value_or(mixin->synthetic_device);
  } else if (real == (dataset.name() == Synthetic::info.name)) {
    throw ConfigError("the dataset {} has no {} form; choose one that has use_synthetic",
                      dataset.name(), real ? "real" : "synthetic");
  }
}

void run_steps(Trainer& trainer, const detail::StepTimer& timer, int64_t steps, bool forward_only) {
  const auto left = [&] { return steps - timer.step_count(); };
  while (left() > 0) {
    if (forward_only) {
      trainer.predict(
          trainer.state().train_data,
          [&](const Batch& /*batch*/, const Outputs& /*outputs*/) { return left() > 1; });
    } else if (!trainer.step() && left() > 0) {
      throw ConfigError("the run ended after {} of {} steps; raise max_duration",
                        timer.step_count(), steps);
    }
  }
}

/// By the nearest rank.
double percentile(std::vector<double> values, double percent) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::ceil(percent * values.size() / 100)) - 1];
}

void summarize_repeats(std::span<const Step> steps, int repeats, BenchmarkResult& result) {
  const size_t per_repeat = steps.size() / repeats;
  std::vector<double> repeat_samples(repeats);
  result.repeat_ms.resize(repeats);
  for (size_t i = 0; i < steps.size(); ++i) {
    result.repeat_ms[i / per_repeat] += steps[i].ms / per_repeat;
    repeat_samples[i / per_repeat] += steps[i].samples;
  }
  result.ms_per_step = percentile(result.repeat_ms, 50);
  const auto median = std::ranges::find(result.repeat_ms, result.ms_per_step);
  result.samples_per_sec =
      repeat_samples[median - result.repeat_ms.begin()] / per_repeat / result.ms_per_step * 1000;
  result.replayed_steps = std::ranges::count_if(steps, &Step::replayed);
}

double mean_ms(std::span<const Step> steps) {
  double sum = 0;
  for (const Step& step : steps) sum += step.ms;
  return sum / steps.size();
}

/// The split divides `step_ms` in the proportions of these steps.
void summarize_phases(std::span<const Step> steps, double step_ms, BenchmarkResult& result) {
  const double weight = step_ms / mean_ms(steps) / steps.size();
  std::vector<double> times;
  for (const Step& step : steps) {
    times.push_back(step.ms);
    for (const auto phase : phases) result.split.*phase += weight * step.split.*phase;
  }
  result.p50_ms = percentile(times, 50);
  result.p90_ms = percentile(times, 90);
  result.p99_ms = percentile(times, 99);
}

void measure_loader(const State& state, const TrainerHparams& trainer,
                    const BenchmarkHparams& hparams, BenchmarkResult& result) {
  const bool for_inference = hparams.forward_only && trainer.eval_batch_size;
  detail::Loader loader(state.train_data, {.batch_size = for_inference ? *trainer.eval_batch_size
                                                                       : *trainer.train_batch_size,
                                           .device = state.device,
                                           .rank = state.data_group().rank(),
                                           .ranks = state.data_group().size(),
                                           .hparams = trainer.dataloader});
  detail::Feed feed(loader, state.device);
  feed.seek({});
  const auto next = [&] {
    if (feed.exhausted()) feed.seek({.epoch = loader.cursor().epoch + 1});
    return feed.next();
  };
  {
    const Batch batch = next();
    const at::Tensor& input = detail::data_of(batch.fields().front().value);
    result.input_shape = input.sizes().vec();
    result.input_strides = input.strides().vec();
  }
  const int64_t batches = int64_t{hparams.steps} * hparams.repeats;
  const detail::DeviceInstant start(state.device);
  for (int64_t i = 0; i < batches; ++i) next();
  result.loader_ms_per_batch = detail::DeviceInstant(state.device).ms_since(start) / batches;
}

template <class Pool>
void record_pool(const Dataset& data, BenchmarkResult& result) {
  if (const auto* pool = dynamic_cast<const Pool*>(&data)) {
    result.pool_bytes = pool->pool_bytes();
    result.pool_device = c10::DeviceTypeName(pool->pool_device().type(), /*lower_case=*/true);
  }
}

int64_t peak_tensor_bytes(at::Device device) {
  return device.is_cpu() ? cpu_allocator_statistics().peak_in_use
                         : detail::gpu_memory_use(device).peak_in_use;
}

void record_conditions(const State& state, BenchmarkResult& result) {
  record_pool<SyntheticPool>(*state.train_data, result);
  record_pool<detail::SyntheticText>(*state.train_data, result);
  record_pool<detail::SyntheticRecsys>(*state.train_data, result);
  result.device = state.device.str();
  if (!state.device.is_cpu()) result.gpu_name = detail::gpu_name(state.device);
  result.precision = state.precision;
  result.fast_paths = state.fast_paths;
  result.channels_last =
      std::ranges::any_of(state.model->network().parameters(), [](const at::Tensor& parameter) {
        return parameter.suggest_memory_format() == at::MemoryFormat::ChannelsLast;
      });
  result.threads = at::get_num_threads();
  result.peak_rss_bytes = detail::peak_resident_memory();

  ProcessGroup& group = *state.process_group;
  result.ranks = group.size();
  const at::Tensor peaks = at::full({group.size()}, peak_tensor_bytes(state.device), at::kLong);
  group.all_gather(peaks).wait();
  const auto* first = peaks.const_data_ptr<int64_t>();
  result.rank_peak_tensor_bytes.assign(first, first + group.size());
  result.peak_tensor_bytes = std::ranges::max(result.rank_peak_tensor_bytes);
}

}  // namespace

void BenchmarkHparams::describe(Schema& s) {
  s.field("warmup", warmup, "Steps that are not timed; by default 3 on a CPU, and 20 on a GPU")
      .at_least(0);
  s.field("steps", steps, "Timed steps in each repeat").at_least(1);
  s.field("repeats", repeats, "How many times the steps are timed").at_least(1);
  s.field("forward_only", forward_only, "Time inference in place of training");
  s.field("real_data", real_data, "Read the dataset's real samples");
  s.field("pool_device", pool_device, "Where the synthetic samples lie; by default as in the run");
  s.check(!real_data || !pool_device, "pool_device",
          "is for synthetic data; remove it, or real_data");
}

BenchmarkResult benchmark(RunHparams run, const BenchmarkHparams& hparams,
                          std::shared_ptr<ProcessGroup> group) {
  if (!group) group = std::make_shared<detail::SingleProcess>();
  detail::check_benchmark_options(hparams, group->size());
  choose_data(run.train_dataset, hparams);
  run = detail::translated(std::move(run));
  configure_process_for(run, *group);
  const bool on_gpu = !(run.device ? run.device.build()->torch_device : default_device()).is_cpu();
  const int warmup = hparams.warmup.value_or(on_gpu ? gpu_warmup : cpu_warmup);
  const int64_t timed_steps = int64_t{hparams.steps} * hparams.repeats;
  // A GPU's timed steps go unmarked, and one more repeat shows their phases.
  const int64_t steps = warmup + timed_steps + (on_gpu ? hparams.steps : 0);
  detail::reduce_to_steps(run, steps);
  detail::reset_peak_resident_memory();

  BenchmarkResult result{.warmup = warmup};
  const detail::Stopwatch setup;
  TrainerOptions options = assemble(run, std::move(group));
  const auto timer = std::make_shared<detail::StepTimer>();
  options.callbacks.push_back(timer);
  Trainer trainer(std::move(options));
  result.first_step_seconds = setup.seconds();

  // The peak is that of the steps, not of building the whole model.
  release_cpu_memory();
  if (on_gpu) detail::restart_gpu_memory_peaks(trainer.state().device);
  if (on_gpu) timer->time_together(warmup, hparams.steps, hparams.repeats);
  run_steps(trainer, *timer, steps, hparams.forward_only);
  const std::vector<Step> all = timer->steps();
  const auto timed = std::span(all).subspan(warmup, timed_steps);
  summarize_repeats(timed, hparams.repeats, result);
  summarize_phases(on_gpu ? std::span(all).last(hparams.steps) : timed, mean_ms(timed), result);
  record_conditions(trainer.state(), result);
  measure_loader(trainer.state(), run.trainer, hparams, result);
  return result;
}

}  // namespace composer

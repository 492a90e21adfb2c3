#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <ATen/Parallel.h>
#include <torch/nn.h>

#include <composer/data/detail/loader.h>
#include <composer/data/detail/loader_threads.h>
#include <composer/distributed/detail/buckets.h>
#include <composer/kernels/allocator.h>
#include <composer/nn/layers.h>
#include <composer/run/assemble.h>
#include <composer/run/detail/steps_only.h>
#include <composer/run/detail/tuning/calibrate.h>
#include <composer/run/detail/tuning/pass_recorder.h>

namespace composer::detail {
namespace {

/// More than any calibration takes.
constexpr int64_t most_steps = 100'000;
/// A size is timed until its steps have taken this long, and no larger one follows a step that
/// long if its time has begun to grow with the samples.
constexpr double enough_seconds = 0.1;
constexpr double growth_with_samples = 1.5;
constexpr int least_repeats = 2;
constexpr int most_repeats = 5;

/// The most that a GPU holds. The others that are loaded ahead are on the host.
constexpr int batches_on_gpu = 4;

/// A quarter of the batch is near enough to extrapolate from, but not on a GPU, whose time does not
/// grow until the samples fill it.
int64_t largest_probe(int64_t batch_size, bool on_gpu) {
  if (on_gpu) return batch_size;
  return std::min(batch_size, std::max<int64_t>(batch_size / 4, 4));
}

double pass_seconds(const Probe& probe) {
  return std::reduce(probe.forward_seconds.begin(), probe.forward_seconds.end(),
                     probe.backward_seconds);
}

/// A TorchScript module has no type of its own here, and is known by its statistics.
bool has_batch_norm(const torch::nn::Module& network) {
  const auto is_norm = [](const std::shared_ptr<torch::nn::Module>& module) {
    return module->as<nn::BatchNorm>() != nullptr ||
           module->as<torch::nn::BatchNorm1d>() != nullptr ||
           module->as<torch::nn::BatchNorm2d>() != nullptr ||
           module->as<torch::nn::BatchNorm3d>() != nullptr ||
           module->named_buffers(/*recurse=*/false).contains("running_mean");
  };
  return std::ranges::any_of(network.modules(/*include_self=*/false), is_norm);
}

using Facts = std::unordered_map<const c10::TensorImpl*, WeightFacts>;

/// A small block is one unit. A large one leaves to its slots what they hold.
void find_units(torch::nn::Module& network, Facts& facts) {
  std::unordered_set<const WeightFacts*> settled;
  int unit = 0;
  for (const nn::Slot* slot : nn::all_slots(network)) {
    std::vector<WeightFacts*> inside;
    int64_t bytes = 0;
    for (const at::Tensor& tensor : slot->module()->parameters()) {
      WeightFacts& weight = facts.at(tensor.unsafeGetTensorImpl());
      if (weight.rows == 0 || settled.contains(&weight)) continue;
      weight.unit = unit;
      bytes += weight.bytes;
      inside.push_back(&weight);
    }
    if (bytes <= bucket_bytes(/*ranks=*/2)) settled.insert(inside.begin(), inside.end());
    ++unit;
  }
}

std::vector<WeightFacts> describe_weights(torch::nn::Module& network,
                                          const std::vector<at::Tensor>& weights,
                                          const std::vector<nn::Segment>& segments) {
  Facts facts;
  for (const at::Tensor& weight : weights) {
    facts[weight.unsafeGetTensorImpl()] = {
        .bytes = static_cast<int64_t>(weight.nbytes()),
        .rows = weight.dim() >= 2 && weight.is_floating_point() ? weight.size(0) : 0,
        .trained = false};
  }
  for (int i = 0; i < std::ssize(segments); ++i) {
    for (const at::Tensor& weight : segments[i].slot->module()->parameters()) {
      facts.at(weight.unsafeGetTensorImpl()).stretch = i + 1;
    }
  }
  find_units(network, facts);
  std::vector<WeightFacts> ordered(weights.size());
  std::ranges::transform(weights, ordered.begin(), [&](const at::Tensor& weight) {
    return facts.at(weight.unsafeGetTensorImpl());
  });
  return ordered;
}

/// Each once, however many names it has.
std::vector<at::Tensor> weights_of(const torch::nn::Module& network) {
  std::vector<at::Tensor> weights = network.parameters();
  std::unordered_set<const c10::TensorImpl*> seen;
  std::erase_if(weights, [&](const at::Tensor& weight) {
    return !seen.insert(weight.unsafeGetTensorImpl()).second;
  });
  return weights;
}

/// A weight outside the segments belongs with the segment before it, which backward reaches next.
void follow_backward(const std::vector<int>& order, std::vector<WeightFacts>& weights) {
  int stretch = 0;
  for (const int index : std::views::reverse(order)) {
    WeightFacts& weight = weights[index];
    weight.trained = true;
    weight.stretch = stretch = std::max(stretch, weight.stretch);
  }
}

class Prober {
 public:
  Prober(Trainer& trainer, PassRecorder& recorder, TensorMemory memory, bool has_segments)
      : trainer_(trainer), recorder_(recorder), memory_(memory), has_segments_(has_segments) {}

  Probe step(int64_t samples, bool recompute) {
    recorder_.prepare(samples, recompute);
    // An epoch's last batch may be too short.
    for (int attempt = 0; attempt < 2; ++attempt) {
      trainer_.step();
      if (recorder_.probe().samples == samples) break;
    }
    return recorder_.probe();
  }

  /// Probes ever larger microbatches, until the last two show how the costs grow.
  void climb(int64_t smallest, int64_t largest, std::vector<Probe>& probes) {
    const size_t first = probes.size();
    for (int64_t samples = smallest;; samples = std::min(2 * samples, largest)) {
      Probe probe = measure(samples);
      if (probes.size() > first && probe.samples <= probes.back().samples) return;
      const bool is_enough =
          probes.size() > first && pass_seconds(probe) > enough_seconds &&
          pass_seconds(probe) > growth_with_samples * pass_seconds(probes.back());
      const bool is_last = samples == largest || is_enough || !double_would_fit(probe);
      probes.push_back(std::move(probe));
      if (is_last) return;
    }
  }

 private:
  Probe measure(int64_t samples) {
    // cuDNN tries out its algorithms for new shapes, in as much memory as there is.
    if (!memory_.device().is_cpu()) step(samples, /*recompute=*/false);
    // The first step at a size, which is slow, is the one whose time is not needed.
    const Footprint recomputed = step(samples, has_segments_).kept;
    std::vector<Probe> repeats;
    const Stopwatch watch;
    while (repeats.size() < least_repeats ||
           (repeats.size() < most_repeats && watch.seconds() < enough_seconds)) {
      repeats.push_back(step(samples, /*recompute=*/false));
    }
    Probe fastest = std::ranges::min(repeats, {}, pass_seconds);
    fastest.recomputed = recomputed;
    return fastest;
  }

  bool double_would_fit(const Probe& probe) const {
    // The third is for what backward adds.
    return 3 * std::ranges::max(probe.kept.forward_peak) < memory_.room();
  }

  Trainer& trainer_;
  PassRecorder& recorder_;
  TensorMemory memory_;
  bool has_segments_;
};

TensorMemory configure_without_limits(RunHparams& run) {
  run.process.memory_limit.reset();
  run.process.gpu_memory_limit.reset();
  configure_process_for(run);
  return TensorMemory(run);
}

/// To be called right after `assemble`.
Calibration weigh(const TrainerOptions& assembled, const LoaderHparams& loader,
                  const TensorMemory& memory) {
  return {.fixed_bytes = static_cast<double>(bytes_beside_weights(assembled, memory)),
          .opening_bytes = static_cast<double>(memory.peak()),
          .gpu_room = memory.device().is_cpu() ? 0 : memory.room() + memory.in_use(),
          .loader_threads = loader_threads(loader, *assembled.train_data, *assembled.device)};
}

/// The copies that algorithms keep are what the other things that a run holds do not explain.
void count_copies(const PassRecorder& recorder, Calibration& calibration) {
  double weights = 0;
  double trained = 0;
  for (const WeightFacts& weight : calibration.weights) {
    weights += counted_bytes(weight.bytes);
    trained += weight.trained ? counted_bytes(weight.bytes) : 0;
  }
  if (trained == 0) return;
  const double rest =
      recorder.idle_bytes() - calibration.fixed_bytes - weights - (calibration.moments * trained);
  calibration.weight_copies = std::max(0.0, rest / weights);
  calibration.moments += recorder.carried_bytes() / trained;
}

/// The mean over all learners' weights.
double moments_per_weight(const std::vector<Learner>& learners) {
  int64_t weights = 0;
  int64_t moments = 0;
  for (const Learner& learner : learners) {
    const int64_t each = std::ssize(learner.optimizer().moment_names());
    for (const ParameterGroup& group : learner.groups()) {
      for (const Parameter& parameter : group.parameters) {
        weights += parameter.value.numel();
        moments += parameter.value.numel() * each;
      }
    }
  }
  return static_cast<double>(moments) / static_cast<double>(std::max<int64_t>(weights, 1));
}

}  // namespace

int64_t bytes_beside_weights(const TrainerOptions& assembled, const TensorMemory& memory) {
  int64_t bytes = memory.in_use();
  for (const at::Tensor& weight : weights_of(assembled.model->network())) {
    if (weight.device() == memory.device()) bytes -= counted_bytes(weight.nbytes());
  }
  return bytes;
}

Calibration calibrate_data(RunHparams run) {
  const TensorMemory memory = configure_without_limits(run);
  return weigh(assemble(run), run.trainer.dataloader, memory);
}

Calibration calibrate_model(RunHparams run, const std::vector<int>& thread_counts) {
  TrainerHparams& hparams = run.trainer;
  const LoaderHparams loader = std::exchange(hparams.dataloader, {.num_workers = 0});
  const auto recompute = std::exchange(hparams.recompute, std::nullopt);
  const int64_t batch_size = *hparams.train_batch_size;
  const int64_t largest = largest_probe(batch_size, uses_gpu(run));
  hparams.train_batch_size = largest;
  hparams.sharding.reset();
  hparams.grad_accum = {};
  hparams.device_train_microbatch_size.reset();
  hparams.cuda_graphs = false;
  reduce_to_steps(run, most_steps);
  const TensorMemory memory = configure_without_limits(run);

  TrainerOptions options = assemble(run);
  Calibration calibration = weigh(options, loader, memory);
  // It refuses data that cannot fill the real batch, which no strategy would mend.
  const Loader check(options.train_data, {.batch_size = batch_size});
  const auto recorder = std::make_shared<PassRecorder>(memory);
  options.callbacks.push_back(recorder);
  Trainer trainer(std::move(options));
  const State& state = trainer.state();

  torch::nn::Module& network = state.model->network();
  const std::vector<at::Tensor> weights = weights_of(network);
  const auto segments =
      nn::find_segments(network, recompute.value_or(RecomputeHparams{}).checkpoints);
  calibration.segments = static_cast<int>(segments.size());
  calibration.has_batch_norm = has_batch_norm(network);
  calibration.loss_couples_samples = state.model->loss_couples_samples();
  calibration.weights = describe_weights(network, weights, segments);
  calibration.moments = moments_per_weight(state.learners);
  if (thread_counts.empty()) return calibration;

  recorder->watch(segments, weights);
  Prober prober(trainer, *recorder, memory, !segments.empty());
  const int64_t smallest =
      std::min<int64_t>(largest, largest < 4 && !calibration.has_batch_norm ? 1 : 2);
  // The first step makes the moments.
  follow_backward(prober.step(smallest, /*recompute=*/false).kept.backward_order,
                  calibration.weights);
  for (const int threads : thread_counts) {
    at::set_num_threads(threads);
    prober.climb(smallest, largest, calibration.probes);
  }
  count_copies(*recorder, calibration);
  const int batches_held = memory.device().is_cpu()
                               ? 1 + (calibration.loader_threads * loader.prefetch_factor)
                               : batches_on_gpu;
  calibration.bytes_per_sample = recorder->bytes_per_sample() * batches_held;
  return calibration;
}

}  // namespace composer::detail

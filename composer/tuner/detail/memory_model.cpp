#include <composer/tuner/detail/memory_model.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include <composer/distributed/detail/buckets.h>
#include <composer/kernels/allocator.h>

namespace composer::detail {
namespace {

double counted(double bytes) { return static_cast<double>(counted_bytes(std::llround(bytes))); }

/// While the model is built, it is whole. Stage 3 then copies out one shard at a time.
double building_bytes(const StepPlan& step) {
  double whole = 0;
  double shard = 0;
  for (const WeightFacts& weight : step.calibration.weights) {
    whole += counted(weight.bytes);
    if (step.is_cut(weight)) shard = std::max(shard, counted(step.own_bytes(weight)));
  }
  return step.calibration.fixed_bytes + whole + shard;
}

/// What a rank holds throughout a step.
double resident_bytes(const StepPlan& step) {
  const Calibration& calibration = step.calibration;
  double bytes = calibration.fixed_bytes + counted(calibration.bytes_per_sample * step.share);
  double sharded = 0;
  double buckets = 0;
  for (const WeightFacts& weight : calibration.weights) {
    const double own = step.own_bytes(weight);
    bytes += (1 + calibration.weight_copies) * counted(step.is_cut(weight) ? own : weight.bytes);
    if (step.is_sharded(weight)) sharded += weight.bytes;
    if (!weight.trained) continue;
    bytes += calibration.moments * counted(own);
    if (step.strategy.ranks() > 1) buckets += own;
  }
  constexpr int staging_buffers = 2;
  return bytes + counted(buckets) +
         (staging_buffers *
          counted(std::min<double>(sharded, bucket_bytes(step.strategy.degree()))));
}

/// The gradients that are tensors of their own: on one rank all, and with sharding the whole ones
/// that wait for the rest of their bucket.
class LooseGradients {
 public:
  explicit LooseGradients(const StepPlan& step) : step_(step) {
    const auto& weights = step.calibration.weights;
    int64_t filled = 0;
    for (size_t index = weights.size(); index-- > 0;) {
      const WeightFacts& weight = weights[index];
      if (!weight.trained || (step.strategy.ranks() > 1 && !step.is_sharded(weight))) continue;
      if (buckets_.empty() || filled + weight.bytes > bucket_bytes(step.strategy.degree())) {
        buckets_.emplace_back();
        filled = 0;
      }
      filled += weight.bytes;
      ++buckets_.back().members;
      members_[index] = {.bucket = buckets_.size() - 1, .bytes = counted(weight.bytes)};
    }
  }

  double bytes() const { return bytes_; }

  void start_pass(bool last) {
    reducing_ = step_.stage >= 2 || (step_.stage == 1 && last);
    for (Group& bucket : buckets_) bucket.missing = bucket.members;
  }

  void arrive(size_t index) {
    const auto found = members_.find(index);
    if (found == members_.end()) return;
    Member& member = found->second;
    Group& bucket = buckets_[member.bucket];
    // One that is held already takes the new gradient in place.
    if (step_.stage >= 2 || !std::exchange(member.held, true)) {
      bucket.bytes += member.bytes;
      bytes_ += member.bytes;
    }
    if (reducing_ && --bucket.missing == 0) bytes_ -= std::exchange(bucket.bytes, 0);
  }

 private:
  struct Member {
    size_t bucket = 0;
    double bytes = 0;
    bool held = false;
  };
  struct Group {
    int members = 0;
    int missing = 0;
    double bytes = 0;
  };

  const StepPlan& step_;
  std::map<size_t, Member> members_;
  std::vector<Group> buckets_;
  bool reducing_ = false;
  double bytes_ = 0;
};

/// The passes of one microbatch. Each stretch behaves as in the probe that treated its segment
/// alike, on top of what the stretches before it have kept.
class Passes {
 public:
  explicit Passes(const StepPlan& step) : step_(step), offsets_(step.calibration.segments + 1) {
    double kept = 0;
    for (int stretch = 0; stretch < std::ssize(offsets_); ++stretch) {
      offsets_[stretch] = kept - figure(stretch, &Footprint::start, stretch);
      if (stretch + 1 < std::ssize(offsets_)) kept = level(stretch, &Footprint::start, stretch + 1);
    }
    for (const WeightFacts& weight : step.calibration.weights) {
      if (!step.is_cut(weight)) continue;
      whole_.by_unit[weight.unit] += counted(weight.bytes);
      whole_.by_stretch[weight.stretch] += counted(weight.bytes);
    }
  }

  double forward_peak() {
    std::vector<double> gathered(offsets_.size());
    for (const WeightFacts& weight : step_.calibration.weights) {
      if (!step_.is_cut(weight)) continue;
      gathered[weight.stretch] = std::max(gathered[weight.stretch], whole_.by_unit[weight.unit]);
    }
    double peak = 0;
    for (int stretch = 0; stretch < std::ssize(offsets_); ++stretch) {
      peak = std::max(peak, level(stretch, &Footprint::forward_peak, stretch) + gathered[stretch]);
    }
    return peak;
  }

  double backward_peak(LooseGradients& gradients) const {
    Gathered open = whole_;
    double peak = 0;
    for (int stretch = step_.calibration.segments; stretch >= 0; --stretch) {
      for (const int index : footprint(*step_.probes.back(), stretch).backward_order) {
        const WeightFacts& weight = step_.calibration.weights[index];
        if (weight.stretch != stretch) continue;
        const double gathered = step_.stage == 3 ? open.pass(weight, step_) : 0;
        peak = std::max(
            peak, level(stretch, &Footprint::backward_peak, index) + gathered + gradients.bytes());
        gradients.arrive(index);
      }
    }
    return peak;
  }

 private:
  /// At stage 3, a weight is whole from when backward enters its unit until its gradient arrives.
  struct Gathered {
    std::map<int, double> by_unit;
    std::map<int, double> by_stretch;

    /// Returns what is whole until this weight's gradient arrives.
    double pass(const WeightFacts& weight, const StepPlan& step) {
      // A recomputed segment hands over all its gradients at once.
      const double bytes = std::max(
          by_unit[weight.unit], step.recomputes(weight.stretch) ? by_stretch[weight.stretch] : 0);
      if (step.is_cut(weight)) {
        by_unit[weight.unit] -= counted(weight.bytes);
        by_stretch[weight.stretch] -= counted(weight.bytes);
      }
      return bytes;
    }
  };
  using Figures = std::vector<double> Footprint::*;

  const Footprint& footprint(const Probe& probe, int stretch) const {
    return step_.recomputes(stretch) ? probe.recomputed : probe.kept;
  }
  double figure(int stretch, Figures figures, int index) const {
    return step_.at(step_.microbatch_size, [&](const Probe& probe) {
      return (footprint(probe, stretch).*figures)[index];
    });
  }
  double level(int stretch, Figures figures, int index) const {
    return offsets_[stretch] + figure(stretch, figures, index);
  }

  const StepPlan& step_;
  std::vector<double> offsets_;
  Gathered whole_;
};

}  // namespace

double peak_bytes(const StepPlan& step) {
  Passes passes(step);
  LooseGradients gradients(step);
  const double forward = passes.forward_peak();
  double peak = 0;
  // The first microbatch, one in the middle and the last stand for all.
  for (int64_t left = std::min<int64_t>(step.microbatches, 3); left > 0; --left) {
    gradients.start_pass(/*last=*/left == 1);
    peak = std::max(peak, forward + gradients.bytes());
    peak = std::max(peak, passes.backward_peak(gradients));
  }
  const double update =
      step.at(step.microbatch_size, [](const Probe& probe) { return probe.update_bytes; });
  peak = std::max(peak, update + gradients.bytes());
  return std::max(
      {step.calibration.opening_bytes, building_bytes(step), resident_bytes(step) + peak});
}

}  // namespace composer::detail

#include <composer/tuner/detail/time_model.h>

#include <algorithm>
#include <cmath>
#include <map>

#include <composer/base/error.h>
#include <composer/distributed/detail/buckets.h>

namespace composer::detail {
namespace {

/// Sums over the weights that are trained.
struct Traffic {
  double whole = 0;
  /// The part of `whole` that is sharded, and this rank's part of everything.
  double sharded = 0;
  double own = 0;
};

Traffic traffic_of(const StepPlan& step) {
  Traffic traffic;
  for (const WeightFacts& weight : step.calibration.weights) {
    if (!weight.trained) continue;
    traffic.whole += weight.bytes;
    traffic.sharded += step.is_sharded(weight) ? weight.bytes : 0;
    traffic.own += step.own_bytes(weight);
  }
  return traffic;
}

/// For what the microbatch size does not affect. Disturbances only ever add time.
double least(const StepPlan& step, double Probe::* seconds) {
  return std::ranges::min(step.probes, {}, seconds)->*seconds;
}

double microbatch_seconds(const StepPlan& step, int64_t samples) {
  return step.at(samples, [&](const Probe& probe) {
    double seconds = probe.backward_seconds;
    for (int stretch = 0; stretch < std::ssize(probe.forward_seconds); ++stretch) {
      seconds += probe.forward_seconds[stretch] * (step.recomputes(stretch) ? 2 : 1);
    }
    return seconds;
  });
}

double copy_seconds_per_byte(const StepPlan& step) {
  return least(step, &Probe::accumulate_seconds) / std::max(traffic_of(step).whole, 1.0);
}

const Link& link_of(const Calibration& calibration, int ranks) {
  const auto found = std::ranges::find(calibration.links, ranks, &Link::ranks);
  if (found == calibration.links.end()) {
    throw Error("the calibration has no probe with {} ranks", ranks);
  }
  return *found;
}

double buckets_in(const Link& link, double bytes) {
  return std::ceil(bytes / bucket_bytes(link.ranks));
}

double in_buckets(const Link& link, double bytes, double seconds_per_byte) {
  return (buckets_in(link, bytes) * link.latency_seconds) + (bytes * seconds_per_byte);
}

/// Stage 3 gathers each unit in forward, and again in backward. The ranks agree on each first.
double gathering_seconds(const StepPlan& step, const Link& link) {
  std::map<int, double> units;
  for (const WeightFacts& weight : step.calibration.weights) {
    if (step.is_cut(weight)) units[weight.unit] += weight.bytes;
  }
  double seconds = 0;
  for (const auto& [unit, bytes] : units) {
    seconds += link.latency_seconds + in_buckets(link, bytes, link.all_gather_seconds_per_byte) +
               (bytes * copy_seconds_per_byte(step));
  }
  return 2 * seconds;
}

}  // namespace

double compute_seconds(const StepPlan& step) {
  const Traffic traffic = traffic_of(step);
  const int64_t rest = step.share - ((step.microbatches - 1) * step.microbatch_size);
  const double own_part = traffic.whole > 0 ? traffic.own / traffic.whole : 0;
  // With several ranks, even the first microbatch's gradients are put in a bucket.
  const int64_t whole_additions = step.microbatches - (step.strategy.ranks() > 1 ? 0 : 1);
  const double additions = whole_additions * (step.stage >= 2 ? own_part : 1);
  return (step.share * least(step, &Probe::loading_seconds_per_sample)) +
         ((step.microbatches - 1) * microbatch_seconds(step, step.microbatch_size)) +
         microbatch_seconds(step, rest) + (additions * least(step, &Probe::accumulate_seconds)) +
         (own_part * least(step, &Probe::update_seconds));
}

double communication_seconds(const StepPlan& step) {
  const int ranks = step.strategy.ranks();
  if (ranks == 1) return 0;
  const Traffic traffic = traffic_of(step);
  const Link& all = link_of(step.calibration, ranks);
  // The ranks also agree on the loss, its weights and whether to stop.
  constexpr int agreements = 3;
  double seconds =
      (agreements * all.latency_seconds) +
      in_buckets(all, traffic.whole - traffic.sharded, all.all_reduce_seconds_per_byte);
  if (step.stage == 0) return seconds;

  const int degree = step.strategy.degree();
  const Link& group = link_of(step.calibration, degree);
  // What is sharded travels through a staging buffer.
  const double staging = traffic.sharded * copy_seconds_per_byte(step);
  const double reduction =
      (buckets_in(group, traffic.sharded) * group.latency_seconds) + staging +
      in_buckets(group, traffic.sharded, group.reduce_scatter_seconds_per_byte);
  seconds += (step.stage >= 2 ? step.microbatches : 1) * reduction;
  if (degree < ranks) {
    seconds += in_buckets(all, traffic.sharded / degree, all.all_reduce_seconds_per_byte);
  }
  if (step.stage == 3) return seconds + (step.microbatches * gathering_seconds(step, group));
  return seconds + staging + in_buckets(group, traffic.sharded, group.all_gather_seconds_per_byte);
}

}  // namespace composer::detail

#include <composer/tuner/strategy.h>

#include <algorithm>

#include <composer/base/detail/divide_up.h>

namespace composer {

void Strategy::describe(Schema& s) {
  s.field("sharding", sharding, "What the ranks divide among them");
  s.field("recompute", recompute, "Which activations are computed twice");
  s.field("grad_accum", grad_accum, "Microbatches in each batch").at_least(1);
  s.field("device_train_microbatch_size", device_train_microbatch_size,
          "Samples in each microbatch")
      .at_least(1);
  s.field("num_threads", num_threads, "Compute threads of each rank").at_least(1);
  s.field("nproc", nproc, "Ranks").at_least(1);
  s.field("tuning", tuning, "How to search");
}

int Strategy::threads(int cpus) const { return num_threads.value_or(std::max(1, cpus / ranks())); }

int Strategy::degree() const {
  return sharding ? std::min(sharding->degree.value_or(ranks()), ranks()) : ranks();
}

int Strategy::stage() const {
  return sharding && sharding->enable && degree() > 1 ? sharding->stage : 0;
}

bool Strategy::recomputes(int segment) const {
  return recompute && recompute->enable &&
         std::ranges::count(recompute->no_recompute_segments, segment) == 0;
}

int Strategy::recomputed_segments(int segments) const {
  int count = 0;
  for (int segment = 0; segment < segments; ++segment) count += recomputes(segment) ? 1 : 0;
  return count;
}

int64_t Strategy::share(int64_t batch_size) const { return detail::divide_up(batch_size, ranks()); }

bool Strategy::has_auto_microbatch() const {
  const auto& size = device_train_microbatch_size;
  return grad_accum.automatic || (size && size->automatic);
}

int64_t Strategy::microbatch_size(int64_t batch_size) const {
  const int64_t samples = share(batch_size);
  if (const auto& size = device_train_microbatch_size; size && !size->automatic) {
    return std::min(size->count, samples);
  }
  return detail::divide_up(samples, grad_accum.automatic ? 1 : grad_accum.count);
}

}  // namespace composer

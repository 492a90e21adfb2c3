#include <composer/callbacks/norm_monitor.h>

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include <c10/util/accumulate.h>

#include <composer/callbacks/detail/parameters.h>
#include <composer/callbacks/detail/sampling.h>

namespace composer {

void NormMonitorHparams::describe(Schema& s) {
  detail::describe_interval(s, interval, "Log after the first batch of each such interval");
}

void NormMonitor::on(Event event, State& state) {
  if (event == Event::batch_start) {
    due_ = detail::opens_interval(hparams().interval, state.timestamp);
  }
  if (event != Event::batch_end || !due_) return;
  detail::Norms weights;
  std::vector<std::pair<std::string, int64_t>> sizes;
  for (const auto& [name, tensor] : state.model->tensors()) {
    std::vector<int64_t> shape = tensor.sizes().vec();
    if (const Shard* shard = state.shards.find(tensor)) {
      shape[shard->dimension] = shard->blocks * shard->rows.total;
    }
    const int64_t elements = c10::multiply_integers(shape);
    if (!tensor.is_floating_point() || elements == 0) continue;
    weights.add(tensor, tensor);
    sizes.emplace_back(name, elements);
  }
  const at::Tensor norms = weights.compute(state);
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const auto& [name, elements] = sizes[i];
    state.log_sample("Vars/" + name, norms[i] / std::sqrt(elements));
  }
}

}  // namespace composer

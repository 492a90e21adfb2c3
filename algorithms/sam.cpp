#include <composer/algorithms/sam.h>

#include <vector>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <composer/algorithms/detail/run_rules.h>

namespace composer {
namespace {

bool takes_two_passes(const SAMHparams& hparams, const State& state) {
  return (state.timestamp.batch + 1) % hparams.interval == 0;
}

}  // namespace

void compute_sharpness_aware_gradients(at::TensorList parameters,
                                       const std::function<void()>& compute, double rho,
                                       double epsilon, const Shards& shards) {
  std::vector<at::Tensor> moved;
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> originals;
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    moved.push_back(parameter);
    weights.push_back(parameter.detach());
    originals.push_back(weights.back().clone());
    gradients.push_back(parameter.grad().detach());
  }
  if (weights.empty()) return;

  const at::Tensor norm = shards.norms(moved, gradients).norm();
  at::_foreach_mul_(gradients, rho / (norm + epsilon));
  at::_foreach_add_(weights, gradients);
  // So that the second pass can have their memory.
  gradients.clear();
  const auto go_back = c10::make_scope_exit([&] { at::_foreach_copy_(weights, originals); });
  compute();
}

void SAM::apply(Event /*event*/, State& state) { detail::note_tables_left_out(state, name()); }

bool SAM::capturable(const State& state) const { return !takes_two_passes(hparams(), state); }

void SAM::compute_gradients(State& state, const std::function<void()>& compute) {
  compute();
  if (!takes_two_passes(hparams(), state)) return;
  compute_sharpness_aware_gradients(state.parameters_with_gradients(), compute, hparams().rho,
                                    hparams().epsilon, state.shards);
}

std::optional<std::string> SAM::conflict_with(const Algorithm& other) const {
  return detail::conflict_of_twins(*this, other);
}

}  // namespace composer

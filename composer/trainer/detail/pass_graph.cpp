#include <composer/trainer/detail/pass_graph.h>

#include <cmath>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <composer/base/error.h>
#include <composer/core/detail/batch_tensors.h>

namespace composer::detail {
namespace {

// Kernels that add atomically round differently each time, and 16 bits magnify that. Most of them
// are in backward passes.
constexpr double loss_tolerance = 1e-3;
constexpr double gradient_tolerance = 3e-2;

/// Sums of squares over pairs of tensors.
class Distance {
 public:
  /// Returns whether the two can be compared at all.
  bool add(const at::Tensor& actual, const at::Tensor& expected) {
    if (!actual.defined() || !expected.defined()) return actual.defined() == expected.defined();
    if (actual.sizes() != expected.sizes()) return false;
    norms_.push_back(
        at::stack({(actual - expected).norm(2, at::kDouble), expected.norm(2, at::kDouble)}));
    return true;
  }

  PassGraph::Verdict judge(double tolerance) const {
    using enum PassGraph::Verdict;
    if (norms_.empty()) return same;
    const at::Tensor totals = at::stack(norms_).square().sum(0).sqrt().cpu();
    const auto size = totals[1].item<double>();
    if (!std::isfinite(size)) return not_finite;
    return totals[0].item<double>() <= tolerance * size ? same : different;
  }

 private:
  std::vector<at::Tensor> norms_;
};

}  // namespace

PassGraph::PassGraph(State& state, const Batch& batch, std::vector<at::Tensor> parameters,
                     const std::function<void()>& passes)
    : parameters_(std::move(parameters)) {
  const Results before = read(state);
  const auto restore = c10::make_scope_exit([&] { write(before, state); });
  const auto own_copy = [&](const at::Tensor& data) { return inputs_.emplace_back(data.clone()); };
  write({.batch = map_tensors(batch, own_copy),
         .gradients = std::vector<at::Tensor>(parameters_.size())},
        state);
  graph_ = gpu_runtime().capture(passes);

  results_ = read(state);
  results_.outputs = results_.outputs.detached();
  for (auto& [name, term] : results_.loss_terms) term = term.detach();
  for (const at::Tensor& gradient : results_.gradients) {
    if (gradient.defined() && gradient.layout() != at::kStrided)
      throw Error("a gradient is sparse");
  }
}

void PassGraph::replay(const State& state) {
  auto input = inputs_.begin();
  map_tensors(state.batch, [&](const at::Tensor& data) { return (input++)->copy_(data); });
  graph_->replay();
}

void PassGraph::publish(State& state) const { write(results_, state); }

PassGraph::Verdict PassGraph::compare(const State& state) const {
  const at::NoGradGuard no_grad;
  Distance loss;
  Distance gradients;
  bool comparable = state.loss_terms.size() == results_.loss_terms.size();
  for (const auto& [name, term] : results_.loss_terms) {
    comparable =
        comparable && state.loss_terms.contains(name) && loss.add(term, state.loss_terms.at(name));
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    comparable = comparable && gradients.add(results_.gradients[i], parameters_[i].grad());
  }
  if (!comparable) return Verdict::different;
  const Verdict verdict = loss.judge(loss_tolerance);
  return verdict == Verdict::same ? gradients.judge(gradient_tolerance) : verdict;
}

PassGraph::Results PassGraph::read(const State& state) const {
  Results results{state.batch, state.outputs, state.loss_terms};
  for (const at::Tensor& parameter : parameters_) results.gradients.push_back(parameter.grad());
  return results;
}

void PassGraph::write(const Results& results, State& state) const {
  state.batch = results.batch;
  state.outputs = results.outputs;
  state.loss_terms = results.loss_terms;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    parameters_[i].mutable_grad() = results.gradients[i];
  }
}

}  // namespace composer::detail

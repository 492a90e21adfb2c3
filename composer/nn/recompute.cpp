#include <composer/nn/recompute.h>

#include <algorithm>
#include <cstdint>
#include <unordered_set>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/SequenceNumber.h>
#include <c10/util/ScopeExit.h>
#include <torch/autograd.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/capsule.h>
#include <composer/nn/detail/replay.h>

namespace composer::nn {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::Edge;
using torch::autograd::variable_list;
using torch::autograd::impl::gradient_edge;

/// Where a run begins in autograd's graph.
class GraphStart {
 public:
  explicit GraphStart(const variable_list& inputs) {
    for (const at::Tensor& input : inputs) {
      entrances_.push_back(gradient_edge(input));
      // Writing to a view rewrites the history of its base.
      if (input.is_view()) entrances_.push_back(gradient_edge(at::Tensor(input._base())));
    }
    first_node_ = at::sequence_number::peek();
  }

  /// The trainable parameters that the run has used, so none that is frozen or skipped.
  variable_list parameters_of(const at::Tensor& output, const Slot& slot) const {
    variable_list parameters;
    std::unordered_set<const torch::autograd::Node*> seen;
    std::vector<Edge> pending{gradient_edge(output)};
    while (!pending.empty()) {
      const Edge edge = std::move(pending.back());
      pending.pop_back();
      const torch::autograd::Node* const node = edge.function.get();
      if (node == nullptr || std::ranges::count(entrances_, edge) > 0) continue;
      if (!seen.insert(node).second) continue;
      if (const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node)) {
        parameters.push_back(leaf->variable);
      } else if (node->sequence_nr() >= first_node_) {
        pending.insert(pending.end(), node->next_edges().begin(), node->next_edges().end());
      } else {
        throw ConfigError(
            "recompute: the segment '{}' uses an activation from outside that is not its input; "
            "pass it in as a side input, or list the segment in no_recompute_segments",
            slot.name());
      }
    }
    return parameters;
  }

 private:
  std::vector<Edge> entrances_;
  uint64_t first_node_ = 0;
};

/// A parameter's hooks are left for the outer backward pass, or they would run twice.
variable_list gradients_without_hooks(const at::Tensor& output, const variable_list& leaves,
                                      const at::Tensor& output_gradient) {
  std::vector<std::vector<std::unique_ptr<torch::autograd::FunctionPreHook>>> aside(leaves.size());
  const auto swap_hooks = [&] {
    for (size_t i = 0; i < leaves.size(); ++i) {
      aside[i].swap(torch::autograd::impl::hooks(leaves[i]));
    }
  };
  swap_hooks();
  const auto restore = c10::make_scope_exit(swap_hooks);
  return torch::autograd::grad({output}, leaves, {output_gradient}, /*retain_graph=*/false,
                               /*create_graph=*/false, /*allow_unused=*/true);
}

struct SecondRun {
  Slot::Call call;
  std::any details;
  detail::Replay replay;
  variable_list parameters;
  bool writes_input = false;

  /// Those of the input, the side activations and then the parameters. Nothing is accumulated.
  variable_list gradients(const variable_list& inputs, const at::Tensor& output_gradient) {
    const at::AutoGradMode enable_grad(true);
    variable_list wanted;
    variable_list starts;
    for (const at::Tensor& input : inputs) {
      const at::Tensor leaf = input.detach().requires_grad_(input.requires_grad());
      if (leaf.requires_grad()) wanted.push_back(leaf);
      // Not the leaf itself, which autocast would take for a weight.
      starts.push_back(writes_input && starts.empty() ? leaf.clone() : leaf.alias());
    }
    wanted.insert(wanted.end(), parameters.begin(), parameters.end());
    const SideInputs side{{starts.begin() + 1, starts.end()}, details};
    variable_list found;
    replay.run_again([&] { return call(starts.front(), side); },
                     [&](const at::Tensor& output) {
                       found = gradients_without_hooks(output, wanted, output_gradient);
                     });
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      if (!inputs[i].requires_grad()) found.insert(found.begin() + i, at::Tensor());
    }
    return found;
  }
};

/// Takes the place of the first run's graph. The parameters are its inputs, so that each gets its
/// gradient once, in the outer backward pass, like any other.
struct Recomputed : torch::autograd::Function<Recomputed> {
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            at::TensorList /*parameters*/, const at::Tensor* output,
                            SecondRun* second_run) {
    context->save_for_backward(inputs.vec());
    context->saved_data["run"] = kernels::detail::to_capsule(std::move(*second_run));
    return output->detach();
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("a recomputed segment has no second derivative; remove recompute");
    }
    auto& run = kernels::detail::from_capsule<SecondRun>(context->saved_data["run"]);
    variable_list results = run.gradients(context->get_saved_variables(), gradients[0]);
    results.resize(results.size() + 2);
    return results;
  }
};

// The first run has autograd on, and then drops its graph. With autograd off, some operations would
// choose other kernels, and FLOP counts would miss the backward pass.
at::Tensor run_segment(const Slot& slot, const at::Tensor& input, const SideInputs& side,
                       const Slot::Call& call) {
  if (!at::GradMode::is_enabled()) return call(input, side);
  // Whether a segment writes to its input shows only when it has.
  const at::Tensor copy = input.clone();
  const int64_t version = input._version();
  detail::Replay replay(*slot.module(), input.device());
  variable_list inputs{input};
  inputs.insert(inputs.end(), side.activations.begin(), side.activations.end());
  const GraphStart start(inputs);
  at::Tensor output = replay.run([&] { return call(input, side); });

  const bool writes_input = input._version() != version;
  const bool saves_nothing =
      !output.requires_grad() || (!writes_input && output.is_alias_of(input));
  if (saves_nothing) return output;
  const variable_list parameters = start.parameters_of(output, slot);
  SecondRun second_run{call, side.details, std::move(replay), parameters, writes_input};
  if (writes_input) inputs.front() = copy;
  return Recomputed::apply(at::TensorList(inputs), at::TensorList(parameters), &output,
                           &second_run);
}

}  // namespace

std::shared_ptr<const Slot::Wrapper> recompute(Slot& slot) {
  auto wrapper = std::make_shared<const Slot::Wrapper>(
      [&slot](const at::Tensor& input, const SideInputs& side, const Slot::Call& call) {
        return run_segment(slot, input, side, call);
      });
  slot.wrap(wrapper);
  return wrapper;
}

}  // namespace composer::nn

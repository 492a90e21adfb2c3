#include <composer/callbacks/activation_monitor.h>

#include <algorithm>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/callbacks/detail/sampling.h>
#include <composer/callbacks/detail/slot_watch.h>
#include <composer/nn/layer.h>

namespace composer {
namespace {

/// Each statistic is taken along the last dimension, and then averaged.
void log_statistics(State& state, std::string_view name, const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_floating_point() || tensor.numel() == 0) return;
  // Reductions along a strided dimension are many times slower than this copy.
  const at::Tensor x =
      tensor.detach().to(at::promote_types(tensor.scalar_type(), at::kFloat)).contiguous();
  const auto log = [&](std::string_view statistic, const at::Tensor& value) {
    state.log_sample(fmt::format("activations/{}/{}", statistic, name), value);
  };
  const at::Tensor means = x.mean(-1, /*keepdim=*/true);
  log("l2_norm", at::linalg_vector_norm(x, 2, -1).mean());
  log("average", means.mean());
  log("max", x.amax(-1).mean());

  const at::Tensor squares = (x - means).square_();
  const at::Tensor variances = squares.mean(-1);
  // A constant row, as ReLU often leaves, has no kurtosis.
  log("kurtosis", (squares.square_().mean(-1) / variances.square()).nanmean());
}

}  // namespace

void ActivationMonitorHparams::describe(Schema& s) {
  detail::describe_interval(s, interval, "Look at the first batch of each such interval");
  s.field("ignore_module_types", ignore_module_types,
          "Leave out the layers whose name or class contains one of these");
  s.field("only_log_wandb", only_log_wandb, "Send the values to Weights & Biases alone")
      .no_effect("every logger receives them");
}

ActivationMonitor::ActivationMonitor(const ActivationMonitorHparams& settings) : Plugin(settings) {}

ActivationMonitor::~ActivationMonitor() = default;

void ActivationMonitor::on(Event event, State& state) {
  // At every event, since a forward pass that fails reaches no after_forward.
  watch_.reset();
  if (event == Event::fit_start && nn::all_slots(state.model->network()).empty()) {
    state.notice(
        "activation_monitor logs nothing, because the model has no slots; build it from "
        "composer::nn::Layer or composer::nn::Sequential");
  }
  if (event == Event::batch_start) {
    due_ = detail::opens_interval(hparams().interval, state.timestamp);
  }
  if (event == Event::before_forward && due_) watch(state);
  if (event == Event::after_forward) due_ = false;
}

void ActivationMonitor::close(State& /*state*/) { watch_.reset(); }

void ActivationMonitor::watch(State& state) {
  const auto observe = [&state](const std::string& path, const at::Tensor& input,
                                const at::Tensor& output) {
    log_statistics(state, path + "_input.0", input);
    log_statistics(state, path + "_output.0", output);
  };
  const auto wanted = [&](const std::string& path, const torch::nn::Module& layer) {
    return std::ranges::none_of(hparams().ignore_module_types, [&](const std::string& part) {
      const std::string_view type = layer.name();
      // The class goes without its namespaces.
      return path.find(part) != std::string::npos ||
             type.find(part, type.rfind(':') + 1) != std::string::npos;
    });
  };
  watch_ = std::make_unique<detail::SlotWatch>(state.model, observe, wanted);
}

}  // namespace composer

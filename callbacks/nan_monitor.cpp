#include <composer/callbacks/nan_monitor.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/callbacks/detail/parameters.h>
#include <composer/callbacks/detail/slot_watch.h>
#include <composer/trainer/detail/forward_context.h>

namespace composer {
namespace {

constexpr std::string_view clean_data = "check the dataset, and the algorithms that change batches";
constexpr std::string_view calm_training = "lower the learning rate, or clip the gradients";
constexpr std::string_view guard_operations =
    "look there for an overflow, or a log, root or division at zero";

/// While all is well, this takes one pass over the values and one wait for the device.
bool all_finite(std::vector<at::Tensor> tensors) {
  std::erase_if(tensors,
                [](const at::Tensor& x) { return !x.defined() || !x.is_floating_point(); });
  std::vector<at::Tensor> sums;
  sums.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) {
    sums.push_back(detail::stored_values(tensor).sum(at::kFloat));
  }
  if (sums.empty() || std::isfinite(at::stack(sums).sum().item<float>())) return true;
  // The sum of finite values may have overflowed.
  return std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    return detail::stored_values(tensor).isfinite().all().item<bool>();
  });
}

/// Keeps the first tensor that it is shown and that is not finite.
class Search {
 public:
  void inspect(const at::Tensor& tensor, std::string_view role, std::string_view name,
               std::string_view advice) {
    if (finding_ || !tensor.defined() || !tensor.is_floating_point()) return;
    const at::Tensor values = detail::stored_values(tensor);
    const auto nans = values.isnan().sum().item<int64_t>();
    const auto infinities = values.isinf().sum().item<int64_t>();
    if (nans + infinities == 0) return;
    finding_ = fmt::format("{} '{}' has {} NaN and {} infinite values among {}; {}", role, name,
                           nans, infinities, tensor.numel(), advice);
  }

  void inspect_batch(const State& state) {
    for (const auto& [name, value] : state.batch.fields()) {
      inspect(detail::data_of(value), "the batch's field", name, clean_data);
    }
  }

  void inspect_weights(const State& state, std::string_view role, std::string_view advice) {
    for (const auto& parameter : state.model->network().named_parameters()) {
      inspect(parameter.value(), role, parameter.key(), advice);
    }
  }

  /// Repeats the forward pass, with the same random draws, and restores the buffers that it moves.
  void inspect_layers(const State& state) {
    if (finding_) return;
    const at::NoGradGuard no_grad;
    std::vector<std::pair<at::Tensor, at::Tensor>> buffers;
    for (const at::Tensor& buffer : state.model->network().buffers()) {
      if (buffer.defined()) buffers.emplace_back(buffer, buffer.clone());
    }
    at::Generator generator = at::globalContext().defaultGenerator(state.device);
    generator.set_current_seed(generator.current_seed());

    const detail::SlotWatch watch(state.model, [&](const std::string& path, const at::Tensor& input,
                                                   const at::Tensor& output) {
      inspect(input, "the input of the layer", path, "look at what computes it");
      inspect(output, "the output of the layer", path, guard_operations);
    });
    const detail::Autocast autocast(state);
    state.model->forward(state.batch);
    for (const auto& [buffer, copy] : buffers) buffer.copy_(copy);
  }

  void report(int64_t batch) const {
    if (finding_) throw NonFiniteError("nan_monitor: in batch {}, {}", batch, *finding_);
  }

 private:
  std::optional<std::string> finding_;
};

std::vector<at::Tensor> loss_terms_of(const State& state) {
  const auto terms = std::views::values(state.loss_terms);
  return {terms.begin(), terms.end()};
}

std::vector<at::Tensor> gradients_of(const State& state) {
  std::vector<at::Tensor> gradients;
  detail::for_each_trained(state, [&](const Learner& /*learner*/, const Parameter& parameter) {
    gradients.push_back(parameter.value.grad());
  });
  return gradients;
}

void check_loss(const State& state) {
  if (all_finite(loss_terms_of(state))) return;
  Search search;
  search.inspect_batch(state);
  search.inspect_weights(state, "the weight", "check the initial or loaded weights");
  search.inspect_layers(state);
  for (const auto& [name, output] : state.outputs.all()) {
    search.inspect(output, "the model's output", name, guard_operations);
  }
  // The total is bad whenever one of its parts is.
  for (const bool total : {false, true}) {
    for (const auto& [name, term] : state.loss_terms) {
      if ((name == "total") == total) search.inspect(term, "the loss term", name, guard_operations);
    }
  }
  search.report(state.timestamp.batch + 1);
}

void check_gradients(const State& state) {
  if (all_finite(gradients_of(state))) return;
  Search search;
  search.inspect_batch(state);
  // The backward pass starts at the last layer.
  const auto parameters = state.model->network().named_parameters();
  const std::string advice = fmt::format(
      "the loss is finite, so look after that layer for a root, power or division at zero{}",
      state.process_group->size() > 1 ? ", unless clipping has spread it from another" : "");
  for (const auto& parameter : std::views::reverse(parameters.items())) {
    if (!parameter.value().defined()) continue;
    search.inspect(state.shards.trained_part(parameter.value()).grad(), "the gradient of",
                   parameter.key(), advice);
  }
  search.report(state.timestamp.batch + 1);
}

/// Both of the above, with one wait.
void check_passes(const State& state) {
  std::vector<at::Tensor> tensors = gradients_of(state);
  std::ranges::move(loss_terms_of(state), std::back_inserter(tensors));
  if (all_finite(std::move(tensors))) return;
  check_loss(state);
  check_gradients(state);
}

NamedTensors finite_buffers(const State& state) {
  NamedTensors buffers;
  for (const auto& buffer : state.model->network().named_buffers()) {
    if (all_finite({buffer.value()})) buffers[buffer.key()] = buffer.value();
  }
  return buffers;
}

void check_weights(const State& state, const NamedTensors& buffers) {
  std::vector<at::Tensor> weights;
  for (const auto& [name, buffer] : buffers) weights.push_back(buffer);
  detail::for_each_trained(state, [&](const Learner& /*learner*/, const Parameter& parameter) {
    weights.push_back(parameter.value);
  });
  if (all_finite(std::move(weights))) return;
  Search search;
  search.inspect_weights(state, "the updated weight", calm_training);
  for (const auto& [name, buffer] : buffers) {
    search.inspect(buffer, "the buffer", name, calm_training);
  }
  search.report(state.timestamp.batch);
}

}  // namespace

void NaNMonitor::on(Event event, State& state) {
  if (event == Event::fit_start) buffers_ = finite_buffers(state);
  // Scaled fp16 gradients overflow by design, and their step is skipped.
  const bool checks_gradients = state.precision != Precision::amp_fp16;
  // Before clipping spreads one bad value to every gradient, unless they are then on their way to
  // other ranks.
  if (checks_gradients && state.process_group->size() == 1) {
    if (event == Event::after_backward) check_passes(state);
  } else {
    if (event == Event::after_loss) check_loss(state);
    if (event == Event::after_train_batch && checks_gradients) check_gradients(state);
  }
  if (event == Event::batch_end) check_weights(state, buffers_);
}

}  // namespace composer

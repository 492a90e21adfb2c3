#include <composer/models/detail/ranker.h>

#include <array>
#include <string>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/metrics/detail/task_labels.h>
#include <composer/metrics/engagement.h>

namespace composer::detail {
namespace {

at::Tensor columns(const Batch& batch, const char* field, int64_t count) {
  if (count == 0) {
    const at::Device device = data_of(batch.fields().front().value).device();
    return at::empty({batch.samples(), 0}, at::dtype(at::kFloat).device(device));
  }
  const at::Tensor& values = batch[field];
  if (values.dim() != 2 || values.size(1) != count) {
    throw DataError(
        "the model reads {} {} features, but the batch's have shape {}; make them agree", count,
        field, values.sizes());
  }
  return values.to(at::kFloat);
}

}  // namespace

Ranker::Ranker(std::shared_ptr<torch::nn::Module> network, FeatureLayout layout,
               const std::vector<double>& pos_weights)
    : Model(std::move(network)),
      layout_(std::make_shared<const FeatureLayout>(std::move(layout))),
      pos_weights_(at::tensor(pos_weights, at::kFloat)) {}

at::Tensor Ranker::dense(const Batch& batch) const {
  return columns(batch, "dense", layout_->dense);
}

at::Tensor Ranker::binary(const Batch& batch) const {
  return columns(batch, "binary", layout_->binary);
}

at::Tensor Ranker::cross_entropies(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor& logits = outputs["logits"];
  const auto [labels, weights] = task_labels(batch, logits);
  return at::binary_cross_entropy_with_logits(logits, labels, weights.unsqueeze(1),
                                              pos_weights_.beside(logits), at::Reduction::None);
}

NamedTensors Ranker::loss(const Outputs& outputs, const Batch& batch) {
  const at::Tensor by_task = cross_entropies(outputs, batch).mean(0);
  NamedTensors terms{{"total", by_task.mean()}};
  const std::vector<std::string>& tasks = layout_->tasks;
  if (tasks.size() == 1) return terms;
  for (int64_t i = 0; i < std::ssize(tasks); ++i) terms["tasks/" + tasks[i]] = by_task[i];
  return terms;
}

at::Tensor Ranker::sample_losses(const Outputs& outputs, const Batch& batch) {
  const at::NoGradGuard no_grad;
  return cross_entropies(outputs, batch).mean(1);
}

Metrics Ranker::metrics() const {
  const std::vector<std::string>& tasks = layout_->tasks;
  Metrics all;
  for (int64_t i = 0; i < std::ssize(tasks); ++i) {
    const TaskColumn task{i, tasks.size() > 1 ? tasks[i] : ""};
    all.insert(all.end(), {std::make_shared<AUROC>(task), std::make_shared<RCE>(task),
                           std::make_shared<NRCE>(task)});
  }
  return all;
}

void Ranker::check_evaluation_data(const Dataset& data) const {
  const auto own = data.shape().features;
  if (!own || !own->tasks.empty() || data.size().value_or(0) == 0) return;
  // Synthetic data names no tasks of its own, and still has labels for the model's.
  if (data.batch(std::array<int64_t, 1>{}, RandomKey()).contains("labels")) return;
  throw Error("it has no labels; give it some, or use it only to predict");
}

}  // namespace composer::detail

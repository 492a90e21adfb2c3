#include <composer/models/detail/ranker.h>

#include <array>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/metrics/detail/task_labels.h>
#include <composer/metrics/engagement.h>

namespace composer::detail {
namespace {

at::TensorOptions floats_beside(const Batch& batch) {
  return at::dtype(at::kFloat).device(data_of(batch.fields().front().value).device());
}

at::Tensor columns(const Batch& batch, const char* field, int64_t count) {
  if (count == 0) return at::empty({batch.samples(), 0}, floats_beside(batch));
  const at::Tensor& values = batch[field];
  if (values.dim() != 2 || values.size(1) != count) {
    throw DataError(
        "the model reads {} {} features, but the batch's have shape {}; make them agree", count,
        field, values.sizes());
  }
  return values.to(at::kFloat);
}

at::Tensor total_weight(const Batch& batch) {
  return batch.contains("weights") ? batch["weights"].sum(at::kFloat)
                                   : at::scalar_tensor(batch.samples(), floats_beside(batch));
}

}  // namespace

Ranker::Ranker(std::shared_ptr<torch::nn::Module> network, FeatureLayout layout,
               const std::vector<double>& pos_weights)
    : Model(std::move(network)),
      layout_(std::make_shared<const FeatureLayout>(std::move(layout))),
      pos_weights_(at::tensor(pos_weights, at::kFloat)) {
  if (layout_->tasks.size() == 1) return;
  for (const std::string& task : layout_->tasks) terms_.push_back("tasks/" + task);
}

at::Tensor Ranker::dense(const Batch& batch) const {
  return columns(batch, "dense", layout_->dense);
}

at::Tensor Ranker::binary(const Batch& batch) const {
  return columns(batch, "binary", layout_->binary);
}

at::Tensor Ranker::cross_entropies(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor& logits = outputs["logits"];
  const auto [labels, weights] = task_labels(batch, logits);
  return at::binary_cross_entropy_with_logits(
      logits, labels, weights.unsqueeze(1), pos_weights_.to(logits.device()), at::Reduction::None);
}

NamedTensors Ranker::loss(const Outputs& outputs, const Batch& batch) {
  const at::Tensor sums = cross_entropies(outputs, batch).sum(0);
  const at::Tensor weight = total_weight(batch);
  const at::Tensor by_task = sums / at::where(weight > 0, weight, 1);
  NamedTensors terms{{"total", by_task.mean()}};
  for (int64_t i = 0; i < std::ssize(terms_); ++i) terms[terms_[i]] = by_task[i];
  return terms;
}

NamedTensors Ranker::loss_weights(const Batch& batch) const {
  const at::Tensor weight = total_weight(batch);
  NamedTensors weights{{"total", weight}};
  for (const std::string& term : terms_) weights[term] = weight;
  return weights;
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

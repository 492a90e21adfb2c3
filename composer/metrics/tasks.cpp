#include <composer/metrics/tasks.h>

#include <utility>

#include <composer/base/error.h>
#include <composer/metrics/detail/targets.h>
#include <composer/metrics/metrics.h>

namespace composer {

Classifier::Classifier(nn::AnyLayer network, Loss loss)
    : Model(network.module()), forward_(std::move(network)), loss_(loss) {
  if (detail::is_regression(loss)) {
    throw ConfigError(
        "a classifier cannot train on the regression loss {}; use cross_entropy or "
        "binary_cross_entropy_with_logits",
        name_of(loss));
  }
}

Outputs Classifier::forward(const Batch& batch) { return {{"logits", forward_(batch[0])}}; }

NamedTensors Classifier::loss(const Outputs& outputs, const Batch& batch) {
  const auto measure = loss_ == Loss::cross_entropy ? cross_entropy : binary_cross_entropy;
  return {{"total", measure(outputs["logits"], batch.class_targets(1))}};
}

at::Tensor Classifier::sample_losses(const Outputs& outputs, const Batch& batch) {
  const at::Tensor logits = outputs["logits"].detach().to(at::kFloat);
  if (logits.dim() != 2 || loss_ != Loss::cross_entropy) {
    return Model::sample_losses(outputs, batch);
  }
  const at::Tensor wanted = detail::wanted_probabilities(batch.class_targets(1), logits);
  return -(logits.log_softmax(1) * wanted).sum(1);
}

NamedTensors Classifier::loss_weights(const Batch& batch) const {
  return {{"total", batch.class_targets(1).count()}};
}

Metrics Classifier::metrics() const {
  return {std::make_shared<CrossEntropy>(), std::make_shared<Accuracy>()};
}

Regressor::Regressor(nn::AnyLayer network, Loss loss)
    : Model(network.module()), forward_(std::move(network)), loss_(loss) {
  if (!detail::is_regression(loss)) {
    throw ConfigError(
        "a regressor cannot train on the classification loss {}; use mse, l1 or huber",
        name_of(loss));
  }
}

Outputs Regressor::forward(const Batch& batch) { return {{"predictions", forward_(batch[0])}}; }

NamedTensors Regressor::loss(const Outputs& outputs, const Batch& batch) {
  return {{"total", regression_loss(loss_, outputs["predictions"], batch[1])}};
}

Metrics Regressor::metrics() const {
  return {std::make_shared<MeanSquaredError>(), std::make_shared<MeanAbsoluteError>(),
          std::make_shared<R2Score>()};
}

}  // namespace composer

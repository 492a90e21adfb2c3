#include <composer/run/detail/pax_evaluation.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

/// Keeps a short batch, since eval_batch_size may be more than the data holds.
class TrainingSample : public Dataset {
 public:
  explicit TrainingSample(std::shared_ptr<Dataset> data)
      : Dataset({.shuffle = data->sampling().shuffle, .drop_last = false}),
        data_(std::move(data)) {}

  std::optional<int64_t> size() const override { return data_->size(); }
  DataShape shape() const override { return data_->shape(); }
  bool in_memory() const override { return data_->in_memory(); }
  void use_vocabulary(int64_t tokens) override { data_->use_vocabulary(tokens); }
  void use_features(const FeatureLayout& features) override { data_->use_features(features); }
  std::function<int64_t(int64_t)> shuffled_order(RandomKey key) const override {
    return data_->shuffled_order(key);
  }

 private:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override {
    return data_->batch(indices, key);
  }

  std::shared_ptr<Dataset> data_;
};

/// The largest value that a metric takes on one forward pass of any rank.
class Maximum : public Metric {
 public:
  explicit Maximum(std::shared_ptr<const Metric> metric) : metric_(std::move(metric)) {}

  std::string name() const override { return "max_" + metric_->name(); }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override {
    return metric_->compute(metric_->tally(outputs, batch));
  }
  // A batch in which nothing counts may give NaN, which fmax passes over.
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override { return a.fmax(b); }
  at::Tensor compute(const at::Tensor& largest) const override { return largest; }

 private:
  std::shared_ptr<const Metric> metric_;
};

Metrics chosen_by(const std::optional<PaxMetricKeys>& choice, const Metrics& all) {
  if (!choice) return {};
  if (choice->metric_keys.empty()) return all;
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Metric::name);
  Metrics chosen;
  for (const std::string& key : choice->metric_keys) {
    const auto found = std::ranges::find(names, to_lower(key), to_lower);
    if (found == names.end()) {
      throw ConfigError("metrics: metric_keys names '{}', but the model has only: {}", key,
                        fmt::join(names, ", "));
    }
    chosen.push_back(all[found - names.begin()]);
  }
  return chosen;
}

}  // namespace

Evaluator training_evaluator(std::shared_ptr<Dataset> data, int64_t batches) {
  return {std::make_shared<TrainingSample>(std::move(data)),
          {.label = "eval_train", .subset_num_batches = batches}};
}

void aggregate_metrics(const PaxMetrics& metrics, TrainerOptions& options) {
  std::vector<PaxAggregation> parts = metrics.composite.value_or(PaxCompositeMetrics{}).metrics_p;
  parts.push_back(metrics.aggregation);

  const Metrics all = options.model->metrics();
  std::vector<std::string> names;
  Metrics maxima;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const auto& [mean, max] : parts) {
    for (const auto& metric : chosen_by(mean, all)) add(metric->name());
    for (const auto& metric : chosen_by(max, all)) {
      add(maxima.emplace_back(std::make_shared<Maximum>(metric))->name());
    }
  }
  if (options.evaluators.empty()) {
    for (const auto& logger : options.loggers) {
      logger->notice("metrics has no effect, since nothing is evaluated; set val_dataset");
    }
  }
  for (Evaluator& evaluator : options.evaluators) {
    evaluator.metrics = maxima;
    evaluator.hparams.metric_names = names;
  }
}

}  // namespace composer::detail

#include <composer/datasets/detail/loaded_samples.h>

#include <numeric>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <composer/data/tensor_dataset.h>
#include <composer/datasets/detail/gpu_samples.h>

namespace composer::detail {
namespace {

class LoadedDataset : public TensorDataset {
 public:
  LoadedDataset(Batch all, DataShape shape, Sampling sampling, const LoadedSamples& samples)
      : TensorDataset(std::move(all), sampling),
        shape_(std::move(shape)),
        class_names_(samples.class_names),
        summary_(samples.summary),
        conventions_(samples.conventions) {}

  DataShape shape() const override { return shape_; }
  std::span<const std::string> class_names() const override { return class_names_; }
  std::string summary() const override { return summary_; }
  Conventions conventions() const override { return conventions_; }

 private:
  DataShape shape_;
  std::vector<std::string> class_names_;
  std::string summary_;
  Conventions conventions_;
};

}  // namespace

at::Tensor served_rows(const at::Tensor& all, const Holdout& holdout) {
  if (holdout.holdout == 0) return all;
  std::vector<int64_t> rows(all.size(0));
  std::iota(rows.begin(), rows.end(), 0);
  return all.index_select(0, at::tensor(holdout.select(rows), at::kLong));
}

void LoadedSamples::select(const Holdout& holdout) {
  inputs = served_rows(inputs, holdout);
  if (targets.defined()) targets = served_rows(targets, holdout);
}

std::shared_ptr<Dataset> serve(const LoadedSamples& samples, Residence residence,
                               const SyntheticHparams& synthetic, Sampling sampling,
                               const DatasetContext& context) {
  const auto& [inputs, targets, num_classes, num_targets, class_names, summary, conventions] =
      samples;
  if (synthetic.use_synthetic) {
    SyntheticSamples twin{.size = inputs.size(0),
                          .data_shape = inputs.sizes().slice(1).vec(),
                          .num_classes = num_classes,
                          .is_train = context.split == "train"};
    if (targets.defined()) twin.label_shape = targets.sizes().slice(1).vec();
    if (!num_classes) twin.label_type = SyntheticLabelType::regression;
    return synthetic_twin(synthetic, twin, sampling, context);
  }
  Batch all{{"input", inputs}};
  if (targets.defined()) all.set("target", targets);
  if (residence.keep_on_gpu) all = kept_on_gpu(all);
  const DataShape shape{.input = inputs.sizes().slice(1).vec(),
                        .num_classes = num_classes,
                        .num_targets = num_targets,
                        .labels_per_pixel = num_classes && targets.defined() && targets.dim() > 1};
  return std::make_shared<LoadedDataset>(std::move(all), shape, sampling, samples);
}

}  // namespace composer::detail

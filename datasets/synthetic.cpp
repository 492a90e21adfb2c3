#include <composer/datasets/synthetic.h>

namespace composer {
namespace {

SyntheticSamples samples_of(const SyntheticDatasetHparams& hparams) {
  return {.size = hparams.total_dataset_size,
          .data_shape = hparams.data_shape,
          .num_classes = hparams.num_classes,
          .label_shape = hparams.label_shape.value_or(std::vector<int64_t>{}),
          .data_type = hparams.data_type,
          .label_type = hparams.label_type};
}

}  // namespace

void SyntheticDatasetHparams::describe(Schema& s) {
  s.field("total_dataset_size", total_dataset_size, "The samples in an epoch")
      .required()
      .at_least(1);
  s.field("data_shape", data_shape, "The shape of one input").required().at_least(1);
  s.field("num_unique_samples_to_create", num_unique_samples_to_create,
          "How many different samples to hold in memory")
      .at_least(1);
  s.field("data_type", data_type, "Noise, or inputs from which the targets can be learned");
  s.field("label_type", label_type, "Class indices, one-hot classes, or numbers to predict");
  s.field("num_classes", num_classes, "The number of classes; needed for classification")
      .at_least(1);
  s.field("label_shape", label_shape, "The shape of one target; by default, a single value")
      .at_least(1);
  s.field("device", device, "Where to hold the samples");
  s.field("memory_format", memory_format, "The layout of the samples, and of their batches");
  s.mixin(sampling);

  s.check("data_shape", [&] { detail::check_synthetic_inputs(samples_of(*this)); });
  s.check("label_type", [&] { detail::check_synthetic_labels(samples_of(*this)); });
  s.check("memory_format",
          [&] { detail::check_synthetic_format(samples_of(*this), memory_format); });
}

std::shared_ptr<SyntheticPool> Synthetic::build(const Hparams& hparams,
                                                const DatasetContext& context) {
  const PoolOptions options{.unique_samples = hparams.num_unique_samples_to_create,
                            .device = hparams.device,
                            .format = hparams.memory_format};
  auto pool =
      std::make_shared<SyntheticPool>(samples_of(hparams), options, hparams.sampling, context);
  if (hparams.transform) pool->add_transform(hparams.transform);
  return pool;
}

}  // namespace composer

#include <composer/datasets/cifar10.h>

#include <composer/datasets/detail/cifar_files.h>
#include <composer/datasets/detail/image_dataset.h>

namespace composer {
namespace {

SyntheticSamples samples_of(const Cifar10Hparams& hparams) {
  return {.size = hparams.is_train ? 50'000 : 10'000,
          .data_shape = {3, 32, 32},
          .num_classes = detail::Images::num_classes,
          .is_train = hparams.is_train};
}

}  // namespace

void Cifar10Hparams::describe(Schema& s) {
  s.field("is_train", is_train, "The training split, with augmentation, or else the test split");
  s.mixin(files);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.mixin(ffcv);
  synthetic.check_format(s, samples_of(*this));
}

std::shared_ptr<Dataset> Cifar10::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
  }
  const detail::Source source{
      .name = info.name,
      .subfolders = {detail::cifar_binary_folder, "cifar-10-batches-py"},
      .url = "https://www.cs.toronto.edu/~kriz",
      .md5_of = {{detail::cifar_binary_archive, "c32a1d4ab5d03f1284b67883e8d87530"}}};
  const detail::Preprocessing preprocessing{.mean = {0.4914F, 0.4822F, 0.4465F},
                                            .deviation = {0.247F, 0.243F, 0.261F},
                                            .max_shift = hparams.is_train ? 4 : 0,
                                            .flips = hparams.is_train};
  return std::make_shared<detail::ImageDataset>(
      detail::open_cifar(source, hparams.files, hparams.is_train), preprocessing, hparams.sampling);
}

}  // namespace composer

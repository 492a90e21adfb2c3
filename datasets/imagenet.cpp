#include <composer/datasets/imagenet.h>

#include <composer/base/error.h>

namespace composer {
namespace {

SyntheticSamples samples_of(const ImageNetHparams& hparams) {
  return {.size = hparams.is_train ? 1'281'167 : 50'000,
          .data_shape = {3, hparams.crop_size, hparams.crop_size},
          .num_classes = 1000,
          .is_train = hparams.is_train};
}

}  // namespace

void ImageNetHparams::describe(Schema& s) {
  s.field("is_train", is_train, "The training split, or else the validation split");
  s.field("datadir", datadir, "The folder of real images, which synthetic data does not read");
  s.field("resize_size", resize_size, "The side of a real image before the crop; -1 keeps it")
      .at_least(-1);
  s.field("crop_size", crop_size, "The height and width of an input").at_least(1);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.mixin(ffcv);
  s.field("ffcv_cpu_only", ffcv_cpu_only, "Keep FFCV off the GPU").no_effect(FfcvHparams::reason);
  synthetic.check_format(s, samples_of(*this));
}

std::shared_ptr<Dataset> ImageNet::build(const Hparams& hparams, const DatasetContext& context) {
  if (!hparams.synthetic.use_synthetic) {
    throw ConfigError(
        "imagenet cannot read real images yet; set use_synthetic: true to train on random data "
        "of the same shape");
  }
  return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
}

}  // namespace composer

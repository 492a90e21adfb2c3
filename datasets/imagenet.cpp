#include <composer/datasets/imagenet.h>

#include <composer/datasets/detail/datadir.h>
#include <composer/datasets/detail/folder_dataset.h>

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
  s.field("datadir", datadir, "The folder that holds train and val, each with class folders");
  s.field("resize_size", resize_size, "The shorter side of an image before the crop; -1 keeps it")
      .at_least(-1)
      .at_most(detail::max_image_side);
  s.field("crop_size", crop_size, "The height and width of an input")
      .at_least(1)
      .at_most(detail::max_image_side);
  s.mixin(reading);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.mixin(ffcv);
  s.field("ffcv_cpu_only", ffcv_cpu_only, "Keep FFCV off the GPU").no_effect(detail::why_no_ffcv);
  synthetic.check_format(s, samples_of(*this));
}

std::shared_ptr<Dataset> ImageNet::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
  }
  const std::filesystem::path root = detail::existing_datadir(info.name, hparams.datadir);
  // So that a class that val lacks moves no label.
  std::optional<detail::KnownClasses> known;
  if (!hparams.is_train && detail::is_folder(root / "train"))
    known = detail::classes_in(root / "train");

  detail::Cropping cropping{.size = hparams.crop_size, .is_random = hparams.is_train};
  if (hparams.resize_size > 0) cropping.resize = hparams.resize_size;
  return std::make_shared<detail::FolderDataset>(
      detail::index_classes(root / (hparams.is_train ? "train" : "val"), known), cropping,
      detail::imagenet_normalisation, hparams.reading, hparams.sampling);
}

}  // namespace composer

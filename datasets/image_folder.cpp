#include <composer/datasets/image_folder.h>

#include <algorithm>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/datasets/detail/datadir.h>
#include <composer/datasets/detail/folder_dataset.h>

namespace composer {
namespace {

bool trains(const ImageFolderHparams& hparams) {
  return hparams.is_train && !hparams.holdout.use_holdout;
}

int64_t side_of(const ImageFolderHparams& hparams) { return hparams.crop_size.value_or(224); }

std::optional<detail::KnownClasses> known_classes(const ImageFolderHparams& hparams,
                                                  const DatasetContext& context) {
  if (const auto classes = context.trained.find("classes");
      classes != context.trained.end() && !hparams.classes_from) {
    return detail::KnownClasses{
        classes->second, "the model's training data",
        context.split == "train" ? ", or set load_weights_only to fine-tune" : ""};
  }
  const auto folder = hparams.classes_from ? hparams.classes_from : hparams.training_folder;
  if (!folder) return std::nullopt;
  return detail::classes_in(detail::expand_home(folder->string()));
}

detail::ImageIndex index_of(const ImageFolderHparams& hparams, const DatasetContext& context = {}) {
  const auto known = known_classes(hparams, context);
  const auto root = detail::existing_datadir(ImageFolder::info.name, hparams.datadir);
  // A holdout must choose among the very files that training lists.
  return hparams.for_prediction && hparams.holdout.holdout == 0
             ? detail::index_unlabelled(root, known)
             : detail::index_classes(root, known);
}

SyntheticSamples samples_of(const ImageFolderHparams& hparams) {
  int64_t size = 10'000;
  int64_t classes = 10;
  const bool is_given = hparams.synthetic_size && hparams.synthetic_num_classes;
  if (!is_given && hparams.datadir &&
      detail::is_folder(detail::expand_home(hparams.datadir->string()))) {
    const detail::ImageIndex index = index_of(hparams);
    size = std::ssize(index.files);
    if (!index.classes.empty()) classes = std::ssize(index.classes);
  }
  return {.size = hparams.holdout.size_of(hparams.synthetic_size.value_or(size)),
          .data_shape = {3, side_of(hparams), side_of(hparams)},
          .num_classes = hparams.synthetic_num_classes.value_or(classes),
          .is_train = trains(hparams)};
}

detail::Cropping cropping_of(const ImageFolderHparams& hparams) {
  if (!trains(hparams)) {
    return {.size = side_of(hparams),
            .resize = hparams.resize_size.value_or(side_of(hparams) * 8 / 7)};
  }
  return {.size = side_of(hparams),
          .is_random = true,
          .area = hparams.crop_area,
          .aspect = hparams.crop_aspect,
          .flips = hparams.flip};
}

}  // namespace

void ImageFolderHparams::describe(Schema& s) {
  s.field("datadir", datadir, "The folder that holds a folder of images for each class");
  s.field("classes_from", classes_from,
          "Number the classes as in this folder; by default as in training, or else in datadir");
  s.field("is_train", is_train, "A random crop and flip, or else a resize and a central crop");
  s.field("crop_size", crop_size,
          "The height and width of an input; by default the training set's, or else 224")
      .at_least(1)
      .at_most(detail::max_image_side);
  s.field("resize_size", resize_size,
          "The shorter side before the central crop; by default, 8/7 of crop_size")
      .at_least(1)
      .at_most(detail::max_image_side);
  s.field("crop_area", crop_area, "The least and greatest share of the image in a random crop")
      .above(0)
      .at_most(1);
  s.field("crop_aspect", crop_aspect, "The least and greatest width / height of a random crop")
      .above(0);
  s.field("flip", flip, "Mirror half of the training images left to right");
  s.field("mean", mean,
          "Subtracted from red, green and blue, which are in [0, 1]; by default the training "
          "set's, or else ImageNet's")
      .at_least(0)
      .at_most(1);
  s.field("std", std, "Then divides red, green and blue; with defaults as for mean").above(0);
  s.mixin(reading);
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.field("synthetic_size", synthetic_size,
          "The number of random samples; by default as in datadir, or without one 10,000")
      .at_least(1)
      .ignored_unless(synthetic.use_synthetic);
  s.field("synthetic_num_classes", synthetic_num_classes,
          "The number of their classes; by default as in datadir, or without one 10")
      .at_least(1)
      .ignored_unless(synthetic.use_synthetic);

  const ImageFolderHparams defaults;
  constexpr auto only_in_training = "is only for training; remove it, or set is_train to true";
  s.check(is_train || crop_area == defaults.crop_area, "crop_area", only_in_training);
  s.check(is_train || crop_aspect == defaults.crop_aspect, "crop_aspect", only_in_training);
  s.check(!trains(*this) || !resize_size, "resize_size",
          "is only for evaluation; remove it, or set is_train to false");
  s.check(crop_area[0] <= crop_area[1], "crop_area", "must give the lesser number first");
  s.check(crop_aspect[0] <= crop_aspect[1], "crop_aspect", "must give the lesser number first");
  synthetic.check_format(s, {.data_shape = {3, side_of(*this), side_of(*this)}});
}

std::shared_ptr<Dataset> ImageFolder::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
  }
  detail::ImageIndex index = index_of(hparams, context);
  index.files = hparams.holdout.select(index.files);
  detail::Normalisation normalisation = detail::normalisation_in(context.trained);
  if (hparams.mean) std::ranges::copy(*hparams.mean, normalisation.mean.begin());
  if (hparams.std) std::ranges::copy(*hparams.std, normalisation.deviation.begin());
  return std::make_shared<detail::FolderDataset>(std::move(index), cropping_of(hparams),
                                                 normalisation, hparams.reading, hparams.sampling,
                                                 /*has_targets=*/!hparams.for_prediction);
}

}  // namespace composer

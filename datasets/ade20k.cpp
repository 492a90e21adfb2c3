#include <composer/datasets/ade20k.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <composer/datasets/detail/colour_jitter.h>
#include <composer/datasets/detail/datadir.h>
#include <composer/datasets/detail/file_dataset.h>
#include <composer/datasets/detail/label_crops.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t object_classes = 150;
/// ImageNet's mean.
constexpr std::array<uint8_t, 3> padding{123, 116, 103};
/// Composer trains without these, and an epoch is as long here as there.
constexpr auto left_out =
    std::to_array<std::string_view>({"ADE_train_00001701.jpg", "ADE_train_00003020.jpg",
                                     "ADE_train_00008455.jpg", "ADE_train_00013508.jpg"});

struct SplitFacts {
  /// Composer's folders have the split's name, and the published archive's this one.
  std::string_view published_folder;
  int64_t size;
};

SplitFacts facts_of(Ade20kSplit split) {
  constexpr auto facts =
      std::to_array<SplitFacts>({{"training", 20'206}, {"validation", 2'000}, {"testing", 3'352}});
  return facts.at(static_cast<size_t>(split));
}

int64_t num_classes(const Ade20kHparams& hparams) {
  return object_classes + (hparams.ignore_background ? 0 : 1);
}

SyntheticSamples samples_of(const Ade20kHparams& hparams) {
  return {.size = facts_of(hparams.split).size,
          .data_shape = {3, hparams.final_size, hparams.final_size},
          .num_classes = num_classes(hparams),
          .label_shape = {hparams.final_size, hparams.final_size},
          .is_train = hparams.split == Ade20kSplit::train};
}

void normalise(const detail::Canvas& canvas, const detail::Normalisation& normalisation) {
  for (int channel = 0; channel < 3; ++channel) {
    const float mean = normalisation.mean[channel];
    const float deviation = normalisation.deviation[channel];
    std::for_each(canvas.plane(channel), canvas.plane(channel + 1),
                  [=](float& value) { value = (value - mean) / deviation; });
  }
}

class Scenes : public detail::FileDataset {
 public:
  Scenes(detail::ImageIndex index, fs::path annotations, const Ade20kHparams& hparams)
      : FileDataset(std::move(index), hparams.reading, hparams.sampling),
        annotations_(std::move(annotations)),
        hparams_(hparams) {
    screen(trains());
  }

  DataShape shape() const override {
    DataShape shape =
        detail::imagenet_normalisation.shape_of(3, side(), side(), num_classes(hparams_));
    shape.labels_per_pixel = true;
    return shape;
  }

 private:
  int64_t side() const { return hparams_.final_size; }
  bool trains() const { return hparams_.split == Ade20kSplit::train; }
  bool has_labels() const { return hparams_.split != Ade20kSplit::test; }

  Batch empty_batch(int64_t samples) const final {
    Batch batch{{"input", at::empty({samples, 3, side(), side()}, at::kFloat)}};
    if (has_labels()) batch.set("target", at::empty({samples, side(), side()}, at::kLong));
    return batch;
  }

  void read(detail::ImageIndex::File file, RandomKey key, detail::ImageReader& reader,
            const Batch& batch, int64_t row) const final {
    RandomStream random(key);
    const detail::LabelMap labels = has_labels() ? read_labels(file, reader) : detail::LabelMap{};
    detail::Crop crop;
    const auto choose = [&](int64_t height, int64_t width) {
      if (has_labels() && (height != labels.height || width != labels.width)) {
        throw detail::BrokenImage("has {} x {} pixels, but its annotation {} x {}; make them agree",
                                  width, height, labels.width, labels.height);
      }
      crop = trains() ? detail::choose_varied_crop(labels, random_side(random), side(), random)
                      : detail::Crop{detail::centred(height, side(), side()),
                                     detail::centred(width, side(), side())};
      return crop;
    };
    const detail::Canvas canvas{
        .values = row_of<float>(batch["input"], row), .size = side(), .padding = padding};
    reader.draw(index().path_of(file), choose, canvas);
    if (trains()) {
      detail::ColourJitter::draw(random).apply(canvas, crop.rows.covered(side()),
                                               crop.columns.covered(side()));
    }
    normalise(canvas, detail::imagenet_normalisation);

    if (!has_labels()) return;
    const int64_t shift = hparams_.ignore_background ? -1 : 0;
    std::ranges::transform(detail::crop_labels(labels, crop, side()),
                           row_of<int64_t>(batch["target"], row),
                           [=](uint8_t label) { return label + shift; });
  }

  detail::LabelMap read_labels(detail::ImageIndex::File file, detail::ImageReader& reader) const {
    const std::string path = (annotations_ / index().name_of(file)).replace_extension("png");
    detail::LabelMap labels = reader.read_labels(path);
    if (const int highest = std::ranges::max(labels.values); highest > object_classes) {
      throw detail::BrokenImage(
          "{} has the label {}, but labels are 0 to {}; use ADEChallengeData2016", path, highest,
          object_classes);
    }
    return labels;
  }

  int64_t random_side(RandomStream& random) const {
    const double scale =
        std::lerp(hparams_.min_resize_scale, hparams_.max_resize_scale, random.uniform());
    return std::max<int64_t>(static_cast<int64_t>(static_cast<double>(hparams_.base_size) * scale),
                             1);
  }

  fs::path annotations_;
  Ade20kHparams hparams_;
};

struct SplitFolders {
  fs::path images;
  fs::path annotations;
};

SplitFolders find_split(const fs::path& datadir, Ade20kSplit split) {
  const std::string_view published = facts_of(split).published_folder;
  for (const fs::path& root : {datadir, datadir / "ADEChallengeData2016"}) {
    for (const std::string_view name : {name_of(split), published}) {
      const SplitFolders folders{root / "images" / name, root / "annotations" / name};
      if (detail::is_folder(folders.images) &&
          (split == Ade20kSplit::test || detail::is_folder(folders.annotations))) {
        return folders;
      }
    }
  }
  throw DataError(
      "ade20k: {} lacks images/{} (or images/{}){}; set datadir to the folder of "
      "ADEChallengeData2016",
      datadir.string(), name_of(split), published,
      split == Ade20kSplit::test ? "" : ", or the same under annotations");
}

}  // namespace

void Ade20kHparams::describe(Schema& s) {
  s.field("datadir", datadir, "The folder that holds images and annotations");
  s.field("split", split, "Which images to read; train is augmented, and test has no labels");
  s.field("base_size", base_size, "The side of a training image before its random scaling")
      .at_least(1)
      .at_most(detail::max_image_side);
  s.field("min_resize_scale", min_resize_scale, "The least factor of that scaling").above(0);
  s.field("max_resize_scale", max_resize_scale, "The greatest factor of that scaling").at_most(100);
  s.field("final_size", final_size, "The height and width of an input")
      .at_least(1)
      .at_most(detail::max_image_side);
  s.field("ignore_background", ignore_background,
          "Label the background -1, or else make it class 0 of 151");
  s.mixin(reading);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.check(min_resize_scale <= max_resize_scale, "max_resize_scale",
          "must be at least min_resize_scale");
  synthetic.check_format(s, samples_of(*this));
}

std::shared_ptr<Dataset> Ade20k::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.use_synthetic) {
    return synthetic_twin(hparams.synthetic, samples_of(hparams), hparams.sampling, context);
  }
  const SplitFolders folders =
      find_split(detail::existing_datadir(info.name, hparams.datadir), hparams.split);
  detail::ImageIndex index;
  index.add_tree(folders.images, 0);
  std::erase_if(index.files,
                [&](auto file) { return std::ranges::count(left_out, index.name_of(file)) > 0; });
  if (index.files.empty()) {
    throw DataError("{} has no images; check datadir", folders.images.string());
  }
  return std::make_shared<Scenes>(std::move(index), folders.annotations, hparams);
}

}  // namespace composer

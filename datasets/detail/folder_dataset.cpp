#include <composer/datasets/detail/folder_dataset.h>

#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/base/detail/text.h>

namespace composer::detail {

FolderDataset::FolderDataset(ImageIndex index, const Cropping& cropping,
                             const Normalisation& normalisation, const ImageReading& reading,
                             Sampling sampling, bool has_targets)
    : FileDataset(std::move(index), reading, sampling),
      cropping_(cropping),
      normalisation_(normalisation),
      has_targets_(has_targets) {
  screen(/*trains=*/cropping.is_random && has_targets);
}

DataShape FolderDataset::shape() const {
  DataShape shape =
      normalisation_.shape_of(3, cropping_.size, cropping_.size, std::ssize(index().classes));
  if (index().classes.empty()) shape.num_classes.reset();
  return shape;
}

Batch FolderDataset::empty_batch(int64_t samples) const {
  Batch batch{{"input", at::empty({samples, 3, cropping_.size, cropping_.size}, at::kFloat)}};
  if (has_targets_) batch.set("target", at::empty({samples}, at::kLong));
  return batch;
}

void FolderDataset::read(ImageIndex::File file, RandomKey key, ImageReader& reader,
                         const Batch& batch, int64_t row) const {
  RandomStream random(key);
  reader.draw(
      index().path_of(file),
      [&](int64_t height, int64_t width) { return cropping_.choose(height, width, random); },
      {.values = row_of<float>(batch["input"], row),
       .size = cropping_.size,
       .normalisation = normalisation_});
  if (has_targets_) *row_of<int64_t>(batch["target"], row) = index().label_of(file);
}

Conventions FolderDataset::conventions() const {
  Conventions all = Dataset::conventions();
  for (const float mean : normalisation_.mean) all["pixel means"].push_back(fmt::to_string(mean));
  for (const float deviation : normalisation_.deviation)
    all["pixel deviations"].push_back(fmt::to_string(deviation));
  return all;
}

Normalisation normalisation_in(const Conventions& conventions) {
  Normalisation normalisation = imagenet_normalisation;
  const auto read = [&](const std::string& name, auto& channels) {
    const auto words = conventions.find(name);
    if (words == conventions.end() || words->second.size() != channels.size()) return;
    for (size_t i = 0; i < channels.size(); ++i) {
      channels[i] = static_cast<float>(parse_number(words->second[i]).value_or(channels[i]));
    }
  };
  read("pixel means", normalisation.mean);
  read("pixel deviations", normalisation.deviation);
  return normalisation;
}

}  // namespace composer::detail

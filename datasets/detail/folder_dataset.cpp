#include <composer/datasets/detail/folder_dataset.h>

#include <utility>

#include <ATen/ATen.h>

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

}  // namespace composer::detail

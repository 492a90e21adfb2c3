#pragma once

#include <composer/datasets/detail/file_dataset.h>

namespace composer::detail {

/// Images whose classes are their folders.
class FolderDataset : public FileDataset {
 public:
  FolderDataset(ImageIndex index, const Cropping& cropping, const Normalisation& normalisation,
                const ImageReading& reading, Sampling sampling, bool has_targets = true);

  DataShape shape() const override;
  std::span<const std::string> class_names() const override { return index().classes; }
  Conventions conventions() const override;

 private:
  Batch empty_batch(int64_t samples) const final;
  void read(ImageIndex::File file, RandomKey key, ImageReader& reader, const Batch& batch,
            int64_t row) const final;

  Cropping cropping_;
  Normalisation normalisation_;
  bool has_targets_;
};

/// That of a FolderDataset's conventions, or else ImageNet's.
Normalisation normalisation_in(const Conventions& conventions);

}  // namespace composer::detail

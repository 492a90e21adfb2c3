#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include <ATen/core/Tensor.h>

#include <composer/core/dataset.h>
#include <composer/datasets/detail/image_index.h>
#include <composer/datasets/detail/image_reader.h>

namespace composer::detail {

/// A dataset with an image file for each sample, and the rules for those that are broken.
///
/// Under `skip_broken`, training learns of a broken file only when it reads it, and takes another
/// sample in its place. That would skew a score, so evaluation leaves such files out beforehand.
class FileDataset : public Dataset {
 public:
  FileDataset(ImageIndex index, const ImageReading& reading, Sampling sampling);

  std::optional<int64_t> size() const override { return std::ssize(index_.files); }
  std::optional<std::string> sample_name(int64_t index) const override {
    return index_.path_of(index_.files.at(index));
  }
  std::optional<std::string> take_skip_report() override;

  /// Finds the faults that are cheap or needful to know now. Call it once, before any batch.
  void screen(bool trains);

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const final;

  virtual Batch empty_batch(int64_t samples) const = 0;
  /// Fills one row of the batch. Throws BrokenImage.
  virtual void read(ImageIndex::File file, RandomKey key, ImageReader& reader, const Batch& batch,
                    int64_t row) const = 0;

  const ImageIndex& index() const { return index_; }
  template <class T>
  static T* row_of(const at::Tensor& field, int64_t row) {
    return field.data_ptr<T>() + (row * field.stride(0));
  }

 private:
  bool try_read(int64_t sample, RandomKey key, ImageReader& reader, const Batch& batch,
                int64_t row) const;
  void read_or_replace(int64_t sample, RandomKey key, ImageReader& reader, const Batch& batch,
                       int64_t row) const;
  void refuse_other_formats() const;
  void leave_out_broken();
  [[noreturn]] void throw_all_broken(int64_t tried) const;

  ImageIndex index_;
  ImageReading reading_;

  mutable std::mutex mutex_;
  /// By path.
  mutable std::map<std::string, std::string> faults_;
  size_t reported_ = 0;
};

}  // namespace composer::detail

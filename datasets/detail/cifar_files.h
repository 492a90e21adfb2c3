// The batch files of CIFAR-10 and CIFAR-100: binary or pickled, and loose or in their archive.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/datasets/detail/images.h>
#include <composer/datasets/detail/source.h>

namespace composer::detail {

/// One of the two forms that a dataset is published in.
struct CifarEdition {
  bool is_binary;
  /// Without `.gz`.
  std::string_view archive;
  /// What the archive unpacks into.
  std::string_view folder;
};

struct CifarLayout {
  std::string_view title;
  int64_t num_classes;
  /// Before each binary image. The last of them is its class.
  int64_t label_bytes;
  /// In a pickle.
  std::string_view labels_key;
  std::vector<std::string_view> train_batches;
  std::string_view test_batch;
  /// The first is the one that is downloaded.
  std::vector<CifarEdition> editions;
};

COMPOSER_API CifarLayout cifar10_layout();
COMPOSER_API CifarLayout cifar100_layout();

/// Finds or downloads the files of a split, and reads them. Throws DataError.
COMPOSER_API Images open_cifar(const Source& source, const CifarLayout& layout,
                               const DataFiles& options, bool is_train);

}  // namespace composer::detail

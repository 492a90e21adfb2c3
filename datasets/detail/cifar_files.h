// CIFAR-10's batch files: binary or pickled, and loose or in their archive.
#pragma once

#include <string_view>

#include <composer/base/export.h>
#include <composer/datasets/detail/images.h>
#include <composer/datasets/detail/source.h>

namespace composer::detail {

/// The archive that is downloaded, and the folder that it is unpacked into.
inline constexpr std::string_view cifar_binary_archive = "cifar-10-binary.tar.gz";
inline constexpr std::string_view cifar_binary_folder = "cifar-10-batches-bin";

/// Finds or downloads the files of a split, and reads them. Throws DataError.
COMPOSER_API Images open_cifar(const Source& source, const DataFiles& options, bool is_train);

}  // namespace composer::detail

#pragma once

#include <memory>
#include <span>

#include <composer/core/algorithm.h>
#include <composer/core/dataset.h>

namespace composer::detail {

/// The data as seen through the algorithms' sample transforms, or itself if they have none.
std::shared_ptr<const Dataset> transformed(std::shared_ptr<const Dataset> data,
                                           std::span<const std::shared_ptr<Algorithm>> algorithms);

}  // namespace composer::detail

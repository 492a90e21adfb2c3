// A record of a TFRecord file is its length, a checksum of that, its bytes, and a checksum of them.
#pragma once

#include <composer/base/export.h>
#include <composer/datasets/detail/recsys/record_format.h>

namespace composer::detail {

COMPOSER_API extern const RecordFormat tfrecord_format;

}  // namespace composer::detail

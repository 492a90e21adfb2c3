// Each function gives one record of an event file: an `Event` message between checksums.
#pragma once

#include <cstdint>
#include <string>

#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/hparams/detail/flatten.h>

namespace composer::detail {

/// Opens every file.
std::string version_event();

/// Makes TensorBoard forget what earlier files hold of `first_step` and later.
std::string start_event(int64_t first_step);

std::string hparams_event(const FlatHparams& hparams);
std::string scalars_event(const DatedRecord& record);
std::string image_event(const Image& image, int64_t step);

}  // namespace composer::detail

#pragma once

#include <filesystem>

#include <composer/datasets/detail/text/token_file.h>
#include <composer/datasets/detail/text/tokenize.h>

namespace composer::detail {

/// The job's token file in `folder`. It is written first if it is missing or damaged, or if a
/// source has another size or time. Of several processes, one writes while the others wait.
TokenFile cached_tokens(TokenizeJob job, const std::filesystem::path& folder);

}  // namespace composer::detail

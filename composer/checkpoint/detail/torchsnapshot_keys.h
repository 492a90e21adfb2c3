// A snapshot's keys are `RANK/STATE/...`, with `%` and `/` inside a part written `%25` and `%2F`.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace composer::detail {

/// The key of the tensor that `name` means, in the lowest rank that fits. Throws DataError, with
/// the candidates, unless it means exactly one tensor.
std::string find_torchsnapshot_key(std::span<const std::string> keys, std::string_view name,
                                   std::string_view file);

std::string_view without_rank(std::string_view key);

}  // namespace composer::detail

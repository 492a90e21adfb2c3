#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <composer/core/data_shape.h>

namespace composer::detail {

/// Called when text is first needed, since it may download.
using TokenizerSource = std::function<std::shared_ptr<const Tokenizer>()>;

/// The dataset's tokenizer, or else the one that a model's `tokenizer_name` means. Null if there is
/// neither, or if synthetic text would cost a file. Throws ConfigError if the two differ.
TokenizerSource tokenizer_source(const std::optional<std::string>& name, const DataShape& data);

}  // namespace composer::detail

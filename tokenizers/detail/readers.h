// Each throws DataError if the files are damaged, or ask for what is not implemented.
#pragma once

#include <memory>

#include <composer/core/tokenizer.h>
#include <composer/tokenizers/detail/files.h>

namespace composer::detail {

COMPOSER_API std::shared_ptr<const Tokenizer> read_hugging_face(const TokenizerFiles& files);

/// With the model's own ids.
std::shared_ptr<const Tokenizer> read_sentence_piece(const TokenizerFiles& files);

}  // namespace composer::detail

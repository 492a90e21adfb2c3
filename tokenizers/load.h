#pragma once

#include <memory>
#include <string>

#include <composer/core/tokenizer.h>

namespace composer {

/// What a `tokenizer_name` means: `bytes`, a tokenizer.json, a SentencePiece model, a folder with
/// either, or a model on the Hugging Face hub. While the files stay the same, so does the
/// object. Throws DataError if it cannot be read.
COMPOSER_API std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& name);

}  // namespace composer

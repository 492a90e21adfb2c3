#pragma once

#include <memory>
#include <string>

#include <composer/base/export.h>
#include <composer/core/tokenizer.h>

namespace composer {

/// What a `tokenizer_name` means: `bytes`, a tokenizer.json, a SentencePiece model, a folder with
/// either, or a model on the Hugging Face hub. The process keeps the tokenizer, and gives the same
/// one again while the files stay the same. Throws DataError if it cannot be read.
COMPOSER_API std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& name);

}  // namespace composer

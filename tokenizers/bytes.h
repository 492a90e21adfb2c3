#pragma once

#include <memory>

#include <composer/core/tokenizer.h>

namespace composer {

/// One id for each byte of the text, after 0 for padding, 1 to begin, 2 to end and 3 to mask.
COMPOSER_API std::shared_ptr<const Tokenizer> byte_tokenizer();

}  // namespace composer

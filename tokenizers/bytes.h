#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/tokenizer.h>

namespace composer {

/// One id for each byte of the text, after 0 for padding, 1 to begin, 2 to end and 3 to mask.
COMPOSER_API std::shared_ptr<const Tokenizer> byte_tokenizer();

namespace detail {

/// What `transformers` puts around each text. A prompt must not end.
enum class Framing : uint8_t { begin_and_end, none };

/// Its own `save` chooses `begin_and_end`. `load_tokenizer` gives it back from either.
COMPOSER_API void save_byte_tokenizer(const std::filesystem::path& folder, Framing framing);

}  // namespace detail
}  // namespace composer

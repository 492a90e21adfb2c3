// The byte tokenizer as a tokenizer.json: GPT-2's BPE without merges.
#pragma once

#include <string>
#include <string_view>

#include <composer/tokenizers/bytes.h>

namespace composer::detail {

std::string bytes_document(Framing framing);

/// The tokenizer_config.json that goes with it.
std::string bytes_settings(Framing framing);

/// Whether the text is exactly one of those documents.
bool is_bytes_document(std::string_view text);

}  // namespace composer::detail

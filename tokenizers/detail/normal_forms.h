// Unicode's normal forms, for the characters that Hugging Face's tokenizers know.
#pragma once

#include <string>
#include <string_view>

namespace composer::detail {

/// NFD, or with `compatibly` NFKD.
std::u32string decomposed(std::u32string_view text, bool compatibly);

/// NFC of what is in NFD, and NFKC of what is in NFKD.
std::u32string composed(std::u32string_view text);

}  // namespace composer::detail

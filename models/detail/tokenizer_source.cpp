#include <composer/models/detail/tokenizer_source.h>

#include <composer/base/error.h>
#include <composer/tokenizers/load.h>

namespace composer::detail {

TokenizerSource tokenizer_source(const std::optional<std::string>& name, const DataShape& data) {
  if (data.tokenizer) {
    if (name && load_tokenizer(*name)->fingerprint() != data.tokenizer->fingerprint()) {
      throw ConfigError(
          "the model's tokenizer_name '{}' gives other ids than the dataset's; make them agree",
          *name);
    }
    return [tokenizer = data.tokenizer] { return tokenizer; };
  }
  if (!name || (data.sequence_length && *name != "bytes")) return nullptr;
  return [name] { return load_tokenizer(*name); };
}

}  // namespace composer::detail

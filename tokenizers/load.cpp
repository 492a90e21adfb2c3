#include <composer/tokenizers/load.h>

#include <composer/base/error.h>
#include <composer/tokenizers/bytes.h>

namespace composer {

std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& name) {
  if (name == "bytes") return byte_tokenizer();
  throw DataError("there is no reader of the tokenizer '{}'; use bytes", name);
}

}  // namespace composer

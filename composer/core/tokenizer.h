#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>

namespace composer {

/// The ids that stand for no text, as far as a tokenizer has them. BERT's are [CLS] and [SEP].
struct SpecialIds {
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  std::optional<int64_t> pad;
  std::optional<int64_t> mask;
  std::optional<int64_t> unknown;
};

/// What a model is given for one text, or for a pair.
struct Encoding {
  std::vector<int64_t> ids;
  /// Which text each id belongs to.
  std::vector<int64_t> type_ids;
};

/// Turns UTF-8 text into ids and back. Several threads may use one at once.
class COMPOSER_API Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// Every id is below this.
  virtual int64_t vocab_size() const = 0;
  virtual SpecialIds special_ids() const = 0;
  virtual bool is_special(int64_t id) const = 0;
  /// Equal for tokenizers that give the same ids, so that stored ids can be checked against one.
  virtual std::string fingerprint() const = 0;

  /// The text's own ids, with nothing around them.
  virtual std::vector<int64_t> encode(std::string_view text) const = 0;
  /// Adds the special ids that the tokenizer's model expects, such as [CLS] and [SEP].
  virtual Encoding frame(std::span<const int64_t> first,
                         std::optional<std::span<const int64_t>> second = {}) const = 0;
  /// Valid UTF-8, without the special ids and those beyond the vocabulary.
  virtual std::string decode(std::span<const int64_t> ids) const = 0;

  /// Writes the files from which the folder gives this tokenizer again.
  virtual void save(const std::filesystem::path& folder) const = 0;
};

}  // namespace composer

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include <composer/base/random.h>
#include <composer/core/batch.h>
#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/text_mixins.h>

namespace composer::detail {

/// BERT's corruption: of the tokens that are chosen, 80% become the mask and 10% a random id.
struct Masking {
  double probability;
  int64_t mask_id;
  int64_t vocab_size;
  std::function<bool(int64_t id)> is_special;
};

/// One sample of a language model.
struct LanguageRow {
  Ids ids;
  /// For packing: how many ids each document has.
  std::vector<int64_t> segment_lengths;
  /// Decides what is masked.
  RandomKey key;
};

struct LanguageLayout {
  int64_t length;
  GroupMethod grouping;
  int64_t pad_id = 0;
  /// Without it, the model is causal.
  std::optional<Masking> masking;
};

/// Gives `input_ids` and `labels`; for `truncate` also `attention_mask`, and for `pack`
/// `segment_ids` and `segment_pos`.
Batch language_batch(std::span<const LanguageRow> rows, const LanguageLayout& layout);

}  // namespace composer::detail

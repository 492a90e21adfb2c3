#include <composer/datasets/detail/text/language_batch.h>

namespace composer::detail {
namespace {

void mask(Ids& ids, Ids& labels, const Masking& masking, RandomKey key) {
  RandomStream random(key.with("mask"));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (random.uniform() >= masking.probability || masking.is_special(ids[i])) {
      labels[i] = ignored_label;
    } else if (const double fate = random.uniform(); fate < 0.8) {
      ids[i] = masking.mask_id;
    } else if (fate < 0.9) {
      ids[i] = random.below(masking.vocab_size);
    }
  }
}

void add_segments(const std::vector<int64_t>& lengths, Ids& labels, Ids& segments, Ids& positions) {
  for (size_t segment = 0; segment < lengths.size(); ++segment) {
    for (int64_t position = 0; position < lengths[segment]; ++position) {
      // Nothing in the document before could tell how this one begins.
      if (position == 0) labels[segments.size()] = ignored_label;
      segments.push_back(segment + 1);
      positions.push_back(position);
    }
  }
}

}  // namespace

Batch language_batch(std::span<const LanguageRow> rows, const LanguageLayout& layout) {
  IdRows ids(rows.size());
  IdRows labels(rows.size());
  IdRows segments(rows.size());
  IdRows positions(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    labels[i] = ids[i] = rows[i].ids;
    if (layout.masking) mask(ids[i], labels[i], *layout.masking, rows[i].key);
    add_segments(rows[i].segment_lengths, labels[i], segments[i], positions[i]);
  }
  Batch batch{{"input_ids", padded(ids, layout.length, layout.pad_id)},
              {"labels", padded(labels, layout.length, ignored_label)}};
  // Full rows get no mask, since even one of all ones keeps a GPU from its fastest attention.
  if (layout.grouping == GroupMethod::truncate) {
    batch.set("attention_mask", real_places(ids, layout.length));
  } else if (layout.grouping == GroupMethod::pack) {
    batch.set("segment_ids", padded(segments, layout.length, 0));
    batch.set("segment_pos", padded(positions, layout.length, 0));
  }
  return batch;
}

}  // namespace composer::detail

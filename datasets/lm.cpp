#include <composer/datasets/lm.h>

#include <algorithm>
#include <cmath>

#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/detail/text/language_dataset.h>

namespace composer {
namespace {

int64_t sample_count(const LmHparams& hparams, int64_t rows) {
  if (hparams.num_tokens == 0) {
    return std::clamp<int64_t>(std::llround(hparams.subsample_ratio * rows), 1, rows);
  }
  const int64_t wanted = hparams.num_tokens / hparams.max_seq_length;
  if (wanted <= rows) return wanted;
  throw ConfigError("lm: num_tokens is {}, but the text has only {}; lower it, or set it to 0",
                    hparams.num_tokens, rows * hparams.max_seq_length);
}

}  // namespace

void LmHparams::describe(Schema& s) {
  s.mixin(files);
  s.mixin(documents);
  s.field("max_seq_length", max_seq_length, "The tokens of a row")
      .at_least(2)
      .at_most(detail::max_row_tokens);
  s.field("group_method", group_method, "How documents become rows");
  s.field("use_masked_lm", use_masked_lm, "Predict masked tokens, and not the next");
  s.field("mlm_probability", mlm_probability, "The share of the tokens that are masked")
      .above(0)
      .at_most(1)
      .ignored_unless(use_masked_lm);
  s.field("num_tokens", num_tokens, "Serve only the rows that hold this many; 0 serves all")
      .at_least(0);
  s.field("subsample_ratio", subsample_ratio, "Serve only this share of the rows")
      .above(0)
      .at_most(1);
  s.field("seed", seed,
          "Decides the order of the rows before any shuffle, and so which are served");
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(synthetic);
  s.check(num_tokens <= 0 || num_tokens >= max_seq_length, "num_tokens",
          "is less than one row; raise it, or lower max_seq_length");
  s.check(num_tokens == 0 || subsample_ratio == 1, "subsample_ratio",
          "and num_tokens both limit the rows; keep one");
  detail::check_language_keys(s, group_method, use_masked_lm, synthetic);
}

std::shared_ptr<Dataset> Lm::build(const Hparams& hparams, const DatasetContext& context) {
  detail::LanguageData data{
      .name = info.name,
      .files = hparams.files,
      .documents = hparams.documents,
      .length = hparams.max_seq_length,
      .grouping = hparams.group_method,
      .holdout = hparams.holdout,
      .order_seed = hparams.seed,
      .size_for = [hparams](int64_t rows) { return sample_count(hparams, rows); },
      .sampling = hparams.sampling,
      .synthetic = hparams.synthetic};
  if (hparams.use_masked_lm) data.mlm_probability = hparams.mlm_probability;
  if (hparams.num_tokens > 0) data.synthetic_rows = hparams.num_tokens / hparams.max_seq_length;
  return detail::open_language_data(data, context);
}

}  // namespace composer

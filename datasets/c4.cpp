#include <composer/datasets/c4.h>

#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/detail/text/language_dataset.h>

namespace composer {

void C4Hparams::describe(Schema& s) {
  s.mixin(files);
  s.field("num_samples", num_samples, "The rows of an epoch; they repeat if the text has fewer")
      .required()
      .at_least(1);
  s.field("max_seq_len", max_seq_len, "The tokens of a row")
      .required()
      .at_least(2)
      .at_most(detail::max_row_tokens);
  s.field("group_method", group_method, "How documents become rows").required();
  s.field("mlm", mlm, "Predict masked tokens, and not the next");
  s.field("mlm_probability", mlm_probability, "The share of the tokens that are masked")
      .above(0)
      .at_most(1)
      .ignored_unless(mlm);
  s.field("shuffle_buffer_size", shuffle_buffer_size, "How many rows Python shuffles at once")
      .no_effect("a shuffle here spans all the rows");
  s.field("seed", seed, "With shuffle, decides which rows are served; without, they are the first");
  s.mixin(sampling);
  s.mixin(synthetic);
  detail::check_language_keys(s, group_method, mlm, synthetic);
}

std::shared_ptr<Dataset> C4::build(const Hparams& hparams, const DatasetContext& context) {
  detail::LanguageData data{.name = info.name,
                            .files = hparams.files,
                            .length = hparams.max_seq_len,
                            .grouping = hparams.group_method,
                            .size_for = [size = hparams.num_samples](int64_t) { return size; },
                            .sampling = hparams.sampling,
                            .synthetic = hparams.synthetic};
  if (hparams.mlm) data.mlm_probability = hparams.mlm_probability;
  if (hparams.sampling.shuffle) data.order_seed = hparams.seed;
  return detail::open_language_data(data, context);
}

}  // namespace composer

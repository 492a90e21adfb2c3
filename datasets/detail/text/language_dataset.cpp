#include <composer/datasets/detail/text/language_dataset.h>

#include <algorithm>
#include <utility>

#include <composer/base/error.h>
#include <composer/datasets/detail/rows.h>
#include <composer/datasets/detail/text/corpus.h>
#include <composer/datasets/detail/text/language_batch.h>
#include <composer/datasets/detail/text/synthetic_text.h>
#include <composer/hparams/schema.h>

namespace composer::detail {
namespace {

class LanguageDataset final : public Dataset {
 public:
  explicit LanguageDataset(const LanguageData& data)
      : Dataset(data.sampling),
        corpus_(data.name, data.files,
                documents_in(data.documents.text_column, data.documents.line_by_line)),
        layout_{data.length, data.grouping, pad_id_of(tokenizer().special_ids())},
        text_length_(data.length) {
    if (data.mlm_probability) prepare_masking(data);
    const int64_t all_rows = count_rows(data.name);
    rows_ = data.holdout.size_of(all_rows);
    first_row_ = data.holdout.use_holdout ? all_rows - rows_ : 0;
    size_ = data.size_for(rows_);
    if (data.order_seed) order_.emplace(rows_, RandomKey(*data.order_seed).with("rows"));
  }

  std::optional<int64_t> size() const override { return size_; }
  DataShape shape() const override {
    return {.sequence_length = layout_.length, .tokenizer = corpus_.tokenizer()};
  }
  std::optional<std::string> sample_name(int64_t index) const override {
    return fmt::format("{} {}", is_document_a_row() ? "document" : "row", row_of(index));
  }
  std::string summary() const override {
    return size_ <= rows_ ? ""
                          : fmt::format("{} samples, but its text fills only {}, so they repeat",
                                        size_, rows_);
  }
  void use_vocabulary(int64_t size) override {
    corpus_.check_vocabulary(size, layout_.masking ? tokenizer().vocab_size() - 1 : 0);
  }

 private:
  const Tokenizer& tokenizer() const { return *corpus_.tokenizer(); }
  bool is_document_a_row() const { return layout_.grouping == GroupMethod::truncate; }
  bool frames_rows() const { return layout_.masking && !corpus_.pretokenized(); }

  void prepare_masking(const LanguageData& data) {
    const auto mask_id = tokenizer().special_ids().mask;
    if (!mask_id) {
      throw ConfigError("{}: the tokenizer '{}' has no mask token; use BERT's or `bytes` to mask",
                        data.name, *data.files.tokenizer_name);
    }
    layout_.masking = {*data.mlm_probability, *mask_id, tokenizer().vocab_size(),
                       [this](int64_t id) { return tokenizer().is_special(id); }};
    if (frames_rows()) text_length_ -= std::ssize(tokenizer().frame({}).ids);
    if (text_length_ < 1) {
      throw ConfigError(
          "{}: rows of {} tokens leave no room between the special ids; lengthen them", data.name,
          data.length);
    }
  }

  int64_t count_rows(std::string_view name) const {
    if (is_document_a_row()) return corpus_.records();
    if (corpus_.tokens() >= text_length_) return corpus_.tokens() / text_length_;
    throw ConfigError(
        "{}: the text's {} tokens do not fill one row of {}; shorten the rows, or set "
        "group_method: truncate",
        name, corpus_.tokens(), layout_.length);
  }

  int64_t row_of(int64_t index) const {
    return first_row_ + (order_ ? (*order_)[index % rows_] : index % rows_);
  }

  Extent extent_of(int64_t row) const {
    if (!is_document_a_row()) return {row * text_length_, (row + 1) * text_length_};
    const Extent document = corpus_.extent_of(row);
    const int64_t length = frames_rows() ? corpus_.length_of(row) : document.size();
    return {document.begin, document.begin + std::min(length, text_length_)};
  }

  std::vector<int64_t> segment_lengths(Extent row) const {
    std::vector<int64_t> lengths;
    for (int64_t text = corpus_.text_at(row.begin); row.size() > 0; ++text) {
      lengths.push_back(std::min(corpus_.extent_of(text).end, row.end) - row.begin);
      row.begin += lengths.back();
    }
    return lengths;
  }

  Batch load(std::span<const int64_t> indices, RandomKey key) const override {
    check_indices(indices, size_);
    std::vector<LanguageRow> rows;
    rows.reserve(indices.size());
    for (const int64_t index : indices) {
      const Extent extent = extent_of(row_of(index));
      LanguageRow row{.ids = Ids(extent.size()), .key = key.with(index)};
      corpus_.copy(extent.begin, row.ids);
      if (frames_rows()) row.ids = tokenizer().frame(row.ids).ids;
      if (layout_.grouping == GroupMethod::pack) row.segment_lengths = segment_lengths(extent);
      rows.push_back(std::move(row));
    }
    return language_batch(rows, layout_);
  }

  Corpus corpus_;
  LanguageLayout layout_;
  /// How many of a row's ids come from the corpus.
  int64_t text_length_;
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  int64_t size_ = 0;
  std::optional<Permutation> order_;
};

Batch random_batch(const LanguageData& data, const RandomText& text) {
  LanguageLayout layout{data.length, data.grouping};
  if (data.mlm_probability) {
    layout.masking = {*data.mlm_probability, 0, text.vocab_size, [](int64_t) { return false; }};
  }
  std::vector<LanguageRow> rows;
  for (Ids& ids : text.ids(data.length)) {
    LanguageRow row{.ids = std::move(ids), .key = text.key.with(std::ssize(rows)).with("row")};
    if (data.grouping == GroupMethod::pack) {
      const int64_t first = 1 + RandomStream(row.key).below(data.length);
      row.segment_lengths = {first, data.length - first};
    }
    rows.push_back(std::move(row));
  }
  return language_batch(rows, layout);
}

}  // namespace

void check_language_keys(Schema& s, GroupMethod grouping, bool masked,
                         const SyntheticHparams& synthetic) {
  s.check(!masked || grouping != GroupMethod::pack, "group_method",
          "is for causal models; for a masked one, use concat or truncate");
  SyntheticText::check_format(s, synthetic);
}

std::shared_ptr<Dataset> open_language_data(const LanguageData& data,
                                            const DatasetContext& context) {
  if (!data.synthetic.use_synthetic) return std::make_shared<LanguageDataset>(data);
  const int64_t rows = SyntheticText::usual_size(data.files, data.holdout);
  SyntheticText::Samples samples{
      .size = data.size_for(data.synthetic_rows.value_or(rows)),
      .shape = {.sequence_length = data.length},
      .make = [data](const RandomText& text) { return random_batch(data, text); }};
  return std::make_shared<SyntheticText>(std::move(samples), data.synthetic, data.files,
                                         data.sampling, context);
}

}  // namespace composer::detail

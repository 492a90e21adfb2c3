#include <composer/datasets/glue.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/datasets/detail/datadir.h>
#include <composer/datasets/detail/rows.h>
#include <composer/datasets/detail/text/corpus.h>
#include <composer/datasets/detail/text/glue_tasks.h>
#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/detail/text/served_records.h>
#include <composer/datasets/detail/text/synthetic_text.h>

namespace composer {
namespace {

using detail::GlueSource;
using detail::IdRows;
using detail::Ids;

constexpr double highest_similarity = 5;

DataShape shape_of(const GlueSource& source, int64_t length) {
  const int64_t classes = std::ssize(source.reading.classes);
  if (classes == 0) return {.num_targets = 1, .sequence_length = length};
  return {.num_classes = classes, .sequence_length = length};
}

struct Sentences {
  IdRows ids;
  IdRows types;
  /// Empty if there are none.
  std::vector<double> labels;

  Batch batch(int64_t length, int64_t pad_id, bool has_classes) const {
    Batch fields{{"input_ids", detail::padded(ids, length, pad_id)}};
    if (!labels.empty()) {
      const at::Tensor values = at::tensor(labels, at::kDouble);
      fields.set("labels", has_classes ? values.to(at::kLong) : values.to(at::kFloat).unsqueeze(1));
    }
    fields.set("attention_mask", detail::real_places(ids, length));
    fields.set("token_type_ids", detail::padded(types, length, 0));
    return fields;
  }
};

/// A folder of all the tasks gives the folder of this one.
TextFiles files_of(const GlueHparams& hparams, const GlueSource& source) {
  TextFiles files = hparams.files;
  for (std::filesystem::path& path : files.datadir) {
    const std::filesystem::path root = detail::expand_home(path.string());
    for (const std::string_view name : {name_of(hparams.task), std::string_view(source.folder)}) {
      if (detail::is_folder(root / name)) path = root / name;
    }
  }
  return files;
}

/// Hugging Face's `longest_first`: the longer text gives way first, and of equals the first.
std::pair<int64_t, int64_t> lengths_within(int64_t room, int64_t first, int64_t second) {
  const int64_t shorter = std::min({first, second, room / 2});
  const int64_t longer = std::min(std::max(first, second), room - shorter);
  return first > second ? std::pair(longer, shorter) : std::pair(shorter, longer);
}

class GlueDataset final : public Dataset {
 public:
  GlueDataset(const GlueHparams& hparams, GlueSource source)
      : Dataset(hparams.sampling),
        source_(std::move(source)),
        corpus_(Glue::info.name, files_of(hparams, source_), source_.reading),
        records_(hparams.holdout, corpus_.records()),
        length_(hparams.max_seq_length),
        padding_(hparams.padding),
        room_(length_ - std::ssize(frame({}, {}).ids)),
        has_labels_(!std::isnan(corpus_.label(0))) {
    if (corpus_.pretokenized()) {
      throw DataError("glue reads sentences, but its files hold ids; set datadir to the text");
    }
    if (room_ < std::ssize(source_.reading.texts)) {
      throw ConfigError("glue: max_seq_length {} leaves no room between the special ids; raise it",
                        length_);
    }
    for (int64_t record = 1; record < corpus_.records(); ++record) {
      if (std::isnan(corpus_.label(record)) != has_labels_) continue;
      throw DataError("glue: of records 1 and {}, only one has a label; label all of them, or none",
                      record + 1);
    }
    if (!has_labels_ && !hparams.for_prediction) {
      throw DataError(
          "glue: the split '{}' has no labels in a column 'label'; add them, or use it only to "
          "predict",
          hparams.files.split);
    }
  }

  std::optional<int64_t> size() const override { return records_.size(); }
  DataShape shape() const override {
    DataShape shape = shape_of(source_, length_);
    shape.tokenizer = corpus_.tokenizer();
    return shape;
  }
  std::span<const std::string> class_names() const override { return source_.reading.classes; }
  void use_vocabulary(int64_t size) override { corpus_.check_vocabulary(size); }

 private:
  bool has_pairs() const { return source_.reading.texts.size() == 2; }

  Encoding frame(const Ids& first, const Ids& second) const {
    const Tokenizer& tokenizer = *corpus_.tokenizer();
    return has_pairs() ? tokenizer.frame(first, second) : tokenizer.frame(first);
  }

  Encoding encoding_of(int64_t record) const {
    if (!has_pairs()) return frame(corpus_.ids_of(record, room_), {});
    const int64_t text = 2 * record;
    const auto [first, second] =
        lengths_within(room_, corpus_.length_of(text), corpus_.length_of(text + 1));
    return frame(corpus_.ids_of(text, first), corpus_.ids_of(text + 1, second));
  }

  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    detail::check_indices(indices, records_.size());
    Sentences rows;
    for (const int64_t index : indices) {
      Encoding encoding = encoding_of(records_[index]);
      rows.ids.push_back(std::move(encoding.ids));
      rows.types.push_back(std::move(encoding.type_ids));
      if (has_labels_) rows.labels.push_back(corpus_.label(records_[index]));
    }
    return rows.batch(padding_ == Padding::longest ? detail::longest_of(rows.ids) : length_,
                      detail::pad_id_of(corpus_.tokenizer()->special_ids()),
                      !source_.reading.classes.empty());
  }

  GlueSource source_;
  detail::Corpus corpus_;
  detail::ServedRecords records_;
  int64_t length_;
  Padding padding_;
  /// For the sentences' own ids.
  int64_t room_;
  bool has_labels_;
};

Batch random_glue_batch(const detail::Reading& reading, int64_t length,
                        const detail::RandomText& text) {
  const int64_t classes = std::ssize(reading.classes);
  Sentences rows{.ids = text.ids(length), .types = IdRows(text.rows, Ids(length))};
  RandomStream random(text.key.with("labels"));
  for (Ids& types : rows.types) {
    if (reading.texts.size() == 2) std::fill(types.begin() + (length / 2), types.end(), 1);
    rows.labels.push_back(classes > 0 ? random.below(classes)
                                      : random.uniform() * highest_similarity);
  }
  return rows.batch(length, 0, classes > 0);
}

int64_t published_size(const GlueSource& source, const std::string& split) {
  if (split == "train") return source.train_size;
  return split.starts_with("test") ? source.test_size : source.validation_size;
}

}  // namespace

void GlueHparams::describe(Schema& s) {
  s.field("task", task, "Which of the benchmark's tasks").required();
  s.mixin(files);
  s.field("max_seq_length", max_seq_length, "The most tokens of a row; longer texts are cut")
      .at_least(2)
      .at_most(detail::max_row_tokens);
  s.field("padding", padding, "Pad rows to max_seq_length, or only to the longest of their batch");
  s.field("max_network_retries", max_network_retries, "How often Python tries its download")
      .no_effect("glue reads local files");
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(synthetic);
  detail::SyntheticText::check_format(s, synthetic);
}

std::shared_ptr<Dataset> Glue::build(const Hparams& hparams, const DatasetContext& context) {
  GlueSource source = detail::source_of(hparams.task);
  if (!hparams.synthetic.use_synthetic) {
    return std::make_shared<GlueDataset>(hparams, std::move(source));
  }
  const int64_t length = hparams.max_seq_length;
  detail::SyntheticText::Samples samples{
      .size = hparams.holdout.size_of(published_size(source, hparams.files.split)),
      .shape = shape_of(source, length),
      .make = std::bind_front(random_glue_batch, source.reading, length)};
  return std::make_shared<detail::SyntheticText>(std::move(samples), hparams.synthetic,
                                                 hparams.files, hparams.sampling, context);
}

}  // namespace composer

#include <composer/datasets/parallel_text.h>

#include <algorithm>
#include <functional>
#include <utility>

#include <ATen/ATen.h>

#include <composer/datasets/detail/rows.h>
#include <composer/datasets/detail/text/corpus.h>
#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/detail/text/served_records.h>
#include <composer/datasets/detail/text/synthetic_text.h>

namespace composer {
namespace {

using detail::Corpus;
using detail::IdRows;
using detail::Ids;

/// Sources and targets, each with its end id.
struct Pairs {
  IdRows sources;
  /// Empty if there are none.
  IdRows targets;

  /// Without a length, each side is as long as its longest row.
  Batch batch(std::optional<int64_t> length, int64_t begin_id, int64_t pad_id) const {
    const int64_t source_length = length.value_or(detail::longest_of(sources));
    Batch fields{{"src.ids", detail::padded(sources, source_length, pad_id)},
                 {"src.paddings", 1 - detail::real_places(sources, source_length).to(at::kFloat)}};
    IdRows inputs(sources.size(), Ids{begin_id});
    if (targets.empty()) {
      fields.set("tgt.ids", detail::padded(inputs, 1, pad_id));
      return fields;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i].insert(inputs[i].end(), targets[i].begin(), targets[i].end() - 1);
    }
    const int64_t target_length = length.value_or(detail::longest_of(targets));
    const at::Tensor weights = detail::real_places(targets, target_length).to(at::kFloat);
    fields.set("tgt.ids", detail::padded(inputs, target_length, pad_id));
    fields.set("tgt.labels", detail::padded(targets, target_length, pad_id));
    fields.set("tgt.paddings", 1 - weights);
    fields.set("tgt.weights", weights);
    return fields;
  }
};

/// The sources, or the targets: text `first + i * step` of a corpus.
struct Side {
  std::string_view name;
  Corpus corpus;
  int64_t first = 0;
  int64_t step = 1;

  int64_t text_of(int64_t pair) const { return first + (pair * step); }
};

Side lines_of(std::string_view name, const std::filesystem::path& path, TextFiles files) {
  files.datadir = {path};
  const detail::Reading lines{.texts = {{"text"}},
                              .plain_text = detail::PlainText::any_line,
                              .fix = "give a file with columns as datadir"};
  return {name, {ParallelText::info.name, files, lines}};
}

std::vector<Side> sides_of(const ParallelTextHparams& hparams) {
  if (!hparams.source_file) {
    const Corpus pairs(ParallelText::info.name, hparams.files,
                       detail::pairs_in(hparams.source_column, hparams.target_column));
    return {{"source", pairs, 0, 2}, {"target", pairs, 1, 2}};
  }
  std::vector<Side> sides{lines_of("source", *hparams.source_file, hparams.files)};
  if (!hparams.target_file) return sides;
  sides.push_back(lines_of("target", *hparams.target_file, hparams.files));
  if (sides[0].corpus.records() != sides[1].corpus.records()) {
    throw DataError("{} has {} lines, but {} has {}; each source needs its target on the same line",
                    hparams.source_file->string(), sides[0].corpus.records(),
                    hparams.target_file->string(), sides[1].corpus.records());
  }
  return sides;
}

class PairDataset final : public Dataset {
 public:
  explicit PairDataset(const ParallelTextHparams& hparams)
      : Dataset(hparams.sampling),
        sides_(sides_of(hparams)),
        records_(hparams.holdout, sides_.front().corpus.records()),
        special_ids_(sides_.front().corpus.tokenizer()->special_ids()),
        length_(hparams.max_seq_length),
        padding_(hparams.padding) {
    if (!special_ids_.end) {
      throw ConfigError("parallel_text: the tokenizer '{}' has no id to end a text; choose another",
                        *hparams.files.tokenizer_name);
    }
    for (const Side& side : sides_) measure(side, hparams.truncate);
  }

  std::optional<int64_t> size() const override { return records_.size(); }
  DataShape shape() const override {
    return {.sequence_length = length_, .tokenizer = sides_.front().corpus.tokenizer()};
  }
  std::string summary() const override {
    if (too_long_ == 0) return {};
    return fmt::format("{} pairs, in which {} texts are cut to {} tokens", records_.size(),
                       too_long_, length_);
  }
  void use_vocabulary(int64_t size) override {
    const int64_t added =
        std::max({begin_id(), *special_ids_.end, detail::pad_id_of(special_ids_)});
    for (const Side& side : sides_) side.corpus.check_vocabulary(size, added);
  }

 private:
  int64_t begin_id() const { return special_ids_.begin.value_or(*special_ids_.end); }

  /// With the end id, which a text that came as ids may already have.
  int64_t length_of(const Corpus& corpus, int64_t text) const {
    const int64_t length = corpus.length_of(text);
    if (!corpus.pretokenized() || length == 0) return length + 1;
    int64_t last = 0;
    corpus.copy(corpus.extent_of(text).end - 1, {&last, 1});
    return last == special_ids_.end ? length : length + 1;
  }

  void measure(const Side& side, bool truncate) {
    for (int64_t index = 0; index < records_.size(); ++index) {
      const int64_t length = length_of(side.corpus, side.text_of(records_[index]));
      if (length <= length_) continue;
      ++too_long_;
      if (truncate) continue;
      throw DataError(
          "parallel_text: the {} of pair {} has {} tokens with its end id, and max_seq_length is "
          "{}; raise that, or set truncate: true",
          side.name, records_[index] + 1, length, length_);
    }
  }

  IdRows rows_of(const Side& side, std::span<const int64_t> indices) const {
    IdRows rows;
    for (const int64_t index : indices) {
      const int64_t text = side.text_of(records_[index]);
      const int64_t length = std::min(length_of(side.corpus, text), length_);
      rows.emplace_back(side.corpus.ids_of(text, length - 1)).push_back(*special_ids_.end);
    }
    return rows;
  }

  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    detail::check_indices(indices, records_.size());
    const Pairs pairs{rows_of(sides_.front(), indices),
                      sides_.size() == 2 ? rows_of(sides_.back(), indices) : IdRows()};
    return pairs.batch(padding_ == Padding::longest ? std::nullopt : std::optional(length_),
                       begin_id(), detail::pad_id_of(special_ids_));
  }

  std::vector<Side> sides_;
  detail::ServedRecords records_;
  SpecialIds special_ids_;
  int64_t length_;
  Padding padding_;
  int64_t too_long_ = 0;
};

Batch random_pairs(int64_t length, const detail::RandomText& text) {
  const detail::RandomText other{text.rows, text.vocab_size, text.key.with("targets")};
  return Pairs{text.ids(length), other.ids(length)}.batch(length, 1 % text.vocab_size, 0);
}

}  // namespace

void ParallelTextHparams::describe(Schema& s) {
  s.mixin(files);
  s.field("source_column", source_column, "The column of the sources, such as `translation.de`");
  s.field("target_column", target_column, "The column of the targets");
  s.field("source_file", source_file,
          "In place of datadir: plain text, with a source on each line");
  s.field("target_file", target_file, "The target of each of those lines; not needed to predict");
  s.field("max_seq_length", max_seq_length, "The most tokens of a source or a target, with its end")
      .at_least(2)
      .at_most(detail::max_row_tokens);
  s.field("truncate", truncate, "Cut longer texts, which are otherwise an error");
  s.field("padding", padding, "Pad rows to max_seq_length, or only to the longest of their batch");
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(synthetic);
  const ParallelTextHparams defaults;
  s.check(!source_file || files.datadir.empty(), "source_file",
          "and datadir both name the data; keep one");
  s.check(!target_file || source_file, "target_file", "needs source_file");
  s.check(!source_file ||
              (source_column == defaults.source_column && target_column == defaults.target_column),
          "source_file", "has no columns; remove source_column and target_column, or use datadir");
  detail::SyntheticText::check_format(s, synthetic);
}

std::shared_ptr<Dataset> ParallelText::build(const Hparams& hparams,
                                             const DatasetContext& context) {
  if (!hparams.synthetic.use_synthetic) return std::make_shared<PairDataset>(hparams);
  detail::SyntheticText::Samples samples{
      .size = detail::SyntheticText::usual_size(hparams.files, hparams.holdout),
      .shape = {.sequence_length = hparams.max_seq_length},
      .make = std::bind_front(random_pairs, hparams.max_seq_length)};
  return std::make_shared<detail::SyntheticText>(std::move(samples), hparams.synthetic,
                                                 hparams.files, hparams.sampling, context);
}

}  // namespace composer

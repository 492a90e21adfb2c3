#include <composer/algorithms/seq_length_warmup.h>

#include <algorithm>
#include <ranges>
#include <string_view>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/detail/run_rules.h>
#include <composer/base/error.h>
#include <composer/sequence/token_batch.h>

namespace composer {
namespace {

// Without it, 0.1 / 0.3 x 3 might round down to 0.
constexpr double length_allowance = 1e-9;

bool is_of_source(const Batch::Field& field) { return field.name.starts_with("src."); }

bool has_value_per_token(const Batch::Field& field, const at::Tensor& ids) {
  return !detail::is_jagged(field.value) &&
         detail::data_of(field.value)
                 .sizes()
                 .slice(0, std::min<int64_t>(2, detail::data_of(field.value).dim())) == ids.sizes();
}

nn::Tokens text_in(const Batch& batch) {
  for (const char* name : {"input_ids", "ids", "tgt.ids"}) {
    if (batch.contains(name) && batch[name].dim() == 2) return target_tokens(batch);
  }
  throw ConfigError(
      "seq_length_warmup shortens rows of token ids, but the batch has: {}; use a dataset of text, "
      "or remove the algorithm",
      fmt::join(batch.fields() | std::views::transform(&Batch::Field::name), ", "));
}

/// For each row, the place of its last real token, or `least` if that is later.
at::Tensor ends_of(const nn::Tokens& tokens, int64_t least) {
  const at::Tensor places =
      at::arange(tokens.ids.size(1), tokens.ids.options().dtype(at::kLong)).expand_as(tokens.ids);
  return (tokens.real.defined() ? places * tokens.real : places).amax(1).clamp_min(least);
}

/// Cuts the fields of the source, or the others.
void truncate_side(Batch& batch, const nn::Tokens& tokens, bool is_source, int64_t length,
                   bool keeps_end) {
  if (tokens.ids.size(1) <= length) return;
  const at::Tensor ends = keeps_end ? ends_of(tokens, length - 1) : at::Tensor();
  const auto cut = [&](const at::Tensor& rows) {
    if (!keeps_end) return rows.slice(1, 0, length).contiguous();
    const at::Tensor last = rows.index({at::arange(rows.size(0), ends.options()), ends});
    return at::cat({rows.slice(1, 0, length - 1), last.unsqueeze(1)}, 1);
  };
  for (const Batch::Field& field : batch.fields()) {
    if (is_of_source(field) != is_source || !has_value_per_token(field, tokens.ids)) continue;
    batch.set(field.name, detail::changed_field(batch, field.name, cut));
  }
}

void check_length(int64_t length) {
  if (length < 1) throw ConfigError("a sequence's length is {}; it must be at least 1", length);
}

}  // namespace

void SeqLengthWarmupHparams::describe(Schema& s) {
  s.field("duration", duration, "The first part of training, in which the length grows")
      .at_least(0)
      .at_most(1);
  s.field("min_seq_length", min_seq_length, "The first length, in tokens").at_least(1);
  s.field("max_seq_length", max_seq_length, "The last length; longer rows stay cut to it")
      .at_least(1);
  s.field("step_size", step_size, "The tokens that each rise adds").at_least(1);
  s.field("truncate", truncate, "Drop the rest of each row; false makes more rows of it");
  s.field("preserve_end_of_sequence", preserve_end_of_sequence,
          "End a truncated row with its last real token");
  s.check(min_seq_length <= max_seq_length, "min_seq_length",
          "is more than max_seq_length; lower it");
  s.check(truncate || !preserve_end_of_sequence, "preserve_end_of_sequence",
          "concerns truncated rows; remove it, or set truncate to true");
}

int64_t warmup_sequence_length(const Timeline& timeline, const Timestamp& now,
                               const SeqLengthWarmupHparams& hparams) {
  validated(hparams, SeqLengthWarmup::info.name);
  const int64_t growth = hparams.max_seq_length - hparams.min_seq_length;
  const int64_t rises = std::max<int64_t>(1, growth / hparams.step_size);
  const auto after = [&](int64_t risen) {
    const bool is_over = risen > growth / hparams.step_size;
    return is_over ? hparams.max_seq_length : hparams.min_seq_length + (risen * hparams.step_size);
  };
  if (hparams.duration == 0) return hparams.max_seq_length;
  // Throws if the run's length cannot be divided.
  const Time warmup = timeline.resolve({hparams.duration, TimeUnit::duration});
  if (warmup.unit == TimeUnit::batch && warmup.value >= static_cast<double>(rises)) {
    return after(now.batch / (static_cast<int64_t>(warmup.value) / rises));
  }
  // No whole number of batches lies between two rises.
  const double done = (timeline.elapsed_fraction(now) / hparams.duration) + length_allowance;
  if (done >= 1) return hparams.max_seq_length;
  return after(static_cast<int64_t>(done * static_cast<double>(rises)));
}

Batch truncate_sequences(const Batch& batch, int64_t length, bool keeps_end) {
  check_length(length);
  Batch shorter = batch;
  truncate_side(shorter, text_in(batch), /*is_source=*/false, length, keeps_end);
  if (batch.contains("src.ids")) {
    truncate_side(shorter, source_tokens(batch), /*is_source=*/true, length, keeps_end);
  }
  return shorter;
}

Batch reshape_sequences(const Batch& batch, int64_t length) {
  check_length(length);
  const at::Tensor ids = text_in(batch).ids;
  for (const Batch::Field& field : batch.fields()) {
    if (!is_of_source(field) && has_value_per_token(field, ids)) continue;
    throw ConfigError(
        "seq_length_warmup cannot make more rows of this batch, since '{}' belongs to a whole row; "
        "set truncate to true",
        field.name);
  }
  if (ids.size(1) <= length) return batch;
  const int64_t rows = ids.numel() / length;
  const auto cut = [&](const at::Tensor& field) {
    return field.flatten(0, 1).slice(0, 0, rows * length).unflatten(0, {rows, length});
  };
  Batch shorter;
  for (const Batch::Field& field : batch.fields()) {
    shorter.set(field.name, detail::changed_field(batch, field.name, cut));
  }
  return shorter;
}

bool SeqLengthWarmup::match(Event event, const State& /*state*/) const {
  return event == Event::after_dataloader;
}

void SeqLengthWarmup::apply(Event /*event*/, State& state) {
  const SeqLengthWarmupHparams& h = hparams();
  const int64_t length = warmup_sequence_length(state.timeline, state.timestamp, h);
  state.batch = h.truncate ? truncate_sequences(state.batch, length, h.preserve_end_of_sequence)
                           : reshape_sequences(state.batch, length);
  state.log("seq_length_warmup/curr_seq_len", length);
  state.log("seq_length_warmup/curr_bs", state.batch.samples());
}

std::optional<std::string> SeqLengthWarmup::conflict_with(const Algorithm& other) const {
  return detail::conflict_of_twins(*this, other);
}

}  // namespace composer

#include <composer/algorithms/alibi.h>

#include <algorithm>
#include <cmath>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/base/error.h>
#include <composer/nn/attention.h>
#include <composer/nn/embedding.h>

namespace composer {
namespace {

constexpr double most_pieces = 1 << 20;

bool attends_to_itself(const torch::nn::Module& module) {
  const auto* attention = module.as<nn::Attention>();
  return attention != nullptr && !attention->options.crosses;
}

bool holds_ids(const Batch::Field& field) {
  return (field.name == "input_ids" || field.name == "ids" || field.name.ends_with(".ids")) &&
         detail::data_of(field.value).dim() == 2;
}

/// Cuts each row into so many shorter ones.
Batch cut_rows(const Batch& batch, int64_t pieces) {
  const auto ids = std::ranges::find_if(batch.fields(), holds_ids);
  const auto is_by_token = [&](const Batch::Field& field) {
    return !field.name.starts_with("src.") && !detail::is_jagged(field.value) &&
           detail::data_of(field.value).sizes() == detail::data_of(ids->value).sizes();
  };
  if (ids == batch.fields().end() || !std::ranges::all_of(batch.fields(), is_by_token)) {
    throw ConfigError(
        "alibi can cut only the rows of a language model, in which each field has a value for each "
        "token; set train_sequence_length_scaling to 1");
  }
  const int64_t length = detail::data_of(ids->value).size(1);
  if (length % pieces != 0) {
    throw ConfigError(
        "alibi cannot cut rows of {} tokens into {} pieces; change their length, or "
        "train_sequence_length_scaling",
        length, pieces);
  }
  const auto cut = [&](const at::Tensor& rows) { return rows.reshape({-1, length / pieces}); };
  Batch shorter;
  for (const Batch::Field& field : batch.fields()) {
    shorter.set(field.name, detail::changed_field(batch, field.name, cut));
  }
  return shorter;
}

void check_lengths(const Batch& batch, int64_t longest) {
  for (const Batch::Field& field : batch.fields()) {
    if (!holds_ids(field) || detail::data_of(field.value).size(1) <= longest) continue;
    throw ConfigError(
        "a sequence of {} tokens is too long, since alibi's max_sequence_length is {}; raise that, "
        "or shorten the sequences",
        detail::data_of(field.value).size(1), longest);
  }
}

}  // namespace

void AlibiHparams::describe(Schema& s) {
  s.field("max_sequence_length", max_sequence_length,
          "The most tokens in a row, in place of the model's own limit")
      .required()
      .at_least(1);
  s.field("train_sequence_length_scaling", train_sequence_length_scaling,
          "Cuts each training row into rows of this share of its length")
      .at_least(1 / most_pieces)
      .at_most(1);
  const double pieces = 1 / train_sequence_length_scaling;
  s.check(std::abs(pieces - std::round(pieces)) < 1e-2, "train_sequence_length_scaling",
          "must cut a row into whole pieces; use 1, 0.5, 0.333, 0.25 or the like");
}

int64_t apply_alibi(torch::nn::Module& network) {
  const auto layers = detail::find_modules(network, attends_to_itself);
  if (layers.empty()) return 0;
  for (torch::nn::Module* layer : layers) layer->as<nn::Attention>()->alibi = true;
  for (auto* positions : detail::find_modules(network, detail::is_a<nn::PositionEmbedding>)) {
    positions->as<nn::PositionEmbedding>()->switch_off();
  }
  return std::ssize(layers);
}

bool Alibi::match(Event event, const State& /*state*/) const {
  const bool starts_batch = event == Event::after_dataloader || event == Event::eval_batch_start ||
                            event == Event::predict_batch_start;
  return event == Event::init || (has_effect_ && starts_batch);
}

void Alibi::apply(Event event, State& state) {
  if (event == Event::init) {
    has_effect_ = apply_alibi(state.model->network()) > 0;
    if (!has_effect_) detail::note_no_effect(state, name(), "the model has no self-attention");
    return;
  }
  const int64_t pieces = std::lround(1 / hparams().train_sequence_length_scaling);
  if (event == Event::after_dataloader && pieces > 1) state.batch = cut_rows(state.batch, pieces);
  check_lengths(state.batch, hparams().max_sequence_length);
}

}  // namespace composer

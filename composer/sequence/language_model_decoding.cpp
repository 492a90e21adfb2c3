// The members of LanguageModel that decode.
#include <span>
#include <utility>

#include <composer/base/error.h>
#include <composer/hparams/schema.h>
#include <composer/nn/detail/eval_mode.h>
#include <composer/sequence/detail/decoding.h>
#include <composer/sequence/language_model.h>

namespace composer {
namespace {

using detail::Ids;

/// Pax's, for a model without a tokenizer.
constexpr SpecialIds default_ids{.begin = 1, .end = 2};

SpecialIds special_ids_of(const LanguageModel& model) {
  const auto tokenizer = model.tokenizer();
  return tokenizer ? tokenizer->special_ids() : default_ids;
}

std::optional<int64_t> begin_id_of(const LanguageModel& model) {
  const SpecialIds ids = special_ids_of(model);
  return ids.begin ? ids.begin : ids.end;
}

Batch batch_for(const LanguageModel& model, const std::vector<Ids>& prompts) {
  if (!model.has_source()) return detail::batch_of_prompts(prompts, std::nullopt);
  return detail::batch_of_prompts(prompts, begin_id_of(model).value_or(*default_ids.begin));
}

std::shared_ptr<const Tokenizer> required_tokenizer(const LanguageModel& model) {
  if (auto tokenizer = model.tokenizer()) return tokenizer;
  throw ConfigError(
      "the model has no tokenizer to read prompts with; set its tokenizer_name, which with "
      "synthetic text must be 'bytes'");
}

/// A token's text may depend on those before it, as the space before a word does.
std::string text_after(const Tokenizer& tokenizer, std::span<const int64_t> ids, size_t first) {
  const std::string before = tokenizer.decode(ids.first(first));
  const std::string whole = tokenizer.decode(ids);
  return whole.starts_with(before) ? whole.substr(before.size())
                                   : tokenizer.decode(ids.subspan(first));
}

}  // namespace

struct LanguageModel::Rows {
  detail::DecodingPlan plan;
  std::vector<detail::Decoded> decoded;

  size_t given(size_t row) const { return plan.prefixes()[row].ids.size(); }
};

LanguageModel::Rows LanguageModel::search(const Batch& batch, const DecoderHparams& settings,
                                          bool wants_logprobs) const {
  detail::DecodingPlan plan(batch, validated(settings, "decoder"), *parts_.decoder,
                            parts_.encoder.get());
  std::optional<int64_t> eos_id = settings.eos_id ? settings.eos_id : parts_.decoding.eos_id;
  if (!eos_id) eos_id = special_ids_of(*this).end;

  const detail::EvalMode mode(network());
  try {
    auto decoded =
        detail::search(*parts_.decoder, encode(batch.to(parts_.decoder->head({}).weight.device())),
                       plan.prefixes(), {settings.search, eos_id.value_or(-1), wants_logprobs});
    return {std::move(plan), std::move(decoded)};
  } catch (const OutOfMemoryError& error) {
    throw OutOfMemoryError("{}; decode fewer rows at once, fewer tokens or fewer beams",
                           error.what());
  }
}

NamedTensors LanguageModel::decode(const Batch& batch, const DecoderHparams& settings) {
  const Rows rows = search(batch, settings, /*wants_logprobs=*/true);
  return rows.plan.outputs(rows.decoded);
}

void LanguageModel::check_decoding(const Batch& batch, const DecoderHparams& settings) const {
  const detail::DecodingPlan plan(batch, validated(settings, "decoder"), *parts_.decoder,
                                  parts_.encoder.get());
}

Batch LanguageModel::prompt_batch(const std::vector<std::string>& prompts) const {
  const auto reader = required_tokenizer(*this);
  std::vector<Ids> rows;
  rows.reserve(prompts.size());
  for (const std::string& prompt : prompts) {
    Ids& ids = rows.emplace_back(reader->encode(prompt));
    // As parallel_text ends its sources. Any other prompt needs a token to start from.
    const auto more = has_source() ? reader->special_ids().end : begin_id_of(*this);
    if (more && (has_source() || ids.empty())) ids.push_back(*more);
  }
  return batch_for(*this, rows);
}

std::vector<std::string> LanguageModel::generate(const std::vector<std::string>& prompts,
                                                 const DecoderHparams& settings) {
  return generate_from(prompt_batch(prompts), settings);
}

std::vector<std::string> LanguageModel::generate_from(const Batch& prompts,
                                                      const DecoderHparams& settings) {
  const auto writer = required_tokenizer(*this);
  const Rows rows = search(prompts, settings, /*wants_logprobs=*/false);
  std::vector<std::string> texts(rows.decoded.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i] = text_after(*writer, rows.decoded[i].ids, rows.given(i));
  }
  return texts;
}

std::vector<Ids> LanguageModel::generate_ids(const std::vector<Ids>& prompts,
                                             const DecoderHparams& settings) {
  const Batch batch = batch_for(*this, prompts);
  const Rows rows = search(batch, settings, /*wants_logprobs=*/false);
  std::vector<Ids> fresh(prompts.size());
  for (size_t i = 0; i < fresh.size(); ++i) {
    const auto ids = std::span(rows.decoded[i].ids).subspan(rows.given(i));
    fresh[i].assign(ids.begin(), ids.end());
  }
  return fresh;
}

}  // namespace composer

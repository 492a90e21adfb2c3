#include <composer/sequence/detail/decoding.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/kernels/id_range.h>
#include <composer/sequence/detail/reach.h>
#include <composer/sequence/token_batch.h>

namespace composer::detail {
namespace {

/// For a prompt, if nothing says how far to go.
constexpr int64_t default_steps = 64;

template <class Rows>
at::Tensor lengths_of(const Rows& rows) {
  std::vector<int64_t> lengths(std::ranges::size(rows));
  std::ranges::transform(rows, lengths.begin(), std::ranges::ssize);
  return at::tensor(lengths);
}

/// As wide as `width`, or the longest row.
template <class T, class Rows>
at::Tensor padded(const Rows& rows, int64_t width, T filler) {
  for (const auto& row : rows) width = std::max(width, std::ssize(row));
  at::Tensor all = at::full({std::ranges::ssize(rows), width}, filler, at::dtype<T>());
  T* out = all.mutable_data_ptr<T>();
  for (const auto& row : rows) std::ranges::copy(row, std::exchange(out, out + width));
  return all;
}

/// True for the first `lengths` places of each row.
at::Tensor within(const at::Tensor& lengths, int64_t width) {
  return at::arange(width) < lengths.unsqueeze(1);
}

void check_unpacked(const nn::Tokens& tokens) {
  if (!tokens.segments.defined()) return;
  const at::Tensor segments =
      tokens.real.defined() ? tokens.segments * tokens.real : tokens.segments;
  if (((segments != 0) & (segments != segments.amax(1, /*keepdim=*/true))).any().item<bool>()) {
    throw ConfigError("decoding takes one sequence a row; use a dataset that does not pack them");
  }
}

void check_ids(const at::Tensor& ids, const DecoderHparams& hparams, int64_t vocab_size) {
  if (hparams.eos_id >= vocab_size) {
    throw ConfigError("the eos id is {}, but the model's vocab_size is only {}; lower it",
                      *hparams.eos_id, vocab_size);
  }
  if (const auto stray = kernels::id_outside(ids.cpu(), vocab_size)) {
    throw Error(
        "the token id {} is out of range, since the model's vocab_size is {}; raise that, or use "
        "the model's own tokenizer",
        *stray, vocab_size);
  }
}

/// A row of a dataset is known only by its tokens, which no way of batching changes.
std::vector<RandomKey> row_keys(const Batch& batch, const std::vector<Ids>& rows, int64_t seed) {
  std::vector<RandomKey> keys(rows.size(), RandomKey(seed).with("decoding"));
  const std::vector<Ids> names =
      batch.contains(prompt_numbers) ? real_ids({batch[prompt_numbers].unsqueeze(1)}) : rows;
  for (size_t i = 0; i < keys.size(); ++i) {
    for (const int64_t part : names[i]) keys[i] = keys[i].with(part);
  }
  return keys;
}

int64_t draw_prefix_length(RandomKey key, int64_t tokens, int64_t min_prefix_len) {
  const int64_t least = std::min(tokens, min_prefix_len);
  return least + RandomStream(key.with("prefix")).below(tokens - least + 1);
}

int64_t max_length_of(int64_t prefix_length, const DecoderHparams& hparams, int64_t positions) {
  const int64_t seqlen = hparams.seqlen > 0 ? hparams.seqlen : no_limit;
  // Even after an empty prefix the first token is given, and one follows it.
  const auto after = [&](int64_t steps) { return std::max<int64_t>(prefix_length + steps, 2); };
  if (hparams.max_decode_steps > 0) return std::min(after(*hparams.max_decode_steps), seqlen);
  if (hparams.seqlen > 0) return seqlen;
  return std::max(after(1), std::min(after(default_steps), positions));
}

}  // namespace

Batch batch_of_prompts(const std::vector<Ids>& prompts, std::optional<int64_t> begin_id) {
  if (prompts.empty()) throw ConfigError("there are no prompts; give at least one");
  if (std::ranges::any_of(prompts, &Ids::empty)) {
    throw ConfigError("a prompt has no tokens; give each at least one");
  }
  const at::Tensor ids = padded<int64_t>(prompts, 0, 0);
  const at::Tensor paddings = within(lengths_of(prompts), ids.size(1)).logical_not().to(at::kFloat);
  const std::string side = begin_id ? "src." : "";
  Batch batch{{side + "ids", ids}, {side + "paddings", paddings}};
  if (begin_id) batch.set("tgt.ids", at::full({ids.size(0), 1}, *begin_id, at::kLong));
  batch.set(prompt_numbers, at::arange(ids.size(0)));
  return batch;
}

std::vector<Ids> real_ids(const nn::Tokens& tokens) {
  const at::Tensor ids = tokens.ids.to(at::kCPU, at::kLong);
  const at::Tensor real = tokens.real.defined() ? tokens.real.cpu() : at::ones_like(ids, at::kBool);
  const auto id_at = ids.accessor<int64_t, 2>();
  const auto is_real = real.accessor<bool, 2>();
  std::vector<Ids> rows(ids.size(0));
  for (int64_t row = 0; row < ids.size(0); ++row) {
    for (int64_t place = 0; place < ids.size(1); ++place) {
      if (is_real[row][place]) rows[row].push_back(id_at[row][place]);
    }
  }
  return rows;
}

DecodingPlan::DecodingPlan(const Batch& batch, const DecoderHparams& hparams,
                           const nn::Transformer& decoder, const nn::Transformer* encoder)
    : batch_(batch), seqlen_(hparams.seqlen), has_source_(encoder != nullptr) {
  const bool has_prompts = batch.contains(prompt_numbers);
  if (!has_prompts && hparams.seqlen == 0) {
    throw ConfigError("decoding needs a length; set the model's decoder.seqlen");
  }
  const Reach reach(decoder);
  reach.check(hparams.seqlen, "lower seqlen");
  const nn::Tokens targets = target_tokens(batch);
  const nn::Tokens inputs = has_source_ ? source_tokens(batch) : targets;
  check_unpacked(inputs);
  check_ids(targets.ids, hparams, decoder.options.vocab_size);
  if (has_source_) Reach(*encoder).check(inputs.ids.size(1), "shorten the source");

  originals_ = real_ids(inputs);
  const std::vector<Ids> first_ids = real_ids({targets.ids.slice(1, 0, 1)});
  const std::vector<RandomKey> keys = row_keys(batch, originals_, hparams.search.seed);
  for (size_t row = 0; row < originals_.size(); ++row) {
    const Ids& given = has_source_ || originals_[row].empty() ? first_ids[row] : originals_[row];
    const int64_t length =
        has_source_ || has_prompts
            ? std::ssize(given)
            : draw_prefix_length(keys[row], std::ssize(originals_[row]), hparams.min_prefix_len);
    const int64_t max_length = max_length_of(length, hparams, reach.positions);
    if (has_prompts && max_length <= length) {
      throw ConfigError(
          "a row starts with {} tokens, and decoder.seqlen of {} leaves no room for more; raise "
          "that",
          length, max_length);
    }
    reach.check(max_length, "shorten the prompt, or ask for fewer new tokens");
    prefix_lengths_.push_back(length);
    const auto end = given.begin() + std::clamp<int64_t>(length, 1, max_length);
    prefixes_.push_back({{given.begin(), end}, max_length, keys[row]});
  }
}

NamedTensors DecodingPlan::outputs(const std::vector<Decoded>& rows) const {
  const auto ids = rows | std::views::transform(&Decoded::ids);
  NamedTensors outputs{
      {"output_ids", padded<int64_t>(ids, seqlen_, 0)},
      {"decode_lengths", lengths_of(ids)},
      {"logprobs", padded(rows | std::views::transform(&Decoded::logprobs), seqlen_, no_logprob)}};
  const at::Tensor given = target_tokens(batch_).ids;
  if (!has_source_) {
    const at::Tensor lengths = at::tensor(prefix_lengths_);
    outputs["prefix_lengths"] = lengths;
    outputs["prefix_ids"] =
        padded<int64_t>(originals_, given.size(1), 0) * within(lengths, given.size(1));
    outputs["original_lengths"] = lengths_of(originals_);
  }
  for (auto& [name, tensor] : outputs) tensor = tensor.to(given.device());
  return outputs;
}

}  // namespace composer::detail

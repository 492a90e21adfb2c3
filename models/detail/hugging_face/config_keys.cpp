#include <composer/models/detail/hugging_face/config_keys.h>

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include <composer/hparams/detail/wording.h>
#include <composer/nn/activation.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;
using enum ConfigKey::Kind;

constexpr int64_t largest_size = std::numeric_limits<int32_t>::max();

/// Of Python's `generate`. Older releases of transformers write them into every file.
constexpr std::string_view generation_defaults = R"({
  "bad_words_ids": null, "begin_suppress_tokens": null, "decoder_start_token_id": null,
  "diversity_penalty": 0, "do_sample": false, "early_stopping": false,
  "encoder_no_repeat_ngram_size": 0, "exponential_decay_length_penalty": null,
  "forced_bos_token_id": null, "forced_eos_token_id": null, "length_penalty": 1, "max_length": 20,
  "min_length": 0, "no_repeat_ngram_size": 0, "num_beam_groups": 1, "num_beams": 1,
  "num_return_sequences": 1, "output_scores": false, "prefix": null,
  "remove_invalid_values": false, "repetition_penalty": 1, "return_dict_in_generate": false,
  "suppress_tokens": null, "temperature": 1, "top_k": 50, "top_p": 1, "typical_p": 1})";

bool is_count(const Json& value, int64_t least) {
  return value.is_number_integer() && value.get<double>() >= static_cast<double>(least) &&
         value.get<double>() <= static_cast<double>(largest_size);
}

bool is_label_map(const Json& value) {
  if (!value.is_object() || value.empty()) return false;
  for (size_t id = 0; id < value.size(); ++id) {
    if (!value.value(std::to_string(id), Json()).is_string()) return false;
  }
  return true;
}

std::string show(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "this list" : "this map";
  return quote(value.is_string() ? value.get<std::string>() : value.dump());
}

std::optional<std::string> activation_fault(const Json& value) {
  std::vector<std::string> names;
  for (const auto& entry : enum_names(nn::ActivationKind{})) names.emplace_back(entry.name);
  const std::string name = value.is_string() ? value.get<std::string>() : "";
  if (std::ranges::count(names, name) > 0) return std::nullopt;
  return fmt::format("{} is no activation of ours; {}", show(value), suggest(name, names));
}

/// Adds the keys that every configuration has.
ModelFamily with_common_keys(ModelFamily family) {
  auto& keys = family.keys;
  keys.insert(keys.end(), {{"model_type", fixed, family.model_type},
                           {"initializer_range", positive, 0.02},
                           {"gradient_checkpointing", flag, false},
                           {"tie_word_embeddings", fixed, true},
                           {"add_cross_attention", fixed, false},
                           {"is_encoder_decoder", fixed, false},
                           {"pruned_heads", fixed, Json::object()},
                           {"quantization_config", fixed, nullptr},
                           {"auto_map", fixed, nullptr},
                           {"eos_token_id", optional_id},
                           {"id2label", labels}});
  for (const char* name : {"architectures", "bos_token_id", "sep_token_id", "finetuning_task",
                           "task_specific_params", "use_cache"}) {
    keys.push_back({name, inert});
  }
  // Of the file, and of Python's machinery.
  for (const char* name :
       {"_name_or_path", "_num_labels", "_attn_implementation_autoset", "attn_implementation",
        "chunk_size_feed_forward", "label2id", "output_attentions", "output_hidden_states",
        "output_past", "return_dict", "tf_legacy_loss", "tie_encoder_decoder", "tokenizer_class",
        "torchscript", "transformers_version", "use_bfloat16", "cross_attention_hidden_size"}) {
    keys.push_back({name, stale});
  }
  for (const char* name : {"dtype", "torch_dtype"}) {
    keys.push_back({name, overruled, "float32", {}, "precision"});
  }
  static const Json generation = Json::parse(generation_defaults);
  for (const auto& [name, value] : generation.get_ref<const Json::object_t&>()) {
    keys.push_back({name, overruled, value, {}, "gpt2's decoder"});
  }
  return family;
}

}  // namespace

std::optional<std::string> ConfigKey::fault(const Json& value) const {
  const auto unless = [&](bool fits, std::string_view wanted) {
    return fits ? std::nullopt
                : std::optional(fmt::format("{} does not fit; give {}", show(value), wanted));
  };
  const bool may_be_null = kind == optional_size || kind == optional_share || kind == optional_id;
  if (value.is_null() && (may_be_null || kind == labels)) return std::nullopt;
  switch (kind) {
    case size:
    case optional_size:
      return unless(is_count(value, 1), fmt::format("a whole number from 1 to {}", largest_size));
    case share:
    case optional_share:
      return unless(value.is_number() && value >= 0 && value < 1, "a number from 0 to below 1");
    case positive:
      return unless(value.is_number() && value > 0, "a number above 0");
    case flag:
      return unless(value.is_boolean(), "true or false");
    case activation:
      return activation_fault(value);
    case optional_id:
      return unless(is_count(value, 0), "a token id, or null");
    case labels:
      return unless(is_label_map(value), "a name for each number from 0, as in {0: bad, 1: good}");
    case fixed:
      if (value == fallback) return std::nullopt;
      return fmt::format("{} is not implemented; only {} is", show(value), fallback.dump());
    case overruled:
      if (value.is_null() || value == fallback) return std::nullopt;
      return fmt::format("{} would have no effect, since {} decides this; remove it", show(value),
                         overruled_by);
    case inert:
    case stale:
      break;
  }
  return std::nullopt;
}

const ConfigKey* ModelFamily::find(std::string_view name) const {
  const auto found = std::ranges::find_if(keys, [&](const ConfigKey& key) {
    return key.name == name || (!name.empty() && key.alias == name);
  });
  return found != keys.end() ? &*found : nullptr;
}

const ModelFamily& gpt2_family() {
  static const ModelFamily family =
      with_common_keys({.model_type = "gpt2",
                        .width_key = "n_embd",
                        .heads_key = "n_head",
                        .keys = {{"vocab_size", size, 50257},
                                 {"n_positions", size, 1024, "max_position_embeddings"},
                                 {"n_embd", size, 768, "hidden_size"},
                                 {"n_layer", size, 12, "num_hidden_layers"},
                                 {"n_head", size, 12, "num_attention_heads"},
                                 {"n_inner", optional_size},
                                 {"activation_function", activation, "gelu_new"},
                                 {"resid_pdrop", share, 0.1},
                                 {"embd_pdrop", share, 0.1},
                                 {"attn_pdrop", share, 0.1},
                                 {"layer_norm_epsilon", positive, 1e-5},
                                 {"scale_attn_weights", flag, true},
                                 {"scale_attn_by_inverse_layer_idx", flag, false},
                                 {"pad_token_id"},
                                 {"n_ctx", stale},
                                 {"is_decoder", stale},
                                 // Attention's sums are in single precision anyway.
                                 {"reorder_and_upcast_attn"},
                                 // Of other heads than the language model's.
                                 {"num_labels", stale},
                                 {"problem_type", stale},
                                 {"summary_activation"},
                                 {"summary_first_dropout"},
                                 {"summary_proj_to_labels"},
                                 {"summary_type"},
                                 {"summary_use_proj"}}});
  return family;
}

const ModelFamily& bert_family() {
  static const ModelFamily family =
      with_common_keys({.model_type = "bert",
                        .width_key = "hidden_size",
                        .heads_key = "num_attention_heads",
                        .keys = {{"vocab_size", size, 30522},
                                 {"hidden_size", size, 768},
                                 {"num_hidden_layers", size, 12},
                                 {"num_attention_heads", size, 12},
                                 {"intermediate_size", size, 3072},
                                 {"max_position_embeddings", size, 512},
                                 {"type_vocab_size", size, 2},
                                 {"hidden_act", activation, "gelu"},
                                 {"hidden_dropout_prob", share, 0.1},
                                 {"attention_probs_dropout_prob", share, 0.1},
                                 {"classifier_dropout", optional_share},
                                 {"layer_norm_eps", positive, 1e-12},
                                 {"pad_token_id", optional_id, 0},
                                 {"position_embedding_type", fixed, "absolute"},
                                 {"is_decoder", fixed, false},
                                 // Of Google's own code, which transformers never read.
                                 {"directionality", stale},
                                 {"pooler_fc_size", stale},
                                 {"pooler_num_attention_heads", stale},
                                 {"pooler_num_fc_layers", stale},
                                 {"pooler_size_per_head", stale},
                                 {"pooler_type", stale},
                                 // bert_classification checks these against its task.
                                 {"num_labels", optional_size},
                                 {"problem_type"}}});
  return family;
}

}  // namespace composer::detail

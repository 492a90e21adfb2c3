#include <composer/models/hugging_face.h>

#include <system_error>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/models/detail/hugging_face/twin.h>
#include <composer/sequence/language_model.h>
#include <composer/tokenizers/bytes.h>

namespace composer {
namespace {

void check_unchanged(const Model& model, const detail::Twin& twin) {
  if (detail::has_alibi(model.network())) {
    throw ConfigError("transformers cannot run a model with alibi; use write_safetensors");
  }
  if (twin.fits(model.tensors())) return;
  throw ConfigError(
      "the model's tensors have changed in name or shape, which transformers cannot follow; after "
      "surgery use write_safetensors, and export a model that ranks share from its checkpoint");
}

void check_vacant(const std::filesystem::path& folder) {
  if (detail::is_url(folder.string())) {
    throw ConfigError("{} is a URL; export to a folder here, and upload that",
                      detail::display_location(folder.string()));
  }
  // Files of an earlier model, such as its tokenizer's, would pass for this one's.
  std::error_code ignored;
  if (exists(folder, ignored) && !(is_directory(folder, ignored) && is_empty(folder, ignored))) {
    throw DataError("{} exists, and is no empty folder; choose another name", folder.string());
  }
}

void save_tokenizer(const Tokenizer& tokenizer, const Model& model,
                    const std::filesystem::path& folder) {
  const bool takes_prompts = dynamic_cast<const LanguageModel*>(&model) != nullptr;
  if (takes_prompts && tokenizer.fingerprint() == byte_tokenizer()->fingerprint()) {
    detail::save_byte_tokenizer(folder, detail::Framing::none);
  } else {
    tokenizer.save(folder);
  }
}

}  // namespace

void HuggingFaceOptions::describe(Schema& s) {
  s.field("model_config", model_config,
          "Keys of Hugging Face's configuration, over those of pretrained_model_name or its "
          "defaults");
  s.field("pretrained_model_name", pretrained_model_name,
          "A name on the Hugging Face hub, or a folder, whose config.json is used");
  s.field("use_pretrained", use_pretrained, "Also loads the weights of pretrained_model_name");
  s.field("tokenizer_name", tokenizer_name,
          "For decoding and export; by default the dataset's, or else pretrained_model_name's");
  s.field("gradient_checkpointing", gradient_checkpointing,
          "Recomputes each layer in the backward pass, to save memory");
  s.field("initializers", initializers, "Must be empty: the first weights are Hugging Face's");

  s.check(!use_pretrained || pretrained_model_name, "use_pretrained",
          "needs pretrained_model_name; set that, or remove this");
  s.check(pretrained_model_name != "", "pretrained_model_name", "is empty; name a model or folder");
  s.check(initializers.empty(), "initializers",
          "this model starts as Hugging Face's does; set model_config.initializer_range instead");
}

std::vector<std::string> detail::pretrained_notes(const Model& model) {
  const auto* twin = dynamic_cast<const Twin*>(&model);
  return twin != nullptr ? twin->notes() : std::vector<std::string>{};
}

void save_pretrained(const Model& model, const std::filesystem::path& folder) {
  const auto* twin = dynamic_cast<const detail::Twin*>(&model);
  if (twin == nullptr) {
    throw ConfigError(
        "only gpt2, bert and bert_classification have a twin in transformers; use "
        "write_safetensors");
  }
  check_unchanged(model, *twin);
  check_vacant(folder);
  const auto tokenizer = twin->tokenizer_source() ? twin->tokenizer_source()() : nullptr;

  detail::create_folder(folder);
  write_safetensors(folder / "model.safetensors", model.save_state());
  if (tokenizer) save_tokenizer(*tokenizer, model, folder);
  // Last, so that a folder which is cut short does not load.
  detail::write_file(folder / "config.json", twin->config().text(tokenizer.get()));
}

}  // namespace composer

#include <composer/models/detail/hugging_face/twin.h>

#include <algorithm>
#include <array>

#include <composer/checkpoint/detail/first_few.h>
#include <composer/nn/attention.h>
#include <composer/nn/recompute.h>
#include <composer/stores/download/hub.h>
#include <composer/tokenizers/load.h>

namespace composer::detail {
namespace {

/// Null unless the model has one.
std::shared_ptr<const Tokenizer> tokenizer_of(const std::optional<std::string>& model) {
  constexpr std::array files{"tokenizer.json", "tokenizer_config.json", "vocab.json",
                             "vocab.txt",      "spiece.model",          "tokenizer.model"};
  const auto exists = [&](const char* file) { return find_model_file(*model, file).has_value(); };
  return model && std::ranges::any_of(files, exists) ? load_tokenizer(*model) : nullptr;
}

}  // namespace

bool has_alibi(const torch::nn::Module& network) {
  return std::ranges::any_of(network.modules(/*include_self=*/false), [](const auto& module) {
    const auto* attention = dynamic_cast<const nn::Attention*>(module.get());
    return attention != nullptr && attention->alibi;
  });
}

Twin::Twin(const ModelFamily& family, HuggingFaceOptions options, const DataShape& data)
    : options_(std::move(options)),
      config_(family, options_),
      tokenizer_source_(detail::tokenizer_source(options_.tokenizer_name, data)) {
  const auto& model = options_.pretrained_model_name;
  if (!model) {
    if (config_.is_given("vocab_size") || !tokenizer_source_) return;
    config_.set("vocab_size", tokenizer_source_()->vocab_size());
    return;
  }
  if (!tokenizer_source_) tokenizer_source_ = [model] { return tokenizer_of(model); };
  if (!config_.unknown_keys().empty()) {
    notes_.push_back(fmt::format("the config.json of {} has keys that mean nothing to {}: {}",
                                 *model, family.model_type, first_few(config_.unknown_keys())));
  }
  if (!options_.use_pretrained || !data.tokenizer) return;
  if (const auto own = tokenizer_of(model);
      own && own->fingerprint() != data.tokenizer->fingerprint()) {
    notes_.push_back(fmt::format(
        "the dataset's tokenizer differs from the one that {0} was trained with; unless that is "
        "meant, set tokenizer_name to {0}",
        *model));
  }
}

void Twin::adopt(const torch::nn::Module& network, const Architecture& architecture) {
  config_.set("architectures", nlohmann::json::array({architecture.name}));
  NamedTensors tensors;
  for (const auto& item : network.named_parameters()) {
    if (!item.value().defined()) continue;
    tensors[item.key()] = item.value();
    shapes_[item.key()] = item.value().sizes().vec();
  }
  if (!options_.use_pretrained || !options_.pretrained_model_name) return;

  const std::string& model = *options_.pretrained_model_name;
  const auto [fresh, unused] = load_pretrained(model, architecture, tensors);
  has_all_weights_ = fresh.empty();
  if (!fresh.empty()) {
    notes_.push_back(fmt::format("{} has no weights that fit {}, so these start afresh", model,
                                 first_few(fresh)));
  }
  if (!unused.empty()) {
    notes_.push_back(fmt::format("the model has no place for {} of {}", first_few(unused), model));
  }
}

bool Twin::fits(const NamedTensors& tensors) const {
  return std::ranges::equal(tensors, shapes_, [](const auto& tensor, const auto& shape) {
    return tensor.first == shape.first && tensor.second.sizes().equals(shape.second);
  });
}

std::vector<std::shared_ptr<const nn::Slot::Wrapper>> Twin::recomputation(
    torch::nn::Module& network) const {
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> wrappers;
  const bool is_on = options_.gradient_checkpointing || config_.flag("gradient_checkpointing");
  if (!is_on || !at::GradMode::is_enabled()) return wrappers;
  for (const nn::Segment& segment : nn::find_segments(network)) {
    wrappers.push_back(nn::recompute(*segment.slot));
  }
  return wrappers;
}

}  // namespace composer::detail

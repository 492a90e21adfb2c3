#include <composer/models/detail/hugging_face/twin.h>

#include <algorithm>
#include <array>

#include <composer/checkpoint/detail/first_few.h>
#include <composer/nn/recompute.h>
#include <composer/stores/download/hub.h>
#include <composer/tokenizers/load.h>

namespace composer::detail {
namespace {

bool has_tokenizer(const std::string& model) {
  constexpr std::array files{"tokenizer.json", "tokenizer_config.json", "vocab.json",
                             "vocab.txt",      "spiece.model",          "tokenizer.model"};
  return std::ranges::any_of(files,
                             [&](const char* file) { return model_file(model, file).has_value(); });
}

std::shared_ptr<const Tokenizer> find_tokenizer(const HuggingFaceOptions& options,
                                                const DataShape& data) {
  const bool is_synthetic = data.sequence_length && !data.tokenizer;
  if (is_synthetic) return nullptr;
  if (options.tokenizer_name) return load_tokenizer(*options.tokenizer_name);
  if (data.tokenizer) return data.tokenizer;
  const auto& model = options.pretrained_model_name;
  return model && has_tokenizer(*model) ? load_tokenizer(*model) : nullptr;
}

}  // namespace

Twin::Twin(const ModelFamily& family, HuggingFaceOptions options, const DataShape& data)
    : options_(std::move(options)),
      config_(family, options_),
      tokenizer_([own = options_, data] { return find_tokenizer(own, data); }) {
  if (options_.pretrained_model_name || config_.is_given("vocab_size")) return;
  if (const auto found = tokenizer_()) config_.set("vocab_size", found->vocab_size());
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

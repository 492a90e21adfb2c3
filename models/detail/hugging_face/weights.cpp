#include <composer/models/detail/hugging_face/weights.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/models/detail/hugging_face/config.h>
#include <composer/stores/download/hub.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> shards_of(const std::string& model, const fs::path& index) {
  const nlohmann::json map = read_json_object(index).value("weight_map", nlohmann::json());
  const auto is_file_name = [](const nlohmann::json& name) {
    return name.is_string() && name.get<std::string>().find('/') == std::string::npos;
  };
  if (!map.is_object() || !std::ranges::all_of(map, is_file_name)) {
    throw DataError("{} has no weight_map of files beside it; save or download the model again",
                    index.string());
  }
  std::vector<fs::path> shards;
  for (const std::string& name : std::set<std::string>(map.begin(), map.end())) {
    const auto shard = find_model_file(model, name);
    if (!shard) throw DataError("{} lists {:?}, which {} lacks", index.string(), name, model);
    shards.push_back(*shard);
  }
  return shards;
}

std::vector<fs::path> weight_files(const std::string& model) {
  for (const std::string name : {"model.safetensors", "pytorch_model.bin"}) {
    if (const auto whole = find_model_file(model, name)) return {*whole};
    if (const auto index = find_model_file(model, name + ".index.json"))
      return shards_of(model, *index);
  }
  throw DataError(
      "{} has no model.safetensors or pytorch_model.bin, whole or in shards; choose another "
      "model, or turn use_pretrained off",
      model);
}

/// Masks and counters that older releases of transformers saved with the weights.
bool is_constant(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("embeddings.position_ids");
}

class WeightLoader {
 public:
  WeightLoader(const std::string& model, const Architecture& architecture, const NamedTensors& live)
      : model_(model), architecture_(architecture), live_(live) {}

  void take(const std::string& saved_name, const at::Tensor& saved) {
    const std::string name = present_name(saved_name);
    if (live_.contains(name)) {
      fill(name, saved);
    } else if (architecture_.ties.contains(name)) {
      copies_[name] = saved;
    } else if (!is_constant(name)) {
      result_.unused.push_back(saved_name);
    }
  }

  LoadedWeights finish() {
    for (const auto& [name, copy] : copies_) settle_tie(name, copy);
    if (!misfits_.empty()) {
      throw DataError("{} has other shapes for {}; keep the sizes of its config.json", model_,
                      first_few(misfits_));
    }
    std::vector<std::string> missing;
    for (const auto& [name, tensor] : live_) {
      if (!filled_.contains(name)) (is_head(name) ? result_.fresh : missing).push_back(name);
    }
    if (!missing.empty()) {
      throw DataError("{} lacks {}; choose a model that fits a {} of this configuration", model_,
                      first_few(missing), architecture_.name);
    }
    return std::move(result_);
  }

 private:
  std::string present_name(std::string name) const {
    if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), name.size(), ".weight");
    if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), name.size(), ".bias");
    std::string in_body = std::string(architecture_.body) + name;
    return live_.contains(in_body) ? in_body : name;
  }

  bool is_head(std::string_view name) const {
    return std::ranges::any_of(architecture_.heads,
                               [&](std::string_view head) { return name.starts_with(head); });
  }

  void fill(const std::string& name, const at::Tensor& saved) {
    if (!saved.is_floating_point()) {
      throw DataError("{} holds {} as {}; choose a model that is not quantized", model_, name,
                      c10::toString(saved.scalar_type()));
    }
    const at::Tensor& target = live_.at(name);
    if (saved.sizes() == target.sizes()) {
      target.detach().copy_(saved);
      filled_.insert(name);
    } else if (!is_head(name)) {
      misfits_.push_back(fmt::format("{} ({}, not {})", name, saved.sizes(), target.sizes()));
    }
  }

  /// A file may hold a tied tensor under either name, or under both.
  void settle_tie(const std::string& name, const at::Tensor& copy) {
    const std::string& own = architecture_.ties.at(name);
    if (!filled_.contains(own)) return fill(own, copy);
    if (live_.at(own).equal(copy.to(live_.at(own).scalar_type()))) return;
    throw DataError("{} has a {} that differs from its {}; only tied ones are implemented", model_,
                    name, own);
  }

  const std::string& model_;
  const Architecture& architecture_;
  const NamedTensors& live_;
  std::set<std::string> filled_;
  NamedTensors copies_;
  std::vector<std::string> misfits_;
  LoadedWeights result_;
};

}  // namespace

LoadedWeights load_pretrained(const std::string& model, const Architecture& architecture,
                              const NamedTensors& tensors) {
  WeightLoader loader(model, architecture, tensors);
  for (const fs::path& file : weight_files(model)) {
    const Checkpoint saved = read_checkpoint(file, {.weights_only = true});
    for (const auto& [name, tensor] : tensors_under(model_prefix, saved.tensors)) {
      loader.take(name, tensor);
    }
  }
  return loader.finish();
}

}  // namespace composer::detail

#include <composer/models/detail/pretrained.h>

#include <filesystem>
#include <system_error>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/models/detail/torchvision_weights.h>
#include <composer/stores/download/fetch.h>
#include <composer/stores/download/hub.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Composer's classifier and DistributedDataParallel each put this before every name.
constexpr std::string_view wrapper_prefix = "module.";

bool is_head(std::string_view name) { return name.starts_with("fc."); }

NamedTensors read_tensors(const std::string& location) {
  const Checkpoint checkpoint = read_checkpoint(location, {.weights_only = true});
  if (checkpoint.info && !checkpoint.info->surgery.empty()) {
    throw DataError("{} needs the algorithms that changed its network; load it with load_path",
                    checkpoint.location);
  }
  NamedTensors tensors = tensors_under(model_prefix, checkpoint.tensors);
  while (!tensors.empty() && tensors_under(wrapper_prefix, tensors).size() == tensors.size()) {
    tensors = tensors_under(wrapper_prefix, tensors);
  }
  return tensors;
}

NamedTensors read_cached(const fs::path& file) {
  try {
    return read_tensors(file);
  } catch (const DataError& error) {
    throw DataError("{}; delete that file to download it again", error.what());
  }
}

/// timm names its models `timm/ARCHITECTURE.RECIPE`, and caches them without their config.json.
std::string published_architecture(const std::string& name, const fs::path& folder) {
  return name.starts_with("timm/") ? fs::path(name).stem().string() : architecture_in(folder);
}

Pretrained read_source(const std::string& source, std::string_view architecture) {
  if (const auto file_name = torchvision_file_name(source, architecture)) {
    const fs::path file = torchvision_file(*file_name);
    return {.origin = file, .tensors = read_cached(file)};
  }
  if (is_url(source)) return {.origin = display_location(source), .tensors = read_tensors(source)};

  const fs::path path = expand_home(source);
  std::error_code ignored;
  if (is_hub_name(source) && !fs::exists(path, ignored)) {
    const fs::path folder = hub_folder(source);
    return {source, published_architecture(source, folder),
            read_cached(weights_in(folder).value_or(folder))};
  }
  // A checkpoint is read as a folder, so that its checksums are verified.
  const fs::path file = is_file(path / manifest_file) ? path : weights_in(path).value_or(path);
  return {source, architecture_in(path), read_tensors(file)};
}

/// A phrase for each kind of difference.
Names differences(const NamedTensors& saved, const NamedTensors& live) {
  Names missing;
  Names misfits;
  Names extra;
  for (const auto& [name, tensor] : live) {
    const auto found = saved.find(name);
    if (found == saved.end()) {
      // torchvision's older files predate BatchNorm's counter.
      if (!is_head(name) && !name.ends_with(".num_batches_tracked")) missing.push_back(name);
    } else if (found->second.sizes() != tensor.sizes()) {
      misfits.push_back(
          fmt::format("{} ({}, not {})", name, found->second.sizes(), tensor.sizes()));
    }
  }
  for (const auto& [name, tensor] : saved) {
    if (!live.contains(name)) extra.push_back(name);
  }
  Names phrases;
  if (!missing.empty()) phrases.push_back("lacks " + first_few(missing));
  if (!misfits.empty()) phrases.push_back("has other shapes for " + first_few(misfits));
  if (!extra.empty()) phrases.push_back("also has " + first_few(extra));
  return phrases;
}

void check_channels(const Pretrained& pretrained, const NamedTensors& live) {
  const auto stem = pretrained.tensors.find("conv1.weight");
  if (stem == pretrained.tensors.end() || stem->second.dim() != 4) return;
  const int64_t channels = live.at(stem->first).size(1);
  if (stem->second.size(1) == channels) return;
  throw DataError("{0} is for images of {1} channels, but the dataset's have {2}; give it {1}",
                  pretrained.origin, stem->second.size(1), channels);
}

}  // namespace

std::optional<int64_t> Pretrained::classes() const {
  const auto head = tensors.find("fc.weight");
  if (head == tensors.end() || head->second.dim() == 0) return std::nullopt;
  return head->second.size(0);
}

void Pretrained::drop_head() {
  std::erase_if(tensors, [](const auto& item) { return is_head(item.first); });
}

void Pretrained::load_into(torch::nn::Module& network,
                           std::string_view network_architecture) const {
  // Some of timm's variants have a plain ResNet's names and shapes, and compute something else.
  if (!architecture.empty() && architecture != network_architecture) {
    throw DataError("{} holds a {}, but the model is a {}; make them agree", origin, architecture,
                    network_architecture);
  }
  NamedTensors live;
  for (const auto& group : {network.named_parameters(), network.named_buffers()}) {
    for (const auto& item : group) live[item.key()] = item.value().detach();
  }
  check_channels(*this, live);
  if (const Names phrases = differences(tensors, live); !phrases.empty()) {
    throw DataError("{} does not fit a {}: it {}; choose the model that it was trained as", origin,
                    network_architecture, fmt::join(phrases, "; it "));
  }
  for (const auto& [name, tensor] : tensors) live.at(name).copy_(tensor);
}

Pretrained read_pretrained(const std::string& source, std::string_view architecture,
                           std::string_view opt_out) {
  try {
    return read_source(source, architecture);
  } catch (const DataError& error) {
    throw DataError("{}; to do without trained weights, give {}", error.what(), opt_out);
  }
}

}  // namespace composer::detail

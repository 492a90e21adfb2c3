#include <composer/models/detail/torchvision_weights.h>

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/stores/download/fetch.h>

namespace composer::detail {
namespace {

/// How the SHA-256 of each version of the weights starts.
struct Published {
  std::string_view architecture;
  std::string_view v1;
  std::string_view v2;
};

constexpr auto published = std::to_array<Published>({
    {"resnet18", "f37072fd", ""},
    {"resnet34", "b627a593", ""},
    {"resnet50", "0676ba61", "11ad3fa6"},
    {"resnet101", "63fe2227", "cd907fc2"},
    {"resnet152", "394f9c45", "f82ba261"},
    {"resnext50_32x4d", "7cdf4587", "1a0047aa"},
    {"resnext101_32x8d", "8ba56ff5", "110c445d"},
    {"resnext101_64x4d", "173b62eb", ""},
    {"wide_resnet50_2", "95faca4d", "9ba9bcbe"},
    {"wide_resnet101_2", "32ee1156", "d733dc28"},
});

std::string sha256_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

bool is_torchvision_name(std::string_view weights) {
  const std::string name = to_lower(weights);
  const size_t in_class = name.find("_weights.");
  const std::string member = in_class == std::string::npos ? name : name.substr(name.find('.') + 1);
  return name.find('/') == std::string::npos && member.find('.') == std::string::npos &&
         (member == "default" || member.starts_with("imagenet1k_v"));
}

std::optional<std::string> torchvision_file_name(std::string_view weights,
                                                 std::string_view architecture) {
  if (!is_torchvision_name(weights)) return std::nullopt;
  const auto* entry = std::ranges::find(published, architecture, &Published::architecture);
  if (entry == published.end()) {
    throw ConfigError("torchvision has no weights for a {}; name a file of weights", architecture);
  }
  std::string name = to_lower(weights);
  const std::string own_class = fmt::format("{}_weights.", architecture);
  if (name.starts_with(own_class)) name.erase(0, own_class.size());

  std::string_view hash;
  if (name == "imagenet1k_v1") hash = entry->v1;
  if (name == "imagenet1k_v2") hash = entry->v2;
  if (name == "default") hash = entry->v2.empty() ? entry->v1 : entry->v2;
  if (hash.empty()) {
    throw ConfigError("torchvision has no {} for {}; use IMAGENET1K_V1{} or DEFAULT", weights,
                      architecture, entry->v2.empty() ? "" : ", IMAGENET1K_V2");
  }
  return fmt::format("{}-{}.pth", architecture, hash);
}

std::filesystem::path torchvision_file(const std::string& file_name) {
  std::filesystem::path path = folder_from("TORCH_HOME", cache_folder().parent_path() / "torch") /
                               "hub/checkpoints" / file_name;
  if (is_file(path)) return path;

  const std::string url = join_location(
      variable("TORCHVISION_ENDPOINT").value_or("https://download.pytorch.org/models"), file_name);
  Fetched fetched = fetch(url);
  const std::string stem = path.stem();
  const std::string hash = stem.substr(stem.rfind('-') + 1);
  if (fetched.failure.empty() && !sha256_of(fetched.bytes).starts_with(hash)) {
    fetched.failure = fmt::format("cannot download {}: its SHA-256 does not start with {}",
                                  display_location(url), hash);
  }
  if (!fetched.failure.empty()) {
    throw DataError("{}; put a copy at {}", fetched.failure, path.string());
  }
  write_file(path, fetched.bytes);
  return path;
}

}  // namespace composer::detail

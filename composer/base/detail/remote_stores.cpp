#include <composer/base/detail/remote_stores.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>

#include <composer/base/detail/component.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

struct Scheme {
  std::string_view name;
  std::string_view component;
  std::string_view dependency;
};

constexpr auto schemes = std::to_array<Scheme>({
    {"s3", "object_store", "Apache Arrow with S3 (conda-forge's libarrow)"},
    {"gs", "object_store", "Apache Arrow with GCS (conda-forge's libarrow)"},
    {"https", "http_store", "libcurl"},
    {"http", "http_store", "libcurl"},
});

}  // namespace

std::shared_ptr<Store> remote_store(const std::string& url) {
  const std::string name = to_lower(url.substr(0, url.find(':')));
  const auto* scheme = std::ranges::find(schemes, name, &Scheme::name);
  if (scheme == schemes.end()) {
    throw ConfigError("nothing serves {}; use a path, or s3://, gs://, https:// or http://",
                      display_location(url));
  }
  // Never destroyed: at exit, a store's clients may not outlive the libraries that they use.
  static auto& stores = (new Extensions)->stores;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!stores.contains(name)) {
    const std::string fix =
        fmt::format("for {}://, install {} and build composer again", name, scheme->dependency);
    stores.merge(load_component(component_path(scheme->component), fix).stores);
    if (!stores.contains(name)) throw ConfigError("this build has no {}://; {}", name, fix);
  }
  return stores.at(name);
}

}  // namespace composer::detail

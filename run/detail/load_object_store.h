// Composer's way to say where `load_path` is. An s3:// URL says the same.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

struct COMPOSER_API S3Hparams {
  std::string bucket;
  std::string prefix;
  std::optional<std::string> region_name;
  std::optional<std::string> endpoint_url;

  void describe(Schema& s);
};

struct COMPOSER_API LoadObjectStore {
  std::optional<S3Hparams> s3;

  void describe(Schema& s);

  /// The URL of the object that `load_path` names in this store.
  std::string url_of(std::string_view load_path) const;
};

}  // namespace composer::detail

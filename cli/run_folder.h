#pragma once

#include <filesystem>
#include <string>

#include <composer/base/detail/descriptor.h>

namespace composer::cli {

/// The folder of a run that is training. No other process of this machine can have it meanwhile.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path);

  /// Writes config.yaml, unless a resumed run has written the same before.
  void record_config(const std::string& config) const;

 private:
  std::filesystem::path path_;
  detail::Descriptor locked_;
};

}  // namespace composer::cli

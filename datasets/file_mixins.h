// Hparams that datasets with files have in common.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <composer/base/export.h>

namespace composer {

class Schema;

/// Where the files of a published dataset are, and how to get them.
struct COMPOSER_API DataFiles {
  std::optional<std::filesystem::path> datadir;
  bool download = true;
  std::optional<std::string> download_url;

  void describe(Schema& s);
};

/// How JPEG and PNG files are read.
struct COMPOSER_API ImageReading {
  bool skip_broken = false;
  int64_t max_pixels = 100'000'000;
  bool reduced_decoding = true;

  void describe(Schema& s);
};

/// Composer's keys for FFCV, a loader for Python. They are accepted and have no effect.
struct COMPOSER_API FfcvHparams {
  bool use_ffcv = false;
  std::string ffcv_dir = "/tmp";
  std::optional<std::string> ffcv_dest;
  bool ffcv_write_dataset = false;

  void describe(Schema& s);
};

namespace detail {

inline constexpr const char* why_no_ffcv = "FFCV is a loader for Python, and is not used here";

}  // namespace detail
}  // namespace composer

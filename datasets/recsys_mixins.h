// Hparams that the datasets of recommenders have in common.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/byte_size.h>
#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/datasets/synthetic_mixin.h>

namespace composer {

class Schema;

/// Which samples of which files are served, and how far they are mixed.
struct COMPOSER_API RecsysFiles {
  std::vector<std::filesystem::path> data_root;
  int64_t offset = 0;
  std::optional<int64_t> limit;
  int64_t shuffle_window = 16;

  void describe(Schema& s);
};

/// How files that have no index of their own are given one.
struct COMPOSER_API RecordIndexing {
  ByteSize block_size{4'000'000};
  std::optional<std::filesystem::path> cache_dir;

  void describe(Schema& s);
};

/// How often each random id comes up: all alike, or a few far more than the rest.
enum class IdDistribution : uint8_t { uniform, zipf };

constexpr auto enum_names(IdDistribution /*tag*/) {
  using enum IdDistribution;
  return std::to_array<EnumName<IdDistribution>>({{"uniform", uniform}, {"zipf", zipf}});
}

/// How one feature's random ids differ from the others'.
struct COMPOSER_API SyntheticFeature {
  std::string name;
  std::optional<IdDistribution> ids;
  std::optional<double> zipf_exponent;
  std::vector<int64_t> bag_length;
  std::optional<int64_t> num_ids;

  void describe(Schema& s);
};

/// The usual synthetic keys, and those of random ids.
struct COMPOSER_API SyntheticRecsysHparams {
  /// The rows that a small pool touches would stay in the processor's cache, as real ones do not.
  SyntheticHparams pool{.synthetic_num_unique_samples = 16'384};
  IdDistribution synthetic_ids = IdDistribution::uniform;
  double synthetic_zipf_exponent = 1.05;
  /// One length, or the least and the most.
  std::vector<int64_t> synthetic_bag_length{1};
  std::vector<SyntheticFeature> synthetic_features;

  void describe(Schema& s);
};

}  // namespace composer

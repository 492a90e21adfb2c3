#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer {

struct State;

namespace detail {

/// An algorithm's transform of each training image. It acts for as long as this object lives, so
/// a dataset that outlives the algorithm gives plain images again.
class COMPOSER_API InstalledTransform {
 public:
  /// Does nothing if the training data has it already. `who` is the algorithm.
  void install(const State& state, SampleTransform transform, std::string_view who);

 private:
  struct Installation {
    std::weak_ptr<Dataset> dataset;
    std::shared_ptr<const SampleTransform> transform;
  };
  std::vector<Installation> installations_;
};

}  // namespace detail
}  // namespace composer

#pragma once

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer {

/// What an Algorithm may also be: it changes each training input in the loader's threads. The
/// dataset itself stays as it is, for evaluators and other runs.
class COMPOSER_API TransformsSamples {
 public:
  virtual ~TransformsSamples() = default;

  /// Asked once, in the listed order. It may be empty. Throws ConfigError if the data does not
  /// suit.
  virtual SampleTransform sample_transform(const DataShape& data) const = 0;
};

}  // namespace composer

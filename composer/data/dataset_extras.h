// What a Dataset may also be. The Trainer and the commands look for these, and need none.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer {

/// Labels stand for names, so two datasets can disagree on what a label means.
class COMPOSER_API NamesClasses {
 public:
  virtual ~NamesClasses() = default;

  /// By label. Empty if they have no names.
  virtual std::span<const std::string> class_names() const = 0;
};

/// Its samples come from somewhere, such as files, to which predictions can be mapped back.
class COMPOSER_API NamesSamples {
 public:
  virtual ~NamesSamples() = default;

  virtual std::string sample_name(int64_t index) const = 0;
};

/// Infers something from its data that the user should check. A run gives its training set's
/// summary to the loggers as a notice.
class COMPOSER_API HasSummary {
 public:
  virtual ~HasSummary() = default;

  /// Empty if there is nothing to say.
  virtual std::string summary() const = 0;
};

/// Leaves out samples that it cannot read. The Trainer asks after each pass over the data, and
/// gives the answer to the loggers as a notice.
class COMPOSER_API SkipsSamples {
 public:
  virtual ~SkipsSamples() = default;

  /// How many have been skipped and why, unless that is as at the last call.
  virtual std::optional<std::string> take_skip_report() = 0;
};

/// Throws ConfigError if both name their classes, and a label of the evaluation set called `label`
/// does not mean what it does in training.
COMPOSER_API void check_same_classes(const Dataset& training, const Dataset& evaluation,
                                     std::string_view label);

}  // namespace composer

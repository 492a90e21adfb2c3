#pragma once

#include <string>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// Shell patterns that pick tensors of a run's state, as in `load_ignore_keys`. One picks all
/// beneath what it matches. It may use our names (`learners/sgd`), Composer's (`state/optimizers`),
/// or a model's own (`fc.*`).
class COMPOSER_API StatePatterns {
 public:
  explicit StatePatterns(const std::vector<std::string>& patterns);

  /// Takes a name of `Trainer::save_state`, and remembers which patterns match it.
  bool pick(const std::string& name);
  /// Those that have matched nothing so far.
  std::vector<std::string> unused() const;

 private:
  struct Pattern {
    std::string text;
    bool used = false;
  };
  std::vector<Pattern> patterns_;
};

}  // namespace composer::detail

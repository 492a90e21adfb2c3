#pragma once

#include <cstdint>
#include <vector>

#include <composer/base/export.h>

namespace composer {

class Schema;

/// Sets a validation split aside from a training set. Which samples are held out depends only on
/// their number and the set's size, and not on the run's seed.
struct COMPOSER_API Holdout {
  int64_t holdout = 0;
  bool use_holdout = false;

  void describe(Schema& s);
  /// For the `describe` of an owner that has a test split, from which nothing is held out.
  void check_split(Schema& s, bool is_train) const;

  /// How many of `total` samples are served. Throws ConfigError if none are left to train on.
  int64_t size_of(int64_t total) const;
  /// The samples that are served, in their order. Throws as `size_of` does.
  template <class Sample>
  std::vector<Sample> select(const std::vector<Sample>& all) const {
    std::vector<Sample> served;
    served.reserve(size_of(std::ssize(all)));
    const std::vector<bool> held = held_out(std::ssize(all));
    for (size_t i = 0; i < all.size(); ++i) {
      if (held[i] == use_holdout) served.push_back(all[i]);
    }
    return served;
  }

 private:
  std::vector<bool> held_out(int64_t total) const;
};

}  // namespace composer

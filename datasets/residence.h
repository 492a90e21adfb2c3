#pragma once

#include <composer/base/export.h>

namespace composer {

class Schema;

/// Where a dataset that is held in memory lies. Its batches are the same either way.
struct COMPOSER_API Residence {
  bool keep_on_gpu = false;

  void describe(Schema& s);
};

}  // namespace composer

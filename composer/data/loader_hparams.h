#pragma once

#include <optional>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer {

/// How batches are read ahead. None of these changes which batches come, or what is in them.
struct COMPOSER_API LoaderHparams {
  std::optional<int> num_workers;
  int prefetch_factor = 2;
  bool persistent_workers = true;
  bool pin_memory = true;
  double timeout = 0;

  void describe(Schema& s);
};

}  // namespace composer

#pragma once

#include <cstdint>
#include <string_view>

#include <composer/base/export.h>

namespace composer {

/// The points of a run at which plugins act. docs/trainer.md shows how they nest. More may be
/// added anywhere in the list, so ignore those that you do not know, and store none by its number.
enum class Event : uint8_t {
  init,
  before_load,
  after_load,

  fit_start,
  iteration_start,
  epoch_start,
  before_dataloader,
  after_dataloader,
  batch_start,
  before_train_batch,
  before_forward,
  after_forward,
  before_loss,
  after_loss,
  before_backward,
  after_backward,
  after_train_batch,
  batch_end,
  batch_checkpoint,
  epoch_end,
  epoch_checkpoint,
  iteration_end,
  iteration_checkpoint,
  fit_end,

  eval_before_all,
  eval_standalone_start,
  eval_start,
  eval_batch_start,
  eval_before_forward,
  eval_after_forward,
  eval_batch_end,
  eval_end,
  eval_standalone_end,
  eval_after_all,

  predict_start,
  predict_batch_start,
  predict_before_forward,
  predict_after_forward,
  predict_batch_end,
  predict_end,
};

/// As it is spelt above.
COMPOSER_API std::string_view name_of(Event event);

}  // namespace composer

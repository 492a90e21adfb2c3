#include <composer/core/event.h>

#include <array>

namespace composer {

std::string_view name_of(Event event) {
  static constexpr auto names = std::to_array<std::string_view>({
      "init",
      "before_load",
      "after_load",
      "fit_start",
      "iteration_start",
      "epoch_start",
      "before_dataloader",
      "after_dataloader",
      "batch_start",
      "before_train_batch",
      "before_forward",
      "after_forward",
      "before_loss",
      "after_loss",
      "before_backward",
      "after_backward",
      "after_train_batch",
      "batch_end",
      "batch_checkpoint",
      "epoch_end",
      "epoch_checkpoint",
      "iteration_end",
      "iteration_checkpoint",
      "fit_end",
      "eval_before_all",
      "eval_standalone_start",
      "eval_start",
      "eval_batch_start",
      "eval_before_forward",
      "eval_after_forward",
      "eval_batch_end",
      "eval_end",
      "eval_standalone_end",
      "eval_after_all",
      "predict_start",
      "predict_batch_start",
      "predict_before_forward",
      "predict_after_forward",
      "predict_batch_end",
      "predict_end",
  });
  static_assert(names.size() == static_cast<size_t>(Event::predict_end) + 1);
  return names.at(static_cast<size_t>(event));
}

}  // namespace composer

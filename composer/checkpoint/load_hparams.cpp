#include <composer/checkpoint/load_hparams.h>

#include <composer/hparams/schema.h>

namespace composer {

void LoadHparams::describe(Schema& s) {
  s.field("load_path", load_path,
          "The path or URL of a checkpoint, or of weights in safetensors or from torch.save");
  s.field("load_weights_only", load_weights_only,
          "Take only the model's weights from load_path, and start at time zero");
  s.field("load_strict_model_weights", load_strict_model_weights,
          "Fail if load_path and the model do not have the same names");
  s.field("load_ignore_keys", load_ignore_keys,
          "Patterns of what not to take from load_path, such as fc.* or state/optimizers");
  s.field("load_exclude_algorithms", load_exclude_algorithms,
          "Surgery that the checkpoint was trained with, and that this run may lack");
  s.field("load_progress_bar", load_progress_bar, "Report the progress of a long download");
  s.field("autoresume", autoresume,
          "Go on from the run's newest checkpoint, if it has one, in place of load_path");
}

}  // namespace composer

#pragma once

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Reports each dataset of text or for a recommender that does not suit the model. Such a run might
/// train without complaint: a BERT that is shown its labels learns only to copy them, and a
/// language model would learn the targets of pairs without their sources. Also reports
/// label_smoothing for a recommender, whose samples have no classes.
void check_datasets_fit_model(Schema& s, const RunHparams& run);

}  // namespace composer::detail

#pragma once

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Reports each dataset of text that hides or shows other tokens than the model needs. Such a run
/// might train without complaint: a BERT that is shown its labels learns only to copy them, and a
/// language model would learn the targets of pairs without their sources.
void check_masking(Schema& s, const RunHparams& run);

}  // namespace composer::detail

#pragma once

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Reports each dataset whose masking does not suit the model. Such a run would train without
/// complaint: a BERT that is shown its labels learns only to copy them.
void check_masking(Schema& s, const RunHparams& run);

}  // namespace composer::detail

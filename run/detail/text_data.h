// What a run does for the datasets of text, and passes over for all others.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <composer/run/detail/evaluation_data.h>
#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Whether two datasets of text, with one name, have the same samples before any are held out.
bool same_text(const Choice<Dataset>& a, const Choice<Dataset>& b);

/// Lends the evaluation set `label` the tokenizer and the cache of training. Throws ConfigError if
/// it is meant to have other text than training, and has not.
void follow_text(Choice<Dataset>& own, std::string_view label, const Choice<Dataset>& training,
                 Purpose purpose);

/// Throws ConfigError if the ids of the evaluation set `label` mean other text than in training.
void check_same_tokenizer(const DataShape& own, std::string_view label, const DataShape& training);

/// Has the loggers say how far tokenizing is, if it takes long.
void report_tokenizing(RunHparams& run, const std::vector<std::shared_ptr<Logger>>& loggers);

}  // namespace composer::detail

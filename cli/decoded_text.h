// What `predict` does with a model that writes text.
#pragma once

#include <filesystem>
#include <memory>

#include <composer/cli/commands.h>
#include <composer/trainer/trainer.h>

namespace composer::cli {

/// Writes Pax's record of each sample as a line of JSON, and prints the metrics of decoding.
void decode_dataset(TrainerOptions options, const std::shared_ptr<Dataset>& data,
                    const std::filesystem::path& output);

/// Prints each prompt's text. Unless `output` is empty, writes the records too.
void decode_prompts(TrainerOptions options, const Words& prompts,
                    const std::filesystem::path& output);

}  // namespace composer::cli

// Each command takes the words after its name, and returns the exit status.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/registry.h>

namespace composer::cli {

using Words = std::vector<std::string>;

int train(const Registry& registry, const Words& words);
int eval(const Registry& registry, const Words& words);
int predict(const Registry& registry, const Words& words);
int bench(const Registry& registry, const Words& words);
int tune(const Registry& registry, const Words& words);
int trial(const Registry& registry, const Words& words);
int report(const Registry& registry, const Words& words);
int data(const Registry& registry, const Words& words);
int list(const Registry& registry, const Words& words);
int inspect(const Registry& registry, const Words& words);
int export_weights(const Registry& registry, const Words& words);
int schema(const Registry& registry, const Words& words);
int completion(const Registry& registry, const Words& words);
int complete(const Registry& registry, const Words& words);

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Registry&, const Words&);
};

inline constexpr auto commands = std::to_array<Command>({
    {"train", "Train the run in a YAML file (the default command)", train},
    {"eval", "Evaluate the weights at load_path", eval},
    {"predict", "Write the model's outputs or decoded text", predict},
    {"bench", "Measure throughput on synthetic data", bench},
    {"tune", "Search for the fastest strategy that fits in memory", tune},
    {"report", "Draw runs' curves and hparams on one HTML page", report},
    {"data", "Prepare data: write a token file or a vocabulary", data},
    {"list", "Show the plugins and their keys, or the YAML files that come along", list},
    {"inspect", "Show what a checkpoint holds", inspect},
    {"export", "Write a checkpoint's weights for PyTorch, or a table as Parquet", export_weights},
    {"schema", "Print the JSON Schema of a YAML file", schema},
    {"completion", "Print the completion script for bash, zsh or fish", completion},
});

}  // namespace composer::cli

#include <ranges>

#include <fmt/ranges.h>

#include <composer/base/files.h>
#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/cli/command_line.h>
#include <composer/cli/printable.h>

namespace composer::cli {

int export_weights(const Registry& registry, const Words& words) {
  const CommandLine line(
      "export", "Writes the model's weights, under their PyTorch names, as a safetensors file.",
      {{"output", "The file to write", Option::Value::required, "FILE", 'o'}}, words, "CHECKPOINT");
  if (line.print_help(registry)) return 0;
  const std::string source = expand_home(line.operand());
  const std::string output = expand_home(line.value("output").value_or(""));
  if (!display_location(output).ends_with(".safetensors")) {
    throw ConfigError("export writes a safetensors file; give --output NAME.safetensors");
  }

  const std::string manifest = join_location(parent_location(output), "manifest.json");
  if (store_for(output)->open(output, {}) &&
      (is_url(output) || store_for(manifest)->open(manifest, {}))) {
    throw DataError("{} exists, and cannot be moved aside; choose another name",
                    display_location(output));
  }

  const Checkpoint checkpoint = read_checkpoint(source, {.weights_only = true});
  const NamedTensors weights = tensors_under(model_prefix, checkpoint.tensors);
  make_room_for(output);
  write_safetensors(output, weights);
  fmt::print("Wrote {} tensors to {}\n", weights.size(), display_location(output));
  if (checkpoint.info && !checkpoint.info->surgery.empty()) {
    fmt::print(
        stderr, "note: give the model that loads them the same surgery: {}\n",
        printable(fmt::to_string(fmt::join(std::views::keys(checkpoint.info->surgery), ", "))));
  }
  return 0;
}

}  // namespace composer::cli

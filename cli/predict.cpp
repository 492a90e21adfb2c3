#include <fmt/format.h>
#include <fmt/ranges.h>

#include <composer/base/files.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/cli/command_line.h>
#include <composer/cli/runs.h>

namespace composer::cli {

int predict(const Registry& registry, const Words& words) {
  const CommandLine line(
      "predict", "Runs the weights at load_path on val_dataset, or on the first evaluator's data.",
      {{"output", "The safetensors file to write", Option::Value::required, "FILE", 'o'}}, words);
  if (line.print_help(registry)) return 0;
  const std::filesystem::path output = expand_home(line.value("output").value_or(""));
  if (output.extension() != ".safetensors") {
    throw ConfigError("predict writes a safetensors file; give --output NAME.safetensors");
  }

  RunHparams run = line.load_run(registry);
  if (run.evaluators.size() > 1) run.evaluators.resize(1);
  // Prediction logs nothing but its progress.
  std::erase_if(run.loggers,
                [](const auto& logger) { return logger.name() != ProgressBar::info.name; });
  TrainerOptions options = assemble_trained(std::move(run));
  const std::shared_ptr<Dataset> data = options.evaluators.front().data;
  options.evaluators.clear();
  const NamedTensors outputs = Trainer(std::move(options)).predict(data);

  make_room_for(output);
  write_safetensors(output, outputs);
  for (const auto& [name, tensor] : outputs) {
    fmt::print("Wrote {} {} to {}\n", name, tensor.sizes(), output.string());
  }
  return 0;
}

}  // namespace composer::cli

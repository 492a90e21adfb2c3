#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/files.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/cli/command_line.h>
#include <composer/cli/runs.h>

namespace composer::cli {
namespace {

/// What the rows and the columns of the outputs stand for, as far as the dataset knows.
nlohmann::json names_of(const Dataset& data, const NamedTensors& outputs) {
  nlohmann::json names;
  const auto logits = outputs.find("logits");
  // Without the training set, the folders of unlabelled images pass for classes.
  if (logits != outputs.end() && logits->second.dim() > 1 &&
      logits->second.size(1) == std::ssize(data.class_names())) {
    for (const std::string& name : data.class_names()) names["classes"].push_back(name);
  }
  for (int64_t i = 0; i < data.size().value_or(0); ++i) {
    if (const auto name = data.sample_name(i)) names["samples"].push_back(*name);
  }
  return names;
}

void write_names(const std::filesystem::path& path, const nlohmann::json& names) {
  // Even with nothing to write, lest earlier names be taken for those of the new outputs.
  make_room_for(path);
  if (names.empty()) return;
  write_file(path, names.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  fmt::print("Wrote their names to {}\n", path.string());
}

}  // namespace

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
  check_trained(run);
  if (run.evaluators.size() > 1) run.evaluators.resize(1);
  // Prediction logs nothing but its progress.
  std::erase_if(run.loggers,
                [](const auto& logger) { return logger.name() != ProgressBar::info.name; });
  TrainerOptions options = assemble_trained(std::move(run), detail::Purpose::prediction);
  const std::shared_ptr<Dataset> data = options.evaluators.front().data;
  options.evaluators.clear();
  const NamedTensors outputs = Trainer(std::move(options)).predict(data);

  make_room_for(output);
  write_safetensors(output, outputs);
  for (const auto& [name, tensor] : outputs) {
    fmt::print("Wrote {} {} to {}\n", name, tensor.sizes(), output.string());
  }
  write_names(std::filesystem::path(output).replace_extension("names.json"),
              names_of(*data, outputs));
  return 0;
}

}  // namespace composer::cli

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/conventions.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/cli/command_line.h>
#include <composer/cli/decoded_text.h>
#include <composer/cli/prediction_table.h>
#include <composer/cli/runs.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>
#include <composer/models/hugging_face.h>
#include <composer/models/transformer_tasks.h>
#include <composer/run/load_run.h>
#include <composer/trainer/detail/starting_point.h>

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
  detail::write_file(path,
                     names.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  fmt::print("Wrote their names to {}\n", path.string());
}

void write_outputs(TrainerOptions options, const std::shared_ptr<Dataset>& data,
                   const std::filesystem::path& output) {
  const NamedTensors outputs = Trainer(std::move(options)).predict(data);
  if (output.extension() == ".csv") {
    const std::string table = prediction_table(*data, outputs);
    make_room_for(output);
    detail::write_file(output, table);
    fmt::print("Wrote a row for each sample to {}\n", output.string());
    return;
  }
  make_room_for(output);
  write_safetensors(output, outputs);
  for (const auto& [name, tensor] : outputs) {
    fmt::print("Wrote {} {} to {}\n", name, tensor.sizes(), output.string());
  }
  write_names(std::filesystem::path(output).replace_extension("names.json"),
              names_of(*data, outputs));
}

void check_output(const std::filesystem::path& output, bool has_prompts) {
  if (output.extension() == ".jsonl") return;
  if (has_prompts && !output.empty()) {
    throw ConfigError("--prompt writes text; give --output NAME.jsonl, or none to print it");
  }
  if (!has_prompts && output.extension() != ".safetensors" && output.extension() != ".csv") {
    throw ConfigError(
        "predict writes a file; give --output NAME.csv, NAME.safetensors, or NAME.jsonl for "
        "decoded text");
  }
}

/// A file's `nproc` is for training, and is passed over.
void refuse_ranks(const CommandLine& line) {
  for (const std::string& word : line.rest()) {
    const std::string flag = word.substr(0, word.find('='));
    if (flag != "-n" && flag != "--nproc") continue;
    throw ConfigError("predict runs in one process, and starts no ranks; remove {}", flag);
  }
}

/// Before the work, which would otherwise be lost.
void prepare_place_of(const std::filesystem::path& output) {
  detail::create_folder(output.parent_path());
  if (std::error_code ignored; std::filesystem::is_directory(output, ignored)) {
    throw ConfigError("{} is a folder; give --output the name of a file", output.string());
  }
}

/// The model's key for its tokenizer, or null.
std::optional<std::string>* tokenizer_name_of(Choice<Model>& model) {
  if (auto* task = model.find<TransformerTaskHparams>()) return &task->tokenizer_name;
  auto* twin = model.find<HuggingFaceOptions>();
  return twin != nullptr ? &twin->tokenizer_name : nullptr;
}

/// Gives the model the dataset's tokenizer by name, so that the text need not be at hand. False if
/// that takes the dataset itself.
bool lend_tokenizer(const Choice<Dataset>& data, Choice<Model>& model) {
  const auto* files = data.find<TextFiles>();
  const auto* synthetic = data.find<SyntheticHparams>();
  auto* name = tokenizer_name_of(model);
  if (files == nullptr || !files->tokenizer_name || name == nullptr) return false;
  if (synthetic != nullptr && synthetic->use_synthetic) return false;
  if (!*name) *name = files->tokenizer_name;
  return *name == files->tokenizer_name;
}

/// With prompts, a dataset only lends its tokenizer, and any will do, or none.
RunHparams load_prompted_run(const CommandLine& line, Registry registry) {
  auto [run, notices] = detail::load_with_plugins(
      registry, line.sources(), detail::Completeness::whole, {.needs_data = false});
  for (const std::string& text : notices) print_notice(text);
  if (run.train_dataset) run.val_dataset = run.train_dataset;
  if (run.val_dataset) run.evaluators.clear();
  if (lend_tokenizer(run.val_dataset, run.model)) run.val_dataset = {};
  return std::move(run);
}

}  // namespace

int predict(const Registry& registry, const Words& words) {
  const CommandLine line(
      "predict",
      "Runs the weights at load_path on prompts, val_dataset or the first evaluator's data.",
      {{"output", "The file to write: .csv, .safetensors, or .jsonl for decoded text",
        Option::Value::required, "FILE", 'o'},
       {"prompt", "A text to continue or translate, in place of the dataset. May repeat",
        Option::Value::required, "TEXT"}},
      words);
  if (line.print_help(registry)) return 0;
  refuse_ranks(line);
  const std::filesystem::path output = detail::expand_home(line.value("output").value_or(""));
  const Words prompts = line.values("prompt");
  check_output(output, !prompts.empty());

  RunHparams run = prompts.empty() ? line.load_run(registry) : load_prompted_run(line, registry);
  if (prompts.empty()) require_evaluation_data(run);
  if (run.evaluators.size() > 1) run.evaluators.resize(1);
  // Prediction logs nothing but its progress.
  std::erase_if(run.loggers,
                [](const auto& logger) { return logger.name() != ProgressBar::info.name; });
  TrainerOptions options = assemble_trained(std::move(run), detail::Purpose::prediction);
  const std::vector<Evaluator> evaluators = std::exchange(options.evaluators, {});
  if (const auto& start = *options.starting_point; start.checkpoint && prompts.empty()) {
    // Stricter than the Trainer's check, since the data's classes will name the outputs.
    detail::check_conventions(detail::trained_conventions(start, /*trains=*/false),
                              start.checkpoint->location, *evaluators.front().data,
                              detail::DataUse::evaluation);
  }
  prepare_place_of(output);
  if (!prompts.empty()) {
    decode_prompts(std::move(options), prompts, output);
  } else if (output.extension() == ".jsonl") {
    decode_dataset(std::move(options), evaluators.front().data, output);
  } else {
    write_outputs(std::move(options), evaluators.front().data, output);
  }
  return 0;
}

}  // namespace composer::cli

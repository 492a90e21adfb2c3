#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/cli/command_line.h>
#include <composer/cli/export_table.h>
#include <composer/cli/printable.h>
#include <composer/cli/unless_stopped.h>
#include <composer/models/hugging_face.h>

namespace composer::cli {
namespace {

void export_folder(const std::string& source, const std::string& folder) {
  constexpr std::array other_formats{".bin", ".ckpt", ".gguf", ".npz", ".onnx", ".pt", ".pth"};
  const auto is_named = [&](const char* ending) { return folder.ends_with(ending); };
  if (folder.empty() || std::ranges::any_of(other_formats, is_named)) {
    throw ConfigError(
        "export writes a safetensors file, or a folder for transformers; give --output "
        "NAME.safetensors or --output FOLDER");
  }
  export_pretrained(source, folder);
  std::set<std::string> files;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    files.insert(file.path().filename());
  }
  fmt::print("Wrote {} to {}\n", fmt::join(files, ", "), folder);
}

/// A URL cannot be renamed, and a checkpoint's own file must not be.
void check_can_make_room(const std::string& output) {
  const std::string manifest =
      detail::join_location(detail::parent_location(output), "manifest.json");
  if (detail::store_for(output)->open(output, {}) &&
      (detail::is_url(output) || detail::store_for(manifest)->open(manifest, {}))) {
    throw DataError("{} exists, and cannot be moved aside; choose another name",
                    detail::display_location(output));
  }
}

/// Heeds signals, and leaves an earlier file where it is until this one is whole.
class ExportedFile final : public detail::Output {
 public:
  explicit ExportedFile(std::string location)
      : location_(std::move(location)), file_(detail::store_for(location_)->create(location_)) {}

  void write(std::string_view bytes) override {
    throw_if_stopped();
    file_->write(bytes);
  }
  void finish() override {
    make_room_for(location_);
    file_->finish();
  }

 private:
  std::string location_;
  std::unique_ptr<detail::Output> file_;
};

int export_safetensors(const std::string& source, const std::string& output) {
  check_can_make_room(output);
  const detail::Checkpoint checkpoint =
      detail::read_checkpoint(source, {.weights_only = true, .defer = detail::Deferral::tables});
  return unless_stopped([&] {
    ExportedFile file(output);
    detail::write_weights(file, detail::display_location(output), checkpoint);
    fmt::print("Wrote {} tensors to {}\n",
               detail::tensors_under(detail::model_prefix, checkpoint.tensors).size(),
               detail::display_location(output));
    if (checkpoint.info && !checkpoint.info->surgery.empty()) {
      fmt::print(
          stderr, "note: give the model that loads them the same surgery: {}\n",
          printable(fmt::to_string(fmt::join(std::views::keys(checkpoint.info->surgery), ", "))));
    }
  });
}

TableExport table_export(const CommandLine& line, const std::string& source,
                         const std::string& output) {
  const auto table = line.value("table");
  if (!table || !detail::display_location(output).ends_with(".parquet")) {
    throw ConfigError("to export an embedding table, give --table NAME and --output FILE.parquet");
  }
  check_can_make_room(output);
  return {source, *table, line.value("vocab"), output};
}

}  // namespace

int export_weights(const Registry& registry, const Words& words) {
  using enum Option::Value;
  const CommandLine line(
      "export",
      "Writes the model's weights under their PyTorch names, a folder for transformers, or an "
      "embedding table.",
      {{"output", "NAME.safetensors, a new folder for gpt2 and BERT, or NAME.parquet for a table",
        required, "PATH", 'o'},
       {"table", "The embedding table to write, with its entity ids", required, "NAME"},
       {"vocab", "The table's vocabulary, to write text and unsigned ids as they are there",
        required, "FOLDER"}},
      words, "CHECKPOINT");
  if (line.print_help(registry)) return 0;
  const std::string source = detail::expand_home(line.operand());
  const std::string output = detail::expand_home(line.value("output").value_or(""));
  if (line.has("table") || line.has("vocab") ||
      detail::display_location(output).ends_with(".parquet")) {
    return export_table(table_export(line, source, output));
  }
  if (!detail::display_location(output).ends_with(".safetensors")) {
    export_folder(source, output);
    return 0;
  }
  return export_safetensors(source, output);
}

}  // namespace composer::cli

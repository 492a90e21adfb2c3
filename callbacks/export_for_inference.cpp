#include <composer/callbacks/export_for_inference.h>

#include <composer/base/files.h>
#include <composer/base/store.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/core/state.h>

namespace composer {

void ExportForInferenceHparams::describe(Schema& s) {
  s.field("save_format", save_format, "The file's format. Only safetensors can be written");
  s.check(save_format == ExportFormat::safetensors, "save_format",
          "needs a graph, which cannot be traced from a C++ module; use safetensors, load that "
          "file into the model's PyTorch twin, and export it from there");
  s.field("save_path", save_path,
          "The file or URL, with placeholders. Unset: model.safetensors in the run's folder");
  if (save_path) {
    s.check(!save_path->empty() && !save_path->ends_with('/'), "save_path",
            "must name a file, such as model.safetensors");
    s.check("save_path", [this] { fill_name(*save_path, {.time = Timestamp()}); });
  }
  s.unsupported("save_object_store", "give save_path as an s3:// or gs:// URL instead");
  for (const char* key : {"sample_input", "transforms", "input_names", "output_names"}) {
    s.unsupported(key, "it is for a traced graph, and only weights are exported; remove the key");
  }
}

ExportForInference::ExportForInference(const ExportForInferenceHparams& settings,
                                       const Context& context)
    : Plugin(settings), run_folder_(context.run_folder) {}

void ExportForInference::on(Event event, State& state) {
  if (event != Event::fit_start && event != Event::fit_end) return;
  const std::string target = location(state);
  if (event == Event::fit_end) {
    write_safetensors(*store_for(target)->create(target), display_location(target),
                      state.model->save_state());
  } else if (is_url(target)) {
    store_for(target);  // Fails now, and not after training, if no store serves it.
  } else if (std::error_code ignored; std::filesystem::is_directory(target, ignored)) {
    throw ConfigError("export_for_inference.save_path: {} is a folder; name a file in it", target);
  }
}

std::string ExportForInference::location(const State& state) const {
  if (!hparams().save_path) return run_folder_ / "model.safetensors";
  const std::string name = fill_name(*hparams().save_path, state.name_fields());
  return is_url(name) ? name : expand_home(name).string();
}

}  // namespace composer

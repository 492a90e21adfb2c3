#include <composer/callbacks/export_for_inference.h>

#include <utility>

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
    for (const char* other : {".onnx", ".pt", ".pth"}) {
      s.check(!save_path->ends_with(other), "save_path",
              "names another format; end it with .safetensors");
    }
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
  if (event == Event::after_load && state.train_data != nullptr) prepare(state);
  if (event == Event::fit_end) due_ = true;
}

// Not at fit_end itself, where a failure would keep the last checkpoint from being saved.
void ExportForInference::between_steps(State& state, const Boundary& /*boundary*/) {
  if (std::exchange(due_, false)) write(state);
}

void ExportForInference::prepare(const State& state) const {
  const std::string target = location(state);
  if (std::error_code ignored; std::filesystem::is_directory(target, ignored)) {
    throw ConfigError("export_for_inference.save_path: {} is a folder; name a file in it", target);
  }
  const auto store = store_for(target);
  if (state.start == Start::autoresumed && state.elapsed_fraction() >= 1) {
    if (!store->open(target, {})) write(state);
    return;
  }
  // This fails now, and not after training. A file that is never finished leaves nothing.
  store->create(join_location(parent_location(target), ".composer-probe"));
}

void ExportForInference::write(const State& state) const {
  const std::string target = location(state);
  if (const auto old = move_aside(target); !old.empty()) {
    state.notice(fmt::format("the earlier {} is now {}", target, old.string()));
  }
  write_safetensors(*store_for(target)->create(target), display_location(target),
                    state.model->save_state());
}

std::string ExportForInference::location(const State& state) const {
  if (!hparams().save_path) return run_folder_ / "model.safetensors";
  const std::string name = fill_name(*hparams().save_path, state.name_fields());
  return is_url(name) ? name : expand_home(name).string();
}

}  // namespace composer

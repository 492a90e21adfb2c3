#include <composer/callbacks/export_for_inference.h>

#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/callbacks/detail/whole_weights.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/core/state.h>
#include <composer/nn/detail/scripted_layer.h>

namespace composer {
namespace {

nn::detail::ScriptedLayer& scripted_network(const State& state) {
  if (auto* network = dynamic_cast<nn::detail::ScriptedLayer*>(&state.model->network())) {
    return *network;
  }
  throw ConfigError(
      "export_for_inference.save_format: only the model torchscript has a script to write; use "
      "safetensors, load that file into the model's PyTorch twin, and export it from there");
}

}  // namespace

void ExportForInferenceHparams::describe(Schema& s) {
  s.field("save_format", save_format, "The file's format. torchscript is for that model only");
  s.check(save_format != ExportFormat::onnx, "save_format",
          "needs a graph, which cannot be traced from a C++ module; use safetensors, load that "
          "file into the model's PyTorch twin, and export it from there");
  s.field(
      "save_path", save_path,
      "The file or URL, with placeholders. Unset: model.safetensors or .pt in the run's folder");
  if (save_path) {
    s.check(!save_path->empty() && !save_path->ends_with('/'), "save_path",
            "must name a file, such as model.safetensors");
    const bool names_script = save_path->ends_with(".pt") || save_path->ends_with(".pth");
    const bool scripted = save_format == ExportFormat::torchscript;
    const bool names_other = scripted ? save_path->ends_with(".safetensors") : names_script;
    s.check(!names_other && !save_path->ends_with(".onnx"), "save_path",
            fmt::format("names another format; end it with {}", scripted ? ".pt" : ".safetensors"));
    s.check("save_path", [this] { fill_name(*save_path, {.time = Timestamp()}); });
  }
  s.unsupported("save_object_store", "give save_path as an s3:// or gs:// URL instead");
  for (const char* key : {"sample_input", "transforms", "input_names", "output_names"}) {
    s.unsupported(key, "it is for tracing, and nothing is traced here; remove the key");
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
  if (hparams().save_format == ExportFormat::torchscript) scripted_network(state);
  bool is_missing = false;
  detail::on_first_rank(*state.process_group, [&] {
    const std::string target = location(state);
    if (std::error_code ignored; std::filesystem::is_directory(target, ignored)) {
      throw ConfigError("export_for_inference.save_path: {} is a folder; name a file in it",
                        target);
    }
    const auto store = detail::store_for(target);
    if (state.start == Start::autoresumed && state.elapsed_fraction() >= 1) {
      is_missing = !store->open(target, {});
    } else {
      // This fails now, and not after training. A file that is never finished leaves nothing.
      store->create(detail::join_location(detail::parent_location(target), ".composer-probe"));
    }
  });
  if (state.process_group->any(is_missing)) write(state);
}

void ExportForInference::write(const State& state) const {
  detail::with_whole_weights(
      state, [&](const NamedTensors& weights, const detail::RowSource& rows) {
        const std::string target = location(state);
        if (const auto old = detail::move_aside(target); !old.empty()) {
          state.notice(fmt::format("the earlier {} is now {}", target, old.string()));
        }
        const auto file = detail::store_for(target)->create(target);
        if (hparams().save_format == ExportFormat::torchscript) {
          file->write(scripted_network(state).archive());
          file->finish();
        } else {
          detail::stream_safetensors(*file, detail::display_location(target), weights, rows);
        }
      });
}

std::string ExportForInference::location(const State& state) const {
  const bool scripted = hparams().save_format == ExportFormat::torchscript;
  if (!hparams().save_path) return run_folder_ / (scripted ? "model.pt" : "model.safetensors");
  const std::string name = fill_name(*hparams().save_path, state.name_fields());
  return detail::is_url(name) ? name : detail::expand_home(name).string();
}

}  // namespace composer

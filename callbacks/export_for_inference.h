#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// TorchScript is for a model that came as such. ONNX is named so that validation can refuse it.
enum class ExportFormat : uint8_t { safetensors, torchscript, onnx };

constexpr auto enum_names(ExportFormat /*tag*/) {
  return std::to_array<EnumName<ExportFormat>>({{"safetensors", ExportFormat::safetensors},
                                                {"torchscript", ExportFormat::torchscript},
                                                {"onnx", ExportFormat::onnx}});
}

struct COMPOSER_API ExportForInferenceHparams {
  ExportFormat save_format = ExportFormat::safetensors;
  std::optional<std::string> save_path;

  void describe(Schema& s);
};

class COMPOSER_API ExportForInference
    : public Plugin<ExportForInference, Callback, ExportForInferenceHparams> {
 public:
  static constexpr PluginInfo info{"export_for_inference",
                                   "Writes the model's weights, or its script, when training ends"};
  explicit ExportForInference(const ExportForInferenceHparams& settings = {},
                              const Context& context = {});

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  void between_steps(State& state, const Boundary& boundary) override;

 private:
  void prepare(const State& state) const;
  void write(const State& state) const;
  std::string location(const State& state) const;

  std::filesystem::path run_folder_;
  bool due_ = false;
};

}  // namespace composer

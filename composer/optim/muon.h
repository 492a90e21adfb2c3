#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/optim/adam.h>

namespace composer {

/// How the rate of a matrix depends on its shape.
enum class MuonScaling : uint8_t {
  /// sqrt(max(1, rows / columns))
  original,
  /// 0.2 sqrt(max(rows, columns)), which lets AdamW's rate and decay carry over.
  match_rms_adamw,
};

constexpr auto enum_names(MuonScaling /*tag*/) {
  using enum MuonScaling;
  return std::to_array<EnumName<MuonScaling>>(
      {{"original", original}, {"match_rms_adamw", match_rms_adamw}});
}

struct COMPOSER_API MuonHparams {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  std::array<double, 3> ns_coefficients = {3.4445, -4.775, 2.0315};
  int64_t ns_steps = 5;
  double eps = 1e-7;
  MuonScaling adjust_lr_fn = MuonScaling::original;
  std::vector<std::string> adamw_match;
  double adamw_lr_ratio = 1;
  std::array<double, 2> adamw_betas = {0.9, 0.95};
  double adamw_eps = 1e-8;
  Grouping grouping;

  void describe(Schema& s);
};

/// PyTorch's Muon (Jordan et al., 2024) for matrices and flattened kernels, and AdamW for the rest.
class COMPOSER_API Muon final : public Plugin<Muon, Optimizer, MuonHparams> {
 public:
  static constexpr PluginInfo info{
      "muon", "Steps each matrix by its orthogonalised momentum, and the rest by AdamW"};

  explicit Muon(const MuonHparams& settings = {}, const Context& context = {});

  std::string_view class_name() const override { return "Muon"; }
  Rates rates() const override;
  const Grouping& grouping() const override { return hparams().grouping; }
  std::vector<std::string> moment_names() const override { return adamw_.moment_names(); }
  void update(std::span<Parameter* const> parameters, const Rates& group) const override;
  Patterns patterns() const override { return {"adamw_match", hparams().adamw_match}; }

 private:
  bool is_for_adamw(const Parameter& parameter) const;
  void update_matrix(const Parameter& parameter, const Rates& group) const;

  AdamW adamw_;
};

}  // namespace composer

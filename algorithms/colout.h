#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

/// Whether colout cuts the targets as it does the images.
enum class ResizeTarget : uint8_t {
  /// If the targets have the images' height and width.
  automatic,
  always,
  never,
};

constexpr auto enum_names(ResizeTarget /*tag*/) {
  return std::to_array<EnumName<ResizeTarget>>({{"auto", ResizeTarget::automatic},
                                                {"true", ResizeTarget::always},
                                                {"false", ResizeTarget::never}});
}

struct COMPOSER_API ColOutHparams {
  double p_row = 0.15;
  double p_col = 0.15;
  bool batch = true;
  ResizeTarget resize_target = ResizeTarget::automatic;
  std::string input_key = "0";
  std::string target_key = "1";

  void describe(Schema& s);
};

/// The rows and columns that stay, in order.
struct ColOutDraw {
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

/// For images [..., H, W], of which only the shape is read. At least one row and column stay.
COMPOSER_API ColOutDraw draw_colout(const at::Tensor& images, const ColOutHparams& hparams,
                                    RandomStream& random);

/// Images or masks [..., H, W] with only those rows and columns.
COMPOSER_API at::Tensor colout(const at::Tensor& images, const ColOutDraw& draw);

class COMPOSER_API ColOut : public Plugin<ColOut, Algorithm, ColOutHparams> {
 public:
  static constexpr PluginInfo info{"colout", "Drops random rows and columns of the images"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  SampleTransform sample_transform(const DataShape& data) const override;
  /// After progressive_resizing and before cutout.
  int priority() const override { return 20; }

 private:
  void cut_batch(State& state) const;
};

}  // namespace composer

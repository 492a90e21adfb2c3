#include <composer/algorithms/progressive_resizing.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/metrics/segmentation.h>

namespace composer {
namespace {

// Without it, 49 x (16 / 49) would round down to 15.
constexpr double scale_allowance = 1e-9;

int64_t scaled(int64_t side, double scale) {
  return std::max<int64_t>(1, static_cast<int64_t>((side * scale) + scale_allowance));
}

// In single precision, to pick the pixels that PyTorch picks.
std::vector<int64_t> nearest_sources(int64_t side, double scale) {
  const auto stride = static_cast<float>(1 / scale);
  std::vector<int64_t> sources(scaled(side, scale));
  for (size_t i = 0; i < sources.size(); ++i) {
    sources[i] = std::min(side - 1, static_cast<int64_t>(static_cast<float>(i) * stride));
  }
  return sources;
}

/// The same part of a field whose size may differ from the images'.
at::Tensor crop_like(const at::Tensor& field, const at::Tensor& images, const ImageBox& box,
                     double scale) {
  ImageBox own{.height = scaled(field.size(-2), scale), .width = scaled(field.size(-1), scale)};
  own.top = std::min(box.top * field.size(-2) / images.size(-2), field.size(-2) - own.height);
  own.left = std::min(box.left * field.size(-1) / images.size(-1), field.size(-1) - own.width);
  return own.of(field).contiguous(field.suggest_memory_format());
}

}  // namespace

void ProgressiveResizingHparams::describe(Schema& s) {
  s.field("mode", mode, "Scale the images down, or take a random crop");
  s.field("initial_scale", initial_scale, "The first fraction of height and width")
      .at_least(0)
      .at_most(1);
  s.field("finetune_fraction", finetune_fraction, "The last part of training, at full size")
      .at_least(0)
      .at_most(1);
  s.field("delay_fraction", delay_fraction, "The first part of training, at the initial scale")
      .at_least(0)
      .at_most(1);
  s.field("size_increment", size_increment, "Reduced widths are multiples of this").at_least(1);
  s.field("resize_targets", resize_targets, "Shrink per-pixel targets too");
  s.field("input_key", input_key, "The name or position of the batch's images");
  s.field("target_key", target_key, "The name or position of the batch's targets");
  s.check(delay_fraction + finetune_fraction <= 1 + scale_allowance, "delay_fraction",
          "with finetune_fraction, this is more than all of training; lower one of them");
}

double progressive_scale(double elapsed, const ProgressiveResizingHparams& hparams) {
  const double grown = elapsed - hparams.delay_fraction;
  const double growth = 1 - hparams.finetune_fraction - hparams.delay_fraction;
  if (grown >= growth - scale_allowance) return 1;
  if (grown <= 0) return hparams.initial_scale;
  return hparams.initial_scale + ((1 - hparams.initial_scale) * (grown / growth));
}

double snap_scale(double scale, int64_t width, int64_t increment) {
  if (scale >= 1) return 1;
  const double increments = std::max(1.0, std::nearbyint(width * scale / increment));
  return std::min(1.0, increments * increment / width);
}

at::Tensor resize_images(const at::Tensor& images, double scale) {
  if (scale <= 0) throw ConfigError("an image's scale is {}; it must be above 0", scale);
  return detail::select_pixels(images, nearest_sources(images.size(-2), scale),
                               nearest_sources(images.size(-1), scale));
}

ImageBox draw_crop(const at::Tensor& images, double scale, RandomStream& random) {
  if (scale > 1) throw ConfigError("a crop's scale is {}; it must be at most 1", scale);
  ImageBox box{.height = scaled(images.size(-2), scale), .width = scaled(images.size(-1), scale)};
  box.top = random.below(images.size(-2) - box.height + 1);
  box.left = random.below(images.size(-1) - box.width + 1);
  return box;
}

bool ProgressiveResizing::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::after_dataloader;
}

void ProgressiveResizing::apply(Event event, State& state) {
  const ProgressiveResizingHparams& h = hparams();
  if (event == Event::fit_start) {
    detail::require_image_data(state, h.input_key, name());
    if (!h.resize_targets && dynamic_cast<const Segmenter*>(state.model.get()) != nullptr) {
      throw ConfigError(
          "progressive_resizing: this model's masks must shrink with the images; set "
          "resize_targets to true");
    }
    return;
  }
  const at::Tensor images = detail::images_in(state.batch, h.input_key, name());
  const double scale = progressive_scale(state.elapsed_fraction(), h);
  const double snapped = snap_scale(scale, images.size(3), h.size_increment);
  if (snapped < 1) shrink(state, images, snapped);
  state.log("progressive_resizing/height", state.batch[h.input_key].size(2));
  state.log("progressive_resizing/width", state.batch[h.input_key].size(3));
  state.log("progressive_resizing/scale_factor", scale);
}

void ProgressiveResizing::shrink(State& state, const at::Tensor& images, double scale) const {
  const ProgressiveResizingHparams& h = hparams();
  RandomStream random(state.random_key(name()));
  const ImageBox box = draw_crop(images, scale, random);
  const auto shrunk = [&](const at::Tensor& field) {
    if (field.dim() < 3) {
      throw ConfigError(
          "progressive_resizing.resize_targets: targets of shape {} have no height and width; set "
          "it to false",
          field.sizes());
    }
    return h.mode == ResizeMode::crop ? crop_like(field, images, box, scale)
                                      : resize_images(field, scale);
  };
  if (h.resize_targets) {
    state.batch.set(h.target_key, detail::changed_field(state.batch, h.target_key, shrunk));
  }
  state.batch.set(h.input_key, shrunk(images));
}

}  // namespace composer

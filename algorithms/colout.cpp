#include <composer/algorithms/colout.h>

#include <algorithm>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/detail/draws.h>

namespace composer {
namespace {

std::vector<int64_t> draw_kept(int64_t side, double dropped, RandomStream& random) {
  std::vector<int64_t> kept = detail::draw_order(side, random);
  kept.resize(std::min(side, std::max<int64_t>(1, static_cast<int64_t>((1 - dropped) * side))));
  std::ranges::sort(kept);
  return kept;
}

}  // namespace

void ColOutHparams::describe(Schema& s) {
  s.field("p_row", p_row, "The fraction of rows to drop").at_least(0).at_most(1);
  s.field("p_col", p_col, "The fraction of columns to drop").at_least(0).at_most(1);
  s.field("batch", batch,
          "Drop the same ones from the whole batch; otherwise, draw for each image");
  s.field("resize_target", resize_target, "Cut the targets too; auto does if they are per pixel");
  s.field("input_key", input_key, "The name or position of the batch's images");
  s.field("target_key", target_key, "The name or position of the batch's targets");
  s.check(batch || resize_target != ResizeTarget::always, "resize_target",
          "targets can only be cut with the whole batch; set batch to true");
  s.check(batch || detail::is_first_input(input_key), "input_key",
          "only a batch's first field can be cut image by image; set batch to true");
}

ColOutDraw draw_colout(const at::Tensor& images, const ColOutHparams& hparams,
                       RandomStream& random) {
  return {draw_kept(images.size(-2), hparams.p_row, random),
          draw_kept(images.size(-1), hparams.p_col, random)};
}

at::Tensor colout(const at::Tensor& images, const ColOutDraw& draw) {
  return detail::select_pixels(images, draw.rows, draw.columns);
}

bool ColOut::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || (event == Event::after_dataloader && hparams().batch);
}

void ColOut::apply(Event event, State& state) {
  if (event == Event::after_dataloader) {
    cut_batch(state);
    return;
  }
  detail::require_image_data(state, hparams().input_key, name());
}

SampleTransform ColOut::sample_transform(const DataShape& data) const {
  if (hparams().batch) return {};
  if (hparams().resize_target != ResizeTarget::never && data.labels_per_pixel) {
    throw ConfigError(
        "colout.batch: this data's masks cannot follow images that are cut one by one; set it to "
        "true");
  }
  return [h = hparams()](const at::Tensor& image, RandomStream& random) {
    detail::require_image(image.sizes(), info.name);
    return colout(image, draw_colout(image, h, random));
  };
}

void ColOut::cut_batch(State& state) const {
  const ColOutHparams& h = hparams();
  Batch& batch = state.batch;
  const at::Tensor images = detail::images_in(batch, h.input_key, name());
  const bool per_pixel = detail::is_per_pixel(batch, h.target_key, images);
  if (h.resize_target == ResizeTarget::always && !per_pixel) {
    throw ConfigError(
        "colout.resize_target: the targets lack the images' height and width; set it to auto");
  }
  RandomStream random(state.random_key(name()));
  const ColOutDraw draw = draw_colout(images, h, random);
  const auto cut = [&](const at::Tensor& field) { return colout(field, draw); };
  if (per_pixel && h.resize_target != ResizeTarget::never) {
    batch.set(h.target_key, detail::changed_field(batch, h.target_key, cut));
  }
  batch.set(h.input_key, cut(images));
}

}  // namespace composer

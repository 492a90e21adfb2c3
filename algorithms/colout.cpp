#include <composer/algorithms/colout.h>

#include <algorithm>

#include <ATen/ATen.h>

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

/// Their places among the pixels of one image.
at::Tensor kept_pixels(const ColOutDraw& draw, int64_t width) {
  at::Tensor pixels = at::empty({std::ssize(draw.rows) * std::ssize(draw.columns)}, at::kLong);
  auto* next = pixels.mutable_data_ptr<int64_t>();
  for (const int64_t column : draw.columns) {
    if (column >= 0 && column < width) continue;
    throw Error("colout cannot keep column {} of images that are {} wide", column, width);
  }
  for (const int64_t row : draw.rows) {
    for (const int64_t column : draw.columns) *next++ = (row * width) + column;
  }
  return pixels;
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
  const at::Tensor pixels = detail::on_device_of(images, kept_pixels(draw, images.size(-1)));
  at::DimVector shape(images.sizes().slice(0, images.dim() - 2));
  shape.append({std::ssize(draw.rows), std::ssize(draw.columns)});
  // One pass, along dimension 1, for which LibTorch has its quickest loop.
  if (detail::is_channels_last(images)) {
    return images.flatten(2).mT().index_select(1, pixels).mT().view(shape);
  }
  return images.reshape({-1, images.size(-2) * images.size(-1)})
      .index_select(1, pixels)
      .view(shape);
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
  if (!hparams().batch) install(state);
}

void ColOut::install(const State& state) {
  if (hparams().resize_target != ResizeTarget::never &&
      state.train_data->shape().labels_per_pixel) {
    throw ConfigError(
        "colout.batch: this data's masks cannot follow images that are cut one by one; set it to "
        "true");
  }
  const auto cut = [h = hparams()](const at::Tensor& image, RandomStream& random) {
    detail::require_image(image.sizes(), info.name);
    return colout(image, draw_colout(image, h, random));
  };
  transform_.install(state, cut, name());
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

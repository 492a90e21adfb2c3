#include <composer/callbacks/image_visualizer.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/callbacks/detail/output_path.h>
#include <composer/callbacks/detail/pictures.h>
#include <composer/callbacks/detail/sampling.h>

namespace composer {
namespace {

constexpr int64_t images_per_row = 8;

/// [N, C, H, W], or undefined if the tensor holds no grey or RGB images.
at::Tensor as_images(const at::Tensor& tensor, bool channels_last) {
  if (tensor.numel() == 0 || tensor.dim() < 3 || tensor.dim() > 4) return {};
  if (tensor.dim() == 3) return tensor.unsqueeze(1);
  const at::Tensor images = channels_last ? tensor.movedim(-1, 1) : tensor;
  return images.size(1) == 1 || images.size(1) == 3 ? images : at::Tensor();
}

/// [N, H, W], from indices or from a score for each class.
at::Tensor class_map(const at::Tensor& tensor, bool channels_last, std::string_view role) {
  if (tensor.dim() == 3) return tensor.detach();
  if (tensor.dim() == 4) return tensor.detach().argmax(channels_last ? -1 : 1);
  throw ConfigError(
      "image_visualizer.mode: segmentation needs a class for each pixel, but the {} have shape {}; "
      "set mode to input",
      role, tensor.sizes());
}

}  // namespace

void ImageVisualizerHparams::describe(Schema& s) {
  detail::describe_interval(s, interval, "Draw the first batch of each such interval");
  s.field("mode", mode, "segmentation adds a row of true classes, and one of predicted ones");
  s.field("num_images", num_images, "The most samples to draw, from the first microbatch")
      .at_least(1)
      .at_most(1024);
  s.field("channels_last", channels_last, "The images have the shape [N, height, width, channels]");
  s.field("input_key", input_key, "The name or position of the batch's images");
  s.field("target_key", target_key, "The name or position of the batch's classes");
  detail::describe_folder(s, folder, "Where the files go. Unset: images in the run's folder");
}

ImageVisualizer::ImageVisualizer(const ImageVisualizerHparams& settings, const Context& context)
    : Plugin(settings), run_folder_(context.run_folder) {}

void ImageVisualizer::on(Event event, State& state) {
  if (state.process_group->rank() > 0) return;
  if (event == Event::batch_start) {
    due_ = detail::opens_interval(hparams().interval, state.timestamp);
  }
  if (event == Event::eval_start) due_ = true;

  // Plain inputs are drawn before the model has a chance to fail on them.
  const bool needs_outputs = hparams().mode == ImageMode::segmentation;
  const bool trains = event == (needs_outputs ? Event::after_forward : Event::before_forward);
  const bool evaluates =
      event == (needs_outputs ? Event::eval_after_forward : Event::eval_before_forward);
  if (!(trains || evaluates) || !std::exchange(due_, false)) return;
  const std::string& label = state.dataloader_label;
  const std::string eval_key = label == "eval" ? "Images/Eval" : "Images/Eval/" + label;
  show(state, trains ? "Images/Train" : eval_key);
}

void ImageVisualizer::show(const State& state, const std::string& key) {
  const at::Tensor& inputs = state.batch[hparams().input_key];
  const at::Tensor images = as_images(inputs, hparams().channels_last);
  if (!images.defined()) {
    if (std::exchange(complained_, true)) return;
    state.notice(
        fmt::format("image_visualizer draws nothing, because inputs of shape {} are no grey or RGB "
                    "images; check input_key and channels_last",
                    inputs.sizes()));
    return;
  }
  const Image image = draw(state, key, images);
  state.log_image(image);

  std::string name = fmt::format("{}-ba{}.png", state.dataloader_label, state.timestamp.batch);
  std::ranges::replace(name, '/', '_');
  const auto file =
      detail::path_or(hparams().folder, state.name_fields(), run_folder_ / "images") / name;
  // A resumed run draws the same images again.
  if (state.start != Start::autoresumed) detail::move_aside(file);
  detail::write_file(file, image.png);
}

Image ImageVisualizer::draw(const State& state, const std::string& key,
                            const at::Tensor& images) const {
  const int64_t count = std::min(hparams().num_images, images.size(0));
  const at::Tensor pictures = detail::to_pictures(images.slice(0, 0, count));
  if (hparams().mode == ImageMode::input) return detail::png_grid(key, pictures, images_per_row);

  const auto tinted = [&](const at::Tensor& classes, std::string_view role) {
    return detail::tint(pictures,
                        class_map(classes.slice(0, 0, count), hparams().channels_last, role));
  };
  const at::Tensor truth =
      tinted(state.batch.class_targets(hparams().target_key).labels, "targets");
  const at::Tensor prediction = tinted(state.outputs["logits"], "logits");
  return detail::png_grid(key, at::cat({pictures, truth, prediction}), count);
}

}  // namespace composer

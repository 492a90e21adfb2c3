#include <composer/datasets/detail/gpu_image_dataset.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include <composer/data/detail/epoch_order.h>
#include <composer/datasets/detail/gpu_samples.h>
#include <composer/datasets/detail/rows.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

Batch with_border(const Images& images, int64_t border) {
  const int64_t count = std::ssize(images.samples);
  const at::Tensor inputs =
      at::empty({count, images.channels, images.height, images.width}, at::kByte);
  const at::Tensor targets = at::empty({count}, at::kLong);
  auto* next_pixel = static_cast<char*>(inputs.mutable_data_ptr());
  auto* next_label = targets.mutable_data_ptr<int64_t>();
  for (const auto& [pixels, label] : images.samples) {
    next_pixel = std::copy_n(pixels, images.image_bytes(), next_pixel);
    *next_label++ = label;
  }
  return {{"input", at::constant_pad_nd(inputs, {border, border, border, border})},
          {"target", targets}};
}

at::Tensor in_bytes(at::ArrayRef<float> by_channel, const at::Tensor& images) {
  return (at::tensor(by_channel.slice(0, images.size(1))) * 255)
      .view({-1, 1, 1})
      .to(images.device());
}

}  // namespace

GpuImageDataset::GpuImageDataset(const Images& images, Preprocessing preprocessing,
                                 Sampling sampling)
    : Dataset(sampling),
      preprocessing_(preprocessing),
      shape_(preprocessing.normalisation.shape_of(images.channels, images.height, images.width,
                                                  images.num_classes)),
      samples_(kept_on_gpu(with_border(images, preprocessing.max_shift))),
      mean_(in_bytes(preprocessing.normalisation.mean, samples_["input"])),
      deviation_(in_bytes(preprocessing.normalisation.deviation, samples_["input"])) {}

Batch GpuImageDataset::load(std::span<const int64_t> indices, RandomKey key) const {
  check_indices(indices, samples_.samples());
  Batch batch = preprocessing_.augments()
                    ? augmented(indices, key)
                    : samples_.select(rows_on(mean_.device(), indices, samples_.samples()));
  // Indexing may choose any layout. And CUDA would not divide by a plain number, but multiply by
  // its reciprocal, which rounds otherwise.
  at::Tensor inputs = at::empty(batch["input"].sizes(), mean_.options());
  batch.set("input", at::sub_out(inputs, batch["input"], mean_).div_(deviation_));
  return batch;
}

Batch GpuImageDataset::augmented(std::span<const int64_t> indices, RandomKey key) const {
  // Four numbers an image cost less to copy than the launches that would draw them there.
  const at::Tensor drawn = at::empty({4, std::ssize(indices)}, at::kLong);
  auto columns = drawn.accessor<int64_t, 2>();
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const auto [down, right, flipped] = preprocessing_.draw(key.with(indices[i]));
    columns[0][i] = indices[i];
    columns[1][i] = preprocessing_.max_shift + down;
    columns[2][i] = preprocessing_.max_shift + right;
    columns[3][i] = flipped ? 1 : 0;
  }
  const std::vector<at::Tensor> sent = upload(drawn, mean_.device()).unbind();

  // A view of every crop, as [samples, tops, lefts, channels, height, width].
  const at::Tensor crops =
      samples_["input"].unfold(2, shape_.input[1], 1).unfold(3, shape_.input[2], 1).movedim(1, 3);
  at::Tensor inputs = crops.index({sent[0], sent[1], sent[2]});
  if (preprocessing_.flips) {
    inputs = at::where(sent[3].to(at::kBool).view({-1, 1, 1, 1}), inputs.flip(-1), inputs);
  }
  return {{"input", inputs}, {"target", samples_["target"].index_select(0, sent[0])}};
}

}  // namespace composer::detail

// What the algorithms that change a batch ask of its fields.
#pragma once

#include <functional>
#include <string_view>

#include <ATen/core/Tensor.h>

#include <composer/core/batch.h>
#include <composer/core/state.h>

namespace composer::detail {

/// Whether the key is that of the field which a dataset's shape and transforms concern.
bool is_first_input(FieldKey key);

/// Throws ConfigError unless the shape is [C, H, W]. `who` is the algorithm.
void require_image(at::IntArrayRef sample, std::string_view who);

/// Throws ConfigError if the training data is known to hold no images in that field.
void require_image_data(const State& state, FieldKey key, std::string_view who);

/// The field, if it is [N, C, H, W]. Throws ConfigError otherwise.
at::Tensor images_in(const Batch& batch, FieldKey key, std::string_view who);

/// Null if there is no such field.
const Batch::Value* find_field(const Batch& batch, FieldKey key);

/// Whether the field exists, and has a value for each pixel of the images.
bool is_per_pixel(const Batch& batch, FieldKey key, const at::Tensor& images);

/// A dense field after `change`, which each tensor of mixed labels goes through.
Batch::Value changed_field(const Batch& batch, FieldKey key,
                           const std::function<at::Tensor(const at::Tensor&)>& change);

/// Copies of the samples at `indices`, in the same memory format.
at::Tensor select_samples(const at::Tensor& samples, const at::Tensor& indices);

/// Images [..., H, W] of only those rows and columns, in the same memory format.
at::Tensor select_pixels(const at::Tensor& images, at::IntArrayRef rows, at::IntArrayRef columns);

}  // namespace composer::detail

// Reads the weights in the files of PyTorch's `torch.save`, and runs none of their code.
#pragma once

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer::detail {

/// Whether the file starts as either format does, or as a packed checkpoint of Composer's, for
/// which `read_torch_save` says how to unpack it.
COMPOSER_API bool is_torch_save(Input& file);

/// The model's weights: the state dict that the file is, or that it holds under `state/model` (as
/// Composer writes), `state_dict`, `model_state_dict` or `model`. Nothing else is read.
///
/// The tensors are on the CPU, and are views as they were saved: they may be strided and share
/// memory, of which they take no more than the file's size. Throws DataError for any other content
/// or damage. The format before PyTorch 1.6 has no checksum, so altered values go unnoticed in it.
COMPOSER_API NamedTensors read_torch_save(Input& file);

}  // namespace composer::detail

#include <array>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/portion.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/stored_tensors.h>

namespace composer::detail {

void write_checkpoint(const std::string& folder, const CheckpointInfo& info,
                      const NamedTensors& tensors) {
  const Portion all{tensors};
  const std::array receipts{write_portion(folder, all)};
  write_manifest(folder, make_manifest(info, all, receipts));
}

void write_weights(Output& file, std::string_view name, const Checkpoint& checkpoint) {
  NamedTensors weights = tensors_under(model_prefix, checkpoint.tensors);
  for (auto& [key, tensor] : weights) {
    if (tensor.dim() != 2) tensor = values_of(checkpoint, tensor);
  }
  const auto read = [&](const std::string& key, const Share& rows) {
    const at::Tensor& matrix = weights.at(key);
    at::Tensor values = staging_tensor({rows.size(), matrix.size(1)}, matrix.scalar_type());
    read_box(checkpoint, matrix, {rows.begin, 0}, values);
    return values;
  };
  stream_safetensors(file, name, weights, read);
}

}  // namespace composer::detail

#include <array>

#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/portion.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/stored_tensors.h>

namespace composer {

void write_checkpoint(const std::string& folder, const CheckpointInfo& info,
                      const NamedTensors& tensors) {
  const detail::Portion all{tensors};
  const std::array receipts{detail::write_portion(folder, all)};
  detail::write_manifest(folder, detail::make_manifest(info, all, receipts));
}

void write_weights(Output& file, std::string_view name, const Checkpoint& checkpoint) {
  NamedTensors weights = tensors_under(model_prefix, checkpoint.tensors);
  for (auto& [key, tensor] : weights) {
    if (tensor.dim() != 2) tensor = detail::values_of(checkpoint, tensor);
  }
  const auto read = [&](const std::string& key, const Share& rows) {
    const at::Tensor& matrix = weights.at(key);
    at::Tensor values = detail::staging_tensor({rows.size(), matrix.size(1)}, matrix.scalar_type());
    detail::read_box(checkpoint, matrix, {rows.begin, 0}, values);
    return values;
  };
  detail::stream_safetensors(file, name, weights, read);
}

}  // namespace composer

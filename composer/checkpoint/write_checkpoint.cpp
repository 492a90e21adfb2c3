#include <array>

#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/detail/portion.h>

namespace composer {

void write_checkpoint(const std::string& folder, const CheckpointInfo& info,
                      const NamedTensors& tensors) {
  const detail::Portion all{tensors};
  const std::array receipts{detail::write_portion(folder, all)};
  detail::write_manifest(folder, detail::make_manifest(info, all, receipts));
}

}  // namespace composer

#include <composer/distributed/detail/rank_gpu.h>

#include <c10/core/impl/VirtualGuardImpl.h>

#include <composer/distributed/detail/c10d_group.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {
namespace {

void make_current(at::Device device) {
  c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
}

}  // namespace

void take_gpu(const Placement& placement) {
  if (placement.local_world_size == 1 || gpu_count() == 0) return;
  make_current({gpu_type(), static_cast<c10::DeviceIndex>(placement.local_rank % gpu_count())});
}

std::optional<std::string> join_gpus(ProcessGroup& group, at::Device device) {
  auto* const ranks = dynamic_cast<C10dGroup*>(&group);
  if (ranks == nullptr || device.is_cpu()) return std::nullopt;
  make_current(device);
  ranks->link_for(device);
  return ranks->nccl_obstacle();
}

}  // namespace composer::detail

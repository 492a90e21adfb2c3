#include <composer/checkpoint/detail/snapshot.h>

#include <algorithm>

#include <ATen/ATen.h>
#include <sys/mman.h>

#include <composer/base/detail/machine.h>
#include <composer/kernels/allocator.h>

namespace composer::detail {
namespace {

constexpr int64_t alignment = 64;

int64_t room_for(const at::Tensor& tensor) {
  return (static_cast<int64_t>(tensor.nbytes()) / alignment + 1) * alignment;
}

int64_t spare_memory(int64_t held, int sharers) {
  const int64_t free = ((available_memory() / sharers) + held) / 2;
  const AllocatorStatistics tensors = cpu_allocator_statistics();
  return tensors.limit ? std::min(free, *tensors.limit - tensors.peak_in_use) : free;
}

// Keeping the layout makes this a plain copy; the writer puts the elements in order.
at::Tensor copy_to(std::byte* address, const at::Tensor& tensor) {
  const at::TensorOptions options(tensor.scalar_type());
  const at::Tensor copy = tensor.is_non_overlapping_and_dense()
                              ? at::from_blob(address, tensor.sizes(), tensor.strides(), options)
                              : at::from_blob(address, tensor.sizes(), options);
  return copy.copy_(tensor.detach());
}

}  // namespace

bool Snapshot::reserve(const NamedTensors& live, std::optional<int64_t> limit) {
  int64_t bytes = alignment;
  for (const auto& [name, tensor] : live) {
    // The writer knows what to say of such a tensor.
    if (!tensor.defined() || tensor.layout() != at::kStrided) return false;
    bytes += room_for(tensor);
  }
  const int64_t room = limit ? *limit : spare_memory(std::ssize(memory_), sharers_);
  if (bytes <= room && map(bytes)) return true;
  release();
  return false;
}

void Snapshot::fault_in() {
  constexpr size_t page_bytes = 4096;
  for (size_t at = 0; at < memory_.size(); at += page_bytes) memory_[at] = std::byte{0};
}

std::optional<NamedTensors> Snapshot::take(const NamedTensors& live, std::optional<int64_t> limit) {
  if (!reserve(live, limit)) return std::nullopt;
  NamedTensors copies;
  std::byte* address = memory_.data();
  for (const auto& [name, tensor] : live) {
    copies.emplace_hint(copies.end(), name, copy_to(address, tensor));
    address += room_for(tensor);
  }
  return copies;
}

bool Snapshot::map(int64_t bytes) {
  if (bytes <= std::ssize(memory_)) return true;
  release();
  // Plugins' states may grow a little.
  const auto size = static_cast<size_t>(bytes + bytes / 64);
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return false;
  ::madvise(address, size, MADV_HUGEPAGE);
  memory_ = {static_cast<std::byte*>(address), size};
  return true;
}

void Snapshot::release() {
  if (!memory_.empty()) ::munmap(memory_.data(), memory_.size());
  memory_ = {};
}

}  // namespace composer::detail

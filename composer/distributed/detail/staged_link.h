#pragma once

#include <composer/distributed/detail/gpu_link.h>

namespace composer::detail {

/// Exchanges copies on the CPU, where NCCL cannot serve. The host waits for each copy.
class StagedLink final : public GpuLink {
 public:
  explicit StagedLink(ProcessGroup& group) : group_(group) {}

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction) override;
  Pending broadcast(const at::Tensor& tensor, int root) override;
  Pending all_gather(const at::Tensor& rows) override;
  Pending reduce_scatter(const at::Tensor& rows) override;
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_bytes,
                     const at::Tensor& sent, std::span<const int64_t> sent_bytes) override;

 private:
  ProcessGroup& group_;
};

}  // namespace composer::detail

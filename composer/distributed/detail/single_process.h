#pragma once

#include <memory>

#include <composer/core/process_group.h>

namespace composer::detail {

/// A run of one process, which has nothing to exchange.
class SingleProcess final : public ProcessGroup {
 public:
  SingleProcess() : ProcessGroup({}) {}

  Pending all_reduce(const at::Tensor& /*tensor*/, Reduction /*reduction*/) override { return {}; }
  Pending broadcast(const at::Tensor& /*tensor*/, int /*root*/) override { return {}; }
  Pending all_gather(const at::Tensor& /*rows*/) override { return {}; }
  Pending reduce_scatter(const at::Tensor& /*rows*/) override { return {}; }
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> /*received_rows*/,
                     const at::Tensor& sent, std::span<const int64_t> /*sent_rows*/) override {
    received.copy_(sent);
    return {};
  }
  std::shared_ptr<ProcessGroup> split(int /*color*/) override {
    return std::make_shared<SingleProcess>();
  }
};

}  // namespace composer::detail

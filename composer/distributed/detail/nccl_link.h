#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <composer/base/export.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/gpu_link.h>

namespace composer::detail {

/// Those of a group and of all that were split from it, which fail together.
///
/// NCCL fails after the host has moved on, and leaves wrong numbers behind. So every collective
/// checks first, also one on the CPU.
class COMPOSER_API NcclBackends {
 public:
  void add(c10d::Backend* backend);
  void remove(c10d::Backend* backend);

  /// Throws RankError if a collective of any has failed.
  void check();
  /// Ends their kernels, which would otherwise hold up the GPU for ranks that are gone.
  void abort();

 private:
  std::recursive_mutex mutex_;
  std::vector<c10d::Backend*> backends_;
};

/// From GPU to GPU. The host never waits, and LibTorch keeps a tensor for as long as NCCL uses it.
class COMPOSER_API NcclLink final : public GpuLink, public std::enable_shared_from_this<NcclLink> {
 public:
  /// Connects to the other ranks, which call this with the same keys of `store`.
  NcclLink(const StorePointer& store, const Placement& placement, at::Device device,
           std::chrono::milliseconds timeout, std::shared_ptr<NcclBackends> all);
  ~NcclLink() override;
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction) override;
  Pending broadcast(const at::Tensor& tensor, int root) override;
  Pending all_gather(const at::Tensor& rows) override;
  Pending reduce_scatter(const at::Tensor& rows) override;
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_bytes,
                     const at::Tensor& sent, std::span<const int64_t> sent_bytes) override;

 private:
  Pending start(const std::function<c10::intrusive_ptr<c10d::Work>()>& post);
  /// Makes a call to the backend, with its failures as RankError.
  void call(const std::function<void()>& action);
  at::Tensor own_part(const at::Tensor& vector) const;

  at::Device device_;
  BackendPointer backend_;
  std::shared_ptr<NcclBackends> all_;
};

}  // namespace composer::detail

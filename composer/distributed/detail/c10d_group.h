#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <composer/core/process_group.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/nccl_link.h>
#include <composer/distributed/detail/scratch.h>

namespace composer::detail {

/// A group on a c10d backend for CPU tensors. It hands GPU tensors to a link of its own making.
///
/// Gloo's own all-gather and reduce-scatter copy whole tensors, and its all-reduce takes
/// 2(n - 1) turns however small the tensor. So those exchange rows in one turn, by c10d's send and
/// recv. Large all-reduces and broadcasts are the backend's.
class C10dGroup final : public ProcessGroup, public std::enable_shared_from_this<C10dGroup> {
 public:
  /// Without a store it can neither be split nor use NCCL.
  C10dGroup(const Placement& placement, BackendPointer backend, StorePointer store);

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction) override;
  Pending broadcast(const at::Tensor& tensor, int root) override;
  Pending all_gather(const at::Tensor& rows) override;
  Pending reduce_scatter(const at::Tensor& rows) override;
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_rows,
                     const at::Tensor& sent, std::span<const int64_t> sent_rows) override;
  std::shared_ptr<ProcessGroup> split(int color) override;

  /// Further connections between the same ranks, made with the keys of `store`.
  BackendPointer connect_again(const StorePointer& store) const {
    return connect_gloo_like(*backend_, store, rank(), size());
  }
  const StorePointer& store() const { return store_; }
  /// Whether the process waits for other ranks, in this group or in one split from it.
  bool is_waiting() const { return *waits_ > 0; }

  /// The first call is a collective, and settles this rank's GPU. Groups that are split off later
  /// connect at once.
  GpuLink& link_for(at::Device gpu);
  /// Why that link goes through the CPU, if it does.
  const std::optional<std::string>& nccl_obstacle() const { return nccl_obstacle_; }

 private:
  struct Transfer {
    c10::intrusive_ptr<c10d::Work> work;
    std::optional<int> peer;
  };

  struct Collective {
    at::Tensor tensor;
    /// What is sent, if that is not `tensor`.
    at::Tensor source;
    Scratch scratch;
    std::vector<Transfer> transfers;
    /// The local part, once all has arrived.
    std::function<void()> conclude;
  };

  /// Does nothing for an empty tensor, which is empty on all ranks.
  Pending start(const at::Tensor& tensor, const std::function<void(Collective&)>& post);
  Pending post_now(const at::Tensor& tensor, const std::function<void(Collective&)>& post);
  void finish(const std::shared_ptr<Collective>& collective);
  void send(Collective& collective, int peer, std::byte* bytes, int64_t size);
  void receive(Collective& collective, int peer, std::byte* bytes, int64_t size);
  /// Sends each peer the row at `stride * peer`, and combines what they send with this rank's.
  void exchange_and_reduce(Collective& collective, int64_t count, int64_t stride,
                           Reduction reduction);
  /// All other ranks, from the next one on, so that they do not all turn to rank 0 first.
  std::vector<int> peers() const;
  std::optional<std::string> find_nccl_obstacle(at::Device gpu);
  void check_rows(const at::Tensor& rows) const;
  [[noreturn]] void fail(const std::exception& cause, std::optional<int> peer) const;

  BackendPointer backend_;
  StorePointer store_;
  /// The ranks' numbers in the whole run, for messages.
  std::vector<int> names_;
  std::shared_ptr<std::atomic<int>> waits_ = std::make_shared<std::atomic<int>>(0);

  std::shared_ptr<NcclBackends> nccl_backends_ = std::make_shared<NcclBackends>();
  std::optional<at::Device> gpu_;
  std::shared_ptr<GpuLink> link_;
  std::optional<std::string> nccl_obstacle_;

  std::mutex mutex_;
  int tag_ = 0;
  ScratchPool scratch_;
  /// Keeps the memory that the backend uses, even if nobody waits any longer.
  std::list<std::shared_ptr<Collective>> under_way_;
};

}  // namespace composer::detail

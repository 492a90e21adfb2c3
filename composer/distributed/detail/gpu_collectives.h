// What ranks need from the component for GPUs.
#pragma once

#include <chrono>
#include <string>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace composer::detail {

struct GpuCollectives {
  /// The same for one GPU in every process, whatever its index there.
  std::string (*uuid_of)(c10::Device device);

  /// Connects to the other ranks, which call this with the same keys of `store` and other GPUs.
  /// The backend works on a stream of its own, and a wait only orders the current stream after it.
  /// It gives up a collective that fails or takes longer than `timeout`, and `getError` says so.
  c10::intrusive_ptr<c10d::Backend> (*connect)(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size, c10::Device device,
                                               std::chrono::milliseconds timeout);
};

}  // namespace composer::detail

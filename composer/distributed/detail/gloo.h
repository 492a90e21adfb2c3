#pragma once

#include <chrono>
#include <string>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include <composer/base/export.h>

namespace composer::detail {

using BackendPointer = c10::intrusive_ptr<c10d::Backend>;
using StorePointer = c10::intrusive_ptr<c10d::Store>;

/// Where Gloo listens: on the named interfaces (`eth0,eth1`), or else at the numeric address.
struct GlooEndpoint {
  std::string interfaces;
  std::string address;
};

/// Connects to the other ranks, which call this with the same keys of `store`.
COMPOSER_API BackendPointer connect_gloo(const StorePointer& store, int rank, int size,
                                         const GlooEndpoint& endpoint,
                                         std::chrono::milliseconds timeout);

/// The same, with the endpoint and the timeout of `parent`, which holds even for a silent store.
BackendPointer connect_gloo_like(c10d::Backend& parent, const StorePointer& store, int rank,
                                 int size);

/// Gloo's present timeout, which its send and recv do not apply by themselves. Else c10d's `none`.
std::chrono::milliseconds timeout_of(c10d::Backend& backend);

}  // namespace composer::detail

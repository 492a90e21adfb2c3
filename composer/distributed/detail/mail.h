#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <composer/core/process_group.h>
#include <composer/distributed/detail/scratch.h>

namespace composer::detail {

/// One side of an all-to-all: bytes for each rank, or from each. Its memory is reused, and is no
/// tensor's, so that even a rank that has run out of memory can take part.
class Mail {
 public:
  struct Item {
    int rank;
    int64_t bytes;
  };

  /// Drops what it holds, and makes room for the items. Those of a rank follow one another in
  /// their order. Returns where each begins.
  std::vector<std::byte*> lay_out(std::span<const Item> items, int ranks);
  std::span<std::byte> of_rank(int rank) const;
  /// A tensor of some of the bytes, which stay as they are for as long as it lives.
  at::Tensor view(void* first, at::IntArrayRef shape, at::ScalarType type) const;

  // These two are collectives.

  /// Fills `arrived`, which is laid out for what the ranks send.
  void send_expected(Mail& arrived, ProcessGroup& group) const;
  /// Tells the sizes first, and lays out `arrived` by them.
  void send(Mail& arrived, ProcessGroup& group) const;

 private:
  at::Tensor all_bytes() const;

  std::shared_ptr<Scratch> memory_;
  /// By rank.
  std::vector<int64_t> sizes_;
  std::vector<int64_t> starts_;
};

}  // namespace composer::detail

#include <composer/distributed/detail/c10d_group.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <composer/base/detail/random_token.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/gpu_collectives.h>
#include <composer/distributed/detail/machines.h>
#include <composer/distributed/detail/reduce_rows.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/distributed/detail/staged_link.h>
#include <composer/distributed/detail/without_sigpipe.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {
namespace {

/// Up to this many bytes in all, sending the whole tensor to each peer beats a ring or a tree.
constexpr int64_t most_direct_bytes = 1 << 20;
/// The fewest that MPI offers.
constexpr int tag_count = 1 << 15;
/// For NCCL, beside an adopted backend that does not tell its own.
constexpr std::chrono::minutes default_timeout(5);

std::byte* bytes_of(const at::Tensor& tensor) { return static_cast<std::byte*>(tensor.data_ptr()); }
int64_t size_of(const at::Tensor& tensor) { return tensor.numel() * tensor.element_size(); }

std::vector<at::Tensor> message(std::byte* bytes, int64_t size) {
  return {at::from_blob(bytes, {size}, at::kByte)};
}

void check_exchangeable(const at::Tensor& tensor) {
  if (!tensor.is_cpu() && tensor.device().type() != gpu_type()) {
    throw Error("ranks exchange only tensors on a CPU or a GPU, not on {}", tensor.device().str());
  }
  if (!tensor.is_contiguous()) throw Error("ranks exchange only contiguous tensors");
}

/// Throws Error if it cannot travel at all. An empty tensor is empty on all ranks, and needs none.
bool needs_link(const at::Tensor& tensor) {
  check_exchangeable(tensor);
  return !tensor.is_cpu() && tensor.numel() > 0;
}

/// The bytes of each rank's rows.
std::vector<int64_t> bytes_by_rank(const at::Tensor& tensor, std::span<const int64_t> rows,
                                   int ranks) {
  check_exchangeable(tensor);
  if (tensor.dim() == 0 || std::ssize(rows) != ranks || std::ranges::min(rows) < 0 ||
      std::reduce(rows.begin(), rows.end()) != tensor.size(0)) {
    throw Error("the counts {} do not divide a tensor of shape {} among {} ranks", rows,
                tensor.sizes(), ranks);
  }
  const int64_t row_bytes = c10::multiply_integers(tensor.sizes().slice(1)) * tensor.element_size();
  std::vector<int64_t> bytes(rows.begin(), rows.end());
  for (int64_t& count : bytes) count *= row_bytes;
  return bytes;
}

}  // namespace

C10dGroup::C10dGroup(const Placement& placement, BackendPointer backend, StorePointer store)
    : ProcessGroup(placement),
      backend_(std::move(backend)),
      store_(std::move(store)),
      names_(placement.world_size) {
  std::iota(names_.begin(), names_.end(), 0);
}

Pending C10dGroup::all_reduce(const at::Tensor& tensor, Reduction reduction) {
  check_reducible(tensor.scalar_type());
  if (needs_link(tensor)) return link_for(tensor.device()).all_reduce(tensor, reduction);
  return start(tensor, [&](Collective& collective) {
    if (size_of(tensor) * (size() - 1) <= most_direct_bytes) {
      exchange_and_reduce(collective, tensor.numel(), /*stride=*/0, reduction);
      return;
    }
    std::vector tensors{tensor};
    c10d::AllreduceOptions options;
    options.reduceOp = reduction == Reduction::sum ? c10d::ReduceOp::SUM : c10d::ReduceOp::MAX;
    collective.transfers.push_back({backend_->allreduce(tensors, options)});
  });
}

Pending C10dGroup::broadcast(const at::Tensor& tensor, int root) {
  if (root < 0 || root >= size()) throw Error("there is no rank {} among {}", root, size());
  if (needs_link(tensor)) return link_for(tensor.device()).broadcast(tensor, root);
  return start(tensor, [&](Collective& collective) {
    const int64_t bytes = size_of(tensor);
    if (bytes * (size() - 1) > most_direct_bytes) {
      auto tensors = message(bytes_of(tensor), bytes);
      collective.transfers.push_back({backend_->broadcast(tensors, {.rootRank = root})});
    } else if (rank() == root) {
      for (const int peer : peers()) send(collective, peer, bytes_of(tensor), bytes);
    } else {
      receive(collective, root, bytes_of(tensor), bytes);
    }
  });
}

Pending C10dGroup::all_gather(const at::Tensor& rows) {
  check_rows(rows);
  if (needs_link(rows)) return link_for(rows.device()).all_gather(rows);
  return start(rows, [&](Collective& collective) {
    const int64_t bytes = size_of(rows) / size();
    const auto row = [&](int of) { return bytes_of(rows) + (of * bytes); };
    for (const int peer : peers()) receive(collective, peer, row(peer), bytes);
    for (const int peer : peers()) send(collective, peer, row(rank()), bytes);
  });
}

Pending C10dGroup::reduce_scatter(const at::Tensor& rows) {
  check_rows(rows);
  check_reducible(rows.scalar_type());
  if (needs_link(rows)) return link_for(rows.device()).reduce_scatter(rows);
  return start(rows, [&](Collective& collective) {
    exchange_and_reduce(collective, rows.numel() / size(), size_of(rows) / size(), Reduction::sum);
  });
}

Pending C10dGroup::all_to_all(const at::Tensor& received, std::span<const int64_t> received_rows,
                              const at::Tensor& sent, std::span<const int64_t> sent_rows) {
  std::vector<int64_t> received_bytes = bytes_by_rank(received, received_rows, size());
  std::vector<int64_t> sent_bytes = bytes_by_rank(sent, sent_rows, size());
  if (received.device() != sent.device()) {
    throw Error("an all-to-all cannot go from {} to {}; put both tensors on one device",
                sent.device().str(), received.device().str());
  }
  if (!sent.is_cpu()) {
    return link_for(sent.device())
        .all_to_all(as_bytes(received), received_bytes, as_bytes(sent), sent_bytes);
  }
  return post_now(received, [&](Collective& collective) {
    collective.source = sent;
    auto output = message(bytes_of(received), size_of(received));
    auto input = message(bytes_of(sent), size_of(sent));
    collective.transfers.push_back(
        {backend_->alltoall_base(output[0], input[0], received_bytes, sent_bytes)});
  });
}

std::shared_ptr<ProcessGroup> C10dGroup::split(int color) {
  const at::Tensor table = at::tensor({color, placement().node_rank}).repeat({size(), 1});
  all_gather(table).wait();
  const auto rows = table.accessor<int, 2>();
  const std::string keys = fmt::format("{}/{}", broadcast_text(random_token()), color);

  std::vector<int> names;
  Placement part{.world_size = 0, .local_world_size = 0, .node_rank = placement().node_rank};
  for (int other = 0; other < size(); ++other) {
    if (rows[other][0] != color) continue;
    if (other == rank()) {
      part.rank = part.world_size;
      part.local_rank = part.local_world_size;
    }
    ++part.world_size;
    if (rows[other][1] == part.node_rank) ++part.local_world_size;
    names.push_back(names_[other]);
  }
  if (part.world_size == size()) return shared_from_this();

  std::shared_ptr<ProcessGroup> result = std::make_shared<SingleProcess>();
  if (part.world_size > 1) {
    if (!store_) throw ConfigError("ranks need a c10d::Store to split; give adopt_ranks one");
    const auto store = c10::make_intrusive<c10d::PrefixStore>(keys, store_);
    try {
      auto group = std::make_shared<C10dGroup>(
          part, connect_gloo_like(*backend_, store, part.rank, part.world_size), store_);
      group->names_ = std::move(names);
      group->waits_ = waits_;
      group->nccl_backends_ = nccl_backends_;
      if (gpu_) group->link_for(*gpu_);
      result = std::move(group);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& cause) {
      fail(cause, std::nullopt);
    }
  }
  barrier();  // The rank that holds the store must not leave while others still use it.
  return result;
}

GpuLink& C10dGroup::link_for(at::Device gpu) {
  if (gpu_ == gpu) return *link_;
  if (gpu_) {
    throw Error("this rank exchanges its tensors on {}, and not on {}; keep to one GPU",
                gpu_->str(), gpu.str());
  }
  nccl_obstacle_ = find_nccl_obstacle(gpu);
  if (nccl_obstacle_) {
    link_ = std::make_shared<StagedLink>(*this);
  } else {
    const auto keys =
        c10::make_intrusive<c10d::PrefixStore>(broadcast_text(random_token()), store_);
    const std::chrono::milliseconds timeout = timeout_of(*backend_);
    link_ = std::make_shared<NcclLink>(
        keys, placement(), gpu, timeout == kNoTimeout ? default_timeout : timeout, nccl_backends_);
  }
  gpu_ = gpu;
  return *link_;
}

std::optional<std::string> C10dGroup::find_nccl_obstacle(at::Device gpu) {
  const GpuCollectives* const nccl = gpu_runtime().collectives;
  if (any(nccl == nullptr)) return "LibTorch was built without NCCL";
  if (any(!store_)) return "adopt_ranks was given no c10d::Store";
  std::map<std::string, int> holders;
  for (int rank = 0; const std::string& id : gather_text(host_name() + ' ' + nccl->uuid_of(gpu))) {
    const int name = names_[rank++];
    if (const auto [holder, is_new] = holders.try_emplace(id, name); !is_new) {
      return fmt::format("ranks {} and {} share a GPU", holder->second, name);
    }
  }
  return std::nullopt;
}

Pending C10dGroup::start(const at::Tensor& tensor, const std::function<void(Collective&)>& post) {
  return tensor.numel() == 0 ? Pending() : post_now(tensor, post);
}

Pending C10dGroup::post_now(const at::Tensor& tensor,
                            const std::function<void(Collective&)>& post) {
  nccl_backends_->check();
  const std::scoped_lock lock(mutex_);
  tag_ = (tag_ + 1) % tag_count;
  auto collective = under_way_.emplace_back(std::make_shared<Collective>());
  collective->tensor = tensor;
  try {
    post(*collective);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& cause) {
    const auto& posted = collective->transfers;
    fail(cause, posted.empty() ? std::nullopt : posted.back().peer);
  }
  return Pending([self = shared_from_this(), collective] { self->finish(collective); });
}

void C10dGroup::finish(const std::shared_ptr<Collective>& collective) {
  ++*waits_;
  for (const Transfer& transfer : collective->transfers) {
    try {
      transfer.work->wait(transfer.peer ? timeout_of(*backend_) : kNoTimeout);
    } catch (const std::exception& cause) {
      fail(cause, transfer.peer);  // The process counts as waiting from now on.
    }
  }
  --*waits_;
  if (collective->conclude) collective->conclude();

  const std::scoped_lock lock(mutex_);
  collective->transfers.clear();
  scratch_.give_back(std::move(collective->scratch));
  under_way_.remove(collective);
}

// The peer is noted first, so that a failure to post names it.

void C10dGroup::send(Collective& collective, int peer, std::byte* bytes, int64_t size) {
  auto tensors = message(bytes, size);
  collective.transfers.push_back({.peer = peer});
  const WithoutSigpipe without_sigpipe;
  collective.transfers.back().work = backend_->send(tensors, peer, tag_);
}

void C10dGroup::receive(Collective& collective, int peer, std::byte* bytes, int64_t size) {
  auto tensors = message(bytes, size);
  collective.transfers.push_back({.peer = peer});
  const WithoutSigpipe without_sigpipe;
  collective.transfers.back().work = backend_->recv(tensors, peer, tag_);
}

void C10dGroup::exchange_and_reduce(Collective& collective, int64_t count, int64_t stride,
                                    Reduction reduction) {
  const at::Tensor& tensor = collective.tensor;
  const int64_t bytes = count * tensor.element_size();
  collective.scratch = scratch_.take(bytes * (size() - 1));

  std::vector<std::byte*> rows(size());
  std::byte* const own = rows[rank()] = bytes_of(tensor) + (stride * rank());
  std::byte* next = collective.scratch.bytes.get();
  for (const int peer : peers()) {
    rows[peer] = std::exchange(next, next + bytes);
    receive(collective, peer, rows[peer], bytes);
  }
  for (const int peer : peers()) send(collective, peer, bytes_of(tensor) + (stride * peer), bytes);
  collective.conclude = [rows = std::move(rows), own, count, type = tensor.scalar_type(),
                         reduction] { reduce_rows(rows, own, count, type, reduction); };
}

std::vector<int> C10dGroup::peers() const {
  std::vector<int> others(size() - 1);
  for (int i = 1; i < size(); ++i) others[i - 1] = (rank() + i) % size();
  return others;
}

void C10dGroup::check_rows(const at::Tensor& rows) const {
  if (rows.dim() == 0 || rows.size(0) != size()) {
    throw Error("a tensor of shape {} has no row for each of {} ranks", c10::str(rows.sizes()),
                size());
  }
}

void C10dGroup::fail(const std::exception& cause, std::optional<int> peer) const {
  nccl_backends_->abort();
  const std::string who = peer ? fmt::format("rank {}", names_[*peer]) : "another rank";
  if (is_timeout(cause)) {
    std::throw_with_nested(RankTimeout("{} did not answer within dist_timeout", who));
  }
  std::throw_with_nested(RankError("the connection to {} was lost", who));
}

}  // namespace composer::detail

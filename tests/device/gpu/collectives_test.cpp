#include <chrono>
#include <vector>

#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include <composer/base/error.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/gpu_link.h>
#include <composer/distributed/detail/nccl_link.h>
#include <composer/distributed/detail/rank_gpu.h>
#include <composer/distributed/join.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/streams.h>

#include <tests/device/gpu/rank_layouts.h>
#include <tests/device/simulator/simulator.h>

namespace composer::test::collectives_test {
namespace {

using namespace std::chrono_literals;

/// Each rank's matrix, with a row for each rank. Sums of them are exact in every type.
at::Tensor all_matrices(int64_t ranks, int64_t length, at::ScalarType type) {
  return (at::arange(ranks * ranks * length) * 7 % 31).view({ranks, ranks, length}).to(type);
}

void check_collectives(ProcessGroup& group, at::Device device, at::ScalarType type,
                       int64_t length) {
  CAPTURE(length);
  const int rank = group.rank();
  const at::Tensor all = all_matrices(group.size(), length, type);
  const at::Tensor sum = all.sum(0).to(type);
  std::vector<at::Tensor> own(5);
  for (at::Tensor& tensor : own) tensor = all[rank].to(device);

  // All are under way at once, with one of the CPU's between them.
  std::vector<Pending> pending;
  pending.push_back(group.all_reduce(own[0], Reduction::sum));
  pending.push_back(group.all_reduce(own[1], Reduction::max));
  CHECK(group.max(rank) == group.size() - 1);
  pending.push_back(group.broadcast(own[2], 1));
  pending.push_back(group.all_gather(own[3]));
  pending.push_back(group.reduce_scatter(own[4]));
  for (Pending& collective : pending) collective.wait();
  CHECK(own[0].cpu().equal(sum));
  CHECK(own[1].cpu().equal(all.amax(0)));
  CHECK(own[2].cpu().equal(all[1]));
  CHECK(own[3].cpu().equal(all.diagonal(0, 0, 1).t()));
  CHECK(own[4][rank].cpu().equal(sum[rank]));
}

void check_all_to_all(ProcessGroup& group, at::Device device) {
  // Rank 0 sends nothing. NCCL does not know the type.
  const auto rows = [](int from, int to) {
    return at::full({int64_t{from} * (to + 1), 3}, (10 * from) + to, at::kShort);
  };
  std::vector<at::Tensor> sent;
  std::vector<at::Tensor> wanted;
  std::vector<int64_t> sent_rows;
  std::vector<int64_t> received_rows;
  for (int peer = 0; peer < group.size(); ++peer) {
    sent_rows.push_back(sent.emplace_back(rows(group.rank(), peer)).size(0));
    received_rows.push_back(wanted.emplace_back(rows(peer, group.rank())).size(0));
  }
  const at::Tensor received = at::zeros_like(at::cat(wanted), device);
  group.all_to_all(received, received_rows, at::cat(sent).to(device), sent_rows).wait();
  CHECK(received.cpu().equal(at::cat(wanted)));
  CHECK_FAILS(Error, "one device",
              group.all_to_all(received, received_rows, at::cat(sent), sent_rows));
}

void check_group(ProcessGroup& group, at::Device device) {
  for (const auto type :
       {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong, at::kInt, at::kByte}) {
    for (const int64_t length : {0, 1, 1'003}) check_collectives(group, device, type, length);
  }
  check_collectives(group, device, at::kFloat, 140'001);
  check_all_to_all(group, device);

  // A scalar, of which autograd must notice nothing.
  const at::Tensor weight = at::full({}, group.rank() + 1.0, device).requires_grad_();
  const int64_t version = weight._version();
  group.broadcast(weight, 0).wait();
  group.sum(weight);
  CHECK(weight.item<int>() == group.size());
  CHECK(weight._version() == version);
}

/// With a timeout that the test's own group does not have.
std::shared_ptr<ProcessGroup> impatient_group(const GpuRank& rank) {
  const auto store = c10::make_intrusive<c10d::FileStore>(shared_folder() / "store", 2);
  const auto gloo =
      detail::connect_gloo(store, rank.group->rank(), 2, {.address = "127.0.0.1"}, 60s);
  auto group = adopt_ranks(gloo, store);
  // NCCL itself takes seconds to connect.
  gloo->setTimeout(simulator::is_installed() ? 2s : 20s);
  detail::join_gpus(*group, rank.device);
  return group;
}

}  // namespace

TEST_CASE("collectives of GPU tensors give the results of arithmetic, on any stream") {
  on_own_and_shared_gpus([](const GpuRank& rank) {
    ProcessGroup& group = *rank.group;
    check_group(group, rank.device);
    const c10::StreamGuard guard(detail::new_stream(rank.device));
    check_collectives(group, rank.device, at::kFloat, 1'003);

    CHECK(detail::join_gpus(group, rank.device).value_or("") ==
          (rank.shares ? "ranks 0 and 1 share a GPU" : ""));
    CHECK_FAILS(Error, "contiguous", group.all_gather(at::zeros({4, 2}, rank.device).t()));
    CHECK_FAILS(Error, "not on meta", group.sum(at::zeros({1}, at::kMeta)));
    if (detail::gpu_count() == 1) return;
    const at::Device other(rank.device.type(), rank.device.index() == 0 ? 1 : 0);
    CHECK_FAILS(Error, "keep to one GPU", group.sum(at::zeros({1}, other)));
  });
}

// Ranks that share a GPU cannot use NCCL, so with one GPU the other cases never reach it.
TEST_CASE("NCCL takes each collective of a lone rank, which leaves its tensor as it is") {
  const at::Device device(test_device().type(), 0);
  const auto backends = std::make_shared<detail::NcclBackends>();
  const auto link = std::make_shared<detail::NcclLink>(c10::make_intrusive<c10d::HashStore>(),
                                                       Placement{}, device, 60s, backends);
  for (const auto type : {at::kFloat, at::kHalf, at::kBFloat16, at::kLong}) {
    const at::Tensor expected = all_matrices(1, 1'003, type)[0];
    const at::Tensor own = expected.to(device);
    link->all_reduce(own, Reduction::sum).wait();
    link->all_reduce(own, Reduction::max).wait();
    link->broadcast(own, 0).wait();
    link->all_gather(own).wait();
    link->reduce_scatter(own).wait();
    const at::Tensor received = at::zeros_like(own);
    const std::vector bytes{static_cast<int64_t>(own.nbytes())};
    link->all_to_all(detail::as_bytes(received), bytes, detail::as_bytes(own), bytes).wait();
    CHECK(received.cpu().equal(expected));
  }
  CHECK_NOTHROW(backends->check());
}

TEST_CASE("groups of GPUs split, and an adopted one does without a store") {
  on_gpu_ranks(3, 2, [](const GpuRank& rank) {
    ProcessGroup& all = *rank.group;
    check_group(all, rank.device);
    const auto part = all.split(all.rank() / 2);
    if (part->size() > 1) {
      CHECK(detail::join_gpus(*part, rank.device).has_value() == (detail::gpu_count() == 1));
      check_collectives(*part, rank.device, at::kFloat, 1'003);
    }

    const auto store = c10::make_intrusive<c10d::FileStore>(shared_folder() / "store", 3);
    const auto bare =
        adopt_ranks(detail::connect_gloo(store, all.rank(), 3, {.address = "127.0.0.1"}, 60s), {});
    CHECK(detail::join_gpus(*bare, rank.device) == "adopt_ranks was given no c10d::Store");
    check_collectives(*bare, rank.device, at::kFloat, 1'003);
    all.barrier();
  });
}

TEST_CASE("a sum that another rank's GPU never joins is a RankError by the next collective") {
  on_gpu_ranks(2, 2, [](const GpuRank& rank) {
    // First, since a device is slow to start, and the group's timeout is short.
    const at::Tensor number = at::ones({1}, rank.device);
    const auto group = impatient_group(rank);
    // NCCL may block the host in its first sum, while it sets up.
    group->sum(number);
    const auto sum_alone = [&] {
      group->sum(number);
      number.cpu();
      group->barrier();
    };
    if (group->rank() == 0) {
      CHECK_FAILS(RankError, rank.shares ? "rank 1 did not answer" : "GPU did not answer",
                  sum_alone());
    }
    rank.group->barrier();
  });
}

}  // namespace composer::test::collectives_test

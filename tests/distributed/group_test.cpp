#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include <ATen/ATen.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <composer/base/error.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/join.h>
#include <composer/kernels/allocator.h>

#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::group_test {
namespace {

using namespace std::chrono_literals;
using Group = std::shared_ptr<ProcessGroup>;

/// Small whole numbers, whose sums every type holds exactly.
at::Tensor numbers(int rank, at::IntArrayRef shape, at::ScalarType type) {
  return ((at::arange(c10::multiply_integers(shape)) * (rank + 2)) % 13).view(shape).to(type);
}

at::Tensor of_all_ranks(int size, at::IntArrayRef shape, at::ScalarType type) {
  std::vector<at::Tensor> all(size);
  for (int rank = 0; rank < size; ++rank) all[rank] = numbers(rank, shape, type);
  return at::stack(all);
}

void check_collectives(ProcessGroup& group, at::ScalarType type, int64_t length) {
  INFO(c10::toString(type), " ", length);
  const int rank = group.rank();
  const int size = group.size();
  const at::Tensor sum = numbers(rank, {length}, type);
  const at::Tensor most = sum.clone();
  const at::Tensor copy = sum.clone();
  const at::Tensor gathered = sum.repeat({size, 1});
  const at::Tensor scattered = numbers(rank, {size, length}, type);

  // All are under way at once, end in another order, and have no tensor memory to take.
  install_cpu_allocator({.limit = 1});
  std::vector<Pending> pending{
      group.all_reduce(sum, Reduction::sum), group.all_reduce(most, Reduction::max),
      group.broadcast(copy, size - 1), group.all_gather(gathered), group.reduce_scatter(scattered)};
  if (rank % 2 == 1) std::ranges::reverse(pending);
  for (Pending& each : pending) each.wait();
  install_cpu_allocator();

  const at::Tensor all = of_all_ranks(size, {length}, type);
  CHECK(sum.equal(all.sum(0).to(type)));
  CHECK(most.equal(all.amax(0)));
  CHECK(copy.equal(all[size - 1]));
  CHECK(gathered.equal(all));
  CHECK(scattered[rank].equal(of_all_ranks(size, {size, length}, type).sum(0)[rank].to(type)));
}

void check_same_bits(ProcessGroup& group, int64_t length) {
  at::manual_seed(group.rank());
  const at::Tensor own = at::randn({length});
  const at::Tensor first = own.clone();
  const at::Tensor second = own.clone();
  group.sum(first);
  group.sum(second);
  CHECK(first.equal(second));
  group.broadcast(second, 0).wait();
  CHECK(first.equal(second));
}

/// The local addresses, as the kernel prints them, of this process's listening sockets.
std::set<std::string> listening_addresses() {
  std::set<std::string> sockets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    sockets.insert(read_symlink(entry.path(), ignored));
  }
  std::set<std::string> addresses;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      const std::vector<std::string> row(std::istream_iterator<std::string>(words), {});
      if (row[3] == "0A" && sockets.contains("socket:[" + row[9] + "]")) {
        addresses.insert(row[1].substr(0, row[1].find(':')));
      }
    }
  }
  return addresses;
}

TEST_CASE("collectives give each rank the right numbers, in the same bits") {
  for (const int size : {2, 3}) {
    on_ranks(size, [&](const Group& group) {
      CHECK(group->placement() == Placement{group->rank(), size, group->rank(), size, 0});
      CHECK(listening_addresses() == std::set<std::string>{"0100007F"});
      for (const auto type :
           {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong, at::kByte}) {
        for (const int64_t length : {0, 1, 5'003}) check_collectives(*group, type, length);
      }
      check_collectives(*group, at::kFloat, 300'001);
      check_collectives(*group, at::kBFloat16, 600'001);
      for (const int64_t length : {1'000, 300'001}) check_same_bits(*group, length);

      CHECK(group->max(group->rank()) == size - 1);
      CHECK(group->gather_text(std::string(group->rank(), 'x'))[1] == "x");
      CHECK_FAILS(Error, "contiguous", group->all_gather(at::zeros({4, size}).t()));
      CHECK_FAILS(Error, "no row for each", group->reduce_scatter(at::zeros({size + 1})));
      CHECK_FAILS(Error, "type Bool", group->sum(at::zeros({1}, at::kBool)));
    });
  }
}

TEST_CASE("an all-to-all brings each rank its rows, however many of the counts are 0") {
  using Count = std::function<int64_t(int from, int to)>;
  const std::vector<Count> counts{
      [](int from, int to) { return (from + (2 * to)) % 3; },
      [](int from, int to) { return from == 1 && to == 0 ? 50'001 : 0; },
      [](int /*from*/, int /*to*/) { return 0; }};
  for (const int size : {2, 3}) {
    on_ranks(size, [&](const Group& group) {
      for (const Count& count : counts) {
        const auto rows = [&](int from, int to) {
          return numbers((from * size) + to, {count(from, to), 3}, at::kHalf);
        };
        std::vector<at::Tensor> parts;
        std::vector<at::Tensor> wanted;
        std::vector<int64_t> sent_rows;
        std::vector<int64_t> received_rows;
        for (int peer = 0; peer < size; ++peer) {
          sent_rows.push_back(parts.emplace_back(rows(group->rank(), peer)).size(0));
          received_rows.push_back(wanted.emplace_back(rows(peer, group->rank())).size(0));
        }
        const at::Tensor sent = at::cat(parts);
        const at::Tensor received = at::full_like(at::cat(wanted), -1);
        install_cpu_allocator({.limit = 1});
        group->all_to_all(received, received_rows, sent, sent_rows).wait();
        install_cpu_allocator();
        CHECK(received.equal(at::cat(wanted)));
      }
      const std::vector<int64_t> ones(size, 1);
      CHECK_FAILS(Error, "do not divide",
                  group->all_to_all(at::zeros({size}), ones, at::zeros({size + 1}), ones));
    });
  }
}

TEST_CASE("groups split, whether they are ours or an application's") {
  on_ranks(4, [](const Group& world) {
    const int rank = world->rank();
    const auto check_splits = [&](ProcessGroup& group) {
      const Group across = group.split(rank % 2);
      CHECK(across->placement() == Placement{rank / 2, 2, rank / 2, 2, 0});
      CHECK(across->max(rank) == 2 + (rank % 2));
      check_collectives(*across, at::kFloat, 300'001);
      CHECK(group.split(rank == 1 ? 1 : 0)->size() == (rank == 1 ? 1 : 3));
      CHECK(group.split(7)->max(rank) == 3);
      group.barrier();
    };
    check_splits(*world);

    const auto store = c10::make_intrusive<c10d::FileStore>(shared_folder() / "store", 4);
    const auto gloo = detail::connect_gloo(store, rank, 4, {.address = "127.0.0.1"}, 60s);
    CHECK_FAILS(ConfigError, "need a c10d::Store", adopt_ranks(gloo, {})->split(rank % 2));
    const auto own = c10::make_intrusive<c10d::ProcessGroup>(store, rank, 4);
    CHECK_FAILS(ConfigError, "no backend for CPU", adopt_ranks(own));
    own->setBackend(c10::kCPU, c10d::ProcessGroup::BackendType::GLOO, gloo);
    const Group adopted = adopt_ranks(own);
    CHECK(adopted->placement() == world->placement());
    check_splits(*adopted);
    world->barrier();
  });
}

TEST_CASE("a rank that is late or gone is a RankError that names it") {
  on_ranks(2, [](const Group& world) {
    const auto store = c10::make_intrusive<c10d::FileStore>(shared_folder() / "store", 2);
    const auto gloo = detail::connect_gloo(store, world->rank(), 2, {.address = "127.0.0.1"}, 60s);
    const Group group = adopt_ranks(gloo, store);
    world->barrier();
    if (world->rank() == 0) {
      gloo->setTimeout(50ms);
      CHECK_FAILS(RankError, "rank 1 did not answer within dist_timeout", group->barrier());
    }
    world->barrier();
    if (world->rank() == 1)
      CHECK_FAILS(RankError, "connection to rank 0 was lost", group->barrier());
  });
}

}  // namespace
}  // namespace composer::test::group_test

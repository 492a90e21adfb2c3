#include <composer/distributed/detail/rendezvous.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <composer/base/detail/random_token.h>
#include <composer/distributed/detail/machines.h>
#include <composer/distributed/detail/network.h>
#include <composer/distributed/detail/variables.h>

namespace composer::detail {
namespace {

using namespace std::chrono_literals;

/// A descriptor for the store to own. Left to itself, it would listen on all addresses.
int store_socket(const std::string& host, int port) {
  const auto inherited = integer_variable(store_socket_variable);
  if (inherited && port_of(*inherited) == port) return ::fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
  return ::fcntl(listen_at(is_loopback(host) ? host : "", port).get(), F_DUPFD_CLOEXEC, 0);
}

// torchrun's store outlives a restart, with the keys of the attempts before. So each rank calls
// with a fresh token, rank 0 answers every call with a fresh prefix, and only a living rank
// confirms that.

std::string call_key(int rank) { return fmt::format("composer/call/{}", rank); }
std::string answer_key(const std::string& token) { return "composer/answer/" + token; }
std::string confirmation_key(const std::string& prefix, int rank) {
  return fmt::format("{}/joined/{}", prefix, rank);
}

std::string size_key(const std::string& prefix) { return prefix + "/world_size"; }

void check_same_size(int rank, const std::string& its, const std::string& rank_zeros) {
  if (its == rank_zeros) return;
  throw ConfigError("rank {} counts {} ranks, and rank 0 {}; give all the same world_size", rank,
                    its, rank_zeros);
}

std::string welcome_ranks(c10d::Store& store, int world_size, std::chrono::milliseconds timeout) {
  std::string prefix = "composer/" + random_token();
  const std::string size = std::to_string(world_size);
  store.set(size_key(prefix), size);
  const auto has_joined = [&](int rank) {
    if (store.check({call_key(rank)})) {
      store.set(answer_key(store.get_to_str(call_key(rank))), prefix);
    }
    if (!store.check({confirmation_key(prefix, rank)})) return false;
    check_same_size(rank, store.get_to_str(confirmation_key(prefix, rank)), size);
    return true;
  };
  std::vector<int> missing(world_size - 1);
  std::iota(missing.begin(), missing.end(), 1);
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (auto pause = 1ms; std::erase_if(missing, has_joined), !missing.empty();
       pause = std::min(pause + 1ms, 100ms)) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw RankError("rank{} {} did not join within dist_timeout; check that all were started",
                      missing.size() > 1 ? "s" : "", fmt::join(missing, ", "));
    }
    std::this_thread::sleep_for(pause);
  }
  return prefix;
}

std::string call_rank_zero(c10d::Store& store, const Placement& placement) {
  const std::string token = random_token();
  store.set(call_key(placement.rank), token);
  std::string prefix = store.get_to_str(answer_key(token));
  // Read first: if the sizes differ, rank 0 leaves with the store on seeing ours.
  const std::string expected = store.get_to_str(size_key(prefix));
  const std::string size = std::to_string(placement.world_size);
  store.set(confirmation_key(prefix, placement.rank), size);
  check_same_size(placement.rank, size, expected);
  return prefix;
}

Placement completed(c10d::Store& store, const Placement& given) {
  const auto key = [](int rank) { return fmt::format("host/{}", rank); };
  store.set(key(given.rank), host_name());
  if (given.local_world_size > 0) return given;
  std::vector<std::string> hosts(given.world_size);
  for (int rank = 0; rank < given.world_size; ++rank) hosts[rank] = store.get_to_str(key(rank));
  return placement_among(hosts, given.rank);
}

bool is_on_one_machine(const Placement& placement) {
  return placement.local_world_size == placement.world_size;
}

/// A machine often knows its own name as a loopback address, which is of no use to the others.
std::string master_as_others_see_it(c10d::Store& store, const Placement& placement,
                                    const std::string& address) {
  if (placement.local_rank == 0 && placement.rank > 0) store.set("master", address);
  return is_loopback(address) ? store.get_to_str("master") : address;
}

}  // namespace

Rendezvous meet(const Placement& placement, const std::string& master_addr, int master_port,
                std::chrono::milliseconds timeout) {
  const std::string host =
      is_on_one_machine(placement) || master_addr == "localhost" ? loopback_address : master_addr;
  c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(master_port),
                                .isServer = placement.rank == 0 && !torchrun_serves(master_port),
                                .waitWorkers = false,
                                .timeout = timeout};
  if (options.isServer) options.masterListenFd = store_socket(host, master_port);
  const std::string address = await_listener(host, master_port, timeout);
  const auto shared = c10::make_intrusive<c10d::TCPStore>(address, options);

  const std::string prefix = placement.rank == 0
                                 ? welcome_ranks(*shared, placement.world_size, timeout)
                                 : call_rank_zero(*shared, placement);
  const auto store = c10::make_intrusive<c10d::PrefixStore>(prefix, shared);
  const Placement place = completed(*store, placement);
  if (is_on_one_machine(place)) return {store, {.address = address_towards(address)}, place};
  const std::string master = master_as_others_see_it(*store, place, address);
  if (const auto named = text_variable("GLOO_SOCKET_IFNAME")) {
    return {store, {.interfaces = *named}, place};
  }
  return {store, {.address = address_towards(master)}, place};
}

}  // namespace composer::detail

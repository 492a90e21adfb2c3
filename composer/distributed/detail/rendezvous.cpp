#include <composer/distributed/detail/rendezvous.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include <c10/util/Logging.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <composer/base/random_token.h>
#include <composer/distributed/detail/network.h>
#include <composer/distributed/detail/variables.h>

namespace composer::detail {
namespace {

using namespace std::chrono_literals;

/// c10d warns of whatever it then throws, and of every address that has no name.
class QuietC10d {
 public:
  QuietC10d() { FLAGS_caffe2_log_level = std::max(before_, c10::GLOG_FATAL); }
  ~QuietC10d() { FLAGS_caffe2_log_level = before_; }
  QuietC10d(const QuietC10d&) = delete;
  QuietC10d& operator=(const QuietC10d&) = delete;

 private:
  int before_ = FLAGS_caffe2_log_level;
};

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

std::string welcome_ranks(c10d::Store& store, int world_size, std::chrono::milliseconds timeout) {
  std::string prefix = "composer/" + random_token();
  const auto has_joined = [&](int rank) {
    if (store.check({call_key(rank)})) {
      store.set(answer_key(store.get_to_str(call_key(rank))), prefix);
    }
    if (!store.check({confirmation_key(prefix, rank)})) return false;
    const std::string size = store.get_to_str(confirmation_key(prefix, rank));
    if (size == std::to_string(world_size)) return true;
    throw ConfigError("rank {} counts {} ranks, and rank 0 {}; give all the same world_size", rank,
                      size, world_size);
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
  store.set(confirmation_key(prefix, placement.rank), std::to_string(placement.world_size));
  return prefix;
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
  const QuietC10d quiet;
  const bool one_machine = placement.local_world_size == placement.world_size;
  const std::string host =
      one_machine || master_addr == "localhost" ? loopback_address : master_addr;
  c10d::TCPStoreOptions options{
      .port = static_cast<uint16_t>(master_port),
      .isServer = placement.rank == 0 && text_variable("TORCHELASTIC_USE_AGENT_STORE") != "True",
      .waitWorkers = false,
      .timeout = timeout};
  if (options.isServer) options.masterListenFd = store_socket(host, master_port);
  const std::string address = await_listener(host, master_port, timeout);
  const auto shared = c10::make_intrusive<c10d::TCPStore>(address, options);

  const std::string prefix = placement.rank == 0
                                 ? welcome_ranks(*shared, placement.world_size, timeout)
                                 : call_rank_zero(*shared, placement);
  const auto store = c10::make_intrusive<c10d::PrefixStore>(prefix, shared);
  if (one_machine) return {store, {.address = loopback_address}};
  const std::string master = master_as_others_see_it(*store, placement, address);
  if (const auto named = text_variable("GLOO_SOCKET_IFNAME"))
    return {store, {.interfaces = *named}};
  return {store, {.address = address_towards(master)}};
}

}  // namespace composer::detail

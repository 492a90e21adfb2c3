#include <composer/distributed/detail/gloo.h>

#include <sstream>

#include <sched.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <composer/base/error.h>
#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/without_sigpipe.h>

namespace composer::detail {
namespace {

using Gloo = c10d::ProcessGroupGloo;

/// Threads that start meanwhile never preempt the thread that wakes them. Gloo's network thread
/// spins while a connection is locked, so displacing the lock's holder costs a whole time slice.
class CourteousThreads {
 public:
  CourteousThreads() : changed_(::sched_getscheduler(0) == SCHED_OTHER && use(SCHED_BATCH)) {}
  ~CourteousThreads() {
    if (changed_) use(SCHED_OTHER);
  }
  CourteousThreads(const CourteousThreads&) = delete;
  CourteousThreads& operator=(const CourteousThreads&) = delete;

 private:
  static bool use(int policy) {
    const sched_param priority{};
    return ::sched_setscheduler(0, policy, &priority) == 0;
  }

  bool changed_;
};

}  // namespace

BackendPointer connect_gloo(const StorePointer& store, int rank, int size,
                            const GlooEndpoint& endpoint, std::chrono::milliseconds timeout) {
  const CourteousThreads courteous;
  const WithoutSigpipe without_sigpipe;
  const auto options = Gloo::Options::create(timeout);
  std::istringstream interfaces(endpoint.interfaces);
  for (std::string name; std::getline(interfaces, name, ',');) {
    try {
      options->devices.push_back(Gloo::createDeviceForInterface(name));
    } catch (const std::exception&) {
      throw ConfigError("GLOO_SOCKET_IFNAME names '{}', which has no address here; correct it",
                        name);
    }
  }
  if (options->devices.empty()) {
    options->devices.push_back(Gloo::createDeviceForHostname(endpoint.address));
  }
  return c10::make_intrusive<Gloo>(store, rank, size, options);
}

BackendPointer connect_gloo_like(c10d::Backend& parent, const StorePointer& store, int rank,
                                 int size) {
  auto* gloo = dynamic_cast<Gloo*>(&parent);
  if (gloo == nullptr) {
    throw ConfigError("only a Gloo group can be split, and this one is {}; leave out `degree`",
                      parent.getBackendName());
  }
  const auto options = Gloo::Options::create(timeout_of(parent));
  options->devices = gloo->getOptions()->devices;
  const RankTimeout late(
      "the ranks did not connect within dist_timeout: one is stopped or cut off");
  return connect_within(options->timeout, late, [store, rank, size, options]() -> BackendPointer {
    const CourteousThreads courteous;
    const WithoutSigpipe without_sigpipe;
    return c10::make_intrusive<Gloo>(store, rank, size, options);
  });
}

std::chrono::milliseconds timeout_of(c10d::Backend& backend) {
  auto* gloo = dynamic_cast<Gloo*>(&backend);
  return gloo == nullptr ? kNoTimeout : gloo->getOptions()->timeout;
}

}  // namespace composer::detail

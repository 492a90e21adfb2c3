#pragma once

#include <chrono>
#include <future>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>

#include <composer/base/error.h>

namespace composer::detail {

/// Another rank is too late, as opposed to gone.
class RankTimeout : public RankError {
 public:
  using RankError::RankError;
};

/// Whether an error of c10d's means silence, and not a connection that the other side has closed.
inline bool is_timeout(const std::exception& error) {
  // Only the text tells. Gloo writes "Timed out", and the system "Connection timed out", or "No
  // route to host" if it has learnt that while it waited.
  const std::string_view text = error.what();
  return text.find("imed out") != std::string_view::npos ||
         text.find("No route to host") != std::string_view::npos;
}

/// The result of `connect`, which uses a store. TCPStore waits for ever for a server that is
/// stopped, whatever its timeout. So `connect` runs on a thread that is left behind if it is late,
/// and must own all that it uses.
template <class Connect>
auto connect_within(std::chrono::milliseconds timeout, const RankTimeout& late, Connect connect) {
  // The timeouts within `connect` come first, since they know who is missing.
  constexpr std::chrono::seconds margin(3);
  std::packaged_task<std::invoke_result_t<Connect>()> task(std::move(connect));
  auto result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(timeout + margin) == std::future_status::timeout) {
    thread.detach();
    throw RankTimeout(late);
  }
  thread.join();
  return result.get();
}

}  // namespace composer::detail

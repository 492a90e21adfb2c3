#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/error.h>

namespace composer::test {

inline void wait_until(const std::function<bool()>& condition) {
  for (const detail::Stopwatch watch; !condition();) {
    if (watch.seconds() > 120) throw Error("waited two minutes in vain");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace composer::test

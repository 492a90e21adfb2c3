#pragma once

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace composer::detail {

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

/// One that the default stream does not wait for.
inline c10::Stream new_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getNewStream(device);
}

/// Puts the future work of `waiting` after the work that `awaited` has now. The host does not wait.
inline void wait_for(const c10::Stream& waiting, const c10::Stream& awaited) {
  c10::Event event(awaited.device_type());
  event.record(awaited);
  event.block(waiting);
}

/// Runs `work` on another stream, in order with what the current one does before and after. So
/// each may use the other's tensors, and free them.
template <class Work>
void detour(const c10::Stream& other, const Work& work) {
  const c10::Stream own = current_stream(other.device());
  wait_for(other, own);
  try {
    const c10::StreamGuard guard(other);
    work();
  } catch (...) {
    wait_for(own, other);
    throw;
  }
  wait_for(own, other);
}

}  // namespace composer::detail

#pragma once

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <composer/base/export.h>

namespace composer::detail {

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

/// One that the default stream does not wait for.
inline c10::Stream new_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getNewStream(device);
}

/// A new stream, or one that an earlier borrower has given back. cuBLAS keeps 64 MB of workspaces
/// for each stream that it has run on, so one run after another must not each take a new one.
class COMPOSER_API BorrowedStream {
 public:
  explicit BorrowedStream(c10::Device device);
  ~BorrowedStream();
  BorrowedStream(const BorrowedStream&) = delete;
  BorrowedStream& operator=(const BorrowedStream&) = delete;

  const c10::Stream& operator*() const { return stream_; }

 private:
  c10::Stream stream_;
};

/// Makes cuBLAS take its workspaces for the current stream. In the middle of a step they would be
/// cut from a large cached block, which could then never be given back.
COMPOSER_API void reserve_workspaces(c10::Device device);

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

#include <composer/kernels/detail/streams.h>

#include <mutex>
#include <vector>

#include <ATen/ATen.h>
#include <c10/core/InferenceMode.h>

namespace composer::detail {
namespace {

std::mutex spares_mutex;
/// Never destroyed, since a static Trainer may outlive it.
auto& spares = *new std::vector<c10::Stream>;

c10::Stream borrow(c10::Device device) {
  const std::scoped_lock lock(spares_mutex);
  for (size_t i = spares.size(); i-- > 0;) {
    const c10::Stream stream = spares[i];
    if (stream.device() != device) continue;
    std::erase(spares, stream);
    return stream;
  }
  return new_stream(device);
}

}  // namespace

BorrowedStream::BorrowedStream(c10::Device device) : stream_(borrow(device)) {}

BorrowedStream::~BorrowedStream() {
  const std::scoped_lock lock(spares_mutex);
  spares.push_back(stream_);
}

void reserve_workspaces(c10::Device device) {
  // There is one for this thread and one for autograd's, and another for a product with a bias.
  const c10::InferenceMode with_gradients(false);
  constexpr int64_t side = 8;
  const at::Tensor square =
      at::zeros({side, side}, at::dtype(at::kFloat).device(device)).requires_grad_();
  at::linear(square.mm(square), square, square[0]).sum().backward();
}

}  // namespace composer::detail

#include <composer/distributed/detail/staged_link.h>

#include <memory>
#include <utility>

#include <ATen/ATen.h>

#include <composer/distributed/detail/scratch.h>

namespace composer::detail {
namespace {

at::Tensor room_on_cpu(const at::Tensor& like) {
  const auto memory =
      std::make_shared<Scratch>(Scratch::of_size(static_cast<int64_t>(like.nbytes())));
  return at::from_blob(
      memory->bytes.get(), like.sizes(), [memory](void* /*bytes*/) {}, at::dtype(like.dtype()));
}

/// Unseen by autograd, as any other collective's writing is.
void transfer(const at::Tensor& from, const at::Tensor& to) {
  const at::AutoDispatchBelowADInplaceOrView unseen;
  to.copy_(from);
}

at::Tensor copy_on_cpu(const at::Tensor& tensor) {
  at::Tensor staged = room_on_cpu(tensor);
  transfer(tensor, staged);
  return staged;
}

Pending then_copy(Pending exchange, const at::Tensor& staged, const at::Tensor& tensor) {
  return Pending([exchange = std::move(exchange), staged, tensor]() mutable {
    exchange.wait();
    transfer(staged, tensor);
  });
}

}  // namespace

Pending StagedLink::all_reduce(const at::Tensor& tensor, Reduction reduction) {
  const at::Tensor staged = copy_on_cpu(tensor);
  return then_copy(group_.all_reduce(staged, reduction), staged, tensor);
}

Pending StagedLink::broadcast(const at::Tensor& tensor, int root) {
  if (group_.rank() == root) return group_.broadcast(copy_on_cpu(tensor), root);
  const at::Tensor staged = room_on_cpu(tensor);
  return then_copy(group_.broadcast(staged, root), staged, tensor);
}

Pending StagedLink::all_gather(const at::Tensor& rows) {
  const at::Tensor staged = room_on_cpu(rows);
  transfer(rows[group_.rank()], staged[group_.rank()]);
  return then_copy(group_.all_gather(staged), staged, rows);
}

Pending StagedLink::reduce_scatter(const at::Tensor& rows) {
  const at::Tensor staged = copy_on_cpu(rows);
  return then_copy(group_.reduce_scatter(staged), staged[group_.rank()], rows[group_.rank()]);
}

Pending StagedLink::all_to_all(const at::Tensor& received, std::span<const int64_t> received_bytes,
                               const at::Tensor& sent, std::span<const int64_t> sent_bytes) {
  const at::Tensor staged = room_on_cpu(received);
  return then_copy(group_.all_to_all(staged, received_bytes, copy_on_cpu(sent), sent_bytes), staged,
                   received);
}

}  // namespace composer::detail

#include <composer/distributed/detail/nccl_link.h>

#include <exception>
#include <utility>

#include <ATen/ATen.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <composer/base/error.h>
#include <composer/distributed/detail/buckets.h>
#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/gpu_collectives.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {
namespace {

[[noreturn]] void fail(const c10::DistError& cause) {
  std::throw_with_nested(
      RankError("the ranks' GPUs cannot reach each other: {}", cause.what_without_backtrace()));
}

BackendPointer connect_nccl(const StorePointer& store, const Placement& placement,
                            at::Device device, std::chrono::milliseconds timeout) {
  const RankTimeout late(
      "the ranks' GPUs did not connect within dist_timeout; "
      "NCCL_DEBUG=INFO shows how far they got");
  const auto connect = gpu_runtime().collectives->connect;
  try {
    return connect_within(timeout, late, [=] {
      return connect(store, placement.rank, placement.world_size, device, timeout);
    });
  } catch (const c10::DistError& cause) {
    fail(cause);
  }
}

}  // namespace

void NcclBackends::add(c10d::Backend* backend) {
  const std::scoped_lock lock(mutex_);
  backends_.push_back(backend);
}

void NcclBackends::remove(c10d::Backend* backend) {
  const std::scoped_lock lock(mutex_);
  std::erase(backends_, backend);
}

void NcclBackends::check() {
  const std::scoped_lock lock(mutex_);
  for (c10d::Backend* backend : backends_) {
    const c10d::ErrorType error = backend->getError();
    if (error == c10d::ErrorType::SUCCESS) continue;
    abort();
    if (error == c10d::ErrorType::TIMEOUT) {
      throw RankTimeout("another rank's GPU did not answer within dist_timeout");
    }
    throw RankError("the connection to another rank's GPU was lost");
  }
}

void NcclBackends::abort() {
  const std::scoped_lock lock(mutex_);
  for (c10d::Backend* backend : backends_) backend->abort();
}

NcclLink::NcclLink(const StorePointer& store, const Placement& placement, at::Device device,
                   std::chrono::milliseconds timeout, std::shared_ptr<NcclBackends> all)
    : device_(device),
      backend_(connect_nccl(store, placement, device, timeout)),
      all_(std::move(all)) {
  all_->add(backend_.get());
}

NcclLink::~NcclLink() {
  all_->remove(backend_.get());
  // An orderly shutdown would wait for the other ranks, which may keep their groups for longer.
  try {
    if (std::uncaught_exceptions() == 0) {
      c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
    }
    backend_->abort();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the GPU has failed already.
  }
}

Pending NcclLink::all_reduce(const at::Tensor& tensor, Reduction reduction) {
  std::vector tensors{tensor.detach()};
  c10d::AllreduceOptions options;
  options.reduceOp = reduction == Reduction::sum ? c10d::ReduceOp::SUM : c10d::ReduceOp::MAX;
  return start([&] { return backend_->allreduce(tensors, options); });
}

Pending NcclLink::broadcast(const at::Tensor& tensor, int root) {
  std::vector tensors{as_bytes(tensor)};
  return start([&] { return backend_->broadcast(tensors, {.rootRank = root}); });
}

// NCCL does these two in place if the smaller tensor is this rank's part of the larger.

Pending NcclLink::all_gather(const at::Tensor& rows) {
  at::Tensor whole = as_bytes(rows);
  at::Tensor own = own_part(whole);
  return start([&] { return backend_->_allgather_base(whole, own); });
}

Pending NcclLink::reduce_scatter(const at::Tensor& rows) {
  at::Tensor whole = flat(rows.detach());
  at::Tensor own = own_part(whole);
  return start([&] { return backend_->_reduce_scatter_base(own, whole); });
}

Pending NcclLink::all_to_all(const at::Tensor& received, std::span<const int64_t> received_bytes,
                             const at::Tensor& sent, std::span<const int64_t> sent_bytes) {
  // c10d takes none of them as const.
  std::pair output(received, std::vector(received_bytes.begin(), received_bytes.end()));
  std::pair input(sent, std::vector(sent_bytes.begin(), sent_bytes.end()));
  return start([&] {
    return backend_->alltoall_base(output.first, input.first, output.second, input.second);
  });
}

Pending NcclLink::start(const std::function<c10::intrusive_ptr<c10d::Work>()>& post) {
  c10::intrusive_ptr<c10d::Work> work;
  call([&] { work = post(); });
  return Pending([self = shared_from_this(), work] { self->call([&] { work->wait(); }); });
}

void NcclLink::call(const std::function<void()>& action) {
  all_->check();
  try {
    action();
  } catch (const c10::DistError& cause) {
    all_->abort();
    fail(cause);
  }
}

at::Tensor NcclLink::own_part(const at::Tensor& vector) const {
  return vector.view({backend_->getSize(), -1})[backend_->getRank()];
}

}  // namespace composer::detail

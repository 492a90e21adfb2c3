#include <composer/data/detail/epoch_order.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <composer/core/detail/shuffle.h>
#include <composer/data/detail/device_permutation.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

/// The batch that this thread is reading.
struct Request {
  const EpochOrder* order = nullptr;
  int64_t first = 0;
  std::span<const int64_t> indices;
};
thread_local Request request;

}  // namespace

EpochOrder::EpochOrder(int64_t size, std::function<int64_t(int64_t)> shuffle)
    : size_(size), shuffle_(std::move(shuffle)) {}

Batch EpochOrder::read(const Dataset& dataset, int64_t first, int64_t count, RandomKey key) const {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  if (shuffle_) std::ranges::transform(indices, indices.begin(), std::cref(shuffle_));
  const Request outer = std::exchange(request, {this, first, indices});
  const auto restore = c10::make_scope_exit([&] { request = outer; });
  return dataset.batch(indices, key);
}

at::Tensor EpochOrder::on(at::Device device, int64_t rows) const {
  const auto* known = shuffle_.target<Shuffle>();
  if (size_ > most_on_device || (shuffle_ && known == nullptr)) return {};
  const std::scoped_lock lock(mutex_);
  if (!on_device_.defined()) {
    const at::Tensor indices = known != nullptr
                                   ? permutation_on(device, size_, known->key)
                                   : at::arange(size_, at::device(device).dtype(at::kLong));
    on_device_ = indices % rows;
    rows_ = rows;
  }
  // A dataset may be made of several others.
  return on_device_.device() == device && rows_ == rows ? on_device_ : at::Tensor();
}

at::Tensor rows_on(at::Device device, std::span<const int64_t> indices, int64_t rows) {
  const int64_t count = std::ssize(indices);
  if (request.order != nullptr && std::ranges::equal(indices, request.indices)) {
    const at::Tensor epoch = request.order->on(device, rows);
    if (epoch.defined()) return epoch.slice(0, request.first, request.first + count);
  }
  const at::Tensor on_host = at::empty({count}, at::kLong);
  std::ranges::transform(indices, on_host.mutable_data_ptr<int64_t>(),
                         [&](int64_t index) { return index % rows; });
  return upload(on_host, device);
}

}  // namespace composer::detail

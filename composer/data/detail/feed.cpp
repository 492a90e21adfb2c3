#include <composer/data/detail/feed.h>

#include <algorithm>
#include <map>
#include <utility>

#include <composer/core/detail/batch_tensors.h>
#include <composer/kernels/detail/streams.h>
#include <composer/sparse/detail/transfer.h>

namespace composer::detail {
namespace {

/// The batch after a step's is not sent until the GPU has begun the step two before it.
constexpr size_t batches_in_flight = 3;

/// Feeds share it, since LibTorch caches the memory of each stream apart.
c10::Stream copy_stream(at::Device device) {
  thread_local std::map<c10::DeviceIndex, c10::Stream> streams;
  if (!streams.contains(device.index())) streams.emplace(device.index(), new_stream(device));
  return streams.at(device.index());
}

bool is_dense_on(const at::Tensor& data, at::Device device) {
  return data.device() == device && data.layout() == at::kStrided;
}

bool needs_copy(const Batch::Field& field) { return is_dense_on(data_of(field.value), at::kCPU); }

}  // namespace

void Feed::seek(const Cursor& cursor) {
  ahead_.reset();
  error_ = nullptr;
  loader_.seek(cursor);
}

bool Feed::exhausted() { return !ahead_ && !error_ && loader_.exhausted(); }

Batch Feed::next() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  const Delivery delivery = ahead_ ? *std::exchange(ahead_, std::nullopt) : send();
  share_ = delivery.share;
  if (delivery.event == nullptr) return delivery.batch.to(device_);

  const c10::Stream compute = current_stream(device_);
  delivery.event->block(compute);
  // From now on it also tells how far the steps have got, which is what holds the host back.
  delivery.event->record(compute);
  Batch batch = map_tensors(delivery.batch, [&](const at::Tensor& data) {
    // Or else a later copy could get its memory while a queued step still reads it.
    if (is_dense_on(data, device_)) data.record_stream(compute);
    return moved(data, device_);
  });
  send_ahead();
  return batch;
}

Feed::Delivery Feed::send() {
  Delivery delivery{loader_.next(), loader_.share()};
  if (device_.is_cpu() || std::ranges::none_of(delivery.batch.fields(), needs_copy))
    return delivery;

  if (!sources_) sources_.emplace(batches_in_flight, device_.type());
  delivery.event = &sources_->keep(delivery.batch);
  const c10::Stream stream = copy_stream(device_);
  const c10::StreamGuard guard(stream);
  delivery.batch = map_tensors(std::move(delivery.batch), [&](const at::Tensor& data) {
    return is_dense_on(data, at::kCPU) ? moved(data, device_) : data;
  });
  delivery.event->record(stream);
  return delivery;
}

void Feed::send_ahead() {
  try {
    if (!loader_.exhausted()) ahead_ = send();
  } catch (...) {
    error_ = std::current_exception();
  }
}

}  // namespace composer::detail

#include <composer/distributed/detail/mail.h>

#include <numeric>
#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {

std::vector<std::byte*> Mail::lay_out(std::span<const Item> items, int ranks) {
  sizes_.assign(ranks, 0);
  for (const auto& [rank, bytes] : items) sizes_[rank] += bytes;
  starts_.resize(ranks);
  std::exclusive_scan(sizes_.begin(), sizes_.end(), starts_.begin(), int64_t{0});

  const int64_t total = starts_.back() + sizes_.back();
  const bool is_viewed = memory_.use_count() > 1;
  if (!memory_ || is_viewed || memory_->size < total) {
    memory_.reset();
    // With room to spare, since the next batch may have a few more ids.
    memory_ = std::make_shared<Scratch>(Scratch::of_size(total + (total / 8)));
  }

  std::vector<int64_t> next = starts_;
  std::vector<std::byte*> places;
  places.reserve(items.size());
  for (const auto& [rank, bytes] : items) {
    places.push_back(memory_->bytes.get() + std::exchange(next[rank], next[rank] + bytes));
  }
  return places;
}

std::span<std::byte> Mail::of_rank(int rank) const {
  return {memory_->bytes.get() + starts_[rank], static_cast<size_t>(sizes_[rank])};
}

at::Tensor Mail::view(void* first, at::IntArrayRef shape, at::ScalarType type) const {
  return at::from_blob(first, shape, [kept = memory_](void* /*first*/) {}, at::dtype(type));
}

at::Tensor Mail::all_bytes() const {
  return at::from_blob(memory_->bytes.get(), {starts_.back() + sizes_.back()}, at::kByte);
}

void Mail::send_expected(Mail& arrived, ProcessGroup& group) const {
  group.all_to_all(arrived.all_bytes(), arrived.sizes_, all_bytes(), sizes_).wait();
}

void Mail::send(Mail& arrived, ProcessGroup& group) const {
  const int ranks = group.size();
  const std::vector<int64_t> one_each(ranks, 1);
  std::vector<int64_t> told = sizes_;
  std::vector<int64_t> heard(ranks);
  const auto tensor_of = [&](std::vector<int64_t>& sizes) {
    return at::from_blob(sizes.data(), {ranks}, at::kLong);
  };
  group.all_to_all(tensor_of(heard), one_each, tensor_of(told), one_each).wait();

  std::vector<Item> items(ranks);
  for (int rank = 0; rank < ranks; ++rank) items[rank] = {rank, heard[rank]};
  arrived.lay_out(items, ranks);
  send_expected(arrived, group);
}

}  // namespace composer::detail

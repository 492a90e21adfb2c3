#include <composer/nn/key_value_cache.h>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer::nn {
namespace {

constexpr int64_t token_dimension = 2;

at::Tensor with_room(const at::Tensor& like, int64_t rows, int64_t capacity) {
  return at::empty({rows, like.size(1), capacity, like.size(3)}, like.options());
}

}  // namespace

KeyValueCache::Entry KeyValueCache::extend(const void* layer, const Entry& fresh) {
  const int64_t tokens = fresh.keys.size(token_dimension);
  if (length_ + tokens > capacity_) {
    throw Error("{} tokens do not fit a key-value cache for {}; raise its capacity",
                length_ + tokens, capacity_);
  }
  const auto append = [&](at::Tensor& stored, const at::Tensor& more) {
    if (!stored.defined()) stored = with_room(more, more.size(0), capacity_);
    stored.narrow(token_dimension, length_, tokens).copy_(more);
    return stored.narrow(token_dimension, 0, length_ + tokens);
  };
  Entry& entry = own_[layer];
  return {append(entry.keys, fresh.keys), append(entry.values, fresh.values)};
}

void KeyValueCache::select(const at::Tensor& rows) {
  const auto select_filled = [&](const at::Tensor& stored) {
    at::Tensor chosen = with_room(stored, rows.size(0), capacity_);
    chosen.narrow(token_dimension, 0, length_)
        .copy_(stored.narrow(token_dimension, 0, length_).index_select(0, rows));
    return chosen;
  };
  for (auto& [layer, entry] : own_) {
    entry = {select_filled(entry.keys), select_filled(entry.values)};
  }
  for (auto& [layer, entry] : memory_) {
    entry = {entry.keys.index_select(0, rows), entry.values.index_select(0, rows)};
  }
}

}  // namespace composer::nn

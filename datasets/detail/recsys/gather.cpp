#include <composer/datasets/detail/recsys/gather.h>

#include <cstddef>
#include <cstring>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

using Parts = std::span<const Batch* const>;

void check_alike(bool alike, const std::string& field) {
  if (!alike) throw DataError("the files differ in the form of '{}'; give all the same", field);
}

at::Tensor gather_dense(const std::string& name, Parts parts, std::span<const Pick> picks) {
  const at::Tensor& first = (*parts.front())[name];
  std::vector<at::Tensor> tensors;
  std::vector<const std::byte*> from;
  for (const Batch* part : parts) {
    const at::Tensor& tensor = tensors.emplace_back((*part)[name].contiguous());
    check_alike(
        tensor.dtype() == first.dtype() && tensor.sizes().slice(1) == first.sizes().slice(1), name);
    from.push_back(static_cast<const std::byte*>(tensor.const_data_ptr()));
  }
  at::DimVector sizes(first.sizes());
  sizes[0] = std::ssize(picks);
  at::Tensor gathered = at::empty(sizes, first.options());
  if (gathered.numel() == 0) return gathered;
  const size_t row_bytes = gathered.nbytes() / picks.size();
  auto* to = static_cast<std::byte*>(gathered.mutable_data_ptr());
  for (const auto [part, row] : picks) {
    std::memcpy(to, from[part] + (row * row_bytes), row_bytes);
    to += row_bytes;
  }
  return gathered;
}

/// Copies the runs of the parts that start at `begins` and have these lengths. Run i is of the part
/// of pick i mod the number of picks.
template <class T>
at::Tensor gather_runs(std::vector<at::Tensor> parts, std::span<const Pick> picks,
                       std::span<const int64_t> begins, const int64_t* lengths, int64_t total) {
  std::vector<const T*> from;
  for (at::Tensor& part : parts) {
    part = part.contiguous();
    from.push_back(part.const_data_ptr<T>());
  }
  at::Tensor gathered = at::empty({total}, parts.front().options());
  T* to = gathered.mutable_data_ptr<T>();
  for (size_t run = 0; run < begins.size();) {
    for (const Pick& pick : picks) {
      const T* values = from[pick.part] + begins[run];
      const int64_t length = lengths[run++];
      if (length == 1) {
        *to = *values;
      } else if (length > 0) {
        std::memcpy(to, values, length * sizeof(T));
      }
      to += length;
    }
  }
  return gathered;
}

KeyedJaggedTensor gather_bags(const std::string& name, Parts parts, std::span<const Pick> picks) {
  const KeyedJaggedTensor& first = parts.front()->keyed_jagged(name);
  std::vector<const int64_t*> offsets;
  std::vector<int64_t> strides;
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> weights;
  for (const Batch* part : parts) {
    const KeyedJaggedTensor& bags = part->keyed_jagged(name);
    check_alike(
        bags.keys() == first.keys() && bags.weights().defined() == first.weights().defined(), name);
    offsets.push_back(bags.offsets().const_data_ptr<int64_t>());
    strides.push_back(bags.stride());
    values.push_back(bags.values());
    weights.push_back(bags.weights());
  }

  std::vector<int64_t> begins(first.keys().size() * picks.size());
  const at::Tensor lengths = at::empty({std::ssize(begins)}, at::kLong);
  auto* length = lengths.mutable_data_ptr<int64_t>();
  int64_t total = 0;
  size_t run = 0;
  for (int64_t key = 0; key < std::ssize(first.keys()); ++key) {
    for (const auto [part, row] : picks) {
      const int64_t* bounds = offsets[part] + (key * strides[part]) + row;
      begins[run] = bounds[0];
      length[run] = bounds[1] - bounds[0];
      total += length[run++];
    }
  }
  return {first.keys(), gather_runs<int64_t>(std::move(values), picks, begins, length, total),
          lengths,
          first.weights().defined()
              ? gather_runs<float>(std::move(weights), picks, begins, length, total)
              : at::Tensor()};
}

}  // namespace

Batch gather(Parts parts, std::span<const Pick> picks) {
  Batch batch;
  for (const auto& [name, value] : parts.front()->fields()) {
    if (is_jagged(value)) {
      batch.set(name, gather_bags(name, parts, picks));
    } else {
      batch.set(name, gather_dense(name, parts, picks));
    }
  }
  return batch;
}

}  // namespace composer::detail

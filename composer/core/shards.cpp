#include <composer/core/shards.h>

#include <vector>

#include <ATen/ATen.h>

namespace composer {

at::Tensor Shard::cut(const at::Tensor& whole) const {
  if (blocks == 1) return whole.narrow(dimension, rows.begin, rows.size());
  return whole.unflatten(dimension, {blocks, rows.total})
      .narrow(dimension + 1, rows.begin, rows.size())
      .flatten(dimension, dimension + 1);
}

at::Tensor Shard::join(const at::Tensor& own) const {
  if (dimension != 0 || blocks != 1) {
    const at::Tensor by_rows =
        own.unflatten(dimension, {blocks, rows.size()}).movedim(dimension + 1, 0);
    const at::Tensor joined = Shard{rows, group}.join(by_rows);
    return joined.movedim(0, dimension + 1).flatten(dimension, dimension + 1).contiguous();
  }
  const int ranks = group->size();
  std::vector<int64_t> shape = own.sizes().vec();
  shape.front() = share_of(rows.total, 0, ranks).size();
  shape.insert(shape.begin(), ranks);
  const at::Tensor padded = at::empty(shape, own.options());
  padded[group->rank()].narrow(0, 0, rows.size()).copy_(own.detach());
  group->all_gather(padded).wait();
  if (rows.total % ranks == 0) return padded.flatten(0, 1);

  std::vector<at::Tensor> pieces(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    pieces[rank] = padded[rank].narrow(0, 0, share_of(rows.total, rank, ranks).size());
  }
  return at::cat(pieces);
}

const Shard* Shards::find(const at::Tensor& parameter) const {
  const auto found = shards_.find(parameter.unsafeGetTensorImpl());
  return found == shards_.end() ? nullptr : &found->second;
}

const at::Tensor& Shards::trained_part(const at::Tensor& parameter) const {
  const auto found = parts_.find(parameter.unsafeGetTensorImpl());
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is one of the model's.
  return found == parts_.end() ? parameter : found->second;
}

at::Tensor Shards::norms(std::span<const at::Tensor> parameters,
                         std::span<const at::Tensor> tensors) const {
  if (tensors.empty()) return at::empty({0}, at::kFloat);
  const at::NoGradGuard no_grad;
  auto type = at::kFloat;
  for (const at::Tensor& tensor : tensors) type = at::promote_types(type, tensor.scalar_type());
  std::vector<at::Tensor> norms = at::_foreach_norm({tensors.data(), tensors.size()}, 2, type);

  ProcessGroup* group = nullptr;
  std::vector<at::Tensor> partial;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Shard* shard = find(parameters[i]);
    if (shard == nullptr) continue;
    group = shard->group.get();
    partial.push_back(norms[i]);
  }
  if (group != nullptr) {
    const at::Tensor squares = at::stack(partial).square_();
    group->sum(squares);
    at::_foreach_copy_(partial, squares.sqrt_().unbind());
  }
  return at::stack(norms);
}

NamedTensors Shards::whole(const NamedTensors& tensors) const {
  NamedTensors joined;
  for (const auto& [name, tensor] : tensors) {
    const Shard* shard = find(tensor);
    joined[name] = shard == nullptr ? tensor.detach() : shard->join(tensor);
  }
  return joined;
}

void Shards::add(const at::Tensor& parameter, const at::Tensor& part, const Shard& shard,
                 bool parameter_is_cut) {
  parts_[parameter.unsafeGetTensorImpl()] = part;
  shards_[part.unsafeGetTensorImpl()] = shard;
  if (parameter_is_cut) shards_[parameter.unsafeGetTensorImpl()] = shard;
}

}  // namespace composer

#include <composer/sparse/conversions.h>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/id_range.h>

namespace composer {
namespace {

/// Coalescing would sort the entries too, but add up the ids that share a coordinate.
at::Tensor order_by_coordinates(const at::Tensor& coordinates) {
  at::Tensor order = at::arange(coordinates.size(1), coordinates.options());
  for (int64_t dim = coordinates.size(0) - 1; dim >= 0; --dim) {
    order =
        order.index_select(0, coordinates[dim].index_select(0, order).argsort(/*stable=*/true, 0));
  }
  return order;
}

at::Tensor ordered_entries(const at::Tensor& sparse) {
  if (sparse.is_coalesced()) return sparse.values();
  if (!sparse.requires_grad() || !at::GradMode::is_enabled()) {
    return sparse._values().index_select(0, order_by_coordinates(sparse._indices()));
  }
  // Autograd reaches only the values of a coalesced tensor.
  const at::Tensor merged = sparse.coalesce();
  if (merged._nnz() == sparse._nnz()) return merged.values();
  throw Error(
      "a sparse tensor that needs gradients has several entries at one coordinate; coalesce() it "
      "to add them up, or detach() it to keep them all");
}

JaggedTensor from_coo(const at::Tensor& sparse) {
  if (sparse.sparse_dim() == 0) throw Error("a sparse tensor needs coordinates that name its rows");
  const at::Tensor rows = sparse._indices()[0].cpu();
  if (const auto stray = kernels::id_outside(rows, sparse.size(0))) {
    throw Error("a sparse tensor of {} rows has an entry in row {}; correct its shape",
                sparse.size(0), *stray);
  }
  return {ordered_entries(sparse), rows.bincount({}, sparse.size(0))};
}

}  // namespace

JaggedTensor to_jagged(const at::Tensor& tensor) {
  if (tensor.dim() == 0) throw Error("a scalar has no rows; its first dimension must count them");
  if (tensor.is_sparse()) return from_coo(tensor);
  if (tensor.layout() != at::kStrided) {
    throw Error("a jagged tensor is made of a dense or a COO tensor; convert it with to_sparse()");
  }
  return {tensor, at::ones({tensor.size(0)}, at::kLong)};
}

JaggedTensor from_rows(std::span<const at::Tensor> rows) {
  std::vector<int64_t> lengths;
  for (const at::Tensor& row : rows) {
    if (row.dim() == 0 || row.sizes().slice(1) != rows[0].sizes().slice(1) ||
        row.scalar_type() != rows[0].scalar_type()) {
      throw Error("row {} is {} of {}; rows may differ only in their first dimension",
                  lengths.size(), row.sizes(), at::toString(row.scalar_type()));
    }
    lengths.push_back(row.size(0));
  }
  return {
      rows.empty() ? at::empty({0}, at::kInt) : at::cat(at::TensorList(rows.data(), rows.size())),
      at::tensor(lengths)};
}

std::vector<at::Tensor> to_rows(const JaggedTensor& jagged) {
  const at::Tensor lengths = jagged.offsets().diff();
  return jagged.values().split_with_sizes(
      {lengths.const_data_ptr<int64_t>(), static_cast<size_t>(jagged.rows())});
}

at::Tensor to_padded_dense(const JaggedTensor& jagged, std::optional<int64_t> length,
                           const at::Scalar& padding) {
  const at::Tensor lengths = jagged.offsets().diff();
  if (!length) length = jagged.rows() > 0 ? lengths.max().item<int64_t>() : 0;
  if (*length < 0) throw Error("cannot pad rows to a length of {}; make it at least 0", *length);

  const at::Tensor& values = jagged.values();
  std::vector<int64_t> shape = values.sizes().vec();
  shape[0] = 1;
  const at::Tensor with_padding = at::cat({values, values.new_full(shape, padding)});
  const at::Tensor places = at::arange(*length, at::kLong);
  const at::Tensor starts = jagged.offsets().slice(0, 0, jagged.rows()).unsqueeze(1);
  const at::Tensor picks =
      at::where(places < lengths.unsqueeze(1), starts + places, values.size(0));
  return with_padding.index({picks.to(values.device())});
}

}  // namespace composer

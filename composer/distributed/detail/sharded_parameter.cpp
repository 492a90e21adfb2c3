#include <composer/distributed/detail/sharded_parameter.h>

#include <utility>

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/variable.h>

namespace composer::detail {
namespace {

bool has_rows_outermost(const at::Tensor& tensor) {
  return tensor.is_non_overlapping_and_dense() &&
         (tensor.size(0) == 1 || tensor.stride(0) == tensor.numel() / tensor.size(0));
}

torch::autograd::Edge accumulator_of(const at::Tensor& parameter) {
  const bool trained = parameter.requires_grad();
  torch::autograd::Edge edge = torch::autograd::impl::gradient_edge(parameter.requires_grad_(true));
  parameter.requires_grad_(trained);
  return edge;
}

void resize_storage(const at::Tensor& tensor, size_t bytes) {
  const c10::Storage& storage = tensor.storage();
  const c10::DeviceGuard guard(tensor.device());
  storage.set_data_ptr_noswap(storage.allocator()->allocate(bytes));
  storage.set_nbytes(bytes);
}

/// Autograd checks a saved tensor's version before it reads it. With a higher one while closed, a
/// backward pass that comes at the wrong time is an error, and no read of freed memory.
void shift_version(const at::Tensor& tensor, int by) {
  c10::VariableVersion counter = tensor.unsafeGetTensorImpl()->version_counter();
  counter.set_version(tensor._version() + by);
}

}  // namespace

ShardedParameter::ShardedParameter(at::Tensor parameter, std::shared_ptr<ProcessGroup> group,
                                   bool cut)
    : parameter_(std::move(parameter)),
      shard_{share_of(parameter_.size(0), group->rank(), group->size()), std::move(group)},
      whole_bytes_(static_cast<int64_t>(parameter_.nbytes())) {
  if (!has_rows_outermost(parameter_)) parameter_.set_data(parameter_.detach().contiguous());
  whole_strides_ = parameter_.strides();
  if (cut) {
    accumulator_ = accumulator_of(parameter_);
    const at::Tensor rows = shard_.cut(parameter_.detach());
    const at::DimVector whole_sizes(parameter_.sizes());
    parameter_.set_data(
        at::empty_strided(rows.sizes(), whole_strides_, rows.options()).copy_(rows));
    whole_ = at::empty({0}, rows.options());
    whole_.unsafeGetTensorImpl()->set_sizes_and_strides(whole_sizes, whole_strides_);
    shift_version(parameter_, +1);
  }
  part_ = at::empty({0}, parameter_.options()).requires_grad_();
  follow();
}

at::Tensor ShardedParameter::own() const {
  if (is_open()) return kept_;
  return is_cut() ? parameter_.detach() : shard_.cut(parameter_.detach());
}

at::Tensor ShardedParameter::whole_gradient() const {
  const at::Tensor& gradient = parameter_.grad();
  if (!gradient.defined()) return {};
  if (!gradient.is_sparse() && gradient.strides().equals(whole_strides_)) return gradient;
  const at::NoGradGuard no_grad;
  return at::empty_strided(gradient.sizes(), whole_strides_, parameter_.options())
      .zero_()
      .add_(gradient);
}

const at::Tensor& ShardedParameter::open() {
  resize_storage(whole_, whole_bytes_);
  kept_ = parameter_.detach();
  parameter_.set_data(whole_);
  shift_version(parameter_, -1);
  return whole_;
}

void ShardedParameter::close() {
  parameter_.set_data(std::exchange(kept_, {}));
  resize_storage(whole_, 0);
  shift_version(parameter_, +1);
}

}  // namespace composer::detail

#include <composer/sparse/dlpack.h>

#include <algorithm>

#include <ATen/ATen.h>
#include <ATen/DLConvertor.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/id_range.h>
#include <composer/sparse/detail/transfer.h>

namespace composer {
namespace {

template <class Managed>
std::shared_ptr<const DLTensor> own(Managed* managed) {
  if (managed == nullptr) return nullptr;
  return {&managed->dl_tensor, [managed](const DLTensor* /*tensor*/) {
            if (managed->deleter != nullptr) managed->deleter(managed);
          }};
}

}  // namespace

DLPackTensor::DLPackTensor(DLManagedTensor* tensor) : tensor_(own(tensor)) {}

DLPackTensor::DLPackTensor(DLManagedTensorVersioned* tensor)
    : tensor_(own(tensor)), major_version_(tensor != nullptr ? tensor->version.major : 0) {}

at::Tensor DLPackTensor::view() const {
  if (!tensor_) throw Error("the DLPack tensor is null");
  if (major_version_ != DLPACK_MAJOR_VERSION) {
    throw Error("the tensor is of DLPack {}; export it for version {}", major_version_,
                DLPACK_MAJOR_VERSION);
  }
  const DLTensor& from = *tensor_;
  const auto rank = static_cast<size_t>(from.ndim);
  at::OptionalIntArrayRef strides;
  if (from.strides != nullptr) strides = at::IntArrayRef(from.strides, rank);
  if (strides && std::ranges::any_of(*strides, [](int64_t stride) { return stride < 0; })) {
    throw Error("the DLPack tensor runs backwards in memory; make it contiguous first");
  }
  try {
    void* const data = static_cast<char*>(from.data) + from.byte_offset;
    const at::Device device = at::dlDeviceToTorchDevice(
        from.device.device_type, static_cast<at::DeviceIndex>(from.device.device_id), data);
    return at::for_blob(data, {from.shape, rank})
        .strides(strides)
        .deleter([owner = tensor_](void* /*data*/) {})
        .options(at::device(device).dtype(at::toScalarType(from.dtype)))
        .target_device(device)
        .make_tensor();
  } catch (const c10::Error& error) {
    throw Error("LibTorch cannot use the DLPack tensor: {}", error.what_without_backtrace());
  }
}

at::Tensor from_dlpack(const DLPackTensor& tensor, const DLPackOptions& options) {
  at::Tensor data = tensor.view();
  if (options.widen_bfloat16 && data.scalar_type() == at::kBFloat16) data = data.to(at::kFloat);
  return options.pin_memory ? detail::pinned(data) : data;
}

at::Tensor sparse_from_dlpack(const DLPackTensor& indices, const DLPackTensor& values,
                              at::IntArrayRef shape, const DLPackOptions& options) {
  const at::Tensor places = indices.view();
  const at::Tensor entries = from_dlpack(values, options);
  if (!at::isIntegralType(places.scalar_type(), /*includeBool=*/false) || entries.dim() != 1 ||
      !places.sizes().equals({entries.size(0), std::ssize(shape)})) {
    throw Error(
        "a sparse tensor of {} needs integer indices [n, {}] and values [n], but they are {} of {} "
        "and {}",
        shape, shape.size(), places.sizes(), at::toString(places.scalar_type()), entries.sizes());
  }
  at::Tensor coordinates = places.to(at::kLong).t();
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (const auto stray = kernels::id_outside(coordinates[dim], shape[dim])) {
      throw Error("a sparse tensor of {} has an entry at {} in dimension {}; correct its shape",
                  shape, *stray, dim);
    }
  }
  if (options.pin_memory) coordinates = detail::pinned(coordinates);
  return at::_sparse_coo_tensor_unsafe(coordinates, entries, shape,
                                       entries.options().layout(at::kSparse));
}

}  // namespace composer

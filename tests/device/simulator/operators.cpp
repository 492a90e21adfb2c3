// Every operator of the device, through the CPU's kernel for it.
#include <algorithm>
#include <deque>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

using Stack = torch::jit::Stack;

constexpr c10::DispatchKeySet device_keys(c10::DispatchKey::PrivateUse1);

/// The value with each defined tensor in it changed.
c10::IValue map(const c10::IValue& value,
                const std::function<at::Tensor(const at::Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& element : value.toListRef()) list.push_back(map(element, change));
  return list;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    map(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  }
  return tensors;
}

bool writes(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

bool only_describes_memory(const c10::FunctionSchema& schema) {
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !writes(result);
  };
  return std::ranges::any_of(schema.returns(), is_view) || schema.name() == "aten::resize_" ||
         schema.name() == "aten::set_";
}

bool waits(const c10::OperatorHandle& op) {
  // Indexing waits only for a mask, in `nonzero`.
  return op.schema().name() != "aten::index" &&
         (op.hasTag(at::Tag::dynamic_output_shape) || op.hasTag(at::Tag::data_dependent_output) ||
          op.schema().name() == "aten::nonzero");
}

void swap_generators() {
  at::Generator cpu = at::detail::getDefaultCPUGenerator();
  const at::Tensor state = cpu.get_state();
  cpu.set_state(machine().generator.get_state());
  machine().generator.set_state(state);
}

/// cuBLAS splits a very long sum into parts. The CPU's library may add its terms one by one, which
/// loses a digit more.
void refine_long_product(const c10::OperatorHandle& op, const Stack& arguments,
                         const Stack& results) {
  constexpr int64_t long_sum = 1 << 14;
  if (op.schema().name() != "aten::mm" || arguments[0].toTensor().size(1) < long_sum) return;
  const auto factor = [&](size_t i) { return arguments[i].toTensor().to(at::kDouble); };
  results[0].toTensor().copy_(factor(0).mm(factor(1)));
}

/// One call. The first run makes the results, and a graph's later ones fill them again.
struct Call {
  c10::OperatorHandle op;
  Stack arguments;
  /// Views of the tensors that it writes, each with the device's own.
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  std::optional<Stack> results;
  std::vector<at::Tensor> result_views;

  void run() {
    const bool draws = op.hasTag(at::Tag::nondeterministic_seeded);
    Stack stack = arguments;
    if (draws) swap_generators();
    op.callBoxed(stack);
    if (draws) swap_generators();
    refine_long_product(op, arguments, stack);
    if (!results) make_results(stack);
    const std::vector<at::Tensor> computed = tensors_in(stack);
    for (size_t i = 0; i < computed.size(); ++i) {
      if (result_views[i].defined()) result_views[i].copy_(computed[i]);
    }
  }

  void make_results(const Stack& computed) {
    const auto place = [&](const at::Tensor& result) {
      const auto own = std::ranges::find_if(
          written, [&](const auto& pair) { return pair.first.is_same(result); });
      const bool is_new = own == written.end();
      at::Tensor placed =
          is_new ? at::empty_like(result, result.options().device(current_device())) : own->second;
      const bool has_grown = !is_new && placed.sizes() != result.sizes();
      if (has_grown) placed.resize_(result.sizes(), result.suggest_memory_format());
      result_views.push_back(is_new || has_grown ? on_host(placed) : at::Tensor());
      return placed;
    };
    results.emplace();
    for (const c10::IValue& value : computed) results->push_back(map(value, place));
  }
};

void run_operator(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  if (only_describes_memory(schema)) {
    return op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  }
  const Stack given = torch::jit::pop(*stack, schema.arguments().size());
  const auto call = std::make_shared<Call>(Call{op});
  Kernel kernel{.run = [call] { call->run(); }};
  std::optional<c10::Device> device;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool is_written = writes(schema.arguments()[i]);
    const auto view = [&](const at::Tensor& tensor) {
      if (tensor.is_cpu() && tensor.dim() == 0 && !is_written) return tensor;
      if (!device && !tensor.is_cpu()) device = tensor.device();
      TORCH_CHECK(tensor.device() == device, schema.name(), " was given its argument '",
                  schema.arguments()[i].name(), "' on ", tensor.device(), ", and others elsewhere");
      (is_written ? kernel.writes : kernel.reads).push_back(tensor);
      at::Tensor alias = on_host(tensor);
      if (is_written) call->written.emplace_back(alias, tensor);
      return alias;
    };
    call->arguments.push_back(given[i].isDevice() ? c10::Device(c10::kCPU) : map(given[i], view));
  }

  const c10::DeviceGuard guard(device.value_or(current_device()));
  launch(kernel);
  if (waits(op)) wait_for_stream();
  // Only now are they known, and other streams must wait for them too.
  const std::vector<at::Tensor> results = tensors_in(*call->results);
  if (!results.empty()) {
    const std::scoped_lock lock(machine().mutex);
    launch({.writes = results, .run = [] {}});
    if (current_capture() == nullptr) --machine().counts.launches;
  }
  std::ranges::move(*call->results, std::back_inserter(*stack));
  call->results->clear();
  call->written.clear();
}

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  const std::scoped_lock lock(machine().mutex);
  const c10::DeviceGuard guard(to.is_cpu() ? from.device() : to.device());
  launch({.reads = {from}, .writes = {to}, .run = [source = on_host(from), target = on_host(to)] {
            target.copy_(source);
          }});
  if (from.is_cpu() == to.is_cpu()) return to;
  const bool pinned = is_pinned((from.is_cpu() ? from : to).storage().data());
  if (from.is_cpu()) ++machine().counts.uploads;
  if (from.is_cpu() && !pinned) ++machine().counts.pageable_uploads;
  if (!non_blocking || (to.is_cpu() && !pinned)) wait_for_stream();
  return to;
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> /*pin*/, std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(sizes, c10::GetAllocator(device_type), device_keys,
                                   c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> device, std::optional<bool> /*pin*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, c10::GetAllocator(device_type),
                                           device_keys, c10::dtype_or_default(type));
}

void record_stream(at::Tensor& tensor, c10::Stream stream) {
  c10::getDeviceAllocator(device_type)->recordStream(tensor.storage().data_ptr(), stream);
}

template <bool to_16_bits>
void autocast(const c10::OperatorHandle& op, Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(c10::DispatchKey::AutocastPrivateUse1);
  const auto type = to_16_bits ? at::autocast::get_autocast_dtype(device_type) : at::kFloat;
  const auto cast = [&](const at::Tensor& x) {
    return at::autocast::cached_cast(type, x, device_type);
  };
  for (size_t i = stack->size() - op.schema().arguments().size(); i < stack->size(); ++i) {
    (*stack)[i] = map((*stack)[i], cast);
  }
  op.callBoxed(stack);
}

torch::Library& library(const char* name_space, c10::DispatchKey key) {
  static auto* const libraries = new std::deque<torch::Library>;
  return libraries->emplace_back(torch::Library::IMPL, name_space, key, __FILE__, __LINE__);
}

}  // namespace

at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  const c10::Storage& own = tensor.storage();
  // The view keeps the memory, but not the tensor, whose users autograd counts.
  auto* const block = new std::shared_ptr<Block>(block_of(own.data_ptr()));
  const auto drop = [](void* held) { delete static_cast<std::shared_ptr<Block>*>(held); };
  const c10::Storage storage(c10::Storage::use_byte_size_t(), own.nbytes(),
                             c10::DataPtr(own.mutable_data(), block, drop, c10::kCPU),
                             c10::GetAllocator(c10::kCPU), /*resizable=*/true);
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return view;
}

void install_operators() {
  using torch::CppFunction;
  library("_", c10::DispatchKey::PrivateUse1)
      .fallback(CppFunction::makeFromBoxedFunction<run_operator>());
  torch::Library& own = library("aten", c10::DispatchKey::PrivateUse1);
  own.impl("empty.memory_format", empty);
  own.impl("empty_strided", empty_strided);
  own.impl("_copy_from", copy);
  own.impl("record_stream", record_stream);
  // LibTorch knows of CUDA that a parameter may move there in place.
  own.impl("_has_compatible_shallow_copy_type",
           [](const at::Tensor& /*self*/, const at::Tensor& /*from*/) { return true; });
  // These have a generic form, which would stand before the fallback and is not CUDA's.
  for (const char* name : {"convolution", "convolution_backward", "native_layer_norm",
                           "native_group_norm", "mse_loss"}) {
    own.impl(name, CppFunction::makeFromBoxedFunction<run_operator>());
  }

  library("_", c10::DispatchKey::AutocastPrivateUse1).fallback(CppFunction::makeFallthrough());
  torch::Library& casts = library("aten", c10::DispatchKey::AutocastPrivateUse1);
  for (const char* name : {"linear", "conv1d", "conv2d", "convolution", "matmul", "mm", "bmm",
                           "addmm", "scaled_dot_product_attention"}) {
    casts.impl(name, CppFunction::makeFromBoxedFunction<autocast<true>>());
  }
  for (const char* name : {"layer_norm", "group_norm", "softmax.int", "log_softmax.int", "nll_loss",
                           "mse_loss", "binary_cross_entropy_with_logits"}) {
    casts.impl(name, CppFunction::makeFromBoxedFunction<autocast<false>>());
  }
}

}  // namespace composer::test::simulator

#include <composer/trainer/detail/host_watch.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <string_view>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <composer/nn/detail/hook.h>

namespace composer::detail {
namespace {

/// These read a tensor on the host: for its value, or for the shape of their result.
constexpr auto waiting_operators = std::to_array<std::string_view>(
    {"aten::_local_scalar_dense", "aten::equal", "aten::nonzero", "aten::masked_select",
     "aten::_unique", "aten::_unique2", "aten::unique_dim", "aten::unique_consecutive",
     "aten::bincount", "aten::_ctc_loss"});

// LibTorch's observers are plain functions, which autograd also calls on threads of its own.
std::mutex one_watch;
std::mutex finding_mutex;
std::optional<std::string> finding;

std::optional<std::string> host_work_of(const at::RecordFunction& call) {
  const auto inputs = call.inputs();
  const auto is_on_cpu = [&](size_t i) { return inputs[i].toTensor().is_cpu(); };
  const std::string_view name = call.name();
  if (name == hook_operator) return "has a hook on a slot, or a gate on a block";
  if (name == "aten::copy_" && is_on_cpu(0) != is_on_cpu(1)) {
    return "copies between the CPU and the GPU";
  }
  if (std::ranges::count(waiting_operators, name) > 0 && !is_on_cpu(0)) {
    return fmt::format("waits for the GPU in {}", name);
  }
  return std::nullopt;
}

std::unique_ptr<at::ObserverContext> observe(const at::RecordFunction& call) {
  const std::scoped_lock lock(finding_mutex);
  if (!finding) finding = host_work_of(call);
  return nullptr;
}

at::Tensor cpu_generator_state() {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

}  // namespace

std::optional<std::string> find_host_work(const std::function<void()>& work) {
  const std::scoped_lock lock(one_watch);
  const at::Tensor generator = cpu_generator_state();
  finding.reset();
  {
    const at::CallbackHandle observer = at::addThreadLocalCallback(
        at::RecordFunctionCallback(observe).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
    const auto stop = c10::make_scope_exit([&] { at::removeCallback(observer); });
    work();
  }
  if (!finding && !generator.equal(cpu_generator_state())) return "draws numbers on the CPU";
  return finding;
}

}  // namespace composer::detail

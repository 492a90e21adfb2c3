#include <composer/nn/detail/replay.h>

#include <mutex>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>

#include <composer/base/error.h>

namespace composer::nn::detail {
namespace {

thread_local Replay* running = nullptr;

at::Tensor state_of(at::Generator generator) {
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

void set_states(const std::vector<std::pair<at::Generator, at::Tensor>>& states) {
  for (auto [generator, state] : states) {
    const std::scoped_lock lock(generator.mutex());
    generator.set_state(state);
  }
}

}  // namespace

Replay::Autocast Replay::Autocast::of(at::DeviceType device) {
  return {device, at::autocast::is_autocast_enabled(device),
          at::autocast::get_autocast_dtype(device)};
}

void Replay::Autocast::set() const {
  at::autocast::set_autocast_enabled(device, enabled);
  at::autocast::set_autocast_dtype(device, type);
}

Replay::Replay(const torch::nn::Module& module, at::Device device)
    : autocast_(Autocast::of(device.type())) {
  for (const at::Tensor& buffer : module.buffers()) {
    buffers_.emplace_back(buffer, buffer.detach().clone());
  }
  const auto note_generator = [&](at::Device owner) {
    const at::Generator& generator = at::globalContext().defaultGenerator(owner);
    generators_.emplace_back(generator, state_of(generator));
  };
  note_generator(at::kCPU);
  if (!device.is_cpu()) note_generator(device);
}

at::Tensor Replay::run(const Call& call) {
  // Autocast's cached casts of weights would tie this run's graph to another, or outlive an update.
  at::autocast::clear_cache();
  const auto finish = c10::make_scope_exit([outer = std::exchange(running, this)] {
    running = outer;
    at::autocast::clear_cache();
  });
  return call();
}

void Replay::run_again(const Call& call, const std::function<void(const at::Tensor& output)>& use) {
  auto present_buffers = buffers_;
  for (auto& [buffer, contents] : present_buffers) contents = buffer.variable_data();
  auto present_generators = generators_;
  for (auto& [generator, state] : present_generators) state = state_of(generator);
  const Autocast present_autocast = Autocast::of(autocast_.device);
  const auto undo = c10::make_scope_exit([&] {
    for (const auto& [buffer, contents] : present_buffers) buffer.set_data(contents);
    set_states(present_generators);
    present_autocast.set();
  });

  // The run writes to copies, so nothing that shares the buffers' memory sees it.
  for (const auto& [buffer, contents] : buffers_) buffer.set_data(contents.clone());
  set_states(generators_);
  repeating_ = true;
  next_exchange_ = 0;
  autocast_.set();
  const at::Tensor output = run(call);
  present_autocast.set();
  use(output);
}

void Replay::exchange_once(const at::Tensor& values, const std::function<void()>& exchange) {
  if (running == nullptr || !running->repeating_) {
    exchange();
    if (running != nullptr) running->exchanged_.push_back(values.clone());
  } else if (running->next_exchange_ < running->exchanged_.size()) {
    values.copy_(running->exchanged_[running->next_exchange_++]);
  } else {
    throw Error(
        "recompute: a segment called more layers in its second run than in its first; keep its "
        "state in buffers, or list it in no_recompute_segments");
  }
}

at::Tensor Replay::intercept(const Slot::Interceptor& interceptor, const at::Tensor& input,
                             const at::Tensor& output) {
  if (running == nullptr) return interceptor(input, output);
  if (running->repeating_) {
    return running->changers_.contains(&interceptor) ? interceptor(input, output) : output;
  }
  const int64_t version = output._version();
  at::Tensor passed_on = interceptor(input, output);
  if (!passed_on.is_same(output) || output._version() != version) {
    running->changers_.insert(&interceptor);
  }
  return passed_on;
}

}  // namespace composer::nn::detail

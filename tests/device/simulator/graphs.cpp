// Launches, and their capture. A capture runs each kernel, to learn the shapes of its results, and
// then undoes all of them.
#include <algorithm>
#include <cstring>
#include <utility>

#include <ATen/record_function.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/ScopeExit.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

/// Out of sight of autograd and of profilers.
void run_unseen(const std::function<void()>& kernel) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const at::RecordFunctionGuard no_observers(false);
  kernel();
}

class SimulatedGraph final : public detail::Graph {
 public:
  explicit SimulatedGraph(Capture captured) : captured_(std::move(captured)) {}

  void replay() override {
    const std::scoped_lock lock(machine().mutex);
    ++machine().counts.replays;
    note_launch(captured_.accesses);
    std::ranges::for_each(captured_.kernels, run_unseen);
  }

 private:
  Capture captured_;
};

void undo(Capture& captured) {
  for (auto& [block, before] : captured.blocks) {
    if (before) {
      std::ranges::copy(*before, block->data);
    } else {
      std::memset(block->data, 0xFF, block->size);
    }
    before.reset();
  }
}

}  // namespace

void launch(const Kernel& kernel) {
  const std::scoped_lock lock(machine().mutex);
  Capture* const capture = current_capture();
  std::map<Block*, bool> own_accesses;
  auto& accesses = capture != nullptr ? capture->accesses : own_accesses;
  for (const auto* tensors : {&kernel.reads, &kernel.writes}) {
    for (const at::Tensor& tensor : *tensors) {
      const auto block = tensor.defined() ? block_of(tensor.storage().data_ptr()) : nullptr;
      if (!block) continue;
      accesses[block.get()] |= tensors == &kernel.writes;
      if (capture == nullptr || capture->blocks.contains(block)) continue;
      capture->blocks[block].emplace(block->data, block->data + block->size);
    }
  }
  if (capture == nullptr) {
    ++machine().counts.launches;
    note_launch(accesses);
  }
  run_unseen(kernel.run);
  if (capture != nullptr) capture->kernels.push_back(kernel.run);
}

std::unique_ptr<detail::Graph> capture(const std::function<void()>& work) {
  Capture captured{.stream = current_stream_key()};
  TORCH_CHECK(captured.stream >= device_count, "the default stream cannot capture");
  {
    // The lock is not held during the work, which autograd's thread takes part in.
    std::unique_lock lock(machine().mutex);
    const at::Tensor generator = machine().generator.get_state();
    machine().capture = &captured;
    lock.unlock();
    const auto finish = c10::make_scope_exit([&] {
      lock.lock();
      machine().capture = nullptr;
      machine().generator.set_state(generator);
      undo(captured);
    });
    work();
  }
  return std::make_unique<SimulatedGraph>(std::move(captured));
}

}  // namespace composer::test::simulator

// The device's allocator, and that of pinned memory.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>
#include <set>
#include <utility>

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

int64_t capacity = int64_t{16} << 30;
c10::CachingDeviceAllocator::DeviceStats statistics;

c10::CachingAllocator::Stat& allocated() { return statistics.allocated_bytes.front(); }
/// As in a caching allocator, it falls only when the cache is emptied.
c10::CachingAllocator::Stat& reserved() { return statistics.reserved_bytes.front(); }

void release(void* context) {
  const std::scoped_lock lock(machine().mutex);
  const std::unique_ptr<std::shared_ptr<Block>> owner(
      static_cast<std::shared_ptr<Block>*>(context));
  const Block& block = **owner;
  // The allocator keeps it until each stream that it was told of has come this far.
  Clock awaited;
  for (const int64_t told : std::views::keys(block.recorded)) {
    for (const auto& [stream, launch] : machine().streams[told]) {
      awaited[stream] = std::max(awaited[stream], launch);
    }
  }
  Clock& debt = machine().debts[block.home];
  for (const Clock* uses : {&block.read, &block.written}) {
    for (const auto& [stream, launch] : *uses) {
      if (awaited[stream] < launch) debt[stream] = std::max(debt[stream], launch);
    }
  }
}

class DeviceMemory final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, current_device()};
    const std::scoped_lock lock(machine().mutex);
    const int64_t limit = std::llround(machine().memory_fraction * static_cast<double>(capacity));
    const bool fits = std::cmp_less_equal(bytes, limit - allocated().current);
    statistics.num_ooms += fits ? 0 : 1;
    TORCH_CHECK_WITH(OutOfMemoryError, fits, "the GPU is out of memory for ", bytes, " bytes");
    auto block = std::make_shared<Block>(bytes, current_stream_key());
    if (Capture* capture = current_capture()) capture->blocks[block] = std::nullopt;
    return {block->data, new std::shared_ptr<Block>(block), &release, current_device()};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    const std::scoped_lock lock(machine().mutex);
    wait_for_device();
    reserved().decrease(reserved().current - allocated().current);
  }
  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    const std::scoped_lock lock(machine().mutex);
    if (const auto block = block_of(data)) block->recorded[key_of(stream)] = 1;
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(machine().mutex);
    return statistics;
  }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(machine().mutex);
    allocated().reset_accumulated();
    reserved().reset_accumulated();
  }
  void resetPeakStats(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(machine().mutex);
    allocated().reset_peak();
    reserved().reset_peak();
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex /*index*/) override {
    const std::scoped_lock lock(machine().mutex);
    return {std::max<int64_t>(capacity - reserved().current, 0), capacity};
  }
};

class PinnedMemory final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(machine().mutex);
    void* const data = c10::alloc_cpu(bytes);
    if (data != nullptr) live().insert(data);
    return {data, data, &unpin, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  static std::set<const void*>& live() {
    static auto* const addresses = new std::set<const void*>;
    return *addresses;
  }

 private:
  static void unpin(void* data) {
    const std::scoped_lock lock(machine().mutex);
    live().erase(data);
    c10::free_cpu(data);
  }
};

}  // namespace

Block::Block(size_t bytes, int64_t stream)
    : data(static_cast<std::byte*>(c10::alloc_cpu(bytes))), size(bytes), home(stream) {
  // NaN as a float of any width, and -1 as an integer.
  std::memset(data, 0xFF, size);
  allocated().increase(size);
  reserved().increase(std::max<int64_t>(allocated().current - reserved().current, 0));
}

Block::~Block() {
  const std::scoped_lock lock(machine().mutex);
  allocated().decrease(size);
  c10::free_cpu(data);
}

void install_memory() { c10::SetAllocator(device_type, new DeviceMemory); }

c10::Allocator* pinned_allocator() {
  static auto* const allocator = new PinnedMemory;
  return allocator;
}

bool is_pinned(const void* data) {
  const std::scoped_lock lock(machine().mutex);
  return PinnedMemory::live().contains(data);
}

std::shared_ptr<Block> block_of(const c10::DataPtr& data) {
  const auto* block = data.cast_context<std::shared_ptr<Block>>(&release);
  return block != nullptr ? *block : nullptr;
}

int64_t set_capacity(int64_t bytes) {
  const std::scoped_lock lock(machine().mutex);
  return std::exchange(capacity, bytes);
}

}  // namespace composer::test::simulator

#include <composer/kernels/allocator.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <utility>

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/kernels/detail/arena.h>

namespace composer {
namespace {

class CpuAllocator final : public c10::Allocator {
 public:
  // Never destroyed: tensors in other static objects may outlive it.
  static CpuAllocator& instance() {
    static auto* const allocator = new CpuAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (std::cmp_less(bytes, least_counted_bytes)) {
      void* const small = c10::alloc_cpu(bytes);
      return {small, small, &release, c10::kCPU};
    }
    void* const block = take(detail::Arena::round_up(bytes));
    return {block, block, &release, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void configure(const AllocatorOptions& options) {
    const std::scoped_lock lock(mutex_);
    options_ = options;
  }

  AllocatorStatistics statistics() {
    const std::scoped_lock lock(mutex_);
    return {static_cast<int64_t>(in_use_), static_cast<int64_t>(peak_),
            static_cast<int64_t>(arena_.reserved()), options_.limit};
  }

  int64_t restart_peak() {
    const std::scoped_lock lock(mutex_);
    return static_cast<int64_t>(std::exchange(peak_, in_use_));
  }

  void trim() {
    const std::scoped_lock lock(mutex_);
    arena_.trim();
    peak_ = in_use_;
  }

 private:
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto limit = options_.limit.value_or(std::numeric_limits<int64_t>::max());
    if (in_use_ + bytes > static_cast<size_t>(limit)) {
      throw OutOfMemoryError(
          "out of memory: a tensor of {} does not fit beside the {} in use, within the {} that "
          "memory_limit or the machine allows",
          detail::format_bytes(bytes), detail::format_bytes(in_use_), detail::format_bytes(limit));
    }
    std::byte* const block = arena_.take(bytes, /*huge_pages=*/options_.reuse);
    if (block == nullptr) {
      throw OutOfMemoryError("out of memory: the system refused {} beside the {} in use",
                             detail::format_bytes(bytes), detail::format_bytes(in_use_));
    }
    in_use_ += bytes;
    peak_ = std::max(peak_, in_use_);
    return block;
  }

  bool give_back(void* address) {
    const std::scoped_lock lock(mutex_);
    const size_t bytes = arena_.give_back(static_cast<std::byte*>(address));
    in_use_ -= bytes;
    if (bytes > 0 && !options_.reuse) arena_.trim();
    return bytes > 0;
  }

  static void release(void* address) {
    if (!instance().give_back(address)) c10::free_cpu(address);
  }

  std::mutex mutex_;
  detail::Arena arena_;
  AllocatorOptions options_;
  size_t in_use_ = 0;
  size_t peak_ = 0;
};

}  // namespace

void install_cpu_allocator(const AllocatorOptions& options) {
  CpuAllocator::instance().configure(options);
  c10::SetCPUAllocator(&CpuAllocator::instance(), /*priority=*/1);
}

AllocatorStatistics cpu_allocator_statistics() { return CpuAllocator::instance().statistics(); }

int64_t restart_cpu_memory_peak() { return CpuAllocator::instance().restart_peak(); }

void release_cpu_memory() { CpuAllocator::instance().trim(); }

}  // namespace composer

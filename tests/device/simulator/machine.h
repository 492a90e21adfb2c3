// What the simulator's files share. All of it is used under `machine().mutex`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <ATen/core/Generator.h>
#include <c10/core/Allocator.h>
#include <c10/core/Stream.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {

/// How many launches of each stream are known to have finished.
using Clock = std::map<int64_t, int64_t>;

/// One allocation, with the last launches that used it.
struct Block {
  Block(size_t bytes, int64_t stream);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  std::byte* data;
  size_t size;
  /// The stream that may have this memory next.
  int64_t home;
  Clock written;
  Clock read;
  /// The streams that the allocator has been told of.
  Clock recorded;
};

struct Capture {
  int64_t stream;
  std::vector<std::function<void()>> kernels;
  /// The bytes of each older block at the start, and nothing for one that was made since.
  std::map<std::shared_ptr<Block>, std::optional<std::vector<std::byte>>> blocks;
  /// Whether a kernel writes it.
  std::map<Block*, bool> accesses;
};

struct Machine {
  std::recursive_mutex mutex;
  Counts counts;
  at::Generator generator;
  Clock host;
  std::map<int64_t, Clock> streams;
  /// What each stream must have waited for before it runs again, since it has got memory back.
  std::map<int64_t, Clock> debts;
  Capture* capture = nullptr;
  /// The share of the capacity that the allocator may take.
  double memory_fraction = 1;
};
Machine& machine();

// streams.cpp
void install_streams();
int64_t key_of(const c10::Stream& stream);
int64_t current_stream_key();
c10::Device current_device();
/// The capture of the current stream, if there is one.
Capture* current_capture();
/// Notes a launch on the current stream, and throws if it races with another.
void note_launch(const std::map<Block*, bool>& accesses);
void wait_for_stream();
void wait_for_device();

// memory.cpp
void install_memory();
c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);
/// Null for an empty tensor.
std::shared_ptr<Block> block_of(const c10::DataPtr& data);

// operators.cpp
void install_operators();

// graphs.cpp
std::unique_ptr<detail::Graph> capture(const std::function<void()>& work);

}  // namespace composer::test::simulator

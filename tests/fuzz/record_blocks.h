#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/datasets/detail/recsys/record_blocks.h>

#include <tests/fuzz/memory_input.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {

/// Cuts a file into small blocks, reads each alone, and returns how many samples `take` was given.
/// The blocks before a fault are read too.
inline int64_t read_in_blocks(std::string_view bytes, const detail::RecordFormat& format,
                              const detail::SampleTaker& take) {
  MemoryInput file(bytes);
  std::vector<std::pair<detail::RecordBlock, detail::AccessPoint>> blocks;
  const auto is_sound = unless_refused<DataError>([&] {
    detail::find_blocks(file, format, {.bytes = 300, .samples = 3},
                        [&](const auto& block, const auto& point) {
                          // Each block may inflate the whole of a small file again.
                          if (blocks.size() < 20) blocks.emplace_back(block, point);
                        });
    return true;
  });
  int64_t total = 0;
  for (const auto& found : blocks) {
    const detail::RecordBlock& block = found.first;
    int64_t samples = 0;
    unless_refused<DataError>([&] {
      detail::read_block(file, format, block, found.second, [&](std::string_view sample) {
        ++samples;
        take(sample);
      });
      return true;
    });
    require(!is_sound || samples == block.samples, "a block has the samples that the scan counted");
    total += samples;
  }
  return total;
}

}  // namespace composer::fuzz

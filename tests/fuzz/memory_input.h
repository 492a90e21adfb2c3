#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <composer/base/detail/store.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {

class MemoryInput : public detail::Input {
 public:
  explicit MemoryInput(std::string_view bytes) : bytes_(bytes) {}

  std::string name() const override { return "fuzzed"; }
  int64_t size() const override { return std::ssize(bytes_); }
  void read(int64_t offset, std::span<char> target) override {
    require(offset >= 0 && offset <= size() - std::ssize(target), "a read stays inside the file");
    std::ranges::copy(bytes_.substr(offset, target.size()), target.begin());
  }

 private:
  std::string_view bytes_;
};

}  // namespace composer::fuzz

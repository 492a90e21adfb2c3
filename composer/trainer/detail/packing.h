#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include <composer/base/detail/divide_up.h>

namespace composer::detail {

/// Where some tensors lie in a row of bytes.
class Packing {
 public:
  static std::string describe(const std::vector<at::Tensor>& tensors) {
    std::string text;
    for (const at::Tensor& tensor : tensors) {
      text += fmt::format("{} {} {} ", static_cast<int>(tensor.scalar_type()), tensor.dim(),
                          fmt::join(tensor.sizes(), " "));
    }
    return text;
  }

  explicit Packing(const std::string& description) {
    constexpr int64_t alignment = 16;
    std::istringstream words(description);
    for (int type = 0, dimensions = 0; words >> type >> dimensions;) {
      Item item{static_cast<at::ScalarType>(type), std::vector<int64_t>(dimensions), bytes_};
      for (int64_t& size : item.shape) words >> size;
      item.bytes =
          c10::multiply_integers(item.shape) * static_cast<int64_t>(at::elementSize(item.type));
      bytes_ += divide_up(item.bytes, alignment) * alignment;
      items_.push_back(std::move(item));
    }
  }

  int64_t bytes() const { return bytes_; }
  std::vector<at::Tensor> views_of(const at::Tensor& row) const {
    std::vector<at::Tensor> views;
    views.reserve(items_.size());
    for (const auto& [type, shape, start, length] : items_) {
      views.push_back(length == 0 ? at::empty(shape, row.options().dtype(type))
                                  : row.narrow(0, start, length).view(type).view(shape));
    }
    return views;
  }

 private:
  struct Item {
    at::ScalarType type;
    std::vector<int64_t> shape;
    int64_t start = 0;
    int64_t bytes = 0;
  };
  std::vector<Item> items_;
  int64_t bytes_ = 0;
};

}  // namespace composer::detail
